"""Suggest tags in three steps, for one post or for batches.

1. `Snapshot.encode` turns posts into queries.
2. `rank_queries` has the method rank the tags that are allowed for each.
3. `list_suggestions` names the best, and explains them if asked to. Any new tags are merged in by score.

Known, excluded and deprecated tags are removed before the cut at k, so a post still gets k suggestions.
So are the tags that a known tag excludes and, at a threshold, those that a better suggestion excludes.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice, repeat
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tagwright.arrays import Ids, Mask, Offsets
from tagwright.core.dataset import Dataset
from tagwright.core.posts import EXCLUDED, SKIPPED, TRANSCRIPT, Posts
from tagwright.core.ranking import PADDING, Ranking
from tagwright.core.runtime import Runtime
from tagwright.engine.explain import Explanation, explain_new_tag, explain_tags
from tagwright.engine.options import Selection
from tagwright.features.media.base import has_readable_media
from tagwright.features.views import Views
from tagwright.feedback.snapshot import Snapshot
from tagwright.kernels.allowed_tags import keep_allowed
from tagwright.kernels.sparse import Csr

if TYPE_CHECKING:
    from tagwright.engine.new_tags import NewTag

logger = logging.getLogger(__name__)

MAX_BATCH_POSTS = 16_384
MAX_BATCH_PAIRS = 1 << 21
"""The most ranked tags that one batch may hold, so that a large k makes for small batches."""
_MAX_SPARE_TAGS = 500
"""The search for tags that none of a post's others excludes ends at about this depth."""


class _TagAndScore(NamedTuple):
    tag: str
    score: float


class Suggestion(_TagAndScore):
    """One suggested tag. It unpacks and compares as the pair `(tag, score)`.

    Attributes:
        tag: The tag in its commonest spelling, or its label if a `language` was asked for.
        score: From 0 to 1; higher is better.
        id: The tag's URI or code if the vocabulary gives one, or else `None`.
        new: Whether it is a phrase of the post that the model does not have as a tag.
        explanation: An `Explanation` of the score if `explain` asked for one, or else `None`.

    Examples:
        >>> tag, score = Suggestion("bread", 0.93)
        >>> dict([Suggestion("bread", 0.93), Suggestion("yeast", 0.4)])
        {'bread': 0.93, 'yeast': 0.4}
    """

    id: str | None = None
    new: bool = False
    explanation: Explanation | None = None


class Prediction(NamedTuple):
    """The outcome for one post of a batch.

    Attributes:
        id: The post's id, or an empty string if it has none.
        suggestions: Its tags, best first.
        used_media: Whether the model got anything from the post's picture, clip, sound or vector.
    """

    id: str
    suggestions: list[Suggestion]
    used_media: bool

    def to_json(self) -> dict[str, Any]:
        """Return the dict that `Tagger.iter_results` yields."""
        return format_result(self.id, self.suggestions)


class _RankedBatch(NamedTuple):
    ranking: Ranking
    new_tags: "list[list[NewTag]]"
    used_media: Mask
    """Whether the model got anything from each post's media."""


def predict_few(
    snapshot: Snapshot, posts: Posts, selection: Selection, runtime: Runtime
) -> list[list[Suggestion]]:
    """Suggest tags for one post or a few, as a single batch."""
    ranking = rank_queries(snapshot, snapshot.encode(posts, runtime), selection, runtime)
    new_tags = propose_for_selection(snapshot, posts, selection, runtime)
    return list(list_suggestions(snapshot, posts, ranking, new_tags, selection, runtime))


def prepare_media(views: Views, post: Posts, runtime: Runtime) -> Posts:
    """Check one post's media and vector, add any speech to its text, and warn if they are of no use."""
    views.check(post)
    views.check_media(post)
    post = views.transcribe(post, runtime)
    has_features = any(post.media(field)[0] for field in views.media_fields())
    if post.has(TRANSCRIPT) and not (post.has_text() or has_features):
        logger.warning("No speech was found in the recording, so the tags do not come from it.")
    return post


def predict_posts(
    snapshot: Snapshot, chunks: Iterator[Posts], selection: Selection, runtime: Runtime
) -> Iterator[Prediction]:
    """Suggest tags for any number of posts, lazily and in order, with few of them in memory at once."""
    # The first chunks are read at once, so that a mistake in the input is raised by the call that names it.
    with runtime.progress("Reading", None):
        first = list(islice(chunks, 2))
    if first:
        snapshot.model.views.check_media(first[0])
    total = sum(map(len, first)) if len(first) < 2 else None
    chunks = chain(iter(first), chunks)  # Given the list itself, the chain would hold it to the end.
    batches = (batch for chunk in chunks for batch in _split_batches(snapshot, chunk, selection))
    return _predict_batches(snapshot, batches, total, selection, runtime)


def rank_posts(
    snapshot: Snapshot, posts: Posts, selection: Selection, runtime: Runtime, hide_known: bool = False
) -> Ranking:
    """Rank the allowed tags for posts that are all in memory. The arguments are as in `rank_queries`."""
    rankings, quiet = [], runtime.quiet()
    with runtime.progress("Suggesting", len(posts)) as advance:
        for batch in _split_batches(snapshot, posts, selection):
            rankings.append(_rank_batch(snapshot, batch, selection, quiet, hide_known).ranking)
            advance(len(batch))
    return Ranking.stack(rankings)


def rank_queries(
    snapshot: Snapshot, queries: Dataset, selection: Selection, runtime: Runtime, hide_known: bool = False
) -> Ranking:
    """Rank the allowed tags for encoded posts.

    Args:
        snapshot: The model with its feedback.
        queries: The posts, with their views and known tags.
        selection: How many tags to rank, and which are allowed. Tags below its threshold may remain.
        runtime: How to run the method.
        hide_known: Whether to keep the known tags from the method. They are still not suggested.

    Returns:
        The best `selection.k` tags for each query, or fewer columns if the model has fewer tags.
    """
    if not (k := min(selection.k, len(snapshot.vocabulary))):
        return Ranking.empty(len(queries), 0)
    if len(queries.known.indices) and len(queries) > 1 and np.ptp(n_known := queries.known.lengths()):
        return _rank_in_groups(
            lambda rows, _: rank_queries(snapshot, queries.take(rows), selection, runtime, hide_known),
            n_known,
            k,
        )
    if snapshot.exclusions and not hide_known and (selection.threshold or len(queries.known.indices)):
        return _rank_compatible(snapshot, queries, selection, k, min(k, _MAX_SPARE_TAGS), runtime)
    return _rank_allowed(snapshot, queries, selection, k, runtime, hide_known)


def propose_for_selection(
    snapshot: Snapshot, posts: Posts, selection: Selection, runtime: Runtime
) -> "list[list[NewTag]]":
    """Return each post's new tags that reach their threshold, or an empty list if none were asked for."""
    if (wanted := selection.new_tags) is None:
        return []
    from tagwright.engine.new_tags import propose_new_tags  # Most suggestions never need its word lists.

    proposed = propose_new_tags(snapshot, posts, selection.k, wanted.exclude, runtime)
    return [[new for new in new_tags if new.score >= wanted.threshold] for new_tags in proposed]


def list_suggestions(
    snapshot: Snapshot,
    posts: Posts,
    ranking: Ranking,
    new_tags: "list[list[NewTag]]",
    selection: Selection,
    runtime: Runtime,
) -> Iterator[list[Suggestion]]:
    """Yield each post's tags that reach the threshold, by name, and explained if that was asked for."""
    for row, (tag_ids, scores) in enumerate(zip(ranking.tags.tolist(), ranking.scores.tolist(), strict=True)):
        suggestions = [
            make_suggestion(snapshot, tag_id, score, selection.language)
            for tag_id, score in zip(tag_ids, scores, strict=True)
            if tag_id != PADDING and score >= selection.threshold
        ]
        if selection.explain and suggestions:
            suggested_ids = ranking.tags[row, : len(suggestions)]
            explained = explain_tags(snapshot, posts.take([row]), suggested_ids, runtime)
            for suggestion, explanation in zip(suggestions, explained, strict=True):
                suggestion.explanation = explanation
        if new_tags:
            suggestions += [_suggest_new_tag(new, selection.explain) for new in new_tags[row]]
            suggestions = sorted(suggestions, key=lambda hit: -hit.score)[: selection.k]
        yield suggestions


def make_suggestion(snapshot: Snapshot, tag_id: int, score: float, language: str | None) -> Suggestion:
    label, identifier = snapshot.describe_tag(tag_id, language)
    suggestion = Suggestion(label, score)
    if identifier:
        suggestion.id = identifier
    return suggestion


def format_result(post_id: str, suggestions: list[Suggestion]) -> dict[str, Any]:
    """Return one post's suggestions in the shape that they have in JSON, everywhere."""
    # A suggestion's own attributes are just the optional ones that were set.
    hits = [{"tag": hit.tag, "score": hit.score, **vars(hit)} for hit in suggestions]
    return {"id": post_id or None, "tags": hits}


def _suggest_new_tag(new: "NewTag", explain: bool) -> Suggestion:
    suggestion = Suggestion(new.tag, new.score)
    suggestion.new = True
    if explain:
        suggestion.explanation = explain_new_tag(new.phrase, new.score)
    return suggestion


def _split_batches(snapshot: Snapshot, posts: Posts, selection: Selection) -> Iterator[Posts]:
    """Split posts into batches, and drop their tags so that no method can see them."""
    n_spare = sum(max(map(len, posts.tag_lists(field)), default=0) for field in ("known", EXCLUDED))
    depth = min(selection.k + len(selection.exclude) + n_spare, max(len(snapshot.vocabulary), 1))
    # An explanation takes long enough to be a step of the progress.
    size = 1 if selection.explain else max(1, min(MAX_BATCH_POSTS, MAX_BATCH_PAIRS // depth))
    posts, rows = posts.without("tags"), range(len(posts))
    for start in rows[::size]:
        yield posts if len(posts) <= size else posts.take(rows[start : start + size])


def _predict_batches(
    snapshot: Snapshot, batches: Iterable[Posts], total: int | None, selection: Selection, runtime: Runtime
) -> Iterator[Prediction]:
    quiet = runtime.quiet()
    if runtime.cluster:
        from tagwright.engine.remote import rank_on_cluster

        ranked = rank_on_cluster(_rank_batch, snapshot, batches, selection, runtime.cluster)
    else:
        ranked = ((batch, _rank_batch(snapshot, batch, selection, quiet)) for batch in batches)
    with runtime.progress("Suggesting", total) as advance:
        for batch, (ranking, new_tags, used_media) in ranked:
            rows = list_suggestions(snapshot, batch, ranking, new_tags, selection, quiet)
            # A skipped row keeps its place, with no tags, so that the results line up with the input.
            skipped = batch.columns.get(SKIPPED, repeat(False, len(batch)))
            for post_id, suggestions, is_skipped, has_used_media in zip(
                batch.strings("id"), rows, skipped, used_media.tolist(), strict=True
            ):
                yield Prediction(post_id, [] if is_skipped else suggestions, has_used_media)
            advance(len(batch))


def _rank_batch(
    snapshot: Snapshot, posts: Posts, selection: Selection, runtime: Runtime, hide_known: bool = False
) -> _RankedBatch:
    snapshot.model.views.check(posts)
    queries = snapshot.encode(posts, runtime)
    if posts.has(EXCLUDED):  # These pairs come from a benchmark's filter file. The method is not told.
        excluded = snapshot.vocabulary.encode(posts.tag_lists(EXCLUDED))
        k = min(selection.k, len(snapshot.vocabulary))

        def rank(rows: Offsets, n_excluded: int) -> Ranking:
            deeper = selection._replace(k=selection.k + n_excluded)
            found = rank_queries(snapshot, queries.take(rows), deeper, runtime, hide_known)
            return found.drop(found.found_in(excluded.take(rows))).cut(k)

        ranking = _rank_in_groups(rank, excluded.lengths(), k)
    else:
        ranking = rank_queries(snapshot, queries, selection, runtime, hide_known)
    new_tags = propose_for_selection(snapshot, queries.posts, selection, runtime)
    has_speech = np.fromiter(map(bool, queries.posts.strings(TRANSCRIPT)), np.bool_, len(posts))
    return _RankedBatch(ranking, new_tags, has_readable_media(queries) | has_speech)


def _rank_in_groups(rank: Callable[[Offsets, int], Ranking], n_unwanted: Offsets, k: int) -> Ranking:
    """Call `rank` on each group of rows that have equally many tags to leave out, and with that number.

    A method may search harder when it is asked for spare tags, so their number must not depend on the batch.
    """
    ranking = Ranking.empty(len(n_unwanted), k)
    for count in np.unique(n_unwanted).tolist():
        rows = np.flatnonzero(n_unwanted == count)
        group = rank(rows, count)
        ranking.tags[rows], ranking.scores[rows] = group.tags, group.scores
    return ranking


def _rank_compatible(
    snapshot: Snapshot, queries: Dataset, selection: Selection, k: int, n_spare: int, runtime: Runtime
) -> Ranking:
    """Rank `n_spare` tags more than `k`, and keep the best that no other tag of the post excludes."""
    depth = min(k + n_spare, len(snapshot.vocabulary))
    candidates = _rank_allowed(snapshot, queries, selection, depth, runtime)
    ranking = snapshot.exclusions.apply(candidates, queries.known, selection.threshold or np.inf, k)
    if PADDING in ranking.tags[:, -1] and n_spare < _MAX_SPARE_TAGS and depth < len(snapshot.vocabulary):
        has_more = (candidates.tags[:, -1] != PADDING) & (candidates.scores[:, -1] >= selection.threshold)
        if len(short := np.flatnonzero((ranking.tags[:, -1] == PADDING) & has_more)):
            deeper = _rank_compatible(snapshot, queries.take(short), selection, k, 5 * n_spare, runtime)
            ranking.tags[short], ranking.scores[short] = deeper.tags, deeper.scores
    return ranking


def _rank_allowed(
    snapshot: Snapshot,
    queries: Dataset,
    selection: Selection,
    k: int,
    runtime: Runtime,
    hide_known: bool = False,
) -> Ranking:
    if selection.only is not None:
        return _rank_among(snapshot, queries, selection.only, k, runtime)
    if not (len(selection.exclude) or len(queries.known.indices) or snapshot.has_deprecated_tags):
        return snapshot.method.rank(queries, k, runtime)
    is_excluded = snapshot.vocabulary.deprecated
    if len(selection.exclude):
        is_excluded = is_excluded.copy()
        is_excluded[selection.exclude] = True
    depth = k + len(selection.exclude) + int(queries.known.lengths().max())
    return _rank_except(snapshot, queries, is_excluded, k, depth, runtime, hide_known)


def _rank_among(snapshot: Snapshot, queries: Dataset, tag_ids: Ids, k: int, runtime: Runtime) -> Ranking:
    if not len(tag_ids):
        return Ranking.empty(len(queries), k)
    rankings = []
    for batch in map(queries.slice, snapshot.split_for_scoring(len(queries), len(tag_ids))):
        scores = snapshot.method.score(batch, tag_ids, runtime)
        unsorted = Ranking(np.broadcast_to(tag_ids, scores.shape), scores)
        rankings.append(unsorted.drop(unsorted.found_in(batch.known)).cut(k))
    return Ranking.stack(rankings)


def _rank_except(
    snapshot: Snapshot,
    queries: Dataset,
    is_excluded: Mask,
    k: int,
    depth: int,
    runtime: Runtime,
    hide_known: bool,
) -> Ranking:
    """Ask the method for `depth` candidates, and keep the best `k` that are neither known nor excluded."""
    n_tags = len(snapshot.vocabulary)
    shown = replace(queries, known=Csr.empty(len(queries), n_tags)) if hide_known else queries
    candidates = snapshot.method.rank(shown, min(depth, n_tags), runtime)
    ranking = Ranking(*keep_allowed(candidates.tags, candidates.scores, queries.known, is_excluded, k))
    if depth >= n_tags or PADDING not in ranking.tags[:, -1].tolist():
        return ranking
    # A vocabulary may have too many deprecated tags to ask for as many spares, so short rows ask again.
    short = np.flatnonzero((ranking.tags[:, -1] == PADDING) & (candidates.tags[:, -1] != PADDING))
    if len(short):
        deeper = _rank_except(snapshot, queries.take(short), is_excluded, k, 4 * depth, runtime, hide_known)
        ranking.tags[short], ranking.scores[short] = deeper.tags, deeper.scores
    return ranking
