"""The joint graph. Its nodes are the tags, by their numbers, and then the training posts."""

from typing import NamedTuple, Self

import numpy as np

from tagwright.arrays import Floats, Ids
from tagwright.core.dataset import Dataset
from tagwright.core.vocabulary import tag_key
from tagwright.features.encoders.texts import post_texts
from tagwright.kernels.quantised import QuantisedVectors
from tagwright.kernels.sparse import Csr
from tagwright.kernels.top_k import Pairs
from tagwright.methods.sources.dense.index import VectorIndex

SAMPLES = (4, 3, 2)
"""How many neighbours a node hears in each hop."""
LINKS = max(SAMPLES)
MOST_KNOWN = 8
NONE = -1
_SPARE_NODES = 16
_CROWDED, _KEPT_OF_CROWD = 20, 5


class Graph(NamedTuple):
    edges: Csr
    """(nodes, nodes)"""
    nodes: Ids
    """By post. One whose text is a tag's name has that tag's node."""

    @classmethod
    def of(cls, dataset: Dataset, tags: Csr, vectors: QuantisedVectors, prune: bool) -> Self:
        nodes, count = nodes_of(dataset), len(vectors.codes)
        posts_of_tags = tags.transpose()
        pairs = Pairs(posts_of_tags.indptr, posts_of_tags.entry_rows(), nodes[posts_of_tags.indices])
        if prune:
            nearest = pairs.top_k(vectors.dot_pairs(vectors, pairs), _KEPT_OF_CROWD).ids
            uncrowded = posts_of_tags.lengths()[pairs.rows] <= _CROWDED
            pairs = pairs.where(uncrowded | (nearest[pairs.rows] == pairs.columns[:, None]).any(1))
        _, tag_ends, post_ends = pairs.where(pairs.rows != pairs.columns)
        return cls(
            Csr.from_pairs(np.append(tag_ends, post_ends), np.append(post_ends, tag_ends), count, count),
            nodes,
        )

    def sample(self, random: np.random.Generator) -> Ids:
        """(nodes, LINKS)"""
        order = np.lexsort((random.random(len(self.edges.indices)), self.edges.entry_rows()))
        return repeated(self.edges._replace(indices=self.edges.indices[order]).padded(LINKS))


def nodes_of(dataset: Dataset) -> Ids:
    named = dataset.vocabulary.index.folded.find_all(list(map(tag_key, post_texts(dataset.posts))))
    return np.where(named >= 0, named, dataset.tags.width + np.arange(len(dataset))).astype(np.int32)


def repeated(links: Ids) -> Ids:
    """(rows, LINKS) from rows that are padded with NONE: their nodes in turn, as often as need be."""
    links = np.pad(links, ((0, 0), (0, LINKS - links.shape[1])), constant_values=NONE)
    counts = np.count_nonzero(links != NONE, axis=1, keepdims=True)
    return np.take_along_axis(links, np.arange(LINKS) % counts.clip(1), 1)


def cold_links(index: VectorIndex, vectors: Floats, first: int, own: Ids | None = None) -> Ids:
    """The nearest nodes from `first` on, but for each row's `own`."""
    nearest = index.nearest(QuantisedVectors.of(vectors), LINKS + 1 + _SPARE_NODES * bool(first)).ids
    barred = (nearest < first) | (nearest == (NONE if own is None else own[:, None]))
    order = np.argsort(barred, 1, kind="stable")[:, :LINKS]
    return repeated(np.take_along_axis(np.where(barred, np.int32(NONE), nearest), order, 1))


def first_linked(posts: Dataset) -> int:
    """Without an encoder a tag's vector is made from its posts, and a link to it would give theirs away."""
    return 0 if "dense" in posts.views else len(posts.vocabulary)
