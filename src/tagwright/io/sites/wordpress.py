"""WordPress, through the REST API. `?rest_route=` reaches it whatever the site's permalinks are."""

import html
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from tagwright.io.markup import strip_html
from tagwright.io.sites.address import Address
from tagwright.io.sites.base import Page, Query, Site, SitePost, SiteTag, format_time, parse_time
from tagwright.io.sites.client import Client, Reply, SiteError, SiteUnavailable
from tagwright.io.sites.kses import passes_kses

_POST_FIELDS = "id,status,date_gmt,modified_gmt,title,content,author,tags"
_MAY_NOT_EDIT = "the account may not edit it; use an Editor's"
_MAY_LOSE_HTML = (
    "saving it might strip some of its HTML; use an account with unfiltered_html, such as an Editor's"
)

_Item = TypeVar("_Item")


class WordPress(Site):
    name = "WordPress"
    max_tag_length = 200

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self.client = Client(address, {"Cache-Control": "no-cache"})
        self._refusals: dict[int, str] = {}

    def list_posts(self, since: float | None, query: Query) -> Page[SitePost]:
        # `modified_after` leaves out its own second.
        changed = {"modified_after": format_time(since - 1)} if since else {}
        return self._list("posts", {"_fields": _POST_FIELDS} | changed | query, _parse_post)

    def count_posts(self) -> Page[SitePost]:
        """The count shows a scheduled or a backdated post, which is published with an old `modified`."""
        newest = {"per_page": 1, "orderby": "date", "order": "desc"}
        return self._list("posts", {"_fields": _POST_FIELDS} | newest, _parse_post)

    def fetch_post(self, id: int) -> SitePost | None:
        """The `edit` context gives the stored text, and says what the account may do to the post."""
        query = _route(f"posts/{id}") | {"_fields": f"{_POST_FIELDS},excerpt,_links"}
        reply = self._get(query | {"context": "edit"}, accept=(403, 404, 410))
        if not (may_edit := reply.status != 403):
            reply = self._get(query, accept=(403, 404, 410))
        with self.client.parsing():
            if reply.status != 200:
                # A firewall's refusal, or a missing route, says nothing about the post.
                if (reply.json or {}).get("code") in ("rest_post_invalid_id", "rest_forbidden"):
                    return None
                problem = f"refuses to show post {id} (HTTP {reply.status}); try again later"
                raise SiteError(f"{self.address.name} {problem}", reply.status)
            self._refusals[id] = _check_filter(reply.json) if may_edit else _MAY_NOT_EDIT
            return _parse_post(reply.json)

    def check_write(self, post: SitePost) -> str:
        return self._refusals[post.id]

    def list_tags(self, query: Query) -> Page[SiteTag]:
        """The newest come first, so that the first page shows whether there are new ones."""
        return self._list("tags", {"_fields": "id,name", "order": "desc"} | query, _parse_tag)

    def create_tag(self, name: str) -> SiteTag:
        # A name is HTML, from which WordPress strips whatever looks like an escape in a URL.
        escaped = re.sub(r"%(?=[0-9a-fA-F]{2})", "&#37;", html.escape(name, quote=False))
        try:
            reply = self._send("POST", _route("tags"), {"name": escaped})
        except SiteError as error:
            if isinstance(error.reply, dict) and error.reply.get("code") == "term_exists":
                return SiteTag(id=error.reply["data"]["term_id"], name=name)
            raise
        with self.client.parsing():
            return _parse_tag(reply.json)

    def write_tags(self, post: SitePost, added: Sequence[SiteTag], removed: Sequence[SiteTag]) -> set[int]:
        """WordPress replaces the whole list, so the post's present tags are sent too."""
        ids = {tag.id for tag in (*post.tags, *added)} - {tag.id for tag in removed}
        query = _route(f"posts/{post.id}") | {"_fields": "id,tags"}
        reply = self._send("POST", query, {"tags": sorted(ids)})
        with self.client.parsing():
            return set(reply.json["tags"])

    def _send(self, method: str, query: Query, body: Any = None, accept: Sequence[int] = ()) -> Reply:
        reply = self.client.send(method, "/", query, body, accept)
        if reply.json is None and reply.status < 300:  # PHP has died after the headers.
            raise SiteUnavailable(f"{self.address.name} gives an empty reply; try again later")
        # Any page of a blog answers, but under a page's address the journal would not be found.
        root = re.search(r'<(\w+://[^/]+)([^>]*)>; rel="https://api.w.org/"', reply.headers.get("Link", ""))
        url = f"{self.address.url}/"
        if root and url.startswith(f"{root[1]}/") and not (root[1] + root[2]).startswith(url):
            raise SiteError(f"{self.address.name} is a page of a blog; give the address of its home page")
        return reply

    def _get(self, query: Query, accept: Sequence[int] = ()) -> Reply:
        return self.client.retry(lambda: self._send("GET", query, accept=accept))

    def _list(self, route: str, query: Query, parse: Callable[[Any], _Item]) -> Page[_Item]:
        query = {**_route(route), "per_page": 100, "orderby": "id", "order": "asc", "page": 1, **query}
        # A page past the end is an error, and posts may be deleted meanwhile.
        reply = self._get(query, accept=(400,) if query["page"] > 1 else ())
        with self.client.parsing():
            if reply.status == 400 and reply.json["code"] == "rest_post_invalid_page_number":
                return Page([])
            has_more = query["page"] < int(reply.headers["X-WP-TotalPages"])
            next_page = {"page": query["page"] + 1} if has_more else None
            return Page(list(map(parse, reply.json)), next_page, int(reply.headers["X-WP-Total"]))


def _route(route: str) -> Query:
    return {"rest_route": f"/wp/v2/{route}"}


def _check_filter(post: Any) -> str:
    texts = (post[field]["raw"] for field in ("title", "content", "excerpt") if field in post)
    return "" if "wp:action-unfiltered-html" in post["_links"] or passes_kses(*texts) else _MAY_LOSE_HTML


def _parse_post(post: Any) -> SitePost:
    is_public = post["status"] == "publish" and not post["content"].get("protected")
    content = {
        "title": strip_html(post["title"]["rendered"]),
        # The markup has counters, such as a gallery's number, which differ from one reply to the next.
        "text": html.escape(strip_html(post["content"]["rendered"]), quote=False),
        "user": str(post.get("author", "")),
    }
    return SitePost(
        id=post["id"],
        key=post["id"],
        state="open" if is_public else "hidden",
        created=parse_time(post["date_gmt"] or post["modified_gmt"]),
        updated=parse_time(post["modified_gmt"]),
        tags=tuple(SiteTag(id=id) for id in sorted(post["tags"])),
        **(content if is_public else {}),
    )


def _parse_tag(tag: Any) -> SiteTag:
    return SiteTag(id=tag["id"], name=html.unescape(tag["name"]))
