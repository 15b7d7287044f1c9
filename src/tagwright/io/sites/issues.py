"""What GitHub and Gitea share: issues, pull requests and labels have nearly the same form on both."""

from abc import abstractmethod
from typing import Any, ClassVar

from tagwright.io.sites.address import Address
from tagwright.io.sites.base import Page, Query, Site, SitePost, SiteTag, State, parse_time
from tagwright.io.sites.client import Reply, SiteMoved

_NEW_LABEL_COLOUR = "ededed"


class IssueTracker(Site):
    """A repository.

    Attributes:
        api: The API's path under the site's URL.
        path: The repository's path under the site's URL.
        page_size: The query that asks for the longest pages.
    """

    has_history = True
    api: ClassVar[str]
    page_size: ClassVar[Query]

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self.path = f"{self.api}/repos/{self.address.repository}"

    @abstractmethod
    def parse_label(self, label: Any) -> SiteTag: ...

    def fetch_post(self, id: int) -> SitePost | None:
        try:
            reply = self.client.get(f"{self.path}/issues/{id}", accept=(404, 410))
        except SiteMoved:
            return None
        with self.client.parsing():
            # A transferred issue redirects to its number in another repository.
            return (
                self.parse_issue(reply.json) if reply.status == 200 and reply.json["number"] == id else None
            )

    def list_tags(self, query: Query) -> Page[SiteTag]:
        reply = self.client.get(f"{self.path}/labels", self.page_size | query)
        with self.client.parsing():
            return Page(list(map(self.parse_label, reply.json or ())), reply.next, _get_total(reply))

    def create_tag(self, name: str) -> SiteTag:
        reply = self.client.send(
            "POST", f"{self.path}/labels", body={"name": name, "color": _NEW_LABEL_COLOUR}
        )
        with self.client.parsing():
            return self.parse_label(reply.json)

    def list_issues(self, query: Query) -> Page[SitePost]:
        """Return a page of issues and pull requests, open and closed."""
        reply = self.client.get(f"{self.path}/issues", {"state": "all"} | self.page_size | query)
        if reply.url.startswith(f"{self.address.url}/") and reply.url.endswith("/issues"):
            # If the repository has been renamed, this saves a redirect on each later request.
            self.path = reply.url.removeprefix(self.address.url).removesuffix("/issues")
        with self.client.parsing():
            return Page(list(map(self.parse_issue, reply.json or ())), reply.next, _get_total(reply))

    def parse_issue(self, issue: Any) -> SitePost:
        state = _find_state(issue)
        content = {
            "title": issue["title"],
            "text": issue.get("body") or "",
            "user": str((issue.get("user") or {}).get("id", "")),
            "tags": tuple(map(self.parse_label, issue.get("labels") or ())),
        }
        return SitePost(
            id=issue["number"],
            key=issue["id"],
            state=state,
            created=parse_time(issue["created_at"]),
            updated=parse_time(issue["updated_at"]),
            **({} if state == "hidden" else content),
        )


def _find_state(issue: Any) -> State:
    if (pull_request := issue.get("pull_request")) is not None:
        return "hidden" if issue.get("draft") or pull_request.get("draft") else "pull request"
    if issue.get("locked") or issue.get("is_locked"):
        return "locked"
    return "open" if issue["state"] == "open" else "closed"


def _get_total(reply: Reply) -> int | None:
    return int(total) if (total := reply.headers.get("X-Total-Count")) else None
