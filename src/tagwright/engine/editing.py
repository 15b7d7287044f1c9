"""Listing a model's tags, renaming, merging and blocking them, and undoing that."""

import difflib
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from tagwright.core.strings import UNKNOWN
from tagwright.core.vocabulary import TagEntry, tag_key
from tagwright.errors import SettingsError
from tagwright.feedback.amended import Amended, in_force
from tagwright.feedback.checking import checked_tag
from tagwright.feedback.follower import Follower
from tagwright.feedback.tally import Tally
from tagwright.storage.feedback_rows import Action, Edit
from tagwright.storage.model import Model
from tagwright.storage.model_log import ModelLog
from tagwright.storage.saving import write_changes_into_file

logger = logging.getLogger(__name__)

_SEARCHED_FOR_TYPOS = 20_000


class Editor:
    """Each command is checked as a whole, and then written as a whole, to the log and to the model file.

    Running processes learn of an edit from the log. The file takes it along when it is copied or moved.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._log = ModelLog(Model.load(path, mapped=False), path)
        self._model = model = self._log.updated_model()  # Unlike a suggestion, this fails without the log.
        self._edits = in_force(model.edits)
        standing = Follower(self._log).standing()
        self._tags = standing.overlay.vocabulary if standing.overlay else Amended.of(model.vocabulary, ())
        self._counts = standing.model.tag_counts.copy()
        for tag, uses in Tally().of(standing, self._log)[0].items():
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

    def current_name(self, name: str) -> str:
        """Return the name of the tag that this one leads to, as an alias or a former name does."""
        return name if (tag := self._tags.find(name)) == UNKNOWN else self._tags.name(tag)

    def rename(self, old: str, new: str) -> None:
        tag = self._existing(old)
        if self._tags.find(checked_tag(new, "rename")) not in (tag, UNKNOWN):
            raise SettingsError(f"{new!r} is another tag already; to make the two one, use merge")
        self._write("rename", [(old, new)])

    def merge(self, names: Sequence[str], into: str) -> None:
        target = self._target(into)
        for name in names:
            if self._existing(name) == target:
                raise SettingsError(f"{name!r} and {into!r} are one tag already")
        self._write("merge", [(name, self._stored(into)) for name in names])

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
                        merges.append((name, self._stored(entry.tag)))
                elif self._tags.find(homes[tag]) != target:
                    groups = f"{homes[tag]!r} and {entry.tag!r}"
                    raise SettingsError(f"{name!r} is in the rows of both {groups}; keep it in one")
        if merges:
            self._write("merge", merges)
        return len(merges)

    def block(self, names: Sequence[str]) -> None:
        for name in names:
            tag, current = self._tags.find(checked_tag(name, "block")), self.current_name(name)
            if tag_key(name) != tag_key(current) and name != self._tags.identifier(tag):
                raise SettingsError(
                    f"{name!r} is another name for {current!r}, and is never suggested itself; "
                    f"to block {current!r}, give that name"
                )
        self._write("block", [(name, "") for name in names])
        for name in self._tags.lacking(names):
            logger.warning(f"There is no tag {name!r} yet, but it is blocked if it comes{self._hint(name)}")

    def unblock(self, names: Sequence[str]) -> None:
        for name in names:
            if self._existing(name) not in self._tags.blocked:
                raise SettingsError(f"{name!r} is not blocked; `tagwright tags MODEL` marks those that are")
        self._write("unblock", [(name, "") for name in names])

    def undo(self) -> list[Edit]:
        """Undo the latest command that is still in force, and return its edits."""
        if not self._edits:
            raise SettingsError(f"there is no edit of {self._path} to undo")
        edits = [edit for edit in self._edits if edit.stamp == self._edits[-1].stamp]
        with self._log.writing() as writer:
            writer.add_edits([Edit(writer.next_stamp(), "undo", str(edits[0].stamp), "")])
        write_changes_into_file(self._path)
        merged = [
            edit.tag
            for edit in edits
            if edit.action == "merge" and edit.stamp <= self._model.learnt.watermark
        ]
        for name in merged:
            if self._model.vocabulary.find(name) == UNKNOWN:
                logger.warning(f"This model was trained without {name!r}; it returns with `train --from`.")
        return edits

    def _write(self, action: Action, tags_and_targets: Iterable[tuple[str, str]]) -> None:
        with self._log.writing() as writer:
            stamp = writer.next_stamp()
            writer.add_edits(
                Edit(stamp, action, self._stored(tag), target) for tag, target in tags_and_targets
            )
        write_changes_into_file(self._path)

    def _target(self, name: str) -> int:
        if self._tags.deprecated[tag := self._existing(name)]:
            raise SettingsError(f"{name!r} is blocked or deprecated; merge into a tag that can be suggested")
        return tag

    def _existing(self, name: str) -> int:
        if (tag := self._tags.find(name)) == UNKNOWN:
            raise SettingsError(f"the model has no tag {name!r}{self._hint(name)}")
        return tag

    def _stored(self, name: str) -> str:
        """Return the name that the tag is trained under, which a later model is likeliest to have."""
        base, tag = self._model.vocabulary, self._tags.find(name)
        if not 0 <= tag < len(base):
            return self.current_name(name)
        return base.name(tag) if base.find(base.name(tag)) == tag else name

    def _hint(self, name: str) -> str:
        names = map(self._tags.name, self._commonest_first()[:_SEARCHED_FOR_TYPOS])
        close = difflib.get_close_matches(name, names, n=1)
        return f"; did you mean {close[0]!r}?" if close else "; `tagwright tags MODEL` lists its tags"

    def _commonest_first(self) -> list[int]:
        tags, size = self._tags, len(self._model.vocabulary)
        return [
            tag
            for tag in np.argsort(-self._counts, kind="stable").tolist()
            if tag not in tags.index.merged
            and tags.name(tag)  # An erased user's own tags have none.
            and (tag < size or self._counts[tag] or tag in tags.blocked)
        ]

    def _former_names(self) -> dict[int, list[str]]:
        former = defaultdict(list)
        for name in dict.fromkeys(edit.tag for edit in self._edits if edit.target):
            if name != self._tags.name(tag := self._tags.find(name)):
                former[tag].append(name)
        return former
