import numpy as np

from tagwright.kernels.allowed_tags import keep_allowed
from tagwright.kernels.sparse import Csr


def test_known_and_excluded_tags_make_room_for_later_ones():
    tags = np.int32([[3, 1, 0, 2, 4], [3, 1, 0, 2, 4], [1, 4, -1, -1, -1]])
    scores = np.where(tags < 0, 0, np.float32([5, 4, 3, 2, 1]))
    known, is_excluded = Csr.from_sets([[0, 3], [], [4]], 5), np.arange(5) == 1
    kept, kept_scores = keep_allowed(tags, scores, known, is_excluded, 2)
    assert kept.tolist() == [[2, 4], [3, 0], [-1, -1]]
    assert kept_scores.tolist() == [[2, 1], [5, 3], [0, 0]]
