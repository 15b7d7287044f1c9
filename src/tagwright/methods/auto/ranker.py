"""The second step of `auto`: turning candidates and their features into probabilities.

The ranker starts from the pretrained prior, or else from a fixed blend of the sources' scores. It calibrates
that, and lets stages correct the logits one after another. A stage is boosted trees or a small network. The
trees are plain arrays, so that suggesting does not import LightGBM.

Only the last stages read features of the known tags, so they adjust a ranking made without them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Annotated, NamedTuple

import numpy as np

from tagwright.arrays import Array, Floats, Ids, Mask, Offsets, Stored
from tagwright.core.ranking import Ranking
from tagwright.core.strings import Strings
from tagwright.kernels.forests import BoostedTrees
from tagwright.kernels.listwise import LISTWISE_FEATURES, compare_with_top, logit, sigmoid
from tagwright.kernels.mlp import ScoringNetwork
from tagwright.kernels.sparse import Csr
from tagwright.kernels.top_k import Pairs
from tagwright.methods.proposals import MAX_KNOWN_TAGS, Features, PlainFeatures, TagAffinity, split_tables

# A stored stage refers to its columns by name, as "GROUP: FEATURE". A group is a source's name or one of
# these three. All such names are part of the model file's format, and tests pin them.
QUERY_COLUMNS = "query"  # The query alone, such as the length of its text.
_LISTWISE_COLUMNS = "standing"  # How a candidate compares with its query's best ones.
_SURPRISE_COLUMNS = "surprise"  # How it goes with the known tags that the ranker had not predicted.

_N_TOP_CANDIDATES = 24
_N_TOP_FOR_AFFINITY = 8


Columns = tuple[str, ...]


def name_columns(group: str, features: Features | PlainFeatures) -> PlainFeatures:
    """Return the features under the column names that a stored ranker knows them by."""
    return {f"{group}: {name}": values for name, values in split_tables(features).items()}


def stack_features(groups: Mapping[str, Features]) -> tuple[Columns, Floats]:
    """Return the column names of some groups of features, and their (columns, pairs) table."""
    columns = _list_columns(tuple(groups), *map(tuple, groups.values()))
    tables = [each if each.ndim == 2 else each[None] for own in groups.values() for each in own.values()]
    return columns, np.concatenate(tables, out=np.empty((len(columns), tables[0].shape[1]), np.float32))


@lru_cache(maxsize=256)
def _list_columns(groups: Sequence[str], *keys: Sequence[str | Columns]) -> Columns:
    return tuple(
        f"{group}: {name}"
        for group, own in zip(groups, keys, strict=True)
        for names in own
        for name in ((names,) if isinstance(names, str) else names)
    )


@dataclass(frozen=True)
class Candidates:
    """The candidate tags of a batch of queries, as (query, tag) pairs with features."""

    pairs: Pairs
    proposed: Mask | None
    """(pairs,): which ones a source proposed, or `None` if all were. The others never count among the top."""
    blend: Floats
    """(pairs,): the noisy-or of the sources' weighted scores, in [0, 1]."""
    columns: Columns
    features: Floats
    """(columns, pairs)"""
    known_tag_groups: Sequence[str]
    """The groups of columns whose meaning changes when tags are known. Only their stage may read them."""
    known: Csr
    """(queries, tags). They stay among the candidates, so that the rest compare as they would without."""
    affinities: Sequence[TagAffinity]
    prior: Floats | None = None
    """(pairs,): the probabilities that need none of the user's posts to be held out, if the model has any."""
    min_scores: Floats | None = None
    """(pairs,): the least that each may score, if any query is short. It is 0 for the other queries."""

    def build_table(self, logits: Floats, rows: Mask | None, listwise: bool = True) -> tuple[Columns, Floats]:
        """Return all that a stage may read: the sources' features, and those that follow from the logits.

        Args:
            logits: (pairs,): the ranker's logits so far.
            rows: (pairs,): which pairs to return, or `None` for all.
            listwise: Whether to include the features that follow from the logits.

        Returns:
            The names of the columns, and a (columns, chosen pairs) table.
        """
        table = self.features if rows is None else self.features.compress(rows, axis=1)
        if not listwise:
            return self.columns, table
        probabilities = sigmoid(logits)
        chosen, own = (
            (self.pairs, probabilities) if rows is None else (self.pairs.where(rows), probabilities[rows])
        )
        derived = {_LISTWISE_COLUMNS: self._compare_with_top(probabilities, chosen, own)}
        if len(self.known.indices):
            derived[_SURPRISE_COLUMNS] = self._measure_surprise(probabilities, chosen)
        columns, added = stack_features(derived)
        return self.columns + columns, np.concatenate([table, added])

    def measure_affinity(self, tags: Ids, weights: Floats, pairs: Pairs) -> Features:
        """Return how each pair goes with its query's (queries, n) weighted tags, as the sources see it."""
        features: Features = {}
        for affinity in self.affinities:
            features |= affinity(tags, weights, pairs)
        return features

    def top(self, probabilities: Floats, k: int) -> Ranking:
        """Return each query's `k` likeliest tags, among those that a source proposed."""
        if self.proposed is None:
            return Ranking.from_top_k(self.pairs.top_k(probabilities, k))
        return Ranking.from_top_k(self.pairs.where(self.proposed).top_k(probabilities[self.proposed], k))

    def _compare_with_top(self, probabilities: Floats, chosen: Pairs, own: Floats) -> Features:
        """Return listwise features: how each chosen pair compares with its query's likeliest tags."""
        top = self.top(probabilities, _N_TOP_CANDIDATES)
        features: Features = {LISTWISE_FEATURES: compare_with_top(chosen, own, top.tags, top.scores)}
        tags, weights = top.tags[:, :_N_TOP_FOR_AFFINITY], top.scores[:, :_N_TOP_FOR_AFFINITY]
        return features | self.measure_affinity(tags, weights, chosen)

    def _measure_surprise(self, probabilities: Floats, chosen: Pairs) -> Features:
        """Return features of the known tags, each weighted by how far the ranker failed to predict it."""
        known = self.known.padded(MAX_KNOWN_TAGS)
        places, surprise = self.pairs.positions_in(known), (known >= 0).astype(np.float32)
        surprise[self.pairs.rows[places >= 0], places[places >= 0]] -= probabilities[places >= 0]
        features: Features = {
            "greatest": surprise.max(1)[chosen.rows],
            "total": surprise.cumsum(1)[:, -1][chosen.rows],
        }
        return features | self.measure_affinity(known, surprise, chosen)


class RowFilter(NamedTuple):
    """Which candidates a stage corrects."""

    min_logit: Annotated[float, Stored("floor")]
    """Candidates with a lower logit are not worth the stage's time."""
    for_known_tags: Annotated[bool, Stored("beside_known")] = False
    """Whether the stage is only for queries with known tags. It leaves those tags themselves alone."""

    def select(self, candidates: Candidates, logits: Floats) -> Mask | None:
        """Return which of the pairs pass, or `None` if any pair would."""
        if self == ALL_ROWS:
            return None
        rows = logits >= self.min_logit
        if self.for_known_tags:
            pairs, known = candidates.pairs, candidates.known
            rows &= (known.lengths() > 0)[pairs.rows] & ~pairs.found_in(known)
        return rows


ALL_ROWS = RowFilter(-np.inf)


@dataclass(frozen=True)
class Stage:
    """Boosted trees or a network, which add a correction to the logits of some candidates."""

    row_filter: Annotated[RowFilter, Stored("remit")]
    columns: Annotated[Strings, Stored("columns")]
    forest: Annotated[BoostedTrees | None, Stored("forest")]
    network: Annotated[ScoringNetwork | None, Stored("network")] = None

    def predict(self, names: Sequence[str], table: Floats) -> Floats:
        """Return the correction for each pair of a (names, pairs) table."""
        model = self.forest or self.network
        assert model
        return model.predict(select_columns(names, table, self.column_names))

    @cached_property
    def column_names(self) -> Columns:
        return tuple(self.columns)

    @cached_property
    def is_listwise(self) -> bool:
        """Whether it reads any feature that follows from the logits so far."""
        return any(name.startswith((_LISTWISE_COLUMNS, _SURPRISE_COLUMNS)) for name in self.column_names)


@dataclass(frozen=True)
class Ranker:
    """A calibration and its stages. With no arguments, it gives the prior as it is, or else the blend."""

    slope: Annotated[float, Stored("slope")] = 1.0
    intercept: Annotated[float, Stored("intercept")] = 0.0
    """With `slope`, this calibrates the logit that it starts from (Platt, 1999)."""
    stages: Annotated[tuple[Stage, ...], Stored("stages")] = ()
    tag_bias: Annotated[Floats | None, Stored("favour")] = None
    """(tags,): what the setting `rare_tags` adds to each tag's logit."""
    blend_weight: Annotated[float | None, Stored("blend_weight")] = None
    """How far the logits move from the candidates' prior, if they have one, towards the blend."""

    def with_stages(self, *stages: Stage) -> "Ranker":
        return replace(self, stages=(*self.stages, *stages))

    def rank(self, candidates: Candidates, k: int) -> Ranking:
        """Return each query's best `k` candidates."""
        return Ranking.from_top_k(candidates.pairs.top_k(self.predict(candidates), k))

    def predict(self, candidates: Candidates) -> Floats:
        """Return each pair's score, which is a probability unless there is a `tag_bias`."""
        logits = self.predict_logits(candidates)
        if (min_scores := candidates.min_scores) is not None:
            logits = np.where(min_scores > 0, np.maximum(logits, logit(min_scores)), logits)
        return sigmoid(logits if self.tag_bias is None else logits + self.tag_bias[candidates.pairs.columns])

    def predict_logits(self, candidates: Candidates) -> Floats:
        """Return each pair's logit after all the stages."""
        start = logit(candidates.blend if candidates.prior is None else candidates.prior)
        logits: Floats = self.slope * start + self.intercept
        if self.blend_weight:
            logits += self.blend_weight * (logit(candidates.blend) - start)
        for stage in self.stages:
            if stage.row_filter.for_known_tags and not len(candidates.known.indices):
                continue
            rows = stage.row_filter.select(candidates, logits)
            corrections = stage.predict(*candidates.build_table(logits, rows, stage.is_listwise))
            logits[... if rows is None else rows] += corrections
        return logits


def select_columns(names: Sequence[str], table: Array, wanted: Sequence[str]) -> Array:
    """Return the wanted columns of a (names, pairs) table, with zeros for those that it lacks."""
    positions, missing = locate_columns(tuple(names), tuple(wanted))
    selected = table.take(positions, axis=0)
    if len(missing):
        selected[missing] = 0
    return selected


@lru_cache(maxsize=256)
def locate_columns(names: Columns, wanted: Columns) -> tuple[Offsets, Offsets]:
    """Return each wanted column's position among the names or -1, and which of the wanted ones are absent."""
    position_of = {name: position for position, name in enumerate(names)}
    positions = np.array([position_of.get(name, -1) for name in wanted], np.int64)
    return positions, np.flatnonzero(positions < 0)
