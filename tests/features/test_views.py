from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pytest

from tagwright.arrays import Stored
from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.errors import DataError
from tagwright.features.base import VIEW_TYPES, View, register_view
from tagwright.features.ready import ReadyFeaturesView
from tagwright.features.text import TFIDF
from tagwright.features.views import Views
from tagwright.features.words import COUNTS, TOKENS, CountsView
from tagwright.kernels.sparse import Csr

RUNTIME = Runtime(1)
TEXTS = Posts(2, {"text": ["flat loaf", "sour espresso"]})


def ready(rows):
    return Posts(len(rows), features=Csr.from_scipy(np.array(rows)))


def fit(posts):
    return Views.fit(posts, [TFIDF], RUNTIME)


def dense(matrices):
    return matrices[TFIDF].to_scipy().toarray()


def test_texts_become_unit_rows_that_can_be_computed_again():
    views, matrices = fit(TEXTS)
    np.testing.assert_allclose(dense(matrices) @ dense(matrices).T, np.eye(2), atol=1e-6)
    np.testing.assert_array_equal(dense(views.compute(TEXTS, RUNTIME)), dense(matrices))


def test_ready_features_are_scaled_to_unit_length_in_a_copy():
    posts = ready([[3, 0, -4], [0, 0, 0], [0, 1e30, 0], [1e-30, 0, 0]])
    given = posts.features.values.copy()
    np.testing.assert_allclose(dense(fit(posts)[1]), [[0.6, 0, -0.8], [0, 0, 0], [0, 1, 0], [1, 0, 0]], 1e-6)
    np.testing.assert_array_equal(posts.features.values, given)


@pytest.mark.parametrize(("row", "expected"), [([0, 2, 9], [0, 1]), ([0, 0, 9], [0, 0]), ([2], [1, 0])])
def test_ready_queries_take_the_width_of_the_training_data(row, expected):
    views, _ = fit(ready([[1, 1]]))
    assert dense(views.compute(ready([row]), RUNTIME)).tolist() == [expected]


def test_an_empty_post_suits_a_model_of_ready_features():
    views, _ = fit(ready([[1, 1]]))
    assert dense(views.compute(Posts(1), RUNTIME)).tolist() == [[0, 0]]


def test_posts_of_the_other_kind_are_refused():
    with pytest.raises(DataError, match="trained on text"):
        fit(TEXTS)[0].compute(ready([[1, 1]]), RUNTIME)
    with pytest.raises(DataError, match="trained on ready features"):
        fit(ready([[1, 1]]))[0].compute(TEXTS, RUNTIME)


def test_only_the_named_views_are_made():
    views, matrices = Views.fit(TEXTS, [], RUNTIME)
    assert matrices == views.compute(TEXTS, RUNTIME) == {}
    with pytest.raises(ValueError, match="unknown views: pixels"):
        Views.fit(TEXTS, ["pixels"], RUNTIME)


def test_counts_are_of_whole_words_whose_columns_need_no_training():
    views, _ = Views.fit(TEXTS, [COUNTS], RUNTIME)
    posts = Posts(2, {"title": ["Breads", ""], "text": ["bread, breads", ""]})
    counts = views.compute(posts, RUNTIME)[COUNTS]
    bread, breads = CountsView().encode_texts(["bread", "BREADS"]).indices
    assert counts.lengths().tolist() == [2, 0]
    assert dict(zip(counts.indices, counts.values, strict=True)) == {bread: 1, breads: 2}
    with pytest.raises(DataError, match="trained on text"):
        views.compute(ready([[1, 1]]), RUNTIME)


def test_ready_features_stand_in_for_counts_as_they_are():
    views, matrices = Views.fit(ready([[3, 0, 4]]), [COUNTS], RUNTIME)
    assert matrices[COUNTS].to_scipy().toarray().tolist() == [[3, 0, 4]]
    with pytest.raises(DataError, match="trained on ready features"):
        views.compute(TEXTS, RUNTIME)


def test_features_that_need_only_unit_rows_store_no_scaling():
    assert fit(ready(np.eye(5) * 7))[0].get(ReadyFeaturesView).scaling is None


def test_scaled_queries_take_the_width_of_the_training_data():
    rows = np.random.default_rng(0).random((50, 3)) * [1, 1e3, 1e6]
    views, matrices = fit(ready(rows))
    assert views.get(ReadyFeaturesView).scaling is not None
    wider, narrower = np.c_[rows, np.ones(50)], rows[:, :2]
    np.testing.assert_array_equal(dense(views.compute(ready(wider), RUNTIME)), dense(matrices))
    assert dense(views.compute(ready(narrower), RUNTIME)).shape == dense(matrices).shape


@pytest.mark.parametrize("posts", [TEXTS, ready([[3, 0, 4]])], ids=["text", "ready"])
def test_the_same_views_come_back_from_their_arrays(posts):
    views, matrices = Views.fit(posts, [TFIDF, COUNTS, TOKENS], RUNTIME)
    restored = Views.from_arrays(views.to_arrays())
    assert list(map(type, restored.fitted)) == list(map(type, views.fitted))
    assert restored.compute(posts, RUNTIME).keys() == {TFIDF, COUNTS, TOKENS}
    np.testing.assert_array_equal(dense(restored.compute(posts, RUNTIME)), dense(matrices))


def test_a_registered_view_is_fitted_stored_and_computed():
    @register_view
    @dataclass(frozen=True)
    class LengthView(View):
        provides = ("length",)
        prefix = "length"

        longest: Annotated[int, Stored("longest")]

        @classmethod
        def fit(cls, dataset, spec, runtime):
            view = cls(max(map(len, dataset.posts.strings("text"))))
            return view, view.transform(dataset.posts, {}, runtime)

        def transform(self, posts, earlier, runtime):
            return {"length": [len(text) / self.longest for text in posts.strings("text")]}

    try:
        arrays = Views.fit(TEXTS, ["length"], RUNTIME)[0].to_arrays()
        assert arrays == {"length.longest": 13}
        assert Views.from_arrays(arrays).compute(TEXTS, RUNTIME) == {"length": [9 / 13, 1]}
    finally:
        VIEW_TYPES.remove(LengthView)
