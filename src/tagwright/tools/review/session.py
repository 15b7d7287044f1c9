"""A review of one place: saving each decision, taking it back, and writing the result."""

import os
import threading
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from tagwright.core.posts import MEDIA_FIELDS, TEXT_FIELDS, Posts
from tagwright.core.runtime import Progress
from tagwright.core.tag_change import TagChange
from tagwright.core.vocabulary import tag_key
from tagwright.engine.learn import check_tag
from tagwright.engine.options import make_runtime
from tagwright.engine.predict import Suggestion
from tagwright.errors import DataError, SettingsError
from tagwright.io.schema import ReadOptions
from tagwright.io.sites.address import name_place, parse_address
from tagwright.storage.post_history import to_keys
from tagwright.tagger import Tagger, load
from tagwright.tools.apply.apply import make_change
from tagwright.tools.apply.changes import make_plan
from tagwright.tools.apply.collection import open_collection
from tagwright.tools.apply.place_model import find_model
from tagwright.tools.apply.plan import Plan
from tagwright.tools.audit.findings import Finding
from tagwright.tools.review.suggester import Suggester, Verdicts
from tagwright.training import train


class Verdict(NamedTuple):
    """A person's word on one tag of one post. `accepted` is None where they withdraw it."""

    row: int
    tag: str
    accepted: bool | None


class Review:
    """A collection under review. Threads may share it. The arguments are those of `apply`.

    Attributes:
        collection: The posts and their journal.
        suggester: The model, and the posts with the tags that people gave or accepted.
        version: Changes whenever a row may have come to mean another post.
        findings: The audit's findings by row, surest first, once they have been asked for.
        lock: Held while the decisions or the files change.
    """

    def __init__(
        self,
        place: Path,
        options: ReadOptions,
        model: Path | None = None,
        vocabulary: Any = None,
        threads: int | None = None,
        progress: Progress | None = None,
        new_tags: bool = False,
    ) -> None:
        if model is not None and vocabulary is not None:
            raise SettingsError("--model has its own tags; leave out --vocabulary, or train a model with it")
        self.place, self.options, self.runtime = place, options, make_runtime(threads)
        self.lock = threading.RLock()
        self._model, self._vocabulary = model and load(model, threads=threads), vocabulary
        self._progress = progress
        self.collection = open_collection(place, options, new_tags=new_tags, progress=progress)
        if not len(self.collection.posts):
            raise DataError(f"{name_place(place)} has no posts to review")
        self._start()
        self._progress = None  # A bar that is drawn in the background would only clutter the terminal.

    def get_verdicts(self, row: int) -> Verdicts:
        history = self.collection.histories.get(row)
        return Verdicts(history.accepted, history.rejected) if history else Verdicts()

    def decide(self, verdicts: Iterable[Verdict], first: str = "") -> None:
        """Save some verdicts, which one `undo` takes back together, and learn from them.

        `first` is the best suggestion that was shown for their post, by which the accuracy is counted.
        """
        with self.lock:
            decisions: dict[int, Verdicts] = {}
            for row, tag, is_accepted in verdicts:
                tag = check_tag(" ".join(tag.splitlines()).strip(), "the review")
                accepted, rejected = (
                    tuple(other for other in tags if tag_key(other) != tag_key(tag))
                    for tags in decisions.get(row) or self.get_verdicts(row)
                )
                decisions[row] = Verdicts(
                    accepted + (tag,) * (is_accepted is True), rejected + (tag,) * (is_accepted is False)
                )
            if decisions:
                earlier = {row: self.get_verdicts(row) for row in decisions}
                self._save(decisions)
                self._undo_stack.append(earlier)
                self._firsts |= dict.fromkeys(decisions, first) if first else {}

    def undo(self) -> list[int]:
        """Take back the last call of `decide` since the files were written, and return its posts' rows."""
        with self.lock:
            if not self._undo_stack:
                return []
            self._save(self._undo_stack[-1])
            return list(self._undo_stack.pop())

    def summarise(self) -> dict[str, Any]:
        """Return the progress, and how often the best suggestion for a post has been accepted."""
        with self.lock:
            tags, shown = self.suggester.posts.tag_lists(), self._firsts
            judged = [row for row in shown if any(self.get_verdicts(row))]
            return {
                "name": name_place(self.place) if parse_address(self.place) else self.place.resolve().name,
                "version": self.version,
                "posts": len(tags),
                "tagged": sum(map(bool, tags)),
                "judged": len(judged),
                "right": sum(tag_key(shown[row]) in to_keys(tags[row]) for row in judged),
                "unwritten": len(self.collection.list_unwritten_decisions()),
                "can_undo": bool(self._undo_stack),
            }

    def plan(self) -> Plan:
        """Work out what the decisions would change in the files."""
        with self.lock:
            unwritten = self.collection.list_unwritten_decisions()
            changes = {row: self._add_ids(row, change) for row, change in unwritten.items()}
            return make_plan(self.collection, changes)

    def refresh(self) -> None:
        """Read the place again if another program has changed it."""
        with self.lock:
            if self.collection.is_outdated():
                self.collection = self.collection.reopen()
                self._start()

    def write(self, shown: str = "") -> Plan:
        """Write the decisions, read the files again, and return what was written.

        `shown` is the hash of the plan that the person has seen, and no other is written.
        """
        with self.lock:
            if not (place := self.collection.place).is_writable:
                raise DataError(f"{place.report.format} cannot be edited in place; save the table instead")
            plan = self.plan()
            if shown and shown != plan.hash():
                raise DataError("the changes are no longer those in the diff; open Changes again")
            plan.write()
            self.collection = self.collection.reopen()
            self._undo_stack.clear()
            before, after = self.suggester.posts, self.collection.with_peoples_tags()
            if _describe(before) != _describe(after):
                self._start()
            return plan

    def _start(self) -> None:
        self.version = os.urandom(6).hex()
        self.findings: dict[int, list[Finding]] | None = None
        self._firsts: dict[int, str] = {}
        self._undo_stack: list[dict[int, Verdicts]] = []
        self.suggester = Suggester(
            self.collection.with_peoples_tags(),
            {row: self.get_verdicts(row) for row in self.collection.histories},
            self._model or self._train,
            self.options.language if self._model else None,
        )

    def _train(self, posts: Posts) -> Tagger:
        running: dict[str, Any] = {"threads": self.runtime.threads, "progress": self._progress}
        if self._vocabulary is None and posts.has_media() and not any(posts.tag_lists()):
            # Pictures teach nothing until some have tags, so the first ones are typed.
            return train([{"text": "untagged"}], **running)
        return find_model(self.place, posts, self._vocabulary, self.options, **running)

    def _save(self, decisions: dict[int, Verdicts]) -> None:
        self.collection.decide(dict(decisions))
        self.suggester.update(self.collection.with_peoples_tags(), decisions)

    def _add_ids(self, row: int, change: TagChange) -> TagChange:
        tagger, language = self.suggester.tagger, self.suggester.language
        hits = [Suggestion(tag, 1.0) for tag in change.added]
        for hit, tag_id in zip(hits, tagger.find_tags(change.added, language), strict=True):
            hit.id = tagger.vocabulary.identifier(tag_id) if tag_id >= 0 else None
        return replace(make_change(self.collection, tagger, row, hits, language), removed=change.removed)


def _describe(posts: Posts) -> list[object]:
    """Return what must stay the same for the rows and the model to hold."""
    columns = (list(posts.strings(field)) for field in ("id", *TEXT_FIELDS, *MEDIA_FIELDS))
    return [*columns, list(map(to_keys, posts.tag_lists()))]
