"""A trained model with its verbs."""

import logging
import os
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, Unpack

import numpy as np

from tagwright.data.posts import Posts
from tagwright.data.ranking import Ranking
from tagwright.errors import DataError, SettingsError
from tagwright.jobs.runtime import Progress, Runtime
from tagwright.metrics.propensity import DEFAULT_PROPENSITY, inverse_propensities
from tagwright.metrics.ranking import Judged
from tagwright.storage.model import Model
from tagwright.tagger.options import Reading, as_tags, checked_k, checked_threshold, runtime_of
from tagwright.tagger.selection import Selector
from tagwright.tagger.suggestion import Suggestion, as_result, named
from tagwright.tagger.tagged import tagged_only, truth_of

logger = logging.getLogger(__name__)


class Tagger:
    """Suggests tags. `tagwright.train` and `tagwright.load` make one; threads may share it."""

    def __init__(self, model: Model, runtime: Runtime) -> None:
        self._model = model
        self._selector = Selector(model)
        self._runtime = runtime
        self._quiet = runtime.quiet()

    def __repr__(self) -> str:
        model = self._model
        return f"<Tagger: {model.method.name}, {len(model.vocabulary):,} tags, {model.posts:,} posts>"

    def suggest(
        self,
        text: str | None = None,
        *,
        title: str | None = None,
        user: str | None = None,
        known: Iterable[str] | None = None,
        k: int = 5,
        threshold: float | None = None,
        exclude: Iterable[str] | None = None,
    ) -> list[Suggestion]:
        """At most `k` tags that score `threshold` or more, best first, none `known` or in `exclude`."""
        k, threshold = checked_k(k), checked_threshold(threshold)
        ranking = self._selector.select(_one_post(text, title, user, known), k, as_tags(exclude), self._quiet)
        return next(named(ranking, self._model.vocabulary, threshold))

    def suggest_many(
        self,
        posts: Any,
        k: int = 5,
        *,
        threshold: float | None = None,
        exclude: Iterable[str] | None = None,
        **reading: Unpack[Reading],
    ) -> list[list[Suggestion]]:
        """What `suggest` gives for each post of a path, several paths, dicts or a frame, in order."""
        return [suggestions for _, suggestions in self._each(posts, k, threshold, exclude, reading)]

    def iter_results(
        self,
        posts: Any,
        k: int = 5,
        *,
        threshold: float | None = None,
        exclude: Iterable[str] | None = None,
        **reading: Unpack[Reading],
    ) -> Iterator[dict[str, Any]]:
        """Like `suggest_many`, but lazy, and as `{"id": ..., "tags": [{"tag": ..., "score": ...}]}`."""
        return (as_result(*pair) for pair in self._each(posts, k, threshold, exclude, reading))

    def evaluate(
        self,
        posts: Any,
        k: int | Iterable[int] = (1, 3, 5),
        *,
        propensity: tuple[float, float] = DEFAULT_PROPENSITY,
        **reading: Unpack[Reading],
    ) -> dict[str, float]:
        """Each metric at each `k`, under keys such as `P@1`, and the number of `posts` that counted."""
        ks = sorted(set(map(checked_k, k if isinstance(k, Iterable) else [k])))
        if not ks:
            raise SettingsError("k is empty; give one or more, as in k=[1, 5]")
        judged = self._judge(tagged_only(self._read(posts, reading), "evaluation"), ks[-1], propensity)
        return {"posts": judged.truth.height, **judged.summary(ks)}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model. A file that is already there stays whole until the new one is."""
        self._model.save(path)

    def info(self) -> dict[str, Any]:
        """The `method`, its `settings` and `seed`, and the numbers of `posts`, `tags` and `bytes`."""
        size = sum(array.nbytes for array in self._model.arrays().values())
        return {**self._model.record(), "tags": len(self._model.vocabulary), "bytes": size}

    def _read(self, source: Any, reading: Reading) -> Posts:
        # Imported here, because a single suggestion reads no file.
        from tagwright.data.readers import ReadOptions, read_posts

        with self._runtime.progress("Reading", None):
            return read_posts(source, ReadOptions(**reading))

    def _each(
        self, source: Any, k: int, threshold: float | None, exclude: Iterable[str] | None, reading: Reading
    ) -> Iterator[tuple[str, list[Suggestion]]]:
        from tagwright.data.readers import ReadOptions, read_posts_with_accounts, with_skipped

        k, lowest = checked_k(k), checked_threshold(threshold)
        with self._runtime.progress("Reading", None):
            posts, accounts = read_posts_with_accounts(source, ReadOptions(**reading))
        rankings = self._selector.in_batches(posts, k, as_tags(exclude), self._runtime)
        rows = chain.from_iterable(named(ranking, self._model.vocabulary, lowest) for ranking in rankings)
        # A skipped row keeps its place, with no tags, so that the results line up with the input.
        return with_skipped(zip(posts.strings("id"), rows, strict=True), accounts, lambda row: (row.id, []))

    def _judge(self, posts: Posts, k: int, propensity: tuple[float, float]) -> Judged:
        model = self._model
        truth = truth_of(posts, model.vocabulary)
        counts = np.pad(model.tag_counts, (0, truth.width - len(model.vocabulary)))
        weights = inverse_propensities(counts, model.posts, propensity)
        if unseen := np.count_nonzero(truth.indices >= len(model.vocabulary)):
            logger.warning(
                f"Counted as misses: {unseen:,} of {len(truth.indices):,} true tags, which the model lacks."
            )
        ranking = Ranking.stack(list(self._selector.in_batches(posts, k, (), self._runtime)))
        return Judged.of(ranking, truth, weights)


def load(
    path: str | os.PathLike[str], *, threads: int | None = None, progress: Progress | None = None
) -> Tagger:
    """Open a model file, which is checked and then mapped, not copied. Batches use `threads` threads."""
    return Tagger(Model.load(path), runtime_of(threads, progress=progress))


def _one_post(text: str | None, title: str | None, user: str | None, known: Iterable[str] | None) -> Posts:
    columns: dict[str, list[Any]] = {}
    for name, value in (("text", text), ("title", title)):
        if not isinstance(value, str | None):
            raise DataError(f"{name} must be a string, not {type(value).__name__}; suggest_many takes posts")
        if value:
            columns[name] = [value]
    if user is not None:
        columns["user"] = [str(user)]
    if tags := as_tags(known):
        columns["known"] = [tags]
    return Posts(1, columns)
