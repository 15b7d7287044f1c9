"""Listing a model's tags, and renaming, merging and blocking them through its log."""

import difflib
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from tagwright.data.strings import UNKNOWN
from tagwright.data.vocabulary import TagEntry
from tagwright.errors import SettingsError
from tagwright.storage.feedback_log import FeedbackLog
from tagwright.storage.feedback_rows import Action
from tagwright.storage.model import Model
from tagwright.tagger.feedback.amended import Amended
from tagwright.tagger.feedback.checking import checked_tag
from tagwright.tagger.feedback.follower import Follower
from tagwright.tagger.feedback.tally import Tally

logger = logging.getLogger(__name__)

_SEARCHED_FOR_TYPOS = 20_000


class Editor:
    """Each command is checked as a whole, and then written as a whole."""

    def __init__(self, path: Path) -> None:
        self._model = model = Model.load(path)
        self._log = FeedbackLog.beside(path, model.learnt.watermark)
        with self._log.reading() as reader:  # Unlike a suggestion, an edit must not go on without the log.
            self._edits = [*model.learnt.edits, *(reader.edits() if reader else ())]
        standing = Follower(model, self._log).standing()
        self._tags = standing.overlay.vocabulary if standing.overlay else Amended.of(model.vocabulary, ())
        self._counts = standing.model.tag_counts.copy()
        for tag, uses in Tally(model.learnt.watermark).of(self._tags, self._log)[0].items():
            self._counts[tag] += uses

    def listing(self) -> Iterator[dict[str, Any]]:
        """The commonest first."""
        tags, former = self._tags, self._former_names()
        for tag in self._commonest_first():
            states = {"blocked": tag in tags.blocked, "new": tag >= len(self._model.vocabulary)}
            states["deprecated"] = not states["new"] and bool(self._model.vocabulary.deprecated[tag])
            optional = {"id": tags.identifier(tag), **states, "formerly": former.get(tag)}
            yield {"tag": tags.name(tag), "posts": int(self._counts[tag])} | {
                key: value for key, value in optional.items() if value
            }

    def rename(self, old: str, new: str) -> None:
        tag = self._existing(old)
        if self._tags.find(checked_tag(new, "rename")) not in (tag, UNKNOWN):
            raise SettingsError(f"{new!r} is another tag already; to make the two one, use merge")
        self._log.edit("rename", [self._stored(old)], new)

    def merge(self, names: Sequence[str], into: str) -> None:
        target = self._target(into)
        for name in names:
            if self._existing(name) == target:
                raise SettingsError(f"{name!r} and {into!r} are one tag already")
        self._write("merge", names, self._stored(into))

    def merge_aliases(self, entries: Sequence[TagEntry]) -> int:
        """Merge each entry's aliases into its tag, and count those that were not one with it already."""
        homes: dict[int, str] = {}
        merges = []
        for entry in filter(attrgetter("aliases"), entries):
            target = self._target(entry.tag)
            for name in (entry.tag, *entry.aliases):
                tag = self._existing(name)
                if tag not in homes:
                    homes[tag] = entry.tag
                    if tag != target:
                        merges.append((self._stored(name), self._stored(entry.tag)))
                elif self._tags.find(homes[tag]) != target:
                    groups = f"{homes[tag]!r} and {entry.tag!r}"
                    raise SettingsError(f"{name!r} is in the rows of both {groups}; keep it in one")
        if merges:
            self._log.edit_all("merge", merges)
        return len(merges)

    def block(self, names: Sequence[str]) -> None:
        self._write("block", [checked_tag(name, "block") for name in names])
        for name in self._tags.lacking(names):
            logger.warning(f"There is no tag {name!r} yet, but it is blocked if it comes{self._hint(name)}")

    def unblock(self, names: Sequence[str]) -> None:
        for name in names:
            if self._existing(name) not in self._tags.blocked:
                raise SettingsError(f"{name!r} is not blocked; `tagwright tags MODEL` marks those that are")
        self._write("unblock", names)

    def _write(self, action: Action, names: Sequence[str], target: str = "") -> None:
        self._log.edit(action, list(map(self._stored, names)), target)

    def _target(self, name: str) -> int:
        if self._tags.deprecated[tag := self._existing(name)]:
            raise SettingsError(f"{name!r} is blocked or deprecated; merge into a tag that can be suggested")
        return tag

    def _existing(self, name: str) -> int:
        if (tag := self._tags.find(name)) == UNKNOWN:
            raise SettingsError(f"the model has no tag {name!r}{self._hint(name)}")
        return tag

    def _stored(self, name: str) -> str:
        """An alias is replaced by the tag's own name, which a later model is likelier to have."""
        base = self._model.vocabulary
        tag = base.find(name)
        return base.name(tag) if tag != UNKNOWN and base.find(base.name(tag)) == tag else name

    def _hint(self, name: str) -> str:
        names = map(self._tags.name, self._commonest_first()[:_SEARCHED_FOR_TYPOS])
        close = difflib.get_close_matches(name, names, n=1)
        return f"; did you mean {close[0]!r}?" if close else "; `tagwright tags MODEL` lists its tags"

    def _commonest_first(self) -> list[int]:
        tags, size = self._tags, len(self._model.vocabulary)
        return [
            tag
            for tag in np.argsort(-self._counts, kind="stable").tolist()
            if tag not in tags.index.merged and (tag < size or self._counts[tag] or tag in tags.blocked)
        ]

    def _former_names(self) -> dict[int, list[str]]:
        former = defaultdict(list)
        for name in dict.fromkeys(edit.tag for edit in self._edits if edit.target):
            if name != self._tags.name(tag := self._tags.find(name)):
                former[tag].append(name)
        return former
