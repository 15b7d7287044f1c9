import numpy as np
import pytest

from tagwright.core.posts import Posts
from tagwright.errors import DataError
from tagwright.kernels.sparse import Csr


def test_joining_fills_in_missing_columns():
    posts = Posts.concatenate([Posts(1, {"text": ["a"], "time": [5.0]}), Posts(1, {"tags": [("x",)]})])
    assert (posts.strings("text"), posts.tag_lists(), posts.has("user")) == (["a", ""], [(), ("x",)], False)
    np.testing.assert_array_equal(posts.times(), [5, np.nan])


def test_taking_rows_keeps_columns_and_features_together():
    posts = Posts(2, {"id": ["a", "b"], "user": ["u", "v"]}, Csr.from_sets([[0], [1]], 2))
    taken = posts.take([1, 1, 0]).without("user")
    assert (len(taken), taken.columns) == (3, {"id": ["b", "b", "a"]})
    assert taken.features.indices.tolist() == [1, 1, 0]


def test_features_and_text_do_not_mix():
    with pytest.raises(DataError, match="one kind"):
        Posts.concatenate([Posts(1, {}, Csr.empty(1, 2)), Posts(1, {"text": ["a"]})])
