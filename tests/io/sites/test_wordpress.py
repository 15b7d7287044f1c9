"""The commands on a real WordPress."""

import csv
import json
import shutil
import time
from pathlib import Path

import pytest

import tagwright
from tagwright.cli.app import run
from tagwright.io.schema import ReadOptions
from tagwright.io.sites import client
from tagwright.io.sites.address import parse_address
from tagwright.io.sites.registry import open_mirror
from tagwright.tools.apply.collection import open_collection
from tagwright.tools.review.session import Verdict
from tests.reviews import open_review
from tests.servers import wordpress
from tests.servers.proxy import DROP, PASS, Proxy

pytestmark = pytest.mark.skipif(not wordpress.is_installed(), reason=wordpress.MISSING)

LOAF = ("Flat sourdough", "My sourdough starter is weak, and the sourdough loaf will not rise.")
EMBED = '<iframe src="https://example.org/video"></iframe> 1 < 2 & a \\ b'


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with wordpress.WordPress(tmp_path_factory.mktemp("wordpress")) as server:
        server.run_php("update_option('timezone_string', 'America/Los_Angeles');")
        yield server


@pytest.fixture
def blog(server, cache, tmp_path, monkeypatch):
    """A site with no posts, and the tag `sourdough`."""
    server.start()
    server.clear()
    server.create_tags(["sourdough"])
    monkeypatch.setattr(client, "_FIRST_PAUSE", 0.001)
    for name, value in (server.environment | {"XDG_STATE_HOME": str(tmp_path / "state")}).items():
        monkeypatch.setenv(name, value)
    return server


@pytest.fixture
def proxy(blog):
    with Proxy(blog.url) as proxy:
        yield proxy


@pytest.fixture
def cli(capsys, cooking_model):
    """Run a command line, check its status, and return all that it printed."""

    def call(*arguments, fails=False):
        capsys.readouterr()
        status, printed = run(list(map(str, arguments))), "".join(capsys.readouterr())
        assert bool(status) == fails, printed
        return printed

    return call


@pytest.fixture
def apply(cli, cooking_model):
    """Write each untagged post's best tag."""
    best = ("--model", cooking_model, "-k", 1, "--threshold", 0.01, "--write")
    return lambda address, *options, **expected: cli("apply", address, *best, *options, **expected)


@pytest.fixture
def sign_in(blog, monkeypatch):
    return lambda user: [monkeypatch.setenv(*each) for each in blog.credentials(user).items()]


def read(address):
    """Return the titles and tags that the commands see."""
    mirror = open_mirror(parse_address(Path(address)))
    mirror.sync()
    posts = (entry.post for entry in mirror.entries.values() if entry.post.state == "open")
    return {post.title: {mirror.tags[tag.id].name for tag in post.tags} for post in posts}


def read_rows(blog):
    """Return the database's posts, without the time that every save sets."""
    return {
        number: row | {"post_modified": "", "post_modified_gmt": ""}
        for number, row in blog.read_posts().items()
    }


def test_it_learns_from_published_posts_only(blog, cli, examples, tmp_path, cache):
    blog.insert_posts([json.loads(line) for line in (examples / "cooking.jsonl").read_text().splitlines()])
    secret = {"post_title": "Xylophone", "post_content": "xylophone", "tags_input": ["secret"]}
    kinds = [{"post_status": status} for status in ("draft", "pending", "private", "trash")]
    kinds += [{"post_password": "open sesame"}, {"post_date": "2099-01-01 00:00:00"}, {"post_type": "page"}]
    blog.insert([secret | kind for kind in kinds])
    cli("train", blog.address, "-o", tmp_path / "blog.model", "--method", "label-tree")
    tagger = tagwright.load(tmp_path / "blog.model")
    assert tagger.suggest(" ".join(LOAF), k=1)[0].tag == "sourdough"
    assert "secret" not in [hit.tag for hit in tagger.suggest("xylophone", k=100)]
    assert json.loads(cli("inspect", blog.address, "--json"))["posts"] == 80
    assert not any(b"ylophone" in file.read_bytes() for file in cache.rglob("*") if file.is_file())


def test_the_audit_names_a_post_by_its_number(blog, cli, tmp_path):
    posts = [{"title": f"Loaf {n}", "text": LOAF[1], "tags": ["sourdough"]} for n in range(20)]
    posts += [
        {"title": f"Cup {n}", "text": "My espresso tastes bitter.", "tags": ["coffee"]} for n in range(20)
    ]
    *_, wrong = blog.insert_posts([*posts, posts[0] | {"title": "Loaf", "tags": ["coffee"]}])
    cli("audit", blog.address, "-o", tmp_path / "findings.csv")
    findings = csv.DictReader((tmp_path / "findings.csv").read_text(encoding="utf-8-sig").splitlines())
    assert {finding["id"] for finding in findings} == {str(wrong)}


def test_apply_and_undo_change_nothing_but_tags(blog, proxy, apply, cli):
    old = {
        "post_title": f"{LOAF[0]} & <b>more</b>",
        "post_content": LOAF[1] + EMBED,
        "post_date": "2020-01-01",
    }
    kinds = [{}, {"post_status": "draft"}, {"post_status": "private"}, {"post_password": "open sesame"}]
    number, *_ = blog.insert([old | {"post_excerpt": EMBED} | kind for kind in kinds])
    before, address = read_rows(blog), proxy.address(blog)
    apply(address)
    assert read_rows(blog) == before | {number: before[number] | {"tags": ["sourdough"]}}
    apply(address)
    assert len(proxy.writes) == 1
    cli("undo", address)
    assert read_rows(blog) == before


def test_an_account_whose_html_is_filtered_writes_only_to_plain_posts(blog, apply, sign_in):
    plain, video = blog.add_post(*LOAF, user="author"), blog.add_post(*LOAF, user="author")
    others = [blog.add_post(*LOAF) for _ in range(3)]
    blog.edit(video, content=LOAF[1] + EMBED)
    before = read_rows(blog)
    sign_in("author")
    printed = apply(blog.address, fails=True)
    assert read_rows(blog) == before | {plain: before[plain] | {"tags": ["sourdough"]}}
    assert f"{video}: saving it might strip some of its HTML" in printed
    assert all(f"{number}: the account may not edit it" in printed for number in others)


def test_an_undo_that_would_strip_html_is_left_for_another_account(blog, apply, cli, sign_in):
    number = blog.add_post(LOAF[0], LOAF[1] + EMBED, author=3)
    before = read_rows(blog)
    apply(blog.address)
    sign_in("author")
    assert "strip some of its HTML" in cli("undo", blog.address, fails=True)
    assert blog.read_tags() == {number: {"sourdough"}}
    sign_in("editor")
    cli("undo", blog.address)
    assert read_rows(blog) == before


def test_undo_names_a_post_that_it_can_no_longer_reach(blog, apply, cli):
    public, draft = blog.add_post(*LOAF), blog.add_post(*LOAF)
    assert "journal" in apply(blog.address)
    blog.edit(draft, status="draft")
    assert f"keep their tags: {draft}" in cli("undo", blog.address)
    assert blog.read_tags()[public] == set()


def test_the_address_of_a_page_is_refused(blog, apply):
    assert "home page" in apply(f"{blog.address}/2020/01/a-post", fails=True)


def test_a_wrong_password_is_named(blog, apply, monkeypatch):
    number = blog.add_post(*LOAF)
    monkeypatch.setenv("WORDPRESS_PASSWORD", "not-the-password")
    printed = apply(blog.address, fails=True)
    assert ("WORDPRESS_PASSWORD" in printed, "not-the-password" in printed) == (True, False)
    assert blog.read_tags() == {number: set()}


def test_a_persons_edit_just_before_the_write_survives(blog, proxy, apply, cli):
    edited, withdrawn, deleted = (blog.add_post(*LOAF) for _ in range(3))
    edits = {
        edited: lambda: blog.edit(edited, tags=["brand new"], content="Rewritten"),
        withdrawn: lambda: blog.edit(withdrawn, status="draft"),
        deleted: lambda: blog.request("DELETE", f"posts/{deleted}", force="true"),
    }
    for number, edit in edits.items():
        proxy.inject(PASS, path=f"posts/{number}&", action=edit)
    apply(proxy.address(blog))
    assert blog.read_tags() == {edited: {"brand new", "sourdough"}, withdrawn: set()}
    cli("undo", proxy.address(blog))
    row = blog.read_posts()[edited]
    assert (row["tags"], row["post_content"]) == (["brand new"], "Rewritten")


def test_a_tag_that_a_person_removed_stays_off(blog, apply):
    number = blog.add_post(*LOAF)
    apply(blog.address)
    blog.edit(number, tags=[])
    assert "removed or rejected before" in apply(blog.address)
    assert blog.read_tags() == {number: set()}


def test_so_does_a_persons_own_tag_even_without_the_cache(blog, apply, cache):
    number = blog.add_post(*LOAF, ["sourdough"])
    apply(blog.address)
    blog.edit(number, tags=[])
    apply(blog.address)
    shutil.rmtree(cache)
    assert "removed or rejected before" in apply(blog.address)
    assert blog.read_tags() == {number: set()}


def test_and_one_whose_reply_was_lost(blog, proxy, apply):
    number = blog.add_post(*LOAF)
    proxy.inject(503, method="POST", after=True, headers={"Retry-After": "3000"})
    apply(proxy.address(blog), fails=True)
    time.sleep(1)  # WordPress counts whole seconds.
    blog.edit(number, tags=[])
    apply(proxy.address(blog))
    assert blog.read_tags() == {number: set()}


def test_posts_that_may_not_be_edited_do_not_use_up_the_limit(blog, apply, sign_in):
    own = blog.add_post(*LOAF, user="author", date="2015-01-01T00:00:00")
    other = blog.add_post(*LOAF)
    sign_in("author")
    apply(blog.address, "--limit", 1, fails=True)
    assert blog.read_tags() == {own: {"sourdough"}, other: set()}


def test_a_tag_is_created_only_with_new_tags(blog, proxy, apply):
    blog.clear()
    number = blog.add_post(*LOAF)
    assert "give --new-tags" in apply(proxy.address(blog))
    assert not proxy.writes
    proxy.inject(500, method="POST", path="v2/tags", after=True)
    apply(proxy.address(blog), "--new-tags")
    assert [tag["name"] for tag in blog.request("GET", "tags").json()] == [*blog.read_tags()[number]] != []


def test_names_and_titles_keep_their_special_characters(blog):
    names = ["R&D", "a < b", "<div>", 'it\'s "so"', "C++", "C#", "2008", "100%ab", "a\\b", "日本語"]
    site = open_mirror(parse_address(Path(blog.address))).site
    tags = [site.create_tag(name) for name in names]
    assert [tag.name for tag in tags] == names
    assert site.create_tag("r&d").id == tags[0].id
    number = blog.add_post("Q&A on &lt;div&gt; and <em>more</em>", "<p>Close the &lt;div&gt; &amp; go</p>")
    site.write_tags(site.fetch_post(number), tags, [])
    posts = open_collection(Path(blog.address), ReadOptions()).posts
    assert set(posts.tag_lists()[0]) == set(names)
    assert (posts.strings("title")[0], posts.strings("text")[0].strip()) == (
        "Q&A on <div> and more",
        "Close the <div> & go",
    )


def test_the_review_writes_its_decisions(blog, cooking_model):
    number = blog.add_post(*LOAF, tags=["eggs", "oven"])
    review = open_review(Path(blog.address), cooking_model)
    review.decide([Verdict(0, "sourdough", True), Verdict(0, "eggs", False)])
    review.write(review.plan().hash())
    assert blog.read_tags() == {number: {"oven", "sourdough"}}


def test_every_kind_of_change_reaches_the_copy(blog):
    titles = ["edited", "bulk", "trashed", "protected", "sticky"]
    edited, bulk, trashed, protected, sticky = blog.insert(
        [{"post_title": title, "post_date": "2020-01-01"} for title in titles]
    )
    [scheduled] = blog.insert([{"post_title": "scheduled", "post_date": "2099-01-01"}])
    expected = {title: set() for title in titles}
    assert read(blog.address) == expected

    blog.edit(edited, tags=["a"])
    blog.edit(sticky, sticky=True)
    blog.edit(protected, password="open sesame")
    blog.run_php(
        "bulk_edit_posts(['post' => [$input], '_status' => -1, 'tax_input' => ['post_tag' => 'b']]);", bulk
    )
    del expected["protected"]
    expected |= {"edited": {"a"}, "bulk": {"b"}}
    assert read(blog.address) == expected

    blog.request("DELETE", f"posts/{trashed}")
    del expected["trashed"]
    assert read(blog.address) == expected

    # Neither of these has a time of change that is recent.
    blog.add_post("backdated", date="2010-01-01T00:00:00")
    blog.run_php(
        """
        $times = ['post_date', 'post_date_gmt', 'post_modified', 'post_modified_gmt'];
        $wpdb->update('wp_posts', array_fill_keys($times, '2021-01-01'), ['ID' => $input]);
        wp_publish_post($input);
    """,
        scheduled,
    )
    blog.request("POST", f"tags/{blog.create_tags(['a'])[0]}", {"name": "renamed"})
    assert read(blog.address) == expected | {"backdated": set(), "scheduled": set(), "edited": {"renamed"}}


def test_long_lists_are_paged_and_then_cost_three_requests(blog, proxy):
    layout = '<!-- wp:columns --><div class="wp-block-columns">a</div><!-- /wp:columns -->'  # It is numbered.
    posts = [
        {
            "post_title": f"post {n}",
            "post_content": layout,
            "post_date": "2020-01-01",
            "tags_input": [f"tag {n}"],
        }
        for n in range(102)
    ]
    first, second, *_ = blog.insert(posts)
    # The second page is gone by the time that it is asked for, and its posts have moved to the first.
    proxy.inject(
        PASS, path="&page=2", action=lambda: [blog.request("DELETE", f"posts/{n}") for n in (first, second)]
    )
    expected = {f"post {n}": {f"tag {n}"} for n in range(2, 102)}
    assert read(proxy.address(blog)) == expected
    proxy.reset()
    assert (read(proxy.address(blog)), len(proxy.requests)) == (expected, 3)


def test_faults_lose_nothing_and_double_nothing(blog, proxy, apply, cli):
    numbers = [blog.add_post(*LOAF) for _ in range(5)]
    address = proxy.address(blog)
    proxy.inject(DROP, method="POST", skip=3, after=True, action=blog.kill)
    proxy.inject(500, method="POST", after=True)
    proxy.inject(429, every=3, times=5, headers={"Retry-After": "0"})
    apply(address, fails=True)
    blog.start()
    apply(address)
    assert blog.read_tags() == {number: {"sourdough"} for number in numbers}
    assert len([write for write in proxy.writes if write.status != 429]) == 5
    cli("undo", address)
    cli("undo", address)
    assert blog.read_tags() == {number: set() for number in numbers}
