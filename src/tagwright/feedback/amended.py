"""A model's vocabulary with tags added, renamed, merged and blocked. Its arrays are shared, not copied."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Self
from unicodedata import normalize

import numpy as np

from tagwright.arrays import Ids
from tagwright.core.strings import UNKNOWN
from tagwright.core.vocabulary import TagIndex, Vocabulary, tag_key
from tagwright.storage.feedback_rows import Edit


@dataclass(frozen=True, eq=False)
class _Index(TagIndex):
    added: dict[str, int] = field(default_factory=dict)
    """By key: new tags, and new names of old ones."""
    merged: dict[int, int] = field(default_factory=dict)
    """The tag that stands for each one that was merged away."""

    def find_all(self, tags: Sequence[str]) -> Ids:
        numbers = super().find_all(tags)
        for place in np.flatnonzero(numbers == UNKNOWN).tolist():
            numbers[place] = self.added.get(tag_key(tags[place]), UNKNOWN)
        return self.after_merges(numbers)

    def after_merges(self, tags: Ids) -> Ids:
        if not self.merged:
            return tags
        merged = [self.merged.get(tag, tag) for tag in tags.ravel().tolist()]
        return np.array(merged, np.int32).reshape(tags.shape)


@dataclass(frozen=True, eq=False)
class Amended(Vocabulary):
    """New tags are numbered after the model's. A tag goes on answering to every name that it has had.

    Tags that are blocked or merged away count as `deprecated`.
    """

    index: _Index
    shown: dict[int, str]
    """The names of new and renamed tags."""
    blocked: set[int]

    @classmethod
    def of(cls, base: Vocabulary, edits: Collection[Edit]) -> Self:
        parts = {part.name: getattr(base, part.name) for part in fields(base)}
        parts["index"] = _Index(base.index.exact, base.index.folded)
        draft = cls(**parts, shown={}, blocked=set())
        size = len(base)
        for edit in in_force(edits):
            size = draft._edit(edit, size)
        merged = draft.index.merged
        for tag in reversed(merged):  # A target can only have been merged later, so it is settled already.
            merged[tag] = merged.get(merged[tag], merged[tag])
        return draft._grown_to(size)

    def with_tags(self, tags: Sequence[str]) -> Self:
        """Itself, if it has them all."""
        if not (new := self.lacking(tags)):
            return self
        draft = replace(self, index=replace(self.index, added=dict(self.index.added)), shown=dict(self.shown))
        size = len(self)
        for tag in new:
            size = draft._add(tag, size)
        return draft._grown_to(size)

    def lacking(self, tags: Sequence[str]) -> list[str]:
        return [tags[place] for place in np.flatnonzero(self.index.find_all(tags) == UNKNOWN).tolist()]

    def edited(self) -> set[int]:
        """The tags that are new or renamed, or on either side of a merge."""
        return {*self.shown, *self.index.merged, *self.index.merged.values()}

    def __len__(self) -> int:
        return len(self.deprecated)

    def name(self, tag: int) -> str:
        return self.shown.get(tag) or super().name(tag)

    def _add(self, tag: str, size: int) -> int:
        """Like `_edit`, it changes a draft, and returns how many tags there are now."""
        if self.index.added.setdefault(tag_key(tag), size) != size:
            return size
        self.shown[size] = _tidy(tag)
        return size + 1

    def _edit(self, edit: Edit, size: int) -> int:
        if (tag := self._find_in_draft(edit.tag)) == UNKNOWN:
            tag, size = size, self._add(edit.tag, size)
        if edit.action == "block":
            self.blocked.add(tag)
        elif edit.action == "unblock":
            self.blocked.discard(tag)
        elif (target := self._find_in_draft(edit.target)) == UNKNOWN:
            self.index.added[tag_key(edit.target)] = tag
            self.shown[tag] = _tidy(edit.target)
        else:
            self._merge(tag, target)
            if edit.action == "rename":
                self.shown[target] = _tidy(edit.target)
        return size

    def _find_in_draft(self, name: str) -> int:
        """There, a tag may have been merged into one that was merged away in its turn."""
        tag = self.find(name)
        while tag in self.index.merged:
            tag = self.index.merged[tag]
        return tag

    def _merge(self, tag: int, target: int) -> None:
        if tag != target:
            self.index.merged[tag] = target
            self.blocked.discard(tag)

    def _grown_to(self, size: int) -> Self:
        deprecated = np.pad(self.deprecated, (0, size - len(self)))
        deprecated[[*self.blocked, *self.index.merged]] = True
        return replace(self, deprecated=deprecated)


def in_force(edits: Collection[Edit]) -> list[Edit]:
    """Return the edits that have not been undone, oldest first."""
    undone = {int(edit.tag) for edit in edits if edit.action == "undo"}
    return sorted(edit for edit in edits if edit.action != "undo" and edit.stamp not in undone)


def _tidy(tag: str) -> str:
    return normalize("NFC", tag.strip())
