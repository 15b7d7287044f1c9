"""Chooses the posts that a method learns from: no repeats, and untagged posts only if no tag fits them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tagwright.arrays import Offsets
from tagwright.core.dataset import Dataset
from tagwright.core.posts import MEDIA_FIELDS, TEXT_FIELDS, Posts, add_row_numbers
from tagwright.core.runtime import Runtime
from tagwright.core.vocabulary import TagEntry, tag_key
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

_UNTAGGED_PER_TAGGED = 4
_UNTAGGED_LIMITS = (10_000, 100_000)
"""Beyond so many untagged posts, a sample stands for them all."""


class TrainingData(NamedTuple):
    views: Views
    dataset: Dataset
    notes: list[str]
    """What was found and left out, for the user."""


def training_data(
    posts: Posts, entries: list[TagEntry], plan: ViewSpec, untagged: Untagged, runtime: Runtime
) -> TrainingData:
    """Choose among tagged and untagged posts, and fit the views on those chosen.

    Ready features are used whole, because a benchmark's published figures count every row.
    """
    if posts.features is not None or not len(posts):
        return TrainingData(*fit_views(posts, entries, plan, runtime), [])
    has_tags = np.fromiter(map(bool, posts.tag_lists()), np.bool_, len(posts))
    tagged_rows, untagged_count = np.flatnonzero(has_tags), np.count_nonzero(~has_tags)
    candidates = np.flatnonzero(~has_tags & _has_content(posts)) if untagged_count else tagged_rows[:0]
    limit = (
        0 if untagged == "unknown" else np.clip(_UNTAGGED_PER_TAGGED * len(tagged_rows), *_UNTAGGED_LIMITS)
    )
    sample = np.sort(runtime.random().permutation(candidates)[:limit])

    # Tagged posts come first, so their rows here are the ones that explanations give.
    both = posts.take(np.append(tagged_rows, sample)) if untagged_count else posts
    with runtime.progress("Finding repeats", None):
        both, rows, notes = _without_repeats(both, len(tagged_rows))
    chosen, others = rows[rows < len(tagged_rows)], rows[rows >= len(tagged_rows)]
    weight = None
    if untagged_count:
        stands_for = len(candidates) / max(len(sample), 1)
        kept, weight, note = _no_tag_fits(both, chosen, others, stands_for, plan, untagged, runtime)
        chosen = np.append(chosen, kept)
        heading = "Learning when no tag fits from" if weight else "Left out of training:"
        notes.append(f"{heading} {untagged_count:,} of {len(posts):,} posts without tags. {note}".strip())
    if not np.array_equal(chosen[: len(tagged_rows)], np.arange(len(tagged_rows))):
        both = add_row_numbers(both)
    views, dataset = fit_views(both.take(chosen) if len(chosen) < len(both) else both, entries, plan, runtime)
    return TrainingData(views, replace(dataset, untagged_weight=weight), notes)


def _has_content(posts: Posts) -> np.ndarray:
    fields = (*TEXT_FIELDS, *MEDIA_FIELDS, "item")
    return np.fromiter(map(any, zip(*map(posts.strings, fields), strict=True)), np.bool_, len(posts))


def _without_repeats(posts: Posts, tagged: int) -> tuple[Posts, Offsets, list[str]]:
    """Return the posts with their groups of repeats, the rows to keep, and a note if any were found.

    A copy is left out if it adds nothing: it has the same tags, user, item, language and category as an
    earlier one. The first `tagged` posts have tags, and an untagged copy of one of them is left out too.
    """
    copies, groups = find_duplicates(posts)
    rows, kept = np.arange(len(posts)), np.ones(len(posts), np.bool_)
    repeated = np.flatnonzero(np.bincount(copies)[copies] > 1)
    if len(repeated):
        some = posts.without(*TEXT_FIELDS).take(repeated)
        context = map(some.strings, ("user", "item", "lang", "category"))
        sets = first_occurrence(hash_rows(copies[repeated].tolist(), *context))
        tags = (sorted(set(map(tag_key, tags))) for tags in some.tag_lists())
        first = first_occurrence(hash_rows(sets.tolist(), tags))
        kept[repeated] = first == np.arange(len(first))
        # Where copies disagree on their tags, the commoner tags keep a second copy, and so their majority.
        votes, fewest = np.bincount(first)[first], np.full(len(first), len(first))
        np.minimum.at(fewest, sets[repeated < tagged], votes[repeated < tagged])
        later = np.flatnonzero(~kept[repeated] & (votes > fewest[sets]))
        kept[repeated[later[np.unique(first[later], return_index=True)[1]]]] = True
        counted = np.ones(len(posts))
        counted[repeated] = votes / np.bincount(first, kept[repeated])[first]
        posts = replace(posts, columns={**posts.columns, N_COPIES: counted.tolist()})
    kept &= (rows < tagged) | (groups >= tagged)
    found, dropped = np.count_nonzero((groups != rows)[:tagged]), np.count_nonzero(~kept[:tagged])
    note = f"Repeats: {found:,} of {tagged:,} tagged posts are copies or near copies of an earlier one."
    if dropped:
        note += f" Left out, since they add nothing: {dropped:,}."
    return add_duplicate_groups(posts, groups), np.flatnonzero(kept), [note] if found else []


def _no_tag_fits(
    posts: Posts,
    tagged: Offsets,
    others: Offsets,
    stands_for: float,
    plan: ViewSpec,
    untagged: Untagged,
    runtime: Runtime,
) -> tuple[Offsets, float | None, str]:
    """Choose the untagged rows (`others`) that teach when no tag fits.

    Returns:
        Those rows, how many posts each stands for, and what was found, for the user.
    """
    if untagged == "unknown" or not len(others):
        return others[:0], None, ""
    if untagged == "none":
        return others, stands_for, ""
    # Imported here, because it brings in scikit-learn.
    from tagwright.methods.untagged import MIN_POSTS, estimate_untagged

    remedy = "If no tag fits them, give --untagged none."
    if min(len(tagged), len(others)) < MIN_POSTS:
        return others[:0], None, f"There are too few posts to tell why they have none. {remedy}"
    own = replace(runtime.spawn(1), cluster="")
    finding = estimate_untagged(posts.take(tagged), posts.take(others), stands_for * len(others), plan, own)
    if finding is None:
        reason = "They are not clearly unlike the tagged ones, so they count as not tagged yet."
        return others[:0], None, f"{reason} {remedy}"
    # The posts that are not tagged yet are left out, so the others must shrink in step with the tagged ones.
    weight = stands_for * finding.tagged_share
    kept = others[runtime.random(2).random(len(others)) < finding.no_tag_probabilities * min(weight, 1)]
    share = finding.no_tag_probabilities.mean()
    note = "They are unlike the tagged ones."
    if share < 0.995:
        note = f"About {share:.0%} are unlike the tagged ones; the rest are left out as not tagged yet."
    return kept, max(weight, 1), f"{note} If they are all just not tagged yet, give --untagged unknown."
