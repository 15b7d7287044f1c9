"""A model's vocabulary with tags added, renamed, merged and blocked. Its arrays are shared, not copied."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Self
from unicodedata import normalize

import numpy as np

from tagwright.arrays import Ids
from tagwright.core.strings import UNKNOWN
from tagwright.core.vocabulary import TagIndex, Vocabulary, list_tag_keys
from tagwright.storage.feedback_rows import Edit


@dataclass(frozen=True, eq=False)
class _EditedIndex(TagIndex):
    added: dict[str, int] = field(default_factory=dict)
    """The ids of new tags, and of renamed ones, by the key of the new name."""
    merged: dict[int, int] = field(default_factory=dict)
    """For each tag that was merged away, the tag that stands for it."""

    def find_all(self, tags: Sequence[str]) -> Ids:
        tag_ids = super().find_all(tags)
        for at in np.flatnonzero(tag_ids == UNKNOWN).tolist():
            tag_ids[at] = self.find_added(tags[at])
        return self.apply_merges(tag_ids)

    def find_added(self, tag: str) -> int:
        # Of two tags that fit, the earlier counts, so that a later row cannot change what a spelling means.
        keys = list_tag_keys(tag, self.folding)
        return min((self.added[key] for key in keys if key in self.added), default=UNKNOWN)

    def add(self, tag: str, tag_id: int) -> None:
        self.added.update(dict.fromkeys(list_tag_keys(tag, self.folding), tag_id))

    def apply_merges(self, tag_ids: Ids) -> Ids:
        if not self.merged:
            return tag_ids
        merged = [self.merged.get(tag_id, tag_id) for tag_id in tag_ids.ravel().tolist()]
        return np.array(merged, np.int32).reshape(tag_ids.shape)


@dataclass(frozen=True, eq=False)
class EditedVocabulary(Vocabulary):
    """A vocabulary with a log's edits applied, and its new tags numbered after the model's.

    A tag is still found by every name that it has had. Tags that are blocked or merged away count as
    `deprecated`, so they are never suggested. So do the new tags of a closed vocabulary.
    """

    index: _EditedIndex
    new_names: dict[int, str]
    """The names of new and renamed tags."""
    blocked: set[int]

    @classmethod
    def from_edits(cls, base: Vocabulary, edits: Collection[Edit]) -> Self:
        parts = {part.name: getattr(base, part.name) for part in fields(base)}
        parts["index"] = _EditedIndex(base.index.exact, base.index.folded, base.folding)
        draft = cls(**parts, new_names={}, blocked=set())
        n_tags = len(base)
        for edit in select_active_edits(edits):
            n_tags = draft._apply_edit(edit, n_tags)
        merged = draft.index.merged
        for tag_id in reversed(merged):  # A target can only have been merged later, so it is final already.
            merged[tag_id] = merged.get(merged[tag_id], merged[tag_id])
        return draft._finish(n_tags)

    def with_tags(self, tags: Sequence[str]) -> Self:
        """Return a vocabulary that also has these tags. It is this very one if none of them is new."""
        if not (new := self.find_missing(tags)):
            return self
        index = replace(self.index, added=dict(self.index.added))
        draft, n_tags = replace(self, index=index, new_names=dict(self.new_names)), len(self)
        for tag in new:
            n_tags = draft._add_tag(tag, n_tags)
        return draft._finish(n_tags)

    def find_missing(self, tags: Sequence[str]) -> list[str]:
        return [tags[at] for at in np.flatnonzero(self.index.find_all(tags) == UNKNOWN).tolist()]

    def edited_tag_ids(self) -> set[int]:
        """Return the tags that are new or renamed, or on either side of a merge."""
        return {*self.new_names, *self.index.merged, *self.index.merged.values()}

    def name(self, tag_id: int) -> str:
        return self.new_names.get(tag_id) or super().name(tag_id)

    def _add_tag(self, tag: str, n_tags: int) -> int:
        """Add a tag to a draft in place, and return the new number of tags."""
        if self.index.find_added(tag) != UNKNOWN:
            return n_tags
        self.index.add(tag, n_tags)
        self.new_names[n_tags] = _clean_name(tag)
        return n_tags + 1

    def _apply_edit(self, edit: Edit, n_tags: int) -> int:
        """Apply an edit to a draft in place, and return the new number of tags."""
        if (tag_id := self._follow_merges(edit.tag)) == UNKNOWN:
            tag_id, n_tags = n_tags, self._add_tag(edit.tag, n_tags)
        if edit.action == "block":
            self.blocked.add(tag_id)
        elif edit.action == "unblock":
            self.blocked.discard(tag_id)
        elif (target_id := self._follow_merges(edit.target)) == UNKNOWN:
            self.index.add(edit.target, tag_id)
            self.new_names[tag_id] = _clean_name(edit.target)
        else:
            if tag_id != target_id:
                self.index.merged[tag_id] = target_id
                self.blocked.discard(tag_id)
            if edit.action == "rename":
                self.new_names[target_id] = _clean_name(edit.target)
        return n_tags

    def _follow_merges(self, tag: str) -> int:
        """Find a tag in a draft, where its target may have been merged away in its turn."""
        tag_id = self.find(tag)
        while tag_id in self.index.merged:
            tag_id = self.index.merged[tag_id]
        return tag_id

    def _finish(self, n_tags: int) -> Self:
        deprecated = np.pad(self.deprecated, (0, n_tags - len(self)), constant_values=bool(self.is_closed))
        deprecated[[*self.blocked, *self.index.merged]] = True
        return replace(self, deprecated=deprecated)


def select_active_edits(edits: Collection[Edit]) -> list[Edit]:
    """Return the edits that have not been undone, oldest first."""
    undone = {int(edit.tag) for edit in edits if edit.action == "undo"}
    return sorted(edit for edit in edits if edit.action != "undo" and edit.stamp not in undone)


def _clean_name(tag: str) -> str:
    return normalize("NFC", tag.strip())
