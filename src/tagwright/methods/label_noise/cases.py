"""The evidence on a held-out post's given tags, its likeliest absent ones, and some decoys."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagwright.arrays import Array, Floats, Ids, Mask, Offsets
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import PADDING, Ranking
from tagwright.core.runtime import Runtime
from tagwright.methods.auto.hearing import Hearing, chances
from tagwright.methods.auto.panel import Panel
from tagwright.methods.auto.ranker import Ranker
from tagwright.methods.proposals import Features

_LEADERS = 12
_DECOYS = 3
"""For each post: those drawn by frequency and added to its tags. There is one of each other kind."""
_MOST_COMPANY = 32


class Kind(IntEnum):
    GIVEN = 0
    ABSENT = 1
    ADDED = 2
    """A decoy, drawn by frequency, beside all the post's tags."""
    SWAPPED = 3
    """The same, in place of one of them."""
    PLAUSIBLE = 4
    """A decoy that the sources would suggest."""


class Cases(NamedTuple):
    """A column for each (post, tag) pair that is to be judged or learnt from."""

    rows: Offsets
    tags: Ids
    kinds: NDArray[np.int8]
    leading: Mask
    """Whether the tag is among the post's likeliest, as all the absent ones are."""
    names: list[str]
    table: NDArray[np.float16]
    """(names, cases)"""


def open_cases(panel: Panel, posts: Dataset, rows: Offsets, urn: Array, runtime: Runtime) -> Cases:
    """For held-out posts with the given row numbers. Decoys are drawn from `urn`, which holds tags."""
    random = runtime.random(int(rows[0]))
    given = posts.tags.padded(posts.tags.width)
    drawn = urn[random.integers(len(urn), size=(len(posts), _DECOYS + 1))].astype(np.int32)
    hearing = panel.hear(posts.as_queries(), runtime, also=np.concatenate([given, drawn], axis=1))
    logits, pairs = Ranker().logits(hearing), hearing.pairs
    likely, is_given = chances(logits), pairs.found_in(posts.tags)
    assert hearing.proposed is not None
    leaders = Ranking.of(pairs.where(hearing.proposed).top_k(likely[hearing.proposed], _LEADERS)).tags
    leading = pairs.positions_in(leaders) >= 0
    absent = leading & ~is_given
    # Adding Gumbel noise to the logarithms draws one in proportion to its chance.
    lots = (np.log(likely[absent]) + random.gumbel(size=np.count_nonzero(absent))).astype(np.float32)
    plausible = pairs.where(absent).top_k(lots, 1).ids

    company = given[:, :_MOST_COMPANY]
    swapped = random.integers(np.maximum((company != PADDING).sum(1), 1))
    less_one = np.where(np.arange(company.shape[1]) == swapped[:, None], np.int32(PADDING), company)
    scenes = (
        (Kind.GIVEN, is_given, company),
        (Kind.ABSENT, absent, company),
        (Kind.ADDED, (pairs.positions_in(drawn[:, 1:].copy()) >= 0) & ~is_given, company),
        (Kind.SWAPPED, (pairs.positions_in(drawn[:, :1].copy()) >= 0) & ~is_given, less_one),
        (Kind.PLAUSIBLE, pairs.positions_in(plausible) >= 0, company),
    )
    wanted = np.any([chosen for _, chosen, _ in scenes], axis=0)
    names, table = hearing.table(logits, wanted)
    tables = []
    for _, chosen, others in scenes:
        beside = _beside(hearing, likely, chosen, others)
        tables.append(np.concatenate([table[:, chosen[wanted]], np.array(list(beside.values()), np.float32)]))
    at = np.concatenate([np.flatnonzero(chosen) for _, chosen, _ in scenes])
    kinds = np.repeat(np.array([kind for kind, _, _ in scenes], np.int8), [each.shape[1] for each in tables])
    halved = np.concatenate(tables, axis=1).clip(-6e4, 6e4).astype(np.float16)
    return Cases(rows[pairs.rows[at]], pairs.columns[at], kinds, leading[at], [*names, *beside], halved)


def _beside(hearing: Hearing, likely: Floats, chosen: Mask, others: Ids) -> Features:
    """How each chosen pair stands with its post's other tags."""
    pairs = hearing.pairs.where(chosen)
    places = hearing.pairs.positions_in(others)
    support = np.zeros(others.shape, np.float32)
    support[hearing.pairs.rows[places >= 0], places[places >= 0]] = likely[places >= 0]
    present = others != PADDING
    apart = present[pairs.rows] & (others[pairs.rows] != pairs.columns[:, None])
    theirs = support[pairs.rows]
    found = {
        "count": apart.sum(1),
        "support": (theirs * apart).sum(1),
        "best support": theirs.max(1, where=apart, initial=0),
    }
    if hearing.company:
        found |= hearing.company.beside(np.ascontiguousarray(others), present.astype(np.float32), pairs)
        news = hearing.company.beside(np.ascontiguousarray(others), present - support, pairs)
        found |= {f"unforeseen {name}": column for name, column in news.items()}
    return {f"other tags: {name}": column for name, column in found.items()}
