"""Choose the posts that a method learns from: no duplicates, and untagged posts only if no tag fits them."""

import logging
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from tagwright.arrays import Mask, Offsets
from tagwright.core.dataset import Dataset
from tagwright.core.duplicates import CONTENT_HASH
from tagwright.core.parts import split_posts
from tagwright.core.posts import MEDIA_FIELDS, TEXT_FIELDS, VECTOR, Posts, add_row_numbers, missing_tags_hint
from tagwright.core.runtime import Runtime
from tagwright.core.vocabulary import TagEntry, tag_key
from tagwright.errors import DataError
from tagwright.features.base import ViewSpec
from tagwright.features.near_duplicates import (
    N_COPIES,
    add_duplicate_groups,
    find_duplicates,
    first_occurrence,
    hash_rows,
)
from tagwright.features.views import Views, fit_views
from tagwright.methods.settings import Untagged

logger = logging.getLogger(__name__)

_UNTAGGED_PER_TAGGED = 4
_UNTAGGED_LIMITS = (10_000, 100_000)
"""Beyond so many untagged posts, a sample stands for them all."""
_MAX_BACKGROUND = 5000
"""Untagged posts are kept for their words until, with the tagged ones, there are this many."""


class PreparedData(NamedTuple):
    views: Views
    dataset: Dataset
    notes: list[str]
    """What was found and left out, for the user."""


def prepare_training_data(
    posts: Posts, entries: list[TagEntry], plan: ViewSpec, untagged: Untagged, runtime: Runtime
) -> PreparedData:
    """Choose among tagged and untagged posts, and fit the views on those chosen.

    Ready features are used whole, because a benchmark's published figures count every row.

    Args:
        posts: All the posts that were read.
        entries: The rows of the vocabulary files.
        plan: Which views to fit.
        untagged: What a post without tags means.
        runtime: How to run the work.
    """
    if posts.features is not None or not len(posts):
        return PreparedData(*fit_views(posts, entries, plan, runtime), [])
    is_tagged = np.fromiter(map(bool, posts.tag_lists()), np.bool_, len(posts))
    n_tagged, n_untagged = int(is_tagged.sum()), int((~is_tagged).sum())
    usable = np.flatnonzero(~is_tagged)
    usable = usable[_has_content(posts.take(usable), runtime)]
    limit = np.clip(_UNTAGGED_PER_TAGGED * n_tagged, *_UNTAGGED_LIMITS)
    sample = np.sort(
        runtime.random().permutation(usable)[: _MAX_BACKGROUND if untagged == "unknown" else limit]
    )
    if not n_tagged:
        return PreparedData(
            *fit_views(Posts(0), entries, plan, runtime, _draw_background(posts, sample, 0, runtime)), []
        )

    # Tagged posts come first, so their rows here are the ones that explanations give.
    pool = posts.take(np.append(np.flatnonzero(is_tagged), sample)) if n_untagged else posts
    with runtime.progress("Finding duplicates", None):
        pool, rows, notes = _deduplicate(pool, n_tagged, runtime)
    chosen, weight = rows[rows < n_tagged], None
    if n_untagged:
        sample_weight = len(usable) / max(len(sample), 1)
        negatives, weight, note = _select_negatives(
            pool, chosen, rows[rows >= n_tagged], sample_weight, plan, untagged, runtime
        )
        chosen = np.append(chosen, negatives)
        heading = "Learning when no tag fits from" if weight else "Left out of training:"
        use = "" if weight or n_tagged >= _MAX_BACKGROUND else "Only their words are used. "
        notes.append(f"{heading} {n_untagged:,} of {len(posts):,} posts without tags. {use}{note}".strip())

    background = _draw_background(pool, np.setdiff1d(rows, chosen, assume_unique=True), n_tagged, runtime)
    if not np.array_equal(chosen[:n_tagged], np.arange(n_tagged)):
        pool = add_row_numbers(pool)
    pool = pool.take(chosen) if len(chosen) < len(pool) else pool
    views, dataset = fit_views(pool, entries, plan, runtime, background)
    return PreparedData(views, replace(dataset, untagged_weight=weight), notes)


def check_tagged(posts: Posts, purpose: str) -> None:
    """Refuse posts of which none has a tag. `purpose` is a word for the message, such as "training"."""
    if not len(posts):
        raise DataError(f"there are no posts for {purpose}")
    if not any(posts.tag_lists()):
        raise DataError(f"no post has tags, which {purpose} needs; {missing_tags_hint(posts.has_media())}")


def drop_untagged(posts: Posts, purpose: str) -> Posts:
    """Leave out untagged posts with a warning, unless they are a benchmark's, whose figures count them."""
    check_tagged(posts, purpose)
    rows = [row for row, tags in enumerate(posts.tag_lists()) if tags]
    if len(rows) == len(posts) or posts.features is not None:
        return posts
    logger.warning(f"Left out of {purpose}: {len(posts) - len(rows):,} of {len(posts):,} posts without tags.")
    return posts.take(rows)


def _has_content(posts: Posts, runtime: Runtime) -> Mask:
    has_text = np.concatenate(list(split_posts(posts, runtime).map(partial(_has_any, TEXT_FIELDS))))
    return np.asarray(has_text | _has_any((*MEDIA_FIELDS, VECTOR, "item"), posts))


def _has_any(fields: tuple[str, ...], posts: Posts) -> Mask:
    return np.fromiter(map(any, zip(*map(posts.strings, fields), strict=True)), np.bool_, len(posts))


def _draw_background(posts: Posts, rows: Offsets, n_tagged: int, runtime: Runtime) -> Posts:
    """Return the text and the media of as many of these untagged posts as are of use."""
    texts = posts.without(*posts.columns.keys() - {*TEXT_FIELDS, *MEDIA_FIELDS}).take(rows)
    return texts.sample(max(_MAX_BACKGROUND - n_tagged, 0), runtime.random(3))


def _deduplicate(posts: Posts, n_tagged: int, runtime: Runtime) -> tuple[Posts, Offsets, list[str]]:
    """Return the posts with their groups of duplicates, the rows to keep, and a note if any were found.

    A duplicate is left out if it adds nothing: it has the same tags, user, item, language and category as an
    earlier one. The first `n_tagged` posts have tags, and an untagged duplicate of one is left out too.
    """
    originals, groups = find_duplicates(posts, runtime=runtime)
    posts = posts.without(CONTENT_HASH)  # A method may change the texts.
    rows, keep = np.arange(len(posts)), np.ones(len(posts), np.bool_)
    repeated = np.flatnonzero(np.bincount(originals)[originals] > 1)
    if len(repeated):
        duplicates = posts.without(*TEXT_FIELDS).take(repeated)
        context = map(duplicates.strings, ("user", "item", "lang", "category"))
        same_context = first_occurrence(hash_rows(originals[repeated].tolist(), *context))
        tags = (sorted(set(map(tag_key, tags))) for tags in duplicates.tag_lists())
        same_tags = first_occurrence(hash_rows(same_context.tolist(), tags))
        keep[repeated] = same_tags == np.arange(len(repeated))
        # Where duplicates disagree on their tags, the commoner tags keep a second post, and their majority.
        votes, min_votes = np.bincount(same_tags)[same_tags], np.full(len(repeated), len(repeated))
        np.minimum.at(min_votes, same_context[repeated < n_tagged], votes[repeated < n_tagged])
        in_majority = np.flatnonzero(~keep[repeated] & (votes > min_votes[same_context]))
        keep[repeated[in_majority[np.unique(same_tags[in_majority], return_index=True)[1]]]] = True
        weights = np.ones(len(posts))
        weights[repeated] = votes / np.bincount(same_tags, keep[repeated])[same_tags]
        posts = posts.with_column(N_COPIES, weights)
    keep &= (rows < n_tagged) | (groups >= n_tagged)
    n_found, n_dropped = np.count_nonzero((groups != rows)[:n_tagged]), np.count_nonzero(~keep[:n_tagged])
    note = f"Duplicates: {n_found:,} of {n_tagged:,} tagged posts repeat an earlier one, exactly or nearly."
    if n_dropped:
        note += f" Left out, since they add nothing: {n_dropped:,}."
    return add_duplicate_groups(posts, groups), np.flatnonzero(keep), [note] if n_found else []


def _select_negatives(
    posts: Posts,
    tagged_rows: Offsets,
    untagged_rows: Offsets,
    sample_weight: float,
    plan: ViewSpec,
    untagged: Untagged,
    runtime: Runtime,
) -> tuple[Offsets, float | None, str]:
    """Choose the untagged rows that no tag fits, to serve as negative examples for every tag.

    Returns:
        Those rows, how many posts each stands for, and what was found, for the user.
    """
    none = untagged_rows[:0]
    if untagged == "unknown" or not len(untagged_rows):
        return none, None, ""
    if untagged == "none":
        return untagged_rows, sample_weight, ""
    # Imported here, because it brings in scikit-learn.
    from tagwright.methods.untagged import MIN_POSTS, estimate_untagged

    remedy = "If no tag fits them, give --untagged none."
    if min(len(tagged_rows), len(untagged_rows)) < MIN_POSTS:
        return none, None, f"There are too few posts to tell why they have none. {remedy}"
    local, n_untagged = replace(runtime.spawn(1), cluster=""), sample_weight * len(untagged_rows)
    estimate = estimate_untagged(posts.take(tagged_rows), posts.take(untagged_rows), n_untagged, plan, local)
    if estimate is None:
        reason = "They are not clearly unlike the tagged ones, so they count as not tagged yet."
        return none, None, f"{reason} {remedy}"
    # The posts that are not tagged yet are left out, so the others must shrink in step with the tagged ones.
    weight = sample_weight * estimate.tagged_share
    kept = untagged_rows[
        runtime.random(2).random(len(untagged_rows)) < estimate.no_tag_probabilities * min(weight, 1)
    ]
    share = estimate.no_tag_probabilities.mean()
    note = "They are unlike the tagged ones."
    if share < 0.995:
        note = f"About {share:.0%} are unlike the tagged ones; the rest are left out as not tagged yet."
    return kept, max(weight, 1), f"{note} If they are all just not tagged yet, give --untagged unknown."
