from pathlib import Path
from types import SimpleNamespace

import pytest

from tagwright.io.sites import mirror as module
from tagwright.io.sites.address import parse_address
from tagwright.io.sites.base import LabelEvent, Page, Site, SitePost, SiteTag
from tagwright.io.sites.client import SiteUnavailable
from tagwright.io.sites.mirror import Mirror

pytestmark = pytest.mark.usefixtures("cache")

PAGE_SIZE = 3
BUG = SiteTag(id=1, name="bug")


class Tracker(Site):
    """Lists the newest post first, as Gitea does. `hooks` holds what happens before a request of a number."""

    name, has_history = "Tracker", True
    create_tag = write_tags = None

    def __init__(self, n_posts):
        super().__init__(parse_address(Path("gitea:http://127.0.0.1/owner/repo")))
        self.client, self.posts, self.events = SimpleNamespace(server_time=1000.0), {}, []
        self.requests, self.hooks = [], {}
        for id in range(1, n_posts + 1):
            self.save(id)
        self.wait(100)

    def wait(self, seconds):
        self.client.server_time += seconds

    def save(self, id, **fields):
        now = self.client.server_time
        old = self.posts.get(id) or SitePost(id=id, key=id, state="open", created=now, updated=now)
        self.posts[id] = old.model_copy(update={"updated": now} | fields)

    def record(self, *request):
        self.requests.append(request)
        self.hooks.pop(len(self.requests), lambda: None)()

    def list_posts(self, since, query):
        self.record("posts", start := query.get("start", 0))
        posts = [post for _, post in sorted(self.posts.items(), reverse=True) if post.updated >= (since or 0)]
        end = start + PAGE_SIZE
        return Page(posts[start:end], {"start": end} if end < len(posts) else None, len(posts))

    def count_posts(self):
        self.record("count")
        return Page([self.posts[max(self.posts)]], None, len(self.posts))

    def fetch_post(self, id):
        self.record("post", id)
        return self.posts.get(id)

    def fetch_history(self, id):
        self.record("history", id)
        return [event for event in self.events if event.post == id]

    def list_tags(self, query):
        self.record("tags")
        return Page([BUG], None, 1)


@pytest.fixture
def site(monkeypatch):
    site = Tracker(10)
    monkeypatch.setattr(module, "time", SimpleNamespace(sleep=site.wait))
    return site


def sync(site) -> Mirror:
    """Run as a new process would, and check that the copy is whole."""
    site.requests = []
    (mirror := Mirror(site)).sync()
    assert {id: entry.post for id, entry in mirror.entries.items()} == site.posts
    return mirror


def fail():
    raise SiteUnavailable("down")


def test_only_changes_are_fetched_again(site):
    revision = sync(site).revision
    assert sync(site).revision == revision
    assert site.requests == [("posts", 0), ("count",), ("tags",)]
    site.save(2, tags=(BUG,))
    assert sync(site).revision > revision
    assert site.requests == [("posts", 0), ("count",), ("tags",), ("history", 2)]


def test_a_change_in_the_second_of_the_last_run_is_found(site):
    site.save(2, title="first")
    sync(site)
    site.save(2, title="second")
    assert sync(site).entries[2].post.title == "second"


def test_the_run_after_a_burst_of_changes_makes_three_requests(site):
    sync(site)
    for id in site.posts:
        site.save(id, title="edited")
    sync(site)
    sync(site)
    assert len(site.requests) == 3


def test_an_interrupted_listing_goes_on_from_its_page(site):
    site.hooks[3] = fail
    with pytest.raises(SiteUnavailable):
        sync(site)
    site.save(10, title="edited meanwhile")
    sync(site)
    assert site.requests[:2] == [("posts", 6), ("posts", 9)]


def test_interrupted_histories_are_not_fetched_twice(site):
    for id in (1, 2, 3):
        site.save(id, tags=(BUG,))
    site.wait(100)
    site.hooks[8] = fail
    with pytest.raises(SiteUnavailable):
        sync(site)
    assert [request[0] for request in site.requests[-2:]] == ["history"] * 2
    sync(site)
    assert [request[0] for request in site.requests].count("history") == 2


@pytest.mark.parametrize("request_number", [2, 3, 4])
@pytest.mark.parametrize("deleted", [[10], [9, 8], [1], [10, 9, 8, 7]])
def test_a_deletion_between_pages_hides_no_other_post(site, request_number, deleted):
    site.hooks[request_number] = lambda: list(map(site.posts.pop, deleted))
    assert sync(site).entries.keys().isdisjoint(deleted)


def test_a_deletion_is_found_beside_a_new_post(site):
    sync(site)
    del site.posts[4]
    site.save(11)
    assert 4 not in sync(site).entries


def test_a_history_that_a_refresh_has_read_is_kept(site):
    mirror = sync(site)
    site.events.append(LabelEvent(id=1, post=2, time=1000, tag="bug", is_added=False, actor="ann"))
    mirror.refresh(site.posts[2])
    assert sync(site).entries[2].events == site.events


def test_a_damaged_copy_is_fetched_anew(site, cache):
    sync(site)
    [path] = cache.rglob("*.sqlite")
    path.write_bytes(b"not a database" * 100)
    assert len(sync(site).entries) == 10
