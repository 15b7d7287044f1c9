"""GitHub and GitHub Enterprise, through the REST API."""

from collections.abc import Iterator, Sequence
from functools import partial
from statistics import median
from typing import Any, ClassVar
from urllib.parse import quote

from tagwright.io.sites.address import Address, is_loopback
from tagwright.io.sites.base import (
    LabelEvent,
    Page,
    Query,
    SitePost,
    SiteTag,
    format_time,
    iter_pages,
    parse_time,
)
from tagwright.io.sites.client import Client, Reply, SiteError
from tagwright.io.sites.issues import IssueTracker

_REDIRECTS = (301, 302, 303, 307, 308)


class GitHub(IssueTracker):
    name = "GitHub"
    api = ""
    page_size: ClassVar[Query] = {"per_page": 100}
    lag = 60
    knows_tags_by_name = True

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        headers = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
        # GitHub asks for a second between writes, and for a minute's pause at a rate limit.
        write_interval = 0 if is_loopback(address.url) else 1
        self.client = Client(address, headers, write_interval, rate_limit_pause=60)

    def list_posts(self, since: float | None, query: Query) -> Page[SitePost]:
        # In this order, an issue that changes meanwhile does not move the others between pages.
        order = {"sort": "created", "direction": "asc"}
        return self.list_issues(order | ({"since": format_time(since)} if since else {}) | query)

    def fetch_history(self, id: int) -> list[LabelEvent]:
        return list(iter_pages(partial(self._list_issue_events, id), {}))

    def list_events(self, query: Query) -> tuple[Page[LabelEvent], float] | None:
        reply = self.client.get(f"{self.path}/issues/events", self.page_size | query, accept=(404, 422))
        if reply.status != 200 or not reply.json:
            return None
        with self.client.parsing():
            # Not the oldest time, since an issue that is transferred here may bring old events along.
            reached = median(parse_time(event["created_at"]) for event in reply.json)
            return Page(list(_parse_events(reply.json)), reply.next), reached

    def write_tags(self, post: SitePost, added: Sequence[SiteTag], removed: Sequence[SiteTag]) -> set[int]:
        path, ids = f"{self.path}/issues/{post.id}/labels", {tag.id for tag in post.tags}
        for tag in removed:
            # A label named "." would otherwise make the path that removes all of them.
            self._write("DELETE", f"{path}/{quote(tag.name, safe='').replace('.', '%2E')}", None, 404)
            ids.remove(tag.id)
        if not added:
            return ids
        reply = self._write("POST", path, {"labels": [tag.name for tag in added]})
        with self.client.parsing():
            return {label["id"] for label in reply.json}

    def parse_label(self, label: Any) -> SiteTag:
        return SiteTag(id=label["id"], name=label["name"], is_archived=bool(label.get("archived_at")))

    def _write(self, method: str, path: str, body: Any, *accept: int) -> Reply:
        """Follow no redirect, since it may lead to another repository."""
        reply = self.client.send(method, path, body=body, accept=(*_REDIRECTS, *accept))
        if reply.status in _REDIRECTS:
            raise SiteError(f"the issue, or {self.address.name}, has just been moved", 410)
        return reply

    def _list_issue_events(self, id: int, query: Query) -> Page[LabelEvent]:
        reply = self.client.get(f"{self.path}/issues/{id}/events", self.page_size | query, accept=(404, 410))
        with self.client.parsing():
            return Page(list(_parse_events(reply.json or (), id)) if reply.status == 200 else [], reply.next)


def _parse_events(events: Any, post: int = 0) -> Iterator[LabelEvent]:
    for event in events:
        if event["event"] in ("labeled", "unlabeled") and event.get("label") and (post or event.get("issue")):
            actor = event.get("actor") or {}  # A deleted account has none.
            yield LabelEvent(
                id=event["id"],
                post=post or event["issue"]["number"],
                time=parse_time(event["created_at"]),
                tag=event["label"]["name"] or "",
                is_added=event["event"] == "labeled",
                actor=actor.get("login", ""),
                is_bot=actor.get("type") == "Bot",
            )
