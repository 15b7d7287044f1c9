"""The commands on a mock of GitHub. These always run, so they also cover what all sites share."""

import json
import socket
import threading
from itertools import product
from pathlib import Path
from types import SimpleNamespace
from urllib.request import ProxyHandler, build_opener

import pytest

import tagwright
from tagwright.cli.app import run
from tagwright.errors import SettingsError
from tagwright.io.read import read_posts
from tagwright.io.schema import ReadOptions
from tagwright.storage.peoples_tags import read_with_peoples_tags
from tagwright.tools.review.session import Review
from tests.cli.conftest import Outcome
from tests.servers.github import BOT, BOT_TOKEN, PERSONAL_TOKEN, GitHub
from tests.servers.proxy import ALWAYS, DROP, PASS, Proxy

COFFEE = "Weak espresso", "Do I need a better grinder for my coffee?"
DAY = 24 * 3600


@pytest.fixture
def clean_machine(tmp_path_factory, monkeypatch):
    """Return a function that starts again with no cache and no journal, and returns the new home."""

    def start():
        home = tmp_path_factory.mktemp("home")
        monkeypatch.setenv("XDG_CACHE_HOME", str(home / "cache"))
        monkeypatch.setenv("XDG_STATE_HOME", str(home / "state"))
        return home

    return start


@pytest.fixture
def github(monkeypatch, clean_machine):
    """A repository with two labels. The client's pauses move its clock, and are listed in `pauses`."""
    clean_machine()
    with GitHub() as github:
        for name, value in github.environment.items():
            monkeypatch.setenv(name, value)
        for name in ("TAGWRIGHT_WORKFLOW_LABELS", "TAGWRIGHT_BOTS"):
            monkeypatch.delenv(name, raising=False)
        github.pauses = []

        def sleep(seconds):
            github.pauses.append(seconds)
            github.wait(seconds)

        clock = SimpleNamespace(sleep=sleep, time=github.now, monotonic=github.now)
        monkeypatch.setattr("tagwright.io.sites.client.time", clock)
        github.create_label("coffee")
        github.create_label("bread")
        yield github


@pytest.fixture
def proxy(github):
    """From here on, `github.address` leads through the proxy."""
    with Proxy(github.url) as proxy:
        github.address = proxy.address(github)
        yield proxy


@pytest.fixture
def cli(capsys, cooking_model):
    def call(*arguments):
        capsys.readouterr()
        return Outcome(run(list(map(str, arguments))), *capsys.readouterr())

    return call


@pytest.fixture
def apply(cli, github, cooking_model):
    """Run `apply` with a model that gives a `COFFEE` issue the label `coffee`, and check its status."""

    def call(*options, write=True, status=0):
        model = "--model", cooking_model, "--threshold", 0.01, "-k", 1
        done = cli("apply", github.address, *model, *["--write"] * write, *options)
        assert done.status == status, done.err
        return done

    return call


@pytest.fixture
def learnt(github):
    """Return a function that returns the tags which training would get, by issue."""

    def read():
        posts = read_with_peoples_tags(github.address, ReadOptions())
        return dict(zip(map(int, posts.strings("id")), map(list, posts.tag_lists()), strict=True))

    return read


@pytest.fixture
def watch(apply, monkeypatch):
    """Run `apply --watch`, with one function called in place of each pause, and then press Ctrl-C."""

    def call(*steps, options=(), command=apply):
        steps = list(steps)

        def sleep(_):
            if not steps:
                raise KeyboardInterrupt
            steps.pop(0)()

        monkeypatch.setattr("tagwright.tools.apply.watch.time", SimpleNamespace(sleep=sleep, monotonic=float))
        return command("--watch", 60, *options, status=130)

    return call


@pytest.fixture
def trainings(github, examples, monkeypatch):
    """Fill the repository with the example posts, and list the trainings, which use a quick method."""
    for post in map(json.loads, (examples / "cooking.jsonl").read_text().splitlines()):
        github.open(post["title"], post["text"], post["tags"])
    sizes = []

    def train(posts, **options):
        sizes.append(sum(map(bool, posts.tag_lists())))
        return tagwright.train(posts, "label-tree", **options)

    monkeypatch.setattr("tagwright.tools.apply.place_model.train", train)
    return sizes


def labels(github):
    return {number: issue.labels for number, issue in github.issues.items() if issue.labels}


def fill(github, n_issues, n_other_events=0):
    """Add labelled issues, a minute apart, up to a day ago."""
    for at in range(int(github.now()) - DAY - 60 * n_issues, int(github.now()) - DAY, 60)[:n_issues]:
        number = github.open(f"Loaf {at}", "It will not rise.", ["bread"], at=at)
        for _ in range(n_other_events):
            github.record(number, "subscribed", at=at + 1)


def count_requests(github, command):
    github.requests.clear()
    command()
    return len(github.requests)


# Writing


def test_it_labels_once_and_undo_takes_that_back(github, apply, cli):
    fill(github, 2)
    before, number = {1: ["bread"], 2: ["bread"]}, github.open(*COFFEE)

    assert apply(write=False).out.splitlines() == [f"@@ {number} @@ Weak espresso", "+coffee"]
    assert not github.writes
    assert f"tagwright undo {github.address}" in apply().err
    assert labels(github) == before | {number: ["coffee"]}
    assert "kept 1 of the 1 tag" in apply().err
    assert len(github.writes) == 1

    assert cli("undo", github.address).status == 0
    assert labels(github) == before
    assert "no run to undo" in cli("undo", github.address).refusal()


def test_the_short_address_follows_github_api_url(github, apply):
    github.open(*COFFEE)
    github.address = "github:Octo/Kitchen"  # The fixture has pointed GITHUB_API_URL at the mock.
    apply()
    assert [request.path for request in github.writes] == ["/repos/octo/kitchen/issues/1/labels"]


def test_only_open_unlocked_issues_are_written_unless_closed_is_given(github, apply):
    for fields in ({}, {"state": "closed"}, {"locked": True}, {"pull": True}, {"pull": True, "draft": True}):
        github.open(*COFFEE, **fields)
    apply()
    assert [*labels(github)] == [1]
    apply("--closed")
    assert [*labels(github)] == [1, 2]


def test_the_limit_takes_the_newest_and_says_how_many_are_left(github, apply):
    for _ in range(205):
        github.open(*COFFEE)
    assert "5 more can be tagged" in apply(write=False).err
    assert "203 more can be tagged" in apply("--limit", 2).err
    assert [*labels(github)] == [204, 205]


def test_a_label_is_made_only_under_new_tags(github, apply):
    github.rename_label("coffee", None)
    github.open(*COFFEE)
    assert "--new-tags" in apply().err
    assert not github.writes
    apply("--new-tags")
    assert labels(github) == {1: ["coffee"]}


def test_a_label_that_is_deleted_during_the_run_is_not_made_again(github, proxy, apply):
    github.open(*COFFEE)
    proxy.inject(PASS, path="/labels", after=True, action=lambda: github.rename_label("coffee", None))
    assert "no such tag" in apply().err
    assert [*github.labels] == ["bread"]


def test_an_archived_label_is_not_added(github, apply):
    github.open(*COFFEE)
    github.archived.add("coffee")
    assert "archived" in apply().err
    assert not github.writes


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda github: github.remove(2, 410), "deleted or moved"),
        (lambda github: github.remove(2, 404), "deleted or moved"),
        (lambda github: github.remove(2, 301), "deleted or moved"),
        (lambda github: github.edit(2, locked=True), "locked now"),
        (lambda github: github.edit(2, state="closed"), "closed now"),
        (lambda github: (github.label(2, "coffee"), github.unlabel(2, "coffee")), "a person has removed it"),
    ],
)
def test_an_issue_that_changes_just_before_its_write_is_skipped(github, proxy, apply, change, reason):
    github.open(*COFFEE), github.open(*COFFEE)
    proxy.inject(PASS, path="/issues/2/events", action=lambda: change(github))
    assert reason in apply().err
    assert (labels(github), len(github.writes)) == ({1: ["coffee"]}, 1)


def test_a_write_does_not_follow_an_issue_into_another_repository(github, proxy, apply):
    github.open(*COFFEE), github.open(*COFFEE)
    proxy.inject(PASS, method="POST", action=lambda: github.remove(2, 301))
    assert "has just been moved" in apply(status=2).err
    assert labels(github) == {1: ["coffee"]}
    assert not [request for request in github.writes if "elsewhere" in request.path]


def test_a_label_that_a_person_adds_just_before_ours_stays_even_after_undo(github, proxy, apply, cli):
    github.open(*COFFEE)
    proxy.inject(PASS, method="POST", action=lambda: github.label(1, "bread"))
    apply()
    assert labels(github) == {1: ["bread", "coffee"]}
    cli("undo", github.address)
    assert labels(github) == {1: ["bread"]}


@pytest.mark.parametrize("name", ["kind/hot drink?", "50% #1 ☕", "."])
def test_undo_finds_a_label_under_its_new_name(github, apply, cli, name):
    github.open(*COFFEE)
    apply()
    github.label(1, "bread")
    github.rename_label("coffee", name)
    assert cli("undo", github.address).status == 0
    assert labels(github) == {1: ["bread"]}


@pytest.mark.parametrize("token", [BOT_TOKEN, PERSONAL_TOKEN])
def test_undo_goes_back_run_by_run_and_leaves_what_a_person_has_put_back(
    github, apply, cli, monkeypatch, token
):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    github.open(*COFFEE), github.open(*COFFEE)
    apply()
    github.open(*COFFEE)
    apply()
    github.wait(5)
    github.unlabel(1, "coffee"), github.label(1, "coffee")
    cli("undo", github.address)
    assert [*labels(github)] == [1, 2]
    cli("undo", github.address)
    assert [*labels(github)] == [1]
    apply()  # An undo is no verdict on a label.
    assert [*labels(github)] == [1, 2, 3]


def test_a_renamed_repository_is_followed_at_the_cost_of_one_request(github, apply):
    github.open(*COFFEE)
    github.rename("octo/pantry")
    apply()
    assert labels(github) == {1: ["coffee"]}
    assert count_requests(github, apply) <= 3


# What is learnt, and what stays off


def test_it_learns_from_issues_and_pull_requests_but_not_drafts(github, learnt):
    for fields in ({}, {"state": "closed", "locked": True}, {"pull": True}, {"pull": True, "draft": True}):
        github.open("A title and no body", None, ["bread"], **fields)
    github.open(*COFFEE, ["coffee"], by=None)  # A deleted account.
    assert learnt() == {1: ["bread"], 2: ["bread"], 3: ["bread"], 5: ["coffee"]}


def test_workflow_labels_are_left_out_and_the_list_can_be_changed(github, apply, learnt, monkeypatch):
    github.open(*COFFEE, ["duplicate", "good first issue"])
    github.open(*COFFEE, ["bread", "wontfix", "stale"])
    assert learnt() == {1: [], 2: ["bread"]}
    monkeypatch.setenv("TAGWRIGHT_WORKFLOW_LABELS", "coffee, duplicate, good*, stale")
    assert learnt() == {1: [], 2: ["bread", "wontfix"]}
    assert "it is a workflow label" in apply().err
    monkeypatch.delenv("TAGWRIGHT_WORKFLOW_LABELS")
    assert "TAGWRIGHT_WORKFLOW_LABELS" in apply().err
    assert labels(github)[1] == ["duplicate", "good first issue", "coffee"]


@pytest.mark.parametrize("n_others", [0, 150], ids=["by the issue's events", "by the repository's"])
def test_labels_from_bots_are_not_learnt(github, learnt, monkeypatch, n_others):
    monkeypatch.setenv("TAGWRIGHT_BOTS", "triager")
    fill(github, n_others)
    numbers = [github.open(*COFFEE, ["coffee"], by=by) for by in (BOT, "triager", BOT, "abbot")]
    github.unlabel(numbers[2], "coffee"), github.label(numbers[2], "coffee")
    tags = learnt()
    assert [tags[number] for number in numbers] == [[], [], ["coffee"], ["coffee"]]


def test_a_bots_label_is_not_learnt_under_a_new_name_either(github, learnt):
    github.open("Loaf", "", ["bread"], at=github.now() - DAY)
    github.open(*COFFEE, ["espresso"], by=BOT)
    github.label(2, "bread")
    github.rename_label("espresso", "drinks")
    assert learnt() == {1: ["bread"], 2: ["bread"]}


def test_bots_labels_are_found_past_the_end_of_the_list_of_events(github, learnt):
    github.open(*COFFEE, ["coffee"], by=BOT, at=github.now() - 9 * DAY)
    fill(github, 110)
    github.max_event_pages = 1
    assert learnt()[1] == []


def test_old_events_of_an_issue_that_was_transferred_here_hide_no_others(github, learnt):
    github.open(*COFFEE, ["coffee"], by=BOT, at=github.now() - 9 * DAY)
    fill(github, 110)
    github.open("From another repository", "", ["bread"], at=github.now() - 99 * DAY)
    assert learnt()[1] == []


def test_its_own_labels_are_not_learnt_under_a_persons_token(github, apply, monkeypatch, cli, tmp_path):
    monkeypatch.setenv("GITHUB_TOKEN", PERSONAL_TOKEN)
    fill(github, 3)
    github.open(*COFFEE)
    apply()
    assert cli("train", github.address, "--method", "mp", "-o", tmp_path / "site.model").status == 0
    assert "coffee" not in cli("suggest", tmp_path / "site.model", "espresso").out


@pytest.mark.parametrize("token", [BOT_TOKEN, PERSONAL_TOKEN])
def test_a_removed_label_stays_off_on_a_clean_machine_too(github, apply, clean_machine, monkeypatch, token):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    github.open(*COFFEE), github.open(*COFFEE)
    apply()
    for _ in range(120):  # The removal is on the second page.
        github.record(1, "subscribed")
    github.unlabel(1, "coffee")
    assert "kept 1 of the 2 tags" in apply().err
    clean_machine()
    apply("--all")
    assert (labels(github), len(github.writes)) == ({2: ["coffee"]}, 2)


def test_deleting_one_of_its_labels_from_the_site_confirms_no_other(
    github, cli, cooking_model, learnt, monkeypatch
):
    monkeypatch.setenv("GITHUB_TOKEN", PERSONAL_TOKEN)
    github.open("Bread and coffee", "Which bread goes with an espresso?")
    cli("apply", github.address, "--model", cooking_model, "--threshold", 0, "--write")
    assert sorted(labels(github)[1]) == ["bread", "coffee"]
    github.rename_label("bread")
    assert learnt() == {1: []}


def test_a_removed_label_stays_off_after_it_is_renamed(github, apply):
    github.rename_label("coffee", "espresso")
    github.open(*COFFEE, ["espresso"])
    github.unlabel(1, "espresso")
    github.rename_label("espresso", "coffee")
    apply()
    assert not github.writes


@pytest.mark.parametrize(("removed", "by"), [("coffee", BOT), ("since deleted", "maintainer")])
def test_other_removals_do_not_keep_a_label_off(github, apply, removed, by):
    github.open(*COFFEE, ["coffee"], at=github.now() - DAY)
    github.open(*COFFEE, [removed], by=by)
    github.unlabel(2, removed, by=by)
    if removed != "coffee":
        github.rename_label(removed, None)
    apply()
    assert labels(github)[2] == ["coffee"]


# Fetching


def test_a_later_run_fetches_only_what_has_changed(github, learnt):
    fill(github, 250)
    learnt()
    github.label(7, "coffee")
    github.open(*COFFEE)
    assert count_requests(github, learnt) == 3  # The changes, the labels, and one history.
    tags = learnt()
    assert (len(tags), tags[7], tags[251]) == (251, ["bread", "coffee"], [])


def test_a_change_that_shows_late_in_the_list_is_not_missed(github, learnt):
    github.open(*COFFEE)
    learnt()
    github.open(*COFFEE, at=github.now() - 30)
    assert [*learnt()] == [1, 2]


def test_deleted_issues_are_forgotten_within_a_week_and_deleted_labels_at_once(github, learnt):
    fill(github, 3)
    github.label(3, "coffee")
    learnt()
    github.remove(1), github.remove(2, 301), github.rename_label("coffee", None)
    assert learnt()[3] == ["bread"]
    github.wait(8 * DAY)
    github.open(*COFFEE)
    assert [*learnt()] == [3, 4]


@pytest.mark.parametrize("path", ["/issues?", "/issues/events?"])
def test_an_interrupted_fetch_resumes(github, proxy, apply, learnt, path):
    fill(github, 350)
    proxy.inject(DROP, path=path, skip=2, times=ALWAYS)
    assert "cannot reach" in apply(status=2).refusal()
    fetched = {request.path for request in github.requests if path in request.path}
    proxy.reset()
    assert learnt() == {number: ["bread"] for number in range(1, 351)}
    assert len(fetched) == 2
    assert fetched.isdisjoint(request.path for request in proxy.requests)


def test_a_fetch_starts_again_if_the_site_refuses_its_saved_page(github, proxy, apply, learnt):
    fill(github, 150)
    proxy.inject(DROP, path="after=", times=ALWAYS)
    apply(status=2)
    proxy.reset()
    proxy.inject(422, path="after=")
    assert len(learnt()) == 150


def test_a_damaged_mirror_is_fetched_anew(github, learnt, clean_machine):
    home = clean_machine()
    fill(github, 3)
    before = learnt()
    [mirror] = home.rglob("*.sqlite")
    mirror.write_bytes(b"damaged" * 1000)
    assert learnt() == before


def test_a_repository_without_labelled_issues_says_that_there_is_nothing_to_learn(github, cli):
    github.open(*COFFEE)
    assert "has tags to learn from" in cli("apply", github.address).err


def test_an_empty_repository_has_nothing_to_do(apply):
    assert "no untagged open issue" in apply().err


@pytest.mark.parametrize("path", ["/issues?", "/labels", "/events"])
def test_an_empty_reply_is_not_an_empty_list(github, apply, path):
    github.open(*COFFEE, ["coffee"]), github.open(*COFFEE)
    github.unlabel(1, "coffee")
    github.empty_replies = [path] * 2
    apply()
    assert (labels(github), github.empty_replies) == ({2: ["coffee"]}, [])


def test_5000_issues_fit_in_a_workflows_hour_and_then_cost_three_requests_at_most(github, apply):
    fill(github, 5000)
    for number in range(150):  # More than a page of them.
        github.create_label(f"area {number}")
    github.open(*COFFEE)
    assert count_requests(github, apply) < 200
    assert labels(github)[5001] == ["coffee"]
    assert count_requests(github, apply) <= 3
    github.wait(30 * DAY)
    assert count_requests(github, apply) <= 3


# Faults


def test_the_hourly_limit_ends_a_run_at_once_and_the_next_one_finishes(github, apply):
    for _ in range(5):
        github.open(*COFFEE)
    github.limits[BOT] = 10
    assert "again in 60 minutes" in apply(status=2).err
    assert [request.status for request in github.requests].count(403) == 1
    github.limits[BOT] = 1000
    github.wait(3601)
    apply()
    assert len(labels(github)) == len(github.writes) == 5


def test_it_waits_out_the_limit_on_writes(github, apply):
    github.writes_per_minute = 3
    for _ in range(5):
        github.open(*COFFEE)
    apply()
    assert (len(labels(github)), github.pauses) == (5, [60])


@pytest.mark.parametrize(("fault", "after"), [(429, False), *product([500, DROP], [False, True])])
def test_faults_lose_and_double_nothing(github, proxy, apply, cli, fault, after):
    for _ in range(3):
        github.open(*COFFEE)
    proxy.inject(fault, method="POST", after=after, every=2, times=ALWAYS)
    proxy.inject(fault, method="GET", every=4, times=ALWAYS)
    apply()
    assert len(labels(github)) == len(github.writes) == 3
    proxy.inject(fault, method="DELETE", after=after, every=2, times=ALWAYS)
    assert cli("undo", github.address).status == 0
    assert (labels(github), len(github.writes)) == ({}, 6)


@pytest.mark.parametrize(("fault", "seconds"), [(429, 1), (503, 3600)])
def test_a_label_that_a_person_adds_after_a_failed_write_is_theirs(
    github, proxy, apply, learnt, cli, fault, seconds
):
    github.open(*COFFEE)
    proxy.inject(fault, method="POST", headers={"Retry-After": "3000"})
    apply(status=2)
    github.wait(seconds)
    github.label(1, "coffee")
    assert learnt() == {1: ["coffee"]}
    assert "have kept" not in apply().err
    cli("undo", github.address)
    assert labels(github) == {1: ["coffee"]}


def test_after_the_server_dies_in_a_write_the_next_run_finishes_and_all_can_be_undone(
    github, proxy, apply, cli
):
    for _ in range(3):
        github.open(*COFFEE)
    proxy.inject(DROP, method="POST", skip=1, after=True, action=github.kill)
    assert "cut short: 1." in apply(status=2).err
    assert [*labels(github)] == [2, 3]
    github.start()
    apply()
    assert len(labels(github)) == len(github.writes) == 3
    cli("undo", github.address), cli("undo", github.address)
    assert not labels(github)


# Credentials


@pytest.mark.parametrize("token", ["", "ghp_revoked"])
def test_a_missing_or_wrong_token_is_named(github, apply, monkeypatch, token):
    github.open(*COFFEE)
    github.is_private = True
    monkeypatch.setenv("GITHUB_TOKEN", token)
    for write in (False, True):
        assert "GITHUB_TOKEN" in apply(write=write, status=2).refusal()


def test_a_token_does_not_go_to_two_servers(github, monkeypatch):
    github.open(*COFFEE, labels=["coffee"])
    with GitHub() as other:
        with pytest.raises(SettingsError, match="GITHUB_TOKEN would go to both"):
            read_posts([github.address, other.address])
        assert other.requests == github.requests == []


def test_a_token_that_may_not_write_ends_the_run_soon_and_leaves_nothing_to_undo(github, apply, cli):
    for _ in range(9):
        github.open(*COFFEE)
    github.is_read_only = True
    assert "GITHUB_TOKEN" in apply(status=2).err
    assert len(github.writes) <= 3
    assert "no run to undo" in cli("undo", github.address).refusal()


def test_from_training_to_writing_the_token_is_in_no_output_and_no_file(
    github, cli, clean_machine, trainings
):
    home = clean_machine()
    number = github.open(*COFFEE)
    done = cli("apply", github.address, "--write", "--threshold", 0.01)
    assert "coffee" in labels(github)[number], done.err
    files = [path for path in home.rglob("*") if path.is_file()]
    assert {".model", ".sqlite", ".jsonl"} <= {path.suffix for path in files}
    assert not [path for path in files if BOT_TOKEN.encode() in path.read_bytes()]
    assert BOT_TOKEN not in done.out + done.err
    assert {request.headers["authorization"] for request in github.requests} == {f"Bearer {BOT_TOKEN}"}


# --watch


def test_a_watch_labels_new_issues_and_outlasts_an_outage(github, watch):
    github.open(*COFFEE)
    seen = []
    done = watch(
        lambda: github.open(*COFFEE),
        lambda: (seen.append([*labels(github)]), github.kill()),
        lambda: (github.open(*COFFEE), github.unlabel(1, "coffee")),
        github.start,
    )
    assert (seen, [*labels(github)]) == ([[1, 2]], [2, 3])
    assert done.err.count("cannot reach") == 1


def test_a_watch_may_start_while_the_site_is_down_and_is_cheap_when_idle(github, watch):
    github.open(*COFFEE)
    github.kill()
    watch(github.start, lambda: github.wait(120), github.requests.clear)
    assert labels(github) == {1: ["coffee"]}
    assert len(github.requests) <= 3


def test_a_watch_retrains_once_people_have_labelled_enough(github, watch, cli, trainings):
    def label_tea(n_issues):
        for number in range(n_issues):
            github.open(f"Oolong teapot {n_issues} {number}", "How long do I steep the leaves?", ["tea"])

    def await_training():
        for thread in threading.enumerate():
            if "_replace" in thread.name:
                thread.join()

    watch(
        lambda: label_tea(2),
        lambda: label_tea(4),
        await_training,
        lambda: github.open("Oolong", "Steep the leaves in a teapot?"),
        command=lambda *options, status: cli(
            "apply", github.address, "--write", "--threshold", 0.01, "-k", 1, *options
        ),
    )
    assert (trainings, labels(github)[87]) == ([80, 86], ["tea"])


def test_neither_a_review_nor_a_later_run_replaces_a_good_model_but_other_settings_do(
    github, cli, trainings, monkeypatch
):
    github.open(*COFFEE)
    best = "apply", github.address, "--threshold", 0.01, "-k", 1
    assert "+coffee" in cli(*best).out
    github.wait(200)
    for number, names in labels(github).items():
        for name in list(names):
            github.unlabel(number, name)
        github.label(number, "junk")
    Review(Path(github.address), ReadOptions())
    done = cli(*best)
    assert ("+coffee" in done.out, "clearly worse" in done.err) == (True, True)
    monkeypatch.setenv("TAGWRIGHT_BOTS", "triager")
    assert "+junk" in cli(*best).out


def test_a_watch_serves_how_many_labels_were_kept(github, watch):
    github.open(*COFFEE), github.open(*COFFEE)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    lines = []

    def scrape():
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/metrics") as reply:
            lines.extend(reply.read().decode().splitlines())

    watch(lambda: github.unlabel(1, "coffee"), scrape, options=["--metrics-port", port])
    for state in ("kept", "removed"):
        assert f'tagwright_added_tags_by_tag{{state="{state}",tag="coffee"}} 1.0' in lines
