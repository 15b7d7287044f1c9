"""Ranking with one or more trees of classifiers."""

from collections.abc import Sequence

import numpy as np

from tagwright.data.ranking import Ranking
from tagwright.jobs.runtime import Runtime
from tagwright.kernels.beam import Tree, search
from tagwright.kernels.sparse import Csr
from tagwright.kernels.top_k import Best, best_sums, sort_best

# The larger a job, the more queries share the cost of unpacking a node.
_QUERIES_PER_JOB = 16_384
_TAGS_PER_TREE = 50
"""Each tree of several names at least this many tags, so that a tag's mean seldom misses a large term."""


def search_forest(
    trees: Sequence[Tree], features: Csr, beam: int, k: int, tags: int, runtime: Runtime
) -> Ranking:
    """The best `k` of `tags` tags by their mean score over the trees."""

    def rank(rows: range) -> Ranking:
        queries = features.slice(rows)
        if len(trees) == 1:
            found = search(trees[0], queries, beam, k)
            return Ranking(found.ids, np.exp(found.scores))
        return _mean([search(tree, queries, beam, max(k, _TAGS_PER_TREE)) for tree in trees], k, tags)

    return Ranking.stack(runtime.map(rank, runtime.chunks(features.height, _QUERIES_PER_JOB)))


def _mean(found: list[Best], k: int, tags: int) -> Ranking:
    ids = np.concatenate([each.ids for each in found], axis=1)
    shares = np.exp(np.concatenate([each.scores for each in found], axis=1)) / np.float32(len(found))
    best = Best.empty(len(ids), k)
    best_sums(ids, shares, np.zeros(tags, np.float32), best)
    sort_best(best)
    return Ranking(best.ids, best.scores.clip(0, 1))
