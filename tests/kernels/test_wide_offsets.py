"""Entries beyond 2^32, where an offset of 32 bits would wrap, signed or not."""

import numpy as np
import pytest

from benchmarks.synthetic import World
from tagwright.arrays import to_arrays
from tagwright.core.checkpoints import Checkpoint
from tagwright.core.runtime import Runtime
from tagwright.kernels.beam_search import beam_search
from tagwright.kernels.retrieval import build_inverted_index, search_index
from tagwright.kernels.sparse import Csr
from tagwright.methods.algebra import tag_centroids
from tagwright.methods.sources.tree_clustering import TreeShape, cluster_tags
from tagwright.methods.sources.tree_training import SolverOptions, fit_tree

FEATURES, TAGS = World(tags=200, words=900).posts(400)


@pytest.fixture(params=[2**31 - 1000, 2**32 - 1000])
def far(request, tmp_path):
    """Moves a matrix's entries to the end of a file that is otherwise a hole, and so takes no room."""

    def moved(entries):
        path = tmp_path / str(len(list(tmp_path.iterdir())))
        mapped = np.memmap(path, entries.dtype, "w+", shape=request.param + len(entries))
        mapped[request.param :] = entries
        return np.asarray(mapped)

    yield lambda rows: Csr(rows.indptr + request.param, moved(rows.indices), moved(rows.values), rows.width)
    for path in tmp_path.iterdir():
        path.unlink()


def tree_of(place):
    runtime, run, posts_by_tag = Runtime(1), Checkpoint(()), TAGS.transpose()
    features = place(FEATURES)
    vectors = place(tag_centroids(features, posts_by_tag, runtime))
    root = cluster_tags(
        np.arange(TAGS.width, dtype=np.int32), vectors, TreeShape(4, 20, True, 8), run, runtime
    )
    return fit_tree(root, features, place(posts_by_tag), SolverOptions(None, 3, 0.1), run, runtime)


def test_a_tree_is_trained_and_searched_alike(far, cache):
    tree = tree_of(lambda rows: rows)
    np.testing.assert_equal(to_arrays(tree_of(far)), to_arrays(tree))
    np.testing.assert_equal(beam_search(tree, far(FEATURES), 3, 5), beam_search(tree, FEATURES, 3, 5))


def test_an_inverted_index_is_searched_alike(far):
    index = build_inverted_index(FEATURES)
    np.testing.assert_equal(
        search_index(far(index), far(FEATURES), 999, 5), search_index(index, FEATURES, 999, 5)
    )
