import numpy as np
from sklearn.externals import _arff

from tagwright.core.posts import Posts
from tagwright.io.post_files import choose_format
from tagwright.kernels.sparse import Csr


def test_ready_features_with_named_tags_are_arff_that_another_parser_reads():
    features = Csr.from_scipy(np.array([[0, 0.5], [0, 0], [3, 0]]))
    posts = Posts(3, {"tags": [("rye bread", "oat"), (), ("oat",)]}, features)
    suffix, lines_of = choose_format([posts])
    read = _arff.loads("\n".join(lines_of(posts)), encode_nominal=True)
    assert (suffix, read["relation"]) == (".arff", "posts: -C 2")
    assert [name for name, _ in read["attributes"][:2]] == ["oat", "rye bread"]
    assert read["data"] == [[1, 1, 0, 0.5], [0, 0, 0, 0], [1, 0, 3, 0]]
