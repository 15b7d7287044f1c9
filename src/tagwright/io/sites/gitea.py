"""Gitea and Forgejo, through API v1."""

from collections.abc import Sequence
from functools import partial
from itertools import count
from typing import Any, ClassVar

from tagwright.io.sites.address import Address
from tagwright.io.sites.base import LabelEvent, Page, Query, SitePost, SiteTag, format_time, parse_time
from tagwright.io.sites.client import Client, SiteError
from tagwright.io.sites.issues import IssueTracker

_ACTIONS_USER = -2
"""The id of the account under which workflows run. The API marks no other account as a bot."""


class Gitea(IssueTracker):
    name = "Gitea"
    api = "/api/v1"
    page_size: ClassVar[Query] = {"limit": 50}

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self.client = Client(address)

    def list_posts(self, since: float | None, query: Query) -> Page[SitePost]:
        return self.list_issues(({"since": format_time(since)} if since else {}) | query)

    def count_posts(self) -> Page[SitePost]:
        return self.list_issues({"limit": 1})

    def list_tags(self, query: Query) -> Page[SiteTag]:
        """This list has no Link header, so its pages are counted."""
        number, n_before = query.get("page", 1), query.get("before", 0)
        tags, _, total = super().list_tags({"page": number})
        has_more = tags and n_before + len(tags) < (total or 0)
        return Page(tags, {"page": number + 1, "before": n_before + len(tags)} if has_more else None, total)

    def list_shared_tags(self) -> list[SiteTag]:
        """A person has no such list, and a token needs the scope `read:organization` for it."""
        path, tags = f"{self.api}/orgs/{self.address.repository.partition('/')[0]}/labels", list[SiteTag]()
        for number in count(1):
            reply = self.client.get(path, self.page_size | {"page": number}, accept=(401, 403, 404))
            with self.client.parsing():
                tags += (page := list(map(self.parse_label, reply.json or ())) if reply.status == 200 else [])
                if not page or len(tags) >= int(reply.headers["X-Total-Count"]):
                    break
        return tags

    def fetch_history(self, id: int) -> list[LabelEvent]:
        """The server hides some events after it has cut a page, so only an empty page is surely the last."""
        events: dict[int, Any] = {}
        with self.client.parsing():
            for number in count(1):
                items = self.client.retry(partial(self._fetch_timeline_page, id, number))
                if not (new := {event["id"]: event for event in items if event["id"] not in events}):
                    break
                events |= new
            labelled = (event for event in events.values() if event["type"] == "label" and event["label"])
            return [self._parse_event(id, event) for event in labelled]

    def write_tags(self, post: SitePost, added: Sequence[SiteTag], removed: Sequence[SiteTag]) -> set[int]:
        path, ids = f"{self.path}/issues/{post.id}/labels", {tag.id for tag in post.tags}
        for tag in removed:
            self.client.send("DELETE", f"{path}/{tag.id}")
            ids.remove(tag.id)
        if not added:
            return ids
        reply = self.client.send("POST", path, body={"labels": [tag.id for tag in added]})
        with self.client.parsing():
            return {label["id"] for label in reply.json or ()}

    def parse_label(self, label: Any) -> SiteTag:
        return SiteTag(
            id=label["id"],
            name=label["name"],
            scope=label["name"].rpartition("/")[0] if label.get("exclusive") else "",
            is_archived=label.get("is_archived", False),
            is_shared="/api/v1/orgs/" in label.get("url", ""),
        )

    def _fetch_timeline_page(self, id: int, number: int) -> Any:
        query = self.page_size | {"page": number}
        try:
            return self.client.send("GET", f"{self.path}/issues/{id}/timeline", query).json or ()
        except SiteError as error:
            # Gitea answers 500 for a deleted issue, and Forgejo 404.
            if error.status in (404, 500) and self.fetch_post(id) is None:
                return ()
            raise

    def _parse_event(self, post: int, event: Any) -> LabelEvent:
        user, label = event.get("user") or {}, self.parse_label(event["label"])
        return LabelEvent(
            id=event["id"],
            post=post,
            time=parse_time(event["created_at"]),
            tag=label.name,
            shared_tag=label if label.is_shared else None,
            is_added=event["body"] == "1",
            actor=user.get("login", ""),
            is_bot=user.get("id") == _ACTIONS_USER,
        )
