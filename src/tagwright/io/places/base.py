"""The protocol of a place: a file, a folder or a site whose posts can be read, and whose tags can be changed.

A place decides nothing and keeps no journal: `tools/apply` does. To add a kind of file or folder, extend
`files.FilePlace` and list it in `registry.PLACES`. To add a kind of site, see `io/sites/base.py`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence

from tagwright.core.posts import Posts
from tagwright.core.tag_change import TagChange
from tagwright.io.inputs import ReadReport
from tagwright.io.schema import ReadOptions

Changes = Mapping[int, TagChange]
"""The change to each post that has one, by the post's row."""
Refuse = Callable[[int, str], None]
"""Takes a post's row and the reason why it cannot be changed, such as "its front matter uses an anchor"."""


class Place(ABC):
    """Posts that have been read at one moment.

    Attributes:
        options: What the user has said about the data.
        report: How it was read.
        posts: Its posts.
    """

    options: ReadOptions
    report: ReadReport
    posts: Posts

    @property
    def is_writable(self) -> bool:
        return True

    def list_taggable_rows(self, closed: bool = False) -> Sequence[int]:
        """Return the posts that `apply` may tag, in the order to tag them. `closed` adds closed issues."""
        return range(len(self.posts))

    def check_tag(self, row: int, tag: str) -> str | None:
        """Return why a post cannot take the tag, such as "it has a comma", or None if it can."""
        return None

    @abstractmethod
    def is_outdated(self, new_posts: bool = False) -> bool:
        """Return whether a post has changed since it was read. With `new_posts`, any new file counts too."""
