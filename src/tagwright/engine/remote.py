"""Rank batches of posts on the workers of a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import Any, TypeVar

from tagwright.core.cluster import connect_cluster
from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.engine.options import Selection
from tagwright.feedback.overlay import Overlay
from tagwright.feedback.snapshot import Snapshot
from tagwright.storage.model import Model

Result = TypeVar("Result")


def rank_on_cluster(
    rank: Callable[..., Result],
    snapshot: Snapshot,
    batches: Iterable[Posts],
    selection: Selection,
    address: str,
) -> Iterator[tuple[Posts, Result]]:
    """Yield each batch in order, with what `rank(snapshot, posts, selection, runtime)` gave on a worker."""
    with connect_cluster(address) as cluster:
        model, in_flight = cluster.broadcast(RemoteModel(snapshot)), deque[Posts]()

        def list_calls() -> Iterator[tuple[Any, ...]]:
            for batch in batches:
                in_flight.append(batch)
                # Dask would search a batch for tasks, post by post, but it does not look inside a partial.
                yield model, partial(rank, posts=batch, selection=selection, runtime=Runtime(1))

        for result in cluster.imap(_run_on_worker, list_calls()):
            yield in_flight.popleft(), result


class RemoteModel:
    """A snapshot as plain arrays, which each worker fetches once and rebuilds once."""

    def __init__(self, snapshot: Snapshot) -> None:
        model, overlay = snapshot.model, snapshot.overlay
        self._stored = model.record(), model.arrays()
        self._feedback = (overlay.vocabulary, overlay.window, overlay.recent) if overlay else None

    def __getstate__(self) -> dict[str, Any]:
        return {"_stored": self._stored, "_feedback": self._feedback}  # What a worker rebuilt stays there.

    @cached_property
    def snapshot(self) -> Snapshot:
        model = Model.from_stored(*self._stored)
        return Snapshot(model, Overlay.create(model, *self._feedback) if self._feedback else None)


def _run_on_worker(model: RemoteModel, rank: Callable[[Snapshot], Result]) -> Result:
    return rank(model.snapshot)
