import numpy as np

from tagwright.core.ranking import Ranking
from tagwright.kernels.sparse import Csr

RANKING = Ranking.sorted(
    np.array([[-1, 5, 2, 7], [3, -1, -1, -1]], np.int32),
    np.array([[9, 0.5, 0.5, 1], [0, 1, 1, 1]], np.float32),
)


def test_best_first_then_by_tag_then_padding():
    assert RANKING.tags.tolist() == [[7, 2, 5, -1], [3, -1, -1, -1]]
    assert RANKING.scores.tolist() == [[1, 0.5, 0.5, 0], [0, 0, 0, 0]]


def test_cutting_shortens_or_pads():
    assert RANKING.cut(1).tags.tolist() == [[7], [3]]
    assert RANKING.cut(5).tags.tolist() == [[7, 2, 5, -1, -1], [3, -1, -1, -1, -1]]


def test_tags_are_found_in_their_own_row_and_dropped():
    found = RANKING.found_in(Csr.from_sets([[3, 7], [2]], 8))
    assert np.argwhere(found).tolist() == [[0, 0]]
    assert RANKING.drop(found).tags.tolist() == [[2, 5, -1, -1], [3, -1, -1, -1]]
    assert not RANKING.found_in(Csr.empty(2, 8)).any()


def test_stacking_keeps_the_order_of_rows():
    assert Ranking.stack([Ranking.empty(1, 4), RANKING]).tags[:, 0].tolist() == [-1, 7, 3]
