"""Suggestions for any number of posts, of which few are in memory at once."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, repeat

from tagwright.core.posts import SKIPPED, Posts
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.engine.choice import Choice
from tagwright.engine.standing import Standing
from tagwright.engine.suggestion import Suggestion

Results = Iterator[tuple[str, list[Suggestion]]]
"""Each post's id and suggestions."""


def each_post(standing: Standing, runs: Iterator[Posts], choice: Choice, runtime: Runtime) -> Results:
    """The first runs are read now, so that a mistake in the input is raised by the call that names it."""
    with runtime.progress("Reading", None):
        first = list(islice(runs, 2))
    for posts in first[:1]:
        standing.model.views.check_media(posts)
    total = sum(map(len, first)) if len(first) < 2 else None
    runs = chain(iter(first), runs)  # Given the list itself, the chain would hold it to the end.
    understood = (standing.labels.with_known_understood(run, choice.language) for run in runs)
    batches = (batch for run in understood for batch in standing.selector.batches(run, choice))
    return _results(standing, _ranked(standing, batches, choice, runtime.quiet()), total, choice, runtime)


def _ranked(
    standing: Standing, batches: Iterable[Posts], choice: Choice, runtime: Runtime
) -> Iterator[tuple[Posts, Ranking]]:
    if runtime.cluster:
        from tagwright.engine.remote import ranked_on_cluster

        return ranked_on_cluster(standing, batches, choice, runtime)
    return ((batch, standing.selector.filtered(batch, choice, runtime)) for batch in batches)


def _results(
    standing: Standing,
    ranked: Iterator[tuple[Posts, Ranking]],
    total: int | None,
    choice: Choice,
    runtime: Runtime,
) -> Results:
    with runtime.progress("Suggesting", total) as advance:
        for batch, ranking in ranked:
            rows = standing.suggestions(batch, ranking, choice, runtime.quiet())
            # A skipped row keeps its place, with no tags, so that the results line up with the input.
            skipped = batch.columns.get(SKIPPED, repeat(False, len(batch)))
            for name, hits, blank in zip(batch.strings("id"), rows, skipped, strict=True):
                yield name, [] if blank else hits
            advance(len(batch))
