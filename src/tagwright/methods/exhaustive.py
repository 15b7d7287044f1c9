"""A method that scores every tag, for a few queries at a time."""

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
"""(queries, tags) by name: `score`, in [0, 1], and any further evidence. A score of 0 is not ranked."""

_CELLS_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class ExhaustiveMethod(Proposer):
    @abstractmethod
    def score_tables(self, queries: Dataset) -> ScoreTables:
        """A row depends on its query alone."""

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        rankings, kept = [], []
        for rows, tables in self._blocks(queries):
            rankings.append(Ranking.of(top_k_columns(tables["score"], k)))
            if len(rows) == len(queries):
                kept.append((rows, tables))
        ranking = Ranking.stack(rankings)

        def evidence(pairs: Pairs) -> Features:
            parts = [_cells(tables, rows, pairs) for rows, tables in kept or self._blocks(queries)]
            found = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
            return rank_features(ranking, pairs) | found | {"score": np.minimum(found["score"], 1)}

        return Proposal(ranking, evidence)

    def score(self, queries: Dataset, tags: Ids, runtime: Runtime) -> Floats:
        def run(job: Dataset, _: Runtime) -> Floats:
            return np.concatenate([tables["score"][:, tags] for _, tables in self._blocks(job)])

        scores: Floats = np.minimum(np.concatenate(map_batches(run, queries, runtime)), 1)
        return scores

    def _blocks(self, queries: Dataset) -> Iterator[tuple[range, ScoreTables]]:
        step = max(_CELLS_AT_ONCE // len(queries.vocabulary), 1)
        for start in range(0, max(len(queries), 1), step):
            rows = range(start, min(start + step, len(queries)))
            yield rows, self.score_tables(queries.slice(rows))


def _cells(tables: ScoreTables, rows: range, pairs: Pairs) -> Features:
    own = slice(pairs.indptr[rows.start], pairs.indptr[rows.stop])
    return {name: table[pairs.rows[own] - rows.start, pairs.columns[own]] for name, table in tables.items()}
