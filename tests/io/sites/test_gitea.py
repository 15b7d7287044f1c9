"""The commands on a real Gitea. Each test has a repository of its own, which it reaches through a proxy."""

import json
import shutil
import time
from itertools import count

import pytest

import tagwright
from tagwright.io.sites import client
from tagwright.io.sites.base import Site
from tests.cli.conftest import cli  # noqa: F401
from tests.servers.gitea import MAINTAINER, MISSING, ORGANISATION, TAGGER, Gitea, find_gitea
from tests.servers.proxy import ALWAYS, DROP, PASS, Proxy

pytestmark = pytest.mark.skipif(not find_gitea(), reason=MISSING)

TITLES = {
    "crash": "The program crashes with a segmentation fault",
    "docs": "A typo in the manual and the readme",
    "wallet": "The wallet shows a wrong balance of coins",
}
_numbers = count()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Gitea(tmp_path_factory.mktemp("gitea")) as server:
        server.add_account("triage-bot")
        yield server


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    posts = [{"title": f"{title} {n}", "tags": [tag]} for tag, title in TITLES.items() for n in range(5)]
    path = tmp_path_factory.mktemp("model") / "issues.model"
    tagwright.train(posts, "label-tree").save(path)
    return path


@pytest.fixture
def repository(server):
    repository = server.add_repository(f"tracker-{next(_numbers)}")
    for tag in TITLES:
        repository.create_label(tag)
    return repository


@pytest.fixture
def proxy(server):
    with Proxy(server.url) as proxy:
        yield proxy


@pytest.fixture
def place(server, repository, proxy, tmp_path, monkeypatch):
    (tmp_path / "local").mkdir()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "local" / "cache"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "local" / "state"))
    monkeypatch.setenv("GITEA_TOKEN", server.environment["GITEA_TOKEN"])
    monkeypatch.setattr(client, "_FIRST_PAUSE", 0.001)
    return proxy.address(repository)


@pytest.fixture
def run(cli, place):  # noqa: F811
    return lambda command, *options: cli(command, place, *options)


@pytest.fixture
def apply(run, model):
    """Give each untagged issue its best tag."""
    return lambda *options: run("apply", "--model", model, "--threshold", 0, "-k", 1, "--write", *options)


@pytest.fixture
def learnt(place):
    """Return the tags that `train` learns from the site."""
    return lambda: set(tagwright.train(place, "mp").vocabulary.names)


def open_issues(repository, *tags, **options):
    return [repository.open_issue(TITLES[tag], **options) for tag in tags]


def test_the_commands_learn_from_a_site_and_tag_it(run, repository, examples, tmp_path, server):
    posts = [json.loads(line) for line in (examples / "cooking.jsonl").read_text().splitlines()][:30]
    for post in posts:
        repository.open_issue(post["title"], post["text"], post["tags"], closed=True)
    number = repository.open_issue("My sourdough starter", "The sourdough starter does not rise.")
    before = repository.all_labels()

    assert run("train", "--method", "label-tree", "-o", tmp_path / "local" / "site.model").status == 0
    assert tagwright.load(tmp_path / "local" / "site.model").suggest("sourdough")[0].tag == "sourdough"
    assert "31 posts" in run("inspect").out
    assert run("audit").status == 0
    assert "+sourdough" in run("apply", "--threshold", 0.3).out
    assert repository.all_labels() == before
    assert run("apply", "--threshold", 0.3, "--write", "--json").json()["id"] == str(number)
    assert "sourdough" in repository.labels(number)
    assert run("undo").status == 0
    assert repository.all_labels() == before
    files = [path for path in (tmp_path / "local").rglob("*") if path.is_file()]
    assert files
    assert not any(server.tokens[TAGGER].encode() in path.read_bytes() for path in files)


def test_an_empty_repository_has_nothing_to_tag(apply):
    outcome = apply()
    assert outcome.status == 0
    assert "no untagged" in outcome.err


def test_a_second_run_writes_nothing_and_makes_three_requests(apply, repository, proxy):
    open_issues(repository, "crash", "docs")
    assert apply().status == 0
    assert repository.all_labels() == {1: {"crash"}, 2: {"docs"}}
    proxy.reset()
    assert apply().status == 0
    assert [request.method for request in proxy.requests] == ["GET"] * 3


def test_only_open_unlocked_issues_are_tagged_newest_first(apply, repository):
    open_issues(repository, "crash", "crash", "crash")
    open_issues(repository, "docs", closed=True)
    repository.call("PUT", "/issues/3/lock", {"lock_reason": "Spam"})
    assert "1 more can be tagged" in apply("--limit", 1).err
    assert repository.all_labels() == {1: set(), 2: {"crash"}, 3: set(), 4: set()}
    apply("--closed")
    assert repository.all_labels() == {1: {"crash"}, 2: {"crash"}, 3: set(), 4: {"docs"}}


def test_workflow_labels_leave_an_issue_untagged(apply, repository, monkeypatch):
    open_issues(repository, "crash", labels=["good first issue"])
    open_issues(repository, "docs", labels=["triaged"])
    assert "workflow labels are left out" in apply().err
    assert repository.all_labels() == {1: {"good first issue", "crash"}, 2: {"triaged"}}
    monkeypatch.setenv("TAGWRIGHT_WORKFLOW_LABELS", "triaged")
    apply()
    assert repository.labels(2) == {"triaged", "docs"}


def test_labels_of_bots_and_its_own_are_not_learnt(apply, learnt, repository):
    open_issues(repository, "crash", labels=["crash"])
    open_issues(repository, "docs", "wallet")
    repository.add_label(2, "guess", by="triage-bot")
    apply()
    assert repository.labels(3) == {"wallet"}
    assert learnt() == {"crash"}


def test_a_removed_label_stays_off_on_a_clean_machine(apply, repository, proxy, tmp_path):
    [number] = open_issues(repository, "crash")
    for n in range(55):  # The removal is on the timeline's second page.
        repository.call("POST", f"/issues/{number}/comments", {"body": f"comment {n}"})
    apply()
    repository.remove_label(number, "crash")
    proxy.reset()
    assert "kept 0 of the 1 tag" in apply().err
    shutil.rmtree(tmp_path / "local")
    assert "removed" in apply().err
    assert not proxy.writes


def test_undo_leaves_what_people_did_and_is_no_refusal(apply, run, repository):
    open_issues(repository, "crash", "docs")
    apply()
    repository.add_label(1, "wallet")
    assert run("undo").status == 0
    assert repository.all_labels() == {1: {"wallet"}, 2: set()}
    apply()
    assert repository.labels(2) == {"docs"}


def test_a_label_is_made_only_with_new_tags_and_only_once(apply, repository, proxy):
    open_issues(repository, "crash", "crash")
    repository.call("DELETE", f"/labels/{repository.label_ids['crash']}")
    assert "--new-tags" in apply().err
    assert not proxy.writes
    proxy.inject(500, method="POST", path=f"{repository.name}/labels", after=True)
    assert apply("--new-tags").status == 0
    names = [label["name"] for label in repository.call("GET", "/labels")]
    assert len(names) == len(set(names))
    assert repository.all_labels() == {1: {"crash"}, 2: {"crash"}}


def test_no_archived_label_is_added_and_no_exclusive_one_is_displaced(run, repository, tmp_path):
    tags = ["kind/bug", "kind/idea", "old"]
    posts = [{"title": f"{TITLES['crash']} {n}", "tags": tags} for n in range(3)]
    tagwright.train([*posts, {"title": "manual", "tags": ["docs"]}], "label-tree").save(tmp_path / "m.model")
    for tag in ("kind/bug", "kind/idea", "kind/question"):
        repository.create_label(tag, exclusive=True)
    repository.create_label("old", is_archived=True)
    open_issues(repository, "crash", labels=["kind/question"])
    open_issues(repository, "crash")
    run("apply", "--model", tmp_path / "m.model", "--threshold", 0, "-k", 3, "--all", "--write")
    assert repository.label_events(1) == [(MAINTAINER, "kind/question", True)]
    assert repository.label_events(2) in ([(TAGGER, "kind/bug", True)], [(TAGGER, "kind/idea", True)])


def test_an_organisations_label_is_used_even_once_renamed(apply, learnt, repository, server, monkeypatch):
    path = f"/orgs/{ORGANISATION}/labels"
    repository.call("DELETE", f"/labels/{repository.label_ids['crash']}")
    id = repository.label_ids["crash"] = server.call("POST", path, {"name": "crash", "color": "888888"})["id"]
    open_issues(repository, "crash", labels=["crash"])
    open_issues(repository, "crash")
    apply()
    assert repository.labels(2) == {"crash"}
    [number] = open_issues(repository, "crash", labels=["crash"])
    monkeypatch.setattr(Site, "lag", 0)
    time.sleep(1.1)  # So that the first issue is not listed again.
    apply()
    server.call("PATCH", f"{path}/{id}", {"name": "fault"})
    repository.remove_label(number, "fault")
    apply()
    assert repository.labels(number) == set()
    assert learnt() == {"fault"}


def test_renamed_and_deleted_labels_and_issues_are_noticed(learnt, repository):
    for tag in TITLES:
        open_issues(repository, tag, labels=[tag])
    assert learnt() == set(TITLES)
    repository.call("PATCH", f"/labels/{repository.label_ids['crash']}", {"name": "fault"})
    repository.call("DELETE", f"/labels/{repository.label_ids['docs']}")
    repository.call("DELETE", "/issues/3")
    assert learnt() == {"fault"}


def test_labels_past_the_first_page_are_found(apply, repository):
    for n in range(55):
        repository.create_label(f"area {n}")
    open_issues(repository, "wallet")
    apply()
    assert repository.labels(1) == {"wallet"}


def test_a_pull_request_is_not_tagged_and_is_learnt_from_unless_it_is_a_draft(
    apply, learnt, repository, proxy
):
    repository.call("POST", "/contents/a", {"content": "YQ=="})
    repository.call("POST", "/contents/b", {"content": "YQ==", "new_branch": "fix"})
    repository.call("POST", "/pulls", {"head": "fix", "base": "main", "title": TITLES["crash"]})
    open_issues(repository, "docs", labels=["docs"])
    assert apply().status == 0
    assert not proxy.writes
    repository.add_label(1, "crash")
    assert learnt() == {"crash", "docs"}
    repository.call("PATCH", "/issues/1", {"title": "WIP: a fix"})
    assert learnt() == {"docs"}


def test_a_renamed_repository_is_followed(apply, repository):
    open_issues(repository, "crash")
    repository.name = repository.call("PATCH", "", {"name": "renamed"})["full_name"]
    assert apply().status == 0
    assert repository.labels(1) == {"crash"}


def test_an_issue_that_is_deleted_during_a_run_is_passed_over(apply, repository, proxy):
    open_issues(repository, "crash", "docs", "wallet")
    repository.add_label(1, "stale")
    proxy.inject(PASS, path="/issues/1/timeline", action=lambda: repository.call("DELETE", "/issues/1"))
    proxy.inject(PASS, method="POST", action=lambda: repository.call("DELETE", "/issues/2"))
    outcome = apply()
    assert outcome.status == 0
    assert "2: it has been deleted or moved" in outcome.err
    assert repository.all_labels() == {3: {"wallet"}}


def test_a_label_that_is_removed_during_a_run_stays_off(apply, repository, proxy):
    open_issues(repository, "crash", "docs")

    def reconsider():
        repository.add_label(1, "crash")
        repository.remove_label(1, "crash")

    proxy.inject(PASS, method="POST", action=reconsider)
    apply()
    assert repository.all_labels() == {1: set(), 2: {"docs"}}


@pytest.mark.parametrize(("status", "after"), [(429, False), (500, False), (500, True), (DROP, True)])
def test_faults_lose_and_double_nothing(apply, run, repository, proxy, status, after):
    open_issues(repository, "crash", "docs")
    proxy.inject(status, method="POST", after=after)
    proxy.inject(status, method="GET", every=7, times=ALWAYS)
    assert apply().status == 0
    assert [repository.label_events(n) for n in (1, 2)] == [
        [(TAGGER, tag, True)] for tag in ("crash", "docs")
    ]
    proxy.inject(status, method="DELETE", after=after)
    assert run("undo").status == 0
    assert repository.all_labels() == {1: set(), 2: set()}


def test_the_next_run_finishes_after_the_server_is_killed(apply, run, repository, proxy, server):
    open_issues(repository, *TITLES)
    proxy.inject(DROP, method="POST", skip=1, after=True, action=server.kill)
    try:
        failed = apply()
        assert (failed.status, "cut short: 1." in failed.err) == (2, True)
        assert "cannot reach" in failed.err.splitlines()[-1]
    finally:
        server.start()
    assert apply().status == 0
    assert [repository.label_events(n) for n in (1, 2, 3)] == [[(TAGGER, tag, True)] for tag in TITLES]
    assert (run("undo").status, run("undo").status) == (0, 0)
    assert not any(repository.all_labels().values())


def test_a_wrong_token_or_address_is_refused(cli, apply, place, repository, monkeypatch):  # noqa: F811
    open_issues(repository, "crash")
    assert "has the form gitea:URL/OWNER/REPO" in cli("inspect", f"{place}-missing").refusal()
    repository.call("PUT", f"/collaborators/{TAGGER}", {"permission": "read"})
    assert "write permission is required" in apply().refusal()
    monkeypatch.setenv("GITEA_TOKEN", "0" * 40)
    assert "GITEA_TOKEN" in apply().refusal()
    assert repository.labels(1) == set()


def test_an_organisations_unused_label_is_known_to_a_token_that_may_list_it(
    apply, repository, server, monkeypatch
):
    path = f"/orgs/{ORGANISATION}/labels"
    repository.call("DELETE", f"/labels/{repository.label_ids['docs']}")
    id = server.call("POST", path, {"name": "docs", "color": "888888"})["id"]
    monkeypatch.setenv("GITEA_TOKEN", server.tokens[MAINTAINER])
    [number] = open_issues(repository, "docs")
    apply()
    assert repository.labels(number) == {"docs"}
    server.call("DELETE", f"{path}/{id}")
