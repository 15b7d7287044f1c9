"""The base class of methods that score every tag for every query."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tagwright.arrays import Floats, Ids
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.kernels.top_k import Pairs, top_k_columns
from tagwright.methods.base import Proposer
from tagwright.methods.proposals import Features, Proposal, map_batches, rank_features

ScoreTables = dict[str, Floats]
"""Named (n_queries, n_tags) arrays: "score", in [0, 1], and any further features for `auto`'s ranker."""

_MAX_TABLE_CELLS = 1 << 22


@dataclass(frozen=True)
class ExhaustiveMethod(Proposer):
    """A method that implements `score_tables`, which is given few enough queries to bound the memory."""

    @abstractmethod
    def score_tables(self, queries: Dataset) -> ScoreTables:
        """Score every tag for each query. A row depends on its query alone, and a 0 is not ranked."""

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        rankings, cached = [], []
        for rows, tables in self._score_chunks(queries):
            rankings.append(Ranking.from_top_k(top_k_columns(tables["score"], k)))
            if len(rows) == len(queries):  # Several chunks would not fit in memory, and are scored again.
                cached.append((rows, tables))
        ranking = Ranking.stack(rankings)

        def features(pairs: Pairs) -> Features:
            chunks = cached or self._score_chunks(queries)
            parts = [_read_pairs(tables, rows, pairs) for rows, tables in chunks]
            values = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
            return rank_features(ranking, pairs) | values | {"score": np.minimum(values["score"], 1)}

        return Proposal(ranking, features)

    def score(self, queries: Dataset, tags: Ids, runtime: Runtime) -> Floats:
        def score_batch(batch: Dataset, _: Runtime) -> Floats:
            return np.concatenate([tables["score"][:, tags] for _, tables in self._score_chunks(batch)])

        scores: Floats = np.minimum(np.concatenate(map_batches(score_batch, queries, runtime)), 1)
        return scores

    def _score_chunks(self, queries: Dataset) -> Iterator[tuple[range, ScoreTables]]:
        step = max(_MAX_TABLE_CELLS // len(queries.vocabulary), 1)
        for start in range(0, max(len(queries), 1), step):
            rows = range(start, min(start + step, len(queries)))
            yield rows, self.score_tables(queries.slice(rows))


def _read_pairs(tables: ScoreTables, rows: range, pairs: Pairs) -> Features:
    """Read the tables of the queries in `rows`, at those queries' pairs."""
    own = slice(pairs.indptr[rows.start], pairs.indptr[rows.stop])
    return {name: table[pairs.rows[own] - rows.start, pairs.columns[own]] for name, table in tables.items()}
