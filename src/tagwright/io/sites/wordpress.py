"""WordPress, through the REST API. `?rest_route=` reaches it whatever the site's permalinks are."""

import html
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from tagwright.io.markup import strip_html
from tagwright.io.sites.address import Address
from tagwright.io.sites.base import Page, Query, Site, SitePost, SiteTag, format_time, parse_time
from tagwright.io.sites.client import Client

_POST_FIELDS = "id,status,date_gmt,modified_gmt,title,content,author,tags"

_Item = TypeVar("_Item")


class WordPress(Site):
    name = "WordPress"
    max_tag_length = 200

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self.client = Client(address, ("WORDPRESS_USER", "WORDPRESS_PASSWORD"), {"Cache-Control": "no-cache"})

    def list_posts(self, since: float | None, query: Query) -> Page[SitePost]:
        changed = {"modified_after": format_time(since - 1)} if since else {}
        return self._list("posts", {"_fields": _POST_FIELDS} | changed | query, _parse_post)

    def count_posts(self) -> Page[SitePost]:
        newest = {"per_page": 1, "orderby": "date", "order": "desc"}
        return self._list("posts", {"_fields": _POST_FIELDS} | newest, _parse_post)

    def fetch_post(self, id: int) -> SitePost | None:
        reply = self.client.get("/", _route(f"posts/{id}") | {"_fields": _POST_FIELDS}, accept=(404, 410))
        with self.client.parsing():
            return _parse_post(reply.json) if reply.status == 200 else None

    def list_tags(self, query: Query) -> Page[SiteTag]:
        return self._list("tags", {"_fields": "id,name"} | query, _parse_tag)

    def create_tag(self, name: str) -> SiteTag:
        reply = self.client.send("POST", "/", _route("tags"), {"name": html.escape(name, quote=False)})
        with self.client.parsing():
            return _parse_tag(reply.json)

    def write_tags(self, post: SitePost, added: Sequence[SiteTag], removed: Sequence[SiteTag]) -> set[int]:
        """WordPress replaces the whole list, so the post's present tags are sent too."""
        ids = {tag.id for tag in (*post.tags, *added)} - {tag.id for tag in removed}
        query = _route(f"posts/{post.id}") | {"_fields": "id,tags"}
        reply = self.client.send("POST", "/", query, {"tags": sorted(ids)})
        with self.client.parsing():
            return set(reply.json["tags"])

    def _list(self, route: str, query: Query, parse: Callable[[Any], _Item]) -> Page[_Item]:
        query = {**_route(route), "per_page": 100, "orderby": "id", "order": "asc", "page": 1, **query}
        # A page past the end is an error, and posts may be deleted meanwhile.
        reply = self.client.get("/", query, accept=(400,) if query["page"] > 1 else ())
        if reply.status != 200:
            return Page([])
        with self.client.parsing():
            has_more = query["page"] < int(reply.headers["X-WP-TotalPages"])
            next_page = {"page": query["page"] + 1} if has_more else None
            return Page(list(map(parse, reply.json or ())), next_page, int(reply.headers["X-WP-Total"]))


def _route(route: str) -> Query:
    return {"rest_route": f"/wp/v2/{route}"}


def _parse_post(post: Any) -> SitePost:
    is_public = post["status"] == "publish" and not post["content"].get("protected")
    content = {
        "title": strip_html(post["title"]["rendered"]),
        "text": post["content"]["rendered"],
        "user": str(post.get("author", "")),
        "tags": tuple(SiteTag(id=id) for id in post["tags"]),
    }
    return SitePost(
        id=post["id"],
        key=post["id"],
        state="open" if is_public else "hidden",
        created=parse_time(post["date_gmt"] or post["modified_gmt"]),
        updated=parse_time(post["modified_gmt"]),
        **(content if is_public else {}),
    )


def _parse_tag(tag: Any) -> SiteTag:
    return SiteTag(id=tag["id"], name=html.unescape(tag["name"]))
