"""Out-of-fold features for each post's given tags, its likeliest absent tags, and some decoys.

Nobody has marked the wrong tags, so some are planted: decoys. Most are drawn by frequency and added to a
post's tags, some replace one of its tags, and some are tags that the sources would suggest. The features come
from `auto`'s sources, fitted on the other folds, and from how a tag goes with the post's other tags.
"""

from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagwright.arrays import Floats, Ids, Mask, Offsets
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import PADDING
from tagwright.core.runtime import Runtime
from tagwright.errors import DataError
from tagwright.kernels.listwise import sigmoid
from tagwright.methods.auto.ranker import Candidates, Ranker, name_columns, select_columns
from tagwright.methods.auto.settings import AutoSettings, check_sources, select_sources
from tagwright.methods.auto.sources import Sources, without_known_tags
from tagwright.methods.folds import partition_folds
from tagwright.methods.proposals import BATCH_SIZE, Features, PlainFeatures, split_tables

MIN_POSTS = 20
_N_FOLDS = 5
_N_FOLDS_FOR_LARGE_DATA = 3
_LARGE_DATA_POSTS = 50_000
_N_LIKELY_TAGS = 12
_N_ADDED_DECOYS = 3
"""For each post. It also gets one decoy of each other kind."""
_MAX_OTHER_TAGS = 32
_MAX_FLOAT16 = 6e4


class PairKind(IntEnum):
    """Why a (post, tag) pair is in the data."""

    GIVEN = 0
    ABSENT = 1
    """The tag is among the post's likeliest, but the post lacks it."""
    ADDED = 2
    """A decoy drawn by frequency, beside all the post's tags."""
    SWAPPED = 3
    """A decoy drawn by frequency, in place of one of the post's tags."""
    PLAUSIBLE = 4
    """A decoy that the sources would suggest."""


class NoiseData(NamedTuple):
    """The (post, tag) pairs to learn from or to score, with their features."""

    rows: Offsets
    tags: Ids
    kinds: NDArray[np.int8]
    is_likely: Mask
    """Whether the tag is among the post's likeliest, as all the absent ones are."""
    columns: list[str]
    table: NDArray[np.float16]
    """(columns, pairs)"""


def collect_noise_data(dataset: Dataset, settings: AutoSettings, runtime: Runtime) -> NoiseData:
    """Describe every post's tags and decoys, with the sources that `auto` would use under these settings.

    Raises:
        DataError: If there are too few tagged posts.
    """
    if (n_tagged := np.count_nonzero(dataset.tags.lengths())) < MIN_POSTS:
        raise DataError(
            f"judging tags by other posts takes {MIN_POSTS} tagged posts or more, not {n_tagged}; give more"
        )
    dataset = without_known_tags(dataset)
    names = select_sources(dataset, settings)
    check_sources(names, dataset, settings)
    n_folds = _N_FOLDS if len(dataset) < _LARGE_DATA_POSTS else _N_FOLDS_FOR_LARGE_DATA
    folds, parts = partition_folds(dataset.posts, n_folds, runtime), []
    with runtime.progress("Judging each post by the others", len(folds)) as advance:
        for number, fold in enumerate(folds):
            fold_runtime = runtime.quiet().spawn(number)
            sources = Sources.fit(names, settings, dataset.take(fold.train), fold_runtime, use_prior=False)
            parts += _describe_fold(sources, dataset, fold.held_out, fold_runtime)
            del sources  # Two folds' sources must not be in memory at once.
            advance(1)
    return _concatenate(parts)


def _describe_fold(sources: Sources, dataset: Dataset, rows: Offsets, runtime: Runtime) -> list[NoiseData]:
    serial = replace(runtime, threads=1)
    batches = [rows[span.start : span.stop] for span in serial.chunks(len(rows), BATCH_SIZE)]
    return runtime.map(lambda batch: _describe_batch(sources, dataset, batch, serial), batches)


def _describe_batch(sources: Sources, dataset: Dataset, rows: Offsets, runtime: Runtime) -> NoiseData:
    posts, random = dataset.take(rows), runtime.random(int(rows[0]))

    # Retrieve features for the given tags and for tags drawn by frequency, as well as the usual candidates.
    given, all_uses = posts.tags.padded(posts.tags.width), dataset.tags.indices
    drawn = all_uses[random.integers(len(all_uses), size=(len(posts), _N_ADDED_DECOYS + 1))].astype(np.int32)
    candidates = sources.retrieve(posts.as_queries(), runtime, extra_tags=np.hstack([given, drawn]))
    logits, pairs = Ranker().predict_logits(candidates), candidates.pairs
    probabilities, is_given = sigmoid(logits), pairs.found_in(posts.tags)
    is_likely = pairs.positions_in(candidates.top(probabilities, _N_LIKELY_TAGS).tags) >= 0
    is_absent = is_likely & ~is_given

    # Adding Gumbel noise to the logarithms draws one absent tag in proportion to its probability.
    keys = np.log(probabilities[is_absent]) + random.gumbel(size=np.count_nonzero(is_absent))
    plausible = pairs.where(is_absent).top_k(keys.astype(np.float32), 1).ids
    others = given[:, :_MAX_OTHER_TAGS]
    swapped = random.integers(np.maximum((others != PADDING).sum(1), 1))
    others_but_one = np.where(np.arange(others.shape[1]) == swapped[:, None], np.int32(PADDING), others)

    # For each kind: which pairs are of it, and which other tags their posts are taken to have.
    by_kind = {
        PairKind.GIVEN: (is_given, others),
        PairKind.ABSENT: (is_absent, others),
        PairKind.ADDED: ((pairs.positions_in(drawn[:, 1:].copy()) >= 0) & ~is_given, others),
        PairKind.SWAPPED: ((pairs.positions_in(drawn[:, :1].copy()) >= 0) & ~is_given, others_but_one),
        PairKind.PLAUSIBLE: (pairs.positions_in(plausible) >= 0, others),
    }
    wanted = np.any([chosen for chosen, _ in by_kind.values()], axis=0)
    columns, table = candidates.build_table(logits, wanted)
    tables = []
    for chosen, other_tags in by_kind.values():
        added = _compare_with_other_tags(candidates, probabilities, chosen, other_tags)
        tables.append(np.concatenate([table[:, chosen[wanted]], np.array(list(added.values()), np.float32)]))
    positions = np.concatenate([np.flatnonzero(chosen) for chosen, _ in by_kind.values()])
    return NoiseData(
        rows=rows[pairs.rows[positions]],
        tags=pairs.columns[positions],
        kinds=np.repeat(np.array(list(by_kind), np.int8), [part.shape[1] for part in tables]),
        is_likely=is_likely[positions],
        columns=[*columns, *added],
        table=np.concatenate(tables, axis=1).clip(-_MAX_FLOAT16, _MAX_FLOAT16).astype(np.float16),
    )


def _compare_with_other_tags(
    candidates: Candidates, probabilities: Floats, chosen: Mask, others: Ids
) -> PlainFeatures:
    """Return how each chosen pair goes with its post's (posts, n) other tags, and how likely those are."""
    pairs, places = candidates.pairs.where(chosen), candidates.pairs.positions_in(others)
    support = np.zeros(others.shape, np.float32)
    support[candidates.pairs.rows[places >= 0], places[places >= 0]] = probabilities[places >= 0]
    present = others != PADDING
    is_other = present[pairs.rows] & (others[pairs.rows] != pairs.columns[:, None])
    features: Features = {
        "count": is_other.sum(1),
        "support": (support[pairs.rows] * is_other).sum(1),
        "best support": support[pairs.rows].max(1, where=is_other, initial=0),
    }
    others = np.ascontiguousarray(others)
    features |= candidates.measure_affinity(others, present.astype(np.float32), pairs)
    unforeseen = candidates.measure_affinity(others, present - support, pairs)
    features |= {f"unforeseen {name}": values for name, values in split_tables(unforeseen).items()}
    return name_columns("other tags", features)


def _concatenate(parts: list[NoiseData]) -> NoiseData:
    """Join the parts. The list is emptied on the way, so that the table is never held twice."""
    columns = sorted({name for part in parts for name in part.columns})
    rows, tags, kinds, is_likely = map(np.concatenate, zip(*(part[:4] for part in parts), strict=True))
    table, stop = np.empty((len(columns), len(rows)), np.float16), len(rows)
    while parts:
        part = parts.pop()
        table[:, stop - len(part.rows) : stop] = select_columns(part.columns, part.table, columns)
        stop -= len(part.rows)
    return NoiseData(rows, tags, kinds, is_likely, columns, table)
