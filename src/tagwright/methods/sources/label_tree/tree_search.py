"""Ranking with one or more trees of classifiers."""

from collections.abc import Sequence

import numpy as np

from tagwright.arrays import Floats, Ids
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.kernels.beam_search import ClassifierTree, beam_search
from tagwright.kernels.sparse import Csr
from tagwright.kernels.top_k import TopK, push_sums, sort_top_k
from tagwright.methods.proposals import all_pairs, lookup_scores, pairs_to_table

# The larger a job, the more queries share the cost of unpacking a node.
_QUERIES_PER_JOB = 16_384
_TAGS_PER_TREE = 50
"""Each tree of several names at least this many tags, so that a tag's mean seldom misses a large term."""


def search_forest(
    trees: Sequence[ClassifierTree], features: Csr, beam: int, k: int, tags: int, runtime: Runtime
) -> Ranking:
    """The best `k` of `tags` tags by their mean score over the trees."""

    def rank(rows: range) -> Ranking:
        queries = features.slice(rows)
        if len(trees) == 1:
            found = beam_search(trees[0], queries, beam, k)
            return Ranking(found.ids, np.exp(found.scores))
        return _mean([beam_search(tree, queries, beam, max(k, _TAGS_PER_TREE)) for tree in trees], k, tags)

    return Ranking.stack(runtime.map(rank, runtime.chunks(features.height, _QUERIES_PER_JOB)))


def score_forest(trees: Sequence[ClassifierTree], features: Csr, tags: Ids, runtime: Runtime) -> Floats:
    """(queries, tags): the mean scores of the given tags, which no beam can miss."""
    pairs = all_pairs(features.height, tags)
    total = np.zeros(len(pairs.columns), np.float32)
    for tree in trees:
        wanted = max(len(tags), 1)
        ranking = search_forest([_leading_to(tags, tree)], features, wanted, wanted, 0, runtime)
        total += lookup_scores(ranking, pairs)
    return pairs_to_table(total / np.float32(len(trees)), features.height, tags)


def _leading_to(tags: Ids, tree: ClassifierTree) -> ClassifierTree:
    """The tree without the branches that hold none of the tags."""
    node_of_block = np.repeat(np.arange(len(tree.is_leaf)), np.diff(tree.node_blocks))
    in_leaf = tree.is_leaf[node_of_block][:, None]
    kept, reached = np.zeros(tree.children.shape, np.bool_), in_leaf & np.isin(tree.children, tags)
    while reached.any():
        kept |= reached
        reached = ~in_leaf & np.isin(tree.children, node_of_block[reached.any(1)])
    return tree._replace(children=np.where(kept, tree.children, np.int32(-1)))


def _mean(found: list[TopK], k: int, tags: int) -> Ranking:
    ids = np.concatenate([each.ids for each in found], axis=1)
    shares = np.exp(np.concatenate([each.scores for each in found], axis=1)) / np.float32(len(found))
    best = TopK.empty(len(ids), k)
    push_sums(ids, shares, np.zeros(tags, np.float32), best)
    sort_top_k(best)
    return Ranking.of(best)
