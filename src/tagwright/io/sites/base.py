"""The protocol of a site: list its posts and its tags, and change the tags of one post.

A site only turns its API's replies into these types. `client` retries, `mirror` fetches what has changed,
and `tools/apply` decides what to write. To add one, extend `Site`, list it in `registry.SITES`, and give its
address a form and credentials in `address`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, ClassVar, Generic, Literal, NamedTuple, TypeVar

from pydantic import BaseModel

from tagwright.io.sites.address import Address
from tagwright.io.sites.client import Client

Query = dict[str, Any]
"""The parameters that ask for one page of a list. The first page has none."""
State = Literal["open", "closed", "locked", "pull request", "hidden"]
"""A published post is open. A hidden one, such as a draft, is counted, but its text is not kept."""

_Item = TypeVar("_Item")


class SiteTag(BaseModel, frozen=True):
    """A label or a tag that a site has.

    Attributes:
        id: Its number, which stays when it is renamed.
        name: Its name. On a post it may be empty, since the list of tags has it.
        scope: If not empty, adding it takes any other label of this scope off the post.
        is_archived: Whether it must not be added any more.
        is_shared: Whether it belongs to an organisation, and so is not in the site's list of tags.
    """

    id: int
    name: str = ""
    scope: str = ""
    is_archived: bool = False
    is_shared: bool = False


class LabelEvent(BaseModel, frozen=True):
    """A label being put on a post or taken off it. A later event has a higher `id`.

    It has a `shared_tag` if the label is an organisation's, since no list shows when that is renamed.
    """

    id: int
    post: int
    time: float
    tag: str
    is_added: bool
    actor: str
    is_bot: bool = False
    shared_tag: SiteTag | None = None


class SitePost(BaseModel, frozen=True):
    """An issue, a pull request or a blog post.

    Attributes:
        id: The number that people know it by.
        key: A number that no other post of the server has, even after the repository is made anew.
        created: When it was made, in seconds since 1970.
        updated: When it last changed, by the server's clock.
    """

    id: int
    key: int
    state: State
    created: float
    updated: float
    title: str = ""
    text: str = ""
    user: str = ""
    tags: tuple[SiteTag, ...] = ()


class Page(NamedTuple, Generic[_Item]):
    """One page of a list, with the query for the `next` one, and the whole list's length if that is known."""

    items: list[_Item]
    next: Query | None = None
    total: int | None = None


class Site(ABC):
    """One repository or blog.

    Attributes:
        name: The product's name.
        has_history: Whether it records who added and removed each label.
        knows_tags_by_name: Whether an event keeps the name that its label had then, and a write makes any
            label that it names.
        lag: The seconds that a change may take to show in a list.
        max_tag_length: The longest name that a new tag may have.
        client: Sends its requests.
    """

    name: ClassVar[str]
    has_history: ClassVar[bool] = False
    knows_tags_by_name: ClassVar[bool] = False
    lag: ClassVar[float] = 2
    max_tag_length: ClassVar[int] = 50
    client: Client

    def __init__(self, address: Address) -> None:
        self.address = address

    @abstractmethod
    def list_posts(self, since: float | None, query: Query) -> Page[SitePost]:
        """Return a page of the posts that have changed at `since` or later, or of all of them."""

    def count_posts(self) -> Page[SitePost] | None:
        """Return the newest post and the `total` of all, or None if the site cannot count them."""
        return None

    @abstractmethod
    def fetch_post(self, id: int) -> SitePost | None:
        """Return a post as it is now, or None if it has been deleted or moved."""

    def check_write(self, post: SitePost) -> str:
        """Return why a post that has just been fetched must not be written to, or "" if it may be."""
        return ""

    def fetch_history(self, id: int) -> list[LabelEvent]:
        """Return all the label events of a post."""
        return []

    def list_events(self, query: Query) -> tuple[Page[LabelEvent], float] | None:
        """Return a page of all posts' label events, newest first, and the time that it reaches back to.

        This saves a request for each post. None means that the site has no such list, or no more of it.
        """
        return None

    @abstractmethod
    def list_tags(self, query: Query) -> Page[SiteTag]: ...

    def list_shared_tags(self) -> list[SiteTag]:
        """Return the tags of the site's organisation, if the account may list them."""
        return []

    @abstractmethod
    def create_tag(self, name: str) -> SiteTag:
        """Make a tag with one `client.send`. The caller retries."""

    @abstractmethod
    def write_tags(self, post: SitePost, added: Sequence[SiteTag], removed: Sequence[SiteTag]) -> set[int]:
        """Change the tags of a post that has just been fetched, and return the ids of those that it has now.

        Use `client.send`, which does not retry: after a failure, the caller fetches the post again.
        """


def iter_pages(list_page: Callable[[Query], Page[_Item]], query: Query | None) -> Iterator[_Item]:
    """Yield the items of a list, from the page that `query` asks for to the last."""
    while query is not None:
        items, query, _ = list_page(query)
        yield from items


def parse_time(text: str) -> float:
    """Return the seconds since 1970 of an ISO 8601 time, which is in UTC unless it has a zone."""
    time = datetime.fromisoformat(text)
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()


def format_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
