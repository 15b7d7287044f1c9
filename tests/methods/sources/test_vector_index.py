import numpy as np
import pytest

from tagwright.arrays import from_arrays, to_arrays
from tagwright.core.runtime import Runtime
from tagwright.kernels.linalg import l2_normalise
from tagwright.kernels.quantised import QuantisedVectors
from tagwright.methods.sources.vector_index import VectorIndex

ROWS, QUERIES = np.split(
    l2_normalise(np.random.default_rng(0).standard_normal((3100, 24), np.float32)), [3000]
)
EXACT = np.argsort(-QUERIES @ ROWS.T)[:, :10]


def recall(best):
    return np.mean([np.isin(wanted, found) for wanted, found in zip(EXACT, best.ids, strict=True)])


@pytest.mark.parametrize("max_exact", [10**6, 100])
def test_the_nearest_vectors_are_found_also_after_storing(max_exact):
    built = VectorIndex.build(ROWS, Runtime(2), max_exact)
    index = from_arrays(VectorIndex, to_arrays(built))
    assert (index.graph is None) == (max_exact > len(ROWS))
    best = index.nearest(QuantisedVectors.from_floats(QUERIES), 10)
    assert recall(best) > 0.95
    assert best.scores == pytest.approx(np.take_along_axis(QUERIES @ ROWS.T, best.ids, 1), abs=0.01)
    assert np.array_equal(index.nearest(QuantisedVectors.from_floats(QUERIES[:1]), 3).ids, best.ids[:1, :3])
    assert (index.nearest(QuantisedVectors.from_floats(QUERIES[:1] * 0), 3).ids == -1).all()
