"""GalaXC's graph of tags and posts. Node `t` is tag `t`, and the training posts follow the tags."""

from typing import NamedTuple, Self

import numpy as np

from tagwright.arrays import Ids
from tagwright.core.dataset import Dataset
from tagwright.kernels.quantised import QuantisedVectors
from tagwright.kernels.sparse import Csr
from tagwright.kernels.top_k import Pairs

FANOUTS = (4, 3, 2)
"""How many neighbours a node aggregates in each hop."""
N_NEIGHBOURS = max(FANOUTS)
MAX_KNOWN_EDGES = 8
"""How many of a post's known tags it is linked to, beside its `N_NEIGHBOURS` nearest nodes."""
NO_NODE = -1
N_NEAREST = 21
"""How many nodes a search returns. A post is linked to the first few that it may be, and all of them vote."""
_PRUNE_ABOVE, _PRUNE_TO = 20, 5


class Graph(NamedTuple):
    """An undirected edge between each training post and each of its tags."""

    edges: Csr
    """(nodes, nodes)"""

    @classmethod
    def build(cls, tags: Csr, vectors: QuantisedVectors, prune: bool) -> Self:
        """Build the graph.

        Args:
            tags: (posts, tags), the pairs to link.
            vectors: (nodes, width), the nodes' input vectors.
            prune: Whether a tag with many posts keeps edges only to its nearest few.
        """
        posts_by_tag, n_nodes = tags.transpose(), len(vectors.codes)
        post_nodes = tags.width + posts_by_tag.indices.view(np.int32)
        pairs = Pairs(posts_by_tag.indptr, posts_by_tag.entry_rows(), post_nodes)
        if prune:
            nearest = pairs.top_k(vectors.dot_pairs(vectors, pairs), _PRUNE_TO).ids
            is_small = posts_by_tag.lengths()[pairs.rows] <= _PRUNE_ABOVE
            pairs = pairs.where(is_small | (nearest[pairs.rows] == pairs.columns[:, None]).any(1))
        _, tag_ends, post_ends = pairs
        edges = Csr.from_pairs(
            np.append(tag_ends, post_ends), np.append(post_ends, tag_ends), n_nodes, n_nodes
        )
        return cls(edges)

    def sample_neighbours(self, random: np.random.Generator) -> Ids:
        """Return (nodes, N_NEIGHBOURS) random neighbours, repeated where a node has too few."""
        order = np.lexsort((random.random(len(self.edges.indices)), self.edges.entry_rows()))
        return _repeat_to_fill(self.edges._replace(indices=self.edges.indices[order]).padded(N_NEIGHBOURS))


def choose_neighbours(nearest: Ids, dataset: Dataset) -> Ids:
    """Link posts to the graph by their vectors alone, which is the paper's cold start.

    Without an encoder, a tag's vector is learnt mostly from its posts. A link to it would give a training
    post's own tags away, so only posts may be linked to.

    Args:
        nearest: (posts, n) nodes, the nearest first, with `NO_NODE` anywhere.
        dataset: Any posts with the model's views.

    Returns:
        (posts, N_NEIGHBOURS) nodes, the nearest first, and repeated where there are too few.
    """
    ruled_out = nearest < (0 if "dense" in dataset.views else len(dataset.vocabulary))
    order = np.argsort(ruled_out, 1, kind="stable")[:, :N_NEIGHBOURS]
    return _repeat_to_fill(np.take_along_axis(np.where(ruled_out, np.int32(NO_NODE), nearest), order, 1))


def no_neighbours(n_rows: int) -> Ids:
    return np.full((n_rows, N_NEIGHBOURS), NO_NODE, np.int32)


def _repeat_to_fill(nodes: Ids) -> Ids:
    """Cycle through each row's nodes, in place of its padding, until it has `N_NEIGHBOURS`."""
    nodes = np.pad(nodes, ((0, 0), (0, N_NEIGHBOURS - nodes.shape[1])), constant_values=NO_NODE)
    counts = np.count_nonzero(nodes != NO_NODE, axis=1, keepdims=True)
    return np.take_along_axis(nodes, np.arange(N_NEIGHBOURS) % counts.clip(1), 1)
