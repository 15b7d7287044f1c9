"""Tell whether a retrained model is clearly worse than the one that it would replace.

Scoring both on the new data would not be fair: they have trained on different parts of it, and its tags may
be the very thing that is wrong. But a model gives back the tags of its own training posts almost perfectly,
so the old one can say how the posts that both have learnt were tagged before.
"""

import logging
from statistics import mode
from typing import NamedTuple

import numpy as np

from tagwright.arrays import Ids, Mask
from tagwright.core.duplicates import content_hashes
from tagwright.core.posts import VECTOR, Posts
from tagwright.core.ranking import PADDING, Ranking
from tagwright.core.runtime import Runtime
from tagwright.core.strings import UNKNOWN
from tagwright.engine.listed_tags import list_entries
from tagwright.engine.options import Selection
from tagwright.engine.predict import rank_posts
from tagwright.errors import TagwrightError
from tagwright.features.views import fit_views
from tagwright.feedback.snapshot import Snapshot
from tagwright.kernels.sparse import Csr
from tagwright.methods.fitting import fit_method, plan_views
from tagwright.storage.model import Model

logger = logging.getLogger(__name__)

_MIN_POSTS, _MAX_POSTS = 20, 2000
"""Fewer posts show nothing clearly, and more are not needed."""
_MAX_TAGS_PER_POST = 10
_MIN_USES, _MIN_CORRELATION = 3, 0.4
"""A tag counts as renamed if another is on so many of its posts, and correlates so well with it."""

# The shares of the old model's figure below which the new one's is a sign of trouble.
_MIN_POSTS_KEPT = 0.5
_MIN_TAGS_KEPT = 0.25
_MIN_AGREEMENT = 0.8
_MIN_CROSS_VALIDATED, _MIN_CROSS_VALIDATED_IF_UNSEEN = 0.85, 0.65
_MIN_OTHER_METHOD = 0.5
_MIN_HELD_OUT = 0.25


class Regression(NamedTuple):
    """A measure by which a new model is clearly worse, and both models' figures as a message gives them."""

    measure: str
    old: str
    new: str

    def __str__(self) -> str:
        return f"{self.measure}: {self.old} before, {self.new} now"


class _Sample(NamedTuple):
    """Some of the new model's posts, and whether the old one is known to have been trained on them too."""

    posts: Posts
    is_seen: bool


def find_regression(old: Model, new: Model, posts: Posts, runtime: Runtime) -> Regression | None:
    """Return how `new`, which was trained on `posts`, is clearly worse than `old`, or None if it is not."""
    if old.n_posts < _MIN_POSTS:
        return None
    if (n_new := _count_posts(new)) < _MIN_POSTS_KEPT * (n_old := _count_posts(old)):
        return Regression("tagged posts learnt from", f"{n_old:,}", f"{n_new:,}")
    try:
        with runtime.progress("Comparing with the old model", None):
            sample = _sample_posts(old, new, posts, quiet := runtime.quiet())
            regression = _compare_tags(old, new, sample, quiet) or _compare_methods(old, new, sample, quiet)
    except TagwrightError as error:  # Its encoder may be gone, which is a reason to replace it.
        logger.warning(f"The old model cannot be tried on this data: {error}")
        regression = None
    return regression or _compare_held_out(old, new)


def _count_posts(model: Model) -> int:
    """Count the distinct posts where that is known, since a model loses nothing with their copies."""
    return len(np.unique(model.provenance.post_hashes)) or model.n_posts


def _compare_tags(old: Model, new: Model, sample: _Sample, runtime: Runtime) -> Regression | None:
    """Compare the tags that the posts have now with those that the old model gives them."""
    posts, is_seen = sample
    if len(posts) < _MIN_POSTS:
        return None
    tags = new.vocabulary.encode(posts.tag_lists())
    ranking = rank_posts(Snapshot(old), posts, Selection(_MAX_TAGS_PER_POST), runtime).cut(_MAX_TAGS_PER_POST)
    ranking = ranking.drop(np.arange(_MAX_TAGS_PER_POST) >= tags.lengths()[:, None])
    old_tags = ranking.to_csr(len(old.vocabulary))
    has_best = ranking.tags[:, 0] != PADDING
    best = ranking.tags[has_best, 0]
    successors = _find_successors(old, new, old_tags, tags)[best]

    is_kept, is_common = successors != UNKNOWN, old_tags.column_counts()[best] >= _MIN_USES
    if 2 * is_common.sum() >= _MIN_POSTS and (kept := is_kept[is_common].mean()) < _MIN_TAGS_KEPT:
        return Regression("posts whose main tag the model knows, by any name", "100%", f"{kept:.0%}")

    if not is_kept.any():
        return None
    rows = np.flatnonzero(has_best)[is_kept]
    old_hits = Ranking(successors[is_kept, None], ranking.scores[rows, :1]).found_in(tags.take(rows))
    # With unchanged tags, it does at least as well as on held-out posts, and as a new model of its kind.
    share_seen = 1 if is_seen else min(old.n_posts / new.n_posts, 1)
    held_out, share = old.method.held_out(), _MIN_AGREEMENT * share_seen
    has_changed = bool(held_out and old_hits.mean() < share * held_out.accuracy()["P@1"])
    if not has_changed and _describe_method(old) == _describe_method(new):
        new_hits = rank_posts(Snapshot(new), posts, Selection(1), runtime).found_in(tags)[rows]
        has_changed = _is_clearly_below(old_hits, new_hits, share)
    if not has_changed:
        return None

    # Many posts have other tags now. That may be a repair, so see which tags can be learnt better.
    names = [tuple(map(old.vocabulary.name, old_tags.row(row).tolist())) for row in range(len(posts))]
    before = _cross_validate(new, posts.with_column("tags", names), runtime)
    now = _cross_validate(new, posts, runtime)
    # For a post that it never saw, the old model gives a guess, which is easier to learn than a true tag.
    share = _MIN_CROSS_VALIDATED if is_seen else _MIN_CROSS_VALIDATED_IF_UNSEEN
    if not _is_clearly_below(now, before, share):
        return None
    measure = f"cross-validated P@1 on {len(posts):,} posts, whose tags often differ from the old model's"
    return Regression(measure, f"{before.mean():.0%}", f"{now.mean():.0%}")


def _compare_methods(old: Model, new: Model, sample: _Sample, runtime: Runtime) -> Regression | None:
    """Compare two methods or settings on the same posts. Users choose these, so only a collapse counts."""
    if len(sample.posts) < _MIN_POSTS or _describe_method(old) == _describe_method(new):
        return None
    before, now = (_cross_validate(model, sample.posts, runtime) for model in (old, new))
    if not _is_clearly_below(now, before, _MIN_OTHER_METHOD):
        return None
    measure = f"the method's cross-validated P@1 on {len(sample.posts):,} posts"
    return Regression(measure, f"{before.mean():.0%}", f"{now.mean():.0%}")


def _sample_posts(old: Model, new: Model, posts: Posts, runtime: Runtime) -> _Sample:
    """Return tagged posts that both models were trained on or, if too few are known to be, any tagged ones.

    A post is not recognised once its text has changed, and a model of 0.1.0 has no record of its posts.
    """
    rows = np.flatnonzero(new.vocabulary.encode(posts.tag_lists()).lengths())
    # Hashing reads a post's media, so it is done for a sample.
    posts = posts.take(runtime.random().permutation(rows)[: 5 * _MAX_POSTS]).without("known")
    if lengths := list(map(len, filter(None, vectors := posts.strings(VECTOR)))):
        # Training leaves out a vector of another length, as feedback may bring, but ranking refuses it.
        usual = mode(lengths)
        posts = posts.with_column(VECTOR, [vector if len(vector) == usual else "" for vector in vectors])
    seen = np.flatnonzero(np.isin(content_hashes(posts), old.provenance.post_hashes))
    if len(seen) >= _MIN_POSTS:
        return _Sample(posts.take(seen[:_MAX_POSTS]), is_seen=True)
    return _Sample(posts.sample(_MAX_POSTS, runtime.random()), is_seen=False)


def _find_successors(old: Model, new: Model, old_tags: Csr, new_tags: Csr) -> Ids:
    """Return the new id of each old tag that is in use: by its name, or else by its posts, or `UNKNOWN`."""
    successors = np.full(old_tags.width, UNKNOWN, np.int32)
    posts_by_tag, n_posts, new_counts = old_tags.transpose(), new_tags.height, new_tags.column_counts()
    for tag_id in np.unique(old_tags.indices).tolist():
        found = new.vocabulary.find(old.vocabulary.name(tag_id))
        if found != UNKNOWN and new.tag_counts[found]:
            successors[tag_id] = found
            continue
        rows = posts_by_tag.row(tag_id)
        others, n_both = np.unique(new_tags.take(rows).indices, return_counts=True)
        own, theirs = len(rows) / n_posts, new_counts[others] / n_posts
        spread = np.sqrt(own * (1 - own) * theirs * (1 - theirs)).clip(1e-9)
        correlations = (n_both / n_posts - own * theirs) / spread * (n_both >= _MIN_USES)
        if correlations.max() >= _MIN_CORRELATION:
            successors[tag_id] = others[correlations.argmax()]
    return successors


def _describe_method(model: Model) -> object:
    """Return the method with its settings, less the sources that `auto` chooses by the data."""
    return model.method.name, model.method.settings.model_dump(exclude={"sources"})


def _cross_validate(model: Model, posts: Posts, runtime: Runtime) -> Mask:
    """Fit the model's method to each half of the posts. Return whether it gets each of the others right."""
    method, settings = type(model.method), model.method.settings
    dataset = fit_views(posts, list_entries(model.vocabulary), plan_views(method, settings), runtime)[1]
    hits, halves = np.zeros(len(posts), np.bool_), np.array_split(np.arange(len(posts)), 2)
    for train, test in (halves, halves[::-1]):
        fitted, queries = fit_method(method, dataset.take(train), settings, runtime), dataset.take(test)
        hits[test] = fitted.rank(queries.as_queries(), 1, runtime).found_in(queries.tags)[:, 0]
    return hits


def _is_clearly_below(hits: Mask, others: Mask, share: float) -> bool:
    """Return whether `hits` are under a share of the `others` on the same posts, and not by chance."""
    n_lost, n_won = np.count_nonzero(others & ~hits), np.count_nonzero(hits & ~others)
    is_significant = n_lost - n_won > 2 * (n_lost + n_won) ** 0.5  # McNemar's test
    return bool(is_significant and hits.sum() < share * others.sum())


def _compare_held_out(old: Model, new: Model) -> Regression | None:
    """Compare the accuracy that each model expects. It moves with the seed, so only a collapse counts."""
    figures, gains, variance = [], [], 0.0
    for model in (old, new):
        if not (held_out := model.method.held_out()) or not model.n_posts:
            return None
        accuracy = held_out.accuracy()
        figures.append(precision := accuracy["P@1"])
        gains.append(precision - model.tag_counts.max() / model.n_posts)  # Over the commonest tag.
        variance += 0.25 / accuracy.get("effective_posts", accuracy["posts"])
    if gains[1] < _MIN_HELD_OUT * gains[0] and figures[0] - figures[1] > 3 * variance**0.5:
        return Regression("P@1 on held-out posts", f"{figures[0]:.0%}", f"{figures[1]:.0%}")
    return None
