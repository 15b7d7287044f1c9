import numpy as np

from tagwright.kernels.sparse import Csr
from tagwright.kernels.top_k import TopK, sort_top_k
from tagwright.kernels.two_sample import TWO_SAMPLE_FEATURES, RowSets, compare_sets, find_markers


def test_two_samples_of_one_population_agree_and_a_sample_of_another_dissents():
    # Columns 0 to 3 are the sets. Sets 0 and 1 mostly have column 4, set 2 column 5, and set 3 neither.
    set_ids = np.repeat([0, 1, 2, 3], [40, 40, 40, 400])
    has_marker = np.random.default_rng(0).random(len(set_ids)) < 0.8
    table = np.c_[np.eye(4)[set_ids], has_marker & (set_ids < 2), has_marker & (set_ids == 2)]
    members = table[:, :4].T
    matrices = map(Csr.from_scipy, (table, members, members @ table))
    sets, markers = RowSets(*matrices, table.mean(0), Csr.empty(4, 6)), TopK.empty(4, 2)
    find_markers(sets, 0, 4, markers)
    sort_top_k(markers)
    assert markers.ids.tolist() == [[4, -1], [4, -1], [5, -1], [-1, -1]]

    out = np.zeros((2, len(TWO_SAMPLE_FEATURES)), np.float32)
    compare_sets(sets, markers.ids, np.int32([[0, 1], [0, 2]]), out)
    alike, unlike = (dict(zip(TWO_SAMPLE_FEATURES, row, strict=True)) for row in out)
    assert alike["dissent"] == 0 < alike["agreement"]
    assert unlike["agreement"] == 0 < unlike["dissent"]
    assert unlike["overlap"] == 0 < 0.8 < alike["overlap"]
