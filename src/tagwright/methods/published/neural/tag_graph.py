"""The ways in which tags are related, each as a (tags, tags) matrix."""

from collections import defaultdict
from itertools import combinations

import numpy as np

from tagwright.kernels.sparse import Csr
from tagwright.methods.published.neural.hierarchy import Hierarchy

NEIGHBOURS = 8
"""The most that a tag has of each kind."""
_LEAST_SIMILARITY = 0.8
_LONGEST_NAME = 5


def by_composition(names: Csr) -> Csr:
    """One name's words are among the other's."""
    words = [tuple(names.row(tag).tolist()) for tag in range(names.height)]
    tag_of = {own: tag for tag, own in enumerate(words)}
    pairs = [
        (tag, tag_of[part])
        for tag, own in enumerate(words)
        for size in range(1, len(own) if len(own) <= _LONGEST_NAME else 2)
        for part in combinations(own, size)
        if part in tag_of
    ]
    return _both_ways(pairs, names.height)


def by_descent(hierarchy: Hierarchy) -> Csr:
    pairs = [(tag, parent) for tag, parent in enumerate(hierarchy.parents.tolist()) if parent >= 0]
    return _both_ways(pairs, len(hierarchy.parents))


def by_similarity(hierarchy: Hierarchy) -> Csr:
    """Wu and Palmer's, among the tags that are nearest under each of a tag's last three ancestors."""
    depths, parents = (hierarchy.depths + 1).tolist(), hierarchy.parents.tolist()
    under: dict[int, list[int]] = defaultdict(list)
    pairs = []
    for tag in np.argsort(depths, kind="stable").tolist():
        ancestor = tag
        for _ in range(4):
            if ancestor >= 0:
                least = 2 * depths[ancestor] / _LEAST_SIMILARITY - depths[tag]
                pairs += [(tag, other) for other in under[ancestor][:NEIGHBOURS] if depths[other] < least]
                under[ancestor].append(tag)
                ancestor = parents[ancestor]
    return _both_ways(pairs, len(parents))


def by_company(tags: Csr) -> Csr:
    """The tags that a tag's posts have most often."""
    given = tags.to_scipy()
    together = Csr.from_scipy(given.T @ given)
    together = together.where(together.indices != together.entry_rows())
    rows = together.entry_rows()
    places = np.lexsort((-together.values, rows)).argsort() - together.indptr[rows]
    return together.where(places < NEIGHBOURS)


def _both_ways(pairs: list[tuple[int, int]], tags: int) -> Csr:
    ends = np.array(pairs, np.int64).reshape(-1, 2)
    return Csr.from_pairs(ends.ravel(), ends[:, ::-1].ravel(), tags, tags)
