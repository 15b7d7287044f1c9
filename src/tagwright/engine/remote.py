"""Ranking batches of posts on a cluster's workers."""

import logging
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

from tagwright.arrays import Arrays
from tagwright.core.cluster import connect_cluster
from tagwright.core.posts import Posts
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.engine.choice import Choice
from tagwright.engine.selection import Selector
from tagwright.engine.standing import Standing
from tagwright.feedback.overlay import Overlay
from tagwright.storage.model import Model

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Cargo:
    """A model as its file holds it, and its feedback. What a worker builds from them stays there."""

    record: dict[str, Any]
    arrays: Arrays
    overlay: dict[str, Any] | None

    @classmethod
    def of(cls, standing: Standing) -> "Cargo":
        if not (overlay := standing.overlay):
            return cls(standing.model.record(), standing.model.arrays(), None)
        parts = {part.name: getattr(overlay, part.name) for part in fields(overlay) if part.name != "model"}
        return cls(overlay.model.record(), overlay.model.arrays(), parts)

    @cached_property
    def selector(self) -> Selector:
        model = Model.restore(self.record, self.arrays)
        return Standing.of(model, Overlay(model, **self.overlay) if self.overlay else None).selector

    def __reduce__(self) -> tuple[Any, ...]:
        return Cargo, (self.record, self.arrays, self.overlay)


def ranked_on_cluster(
    standing: Standing, batches: Iterable[Posts], choice: Choice, runtime: Runtime
) -> Iterator[tuple[Posts, Ranking]]:
    with connect_cluster(runtime.cluster) as cluster:
        cargo, sent = cluster.broadcast(Cargo.of(standing)), deque[Posts]()

        def calls() -> Iterator[tuple[Any, ...]]:
            for batch in batches:
                sent.append(batch)
                yield cargo, _Job(batch, choice)

        for answer in cluster.imap(_run, calls()):
            for warning in answer.warnings:
                logger.warning(warning)
            if runtime.media_read is not None:
                runtime.media_read.update(answer.media_read)
            yield sent.popleft(), answer.ranking


class _Job:
    """Not a tuple or a dataclass, which Dask would search for tasks, post by post."""

    def __init__(self, batch: Posts, choice: Choice) -> None:
        self.batch, self.choice = batch, choice


class _Answer(NamedTuple):
    ranking: Ranking
    media_read: set[str | bytes]
    warnings: list[str]
    """Such as of a file that the worker could not read. Nobody looks at its own log."""


class _Warnings(logging.Handler):
    """By thread, since a worker runs several jobs at once."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.of_thread: dict[int | None, list[str]] = {}

    def emit(self, record: logging.LogRecord) -> None:
        self.of_thread.get(record.thread, []).append(record.getMessage())


_heard = _Warnings()


def _run(cargo: Cargo, job: _Job) -> _Answer:
    read: set[str | bytes] = set()
    logging.getLogger("tagwright").addHandler(_heard)
    warnings = _heard.of_thread[threading.get_ident()] = []
    ranking = cargo.selector.filtered(job.batch, job.choice, Runtime(1, media_read=read))
    return _Answer(ranking, read, warnings)
