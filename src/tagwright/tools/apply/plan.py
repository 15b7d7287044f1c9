"""A plan: the changes of tags that would be made to a collection."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from tagwright.core.tag_change import TagChange
from tagwright.io.inputs import quote
from tagwright.io.places.base import Changes
from tagwright.tools.apply.collection import Collection


@dataclass
class Plan:
    """What would be written to a collection. This base class cannot write it.

    Attributes:
        collection: The posts as they were read.
        changes: The change to each post that gets one, by row.
        problems: Why a post does not get its change, or not all of it, by row.
        left: The changes that are past the limit, by row.
        n_failed: The number of posts on which a site has failed, or that the account may not edit.
    """

    collection: Collection
    changes: dict[int, TagChange] = field(default_factory=dict)
    problems: dict[int, str] = field(default_factory=dict)
    left: dict[int, TagChange] = field(default_factory=dict)
    n_failed: int = 0

    def add(self, changes: Changes, limit: int | None = None) -> None:
        """Take in the changes of at most `limit` posts, without the tags that a post cannot take."""
        for row, change in changes.items():
            unfit = self.find_unfit_tags(row, change)
            added = [tag for tag in change.added if tag not in unfit]
            # A tag that was to take another's place must come, or the other must stay.
            is_change = not unfit if change.removed else bool(added)
            if is_change and len(self.changes) == limit:
                self.left[row] = change
                continue
            if unfit:
                self.problems[row] = "; ".join(
                    f"{quote(tag)} is left out, since {why}" for tag, why in unfit.items()
                )
            if is_change:
                self.changes[row] = replace(change, added=added)

    def find_unfit_tags(self, row: int, change: TagChange) -> dict[str, str]:
        """Return the reason for each added tag that the post cannot take."""
        return {tag: reason for tag in change.added if (reason := self.collection.place.check_tag(row, tag))}

    def refuse(self, row: int, reason: str) -> None:
        self.changes.pop(row, None)
        self.problems[row] = reason

    def format_diff(self) -> Iterator[str]:
        return iter(())

    def hash(self) -> str:
        """Return a hash of all that would be written, by which a diff that was shown can be known again."""
        return hashlib.sha256(ascii(list(self.format_diff())).encode()).hexdigest()[:16]

    def write(self) -> None:
        """Record the run in the journal, and make the changes. A post that is skipped moves to `problems`."""
        raise NotImplementedError
