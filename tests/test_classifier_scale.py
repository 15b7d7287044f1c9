"""`TagClassifier` is right whatever the scale of its rows, columns and queries."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_wine
from sklearn.feature_extraction.text import TfidfTransformer

from tagwright import TagClassifier
from tagwright.arrays import from_arrays, to_arrays
from tagwright.features.ready import Scaling
from tagwright.kernels.sparse import Csr

METHODS = [
    "label-tree",
    "one-vs-all",
    "fastxml",
    "pfastrexml",
    "mlrf",
    "low-rank",
    "cplst",
    "leml",
    "sleec",
    "fpml",
    "neighbours",
    "centroid",
    "softmax",
    "triggers",
    "tagcombine",
    "spectral-cluster",
    "auto",
    "galaxc",
]
RANDOM = np.random.default_rng(0)
CLASSES = np.arange(240) % 4
TAGS = np.eye(4)[CLASSES]
TRAIN, TEST = slice(160), slice(160, None)
DENSE = RANDOM.normal(size=(4, 20))[CLASSES] + RANDOM.normal(size=(240, 20))
COUNTS = RANDOM.poisson(0.05 + np.kron(np.eye(4), np.full(25, 0.4))[CLASSES]).astype(float)


def factors(*shape):
    return 10 ** np.random.default_rng(1).uniform(-4, 4, shape)


def fit(features, method="label-tree"):
    return TagClassifier(method, threads=1).fit(features[TRAIN], TAGS[TRAIN])


def precision(classifier, features):
    return np.mean(classifier.top_k(features[TEST], 1)[0][:, 0] == CLASSES[TEST])


@pytest.mark.parametrize("method", METHODS)
def test_every_method_is_right_with_rows_and_columns_of_any_scale(method):
    if method == "galaxc":
        pytest.importorskip("torch")
    for features in (COUNTS, DENSE):
        features = features * factors(features.shape[1])
        assert precision(fit(features * factors(240, 1), method), features) > 0.85


@pytest.mark.parametrize("features", [COUNTS, DENSE, DENSE * factors(20), DENSE + 100])
@pytest.mark.parametrize("scale", [1e-20, 0.01, 1e6, factors(240, 1)])
def test_the_scale_of_rows_and_queries_changes_no_score(features, scale):
    expected = fit(features).predict_scores(features[TEST], 4).toarray()
    assert np.mean(expected.argmax(1) == CLASSES[TEST]) > 0.95
    for training, queries in ((features * scale, features), (features, features * scale)):
        np.testing.assert_allclose(
            fit(training).predict_scores(queries[TEST], 4).toarray(), expected, atol=0.02
        )


@pytest.mark.parametrize("features", [COUNTS, DENSE])
def test_one_huge_column_of_noise_hides_nothing(features):
    features = np.column_stack([features, np.random.default_rng(2).integers(1990, 2020, 240)])
    assert precision(fit(features), features) > 0.95


def test_lengths_are_kept_where_only_they_tell_the_tags_apart():
    features = 1000 * (5 + 4 * CLASSES[:, None] + np.random.default_rng(2).normal(0, 0.4, (240, 2)))
    assert precision(fit(features, "fastxml"), features) > 0.95


def test_real_measurements_need_no_scaler():
    features, classes = load_wine(return_X_y=True)
    classifier = TagClassifier(threads=1).fit(features[::2], np.eye(3)[classes[::2]])
    assert classifier.score(features[1::2], np.eye(3)[classes[1::2]], k=1) > 0.93


def test_dense_rows_that_say_little_do_not_drown_a_common_tag():
    random = np.random.default_rng(0)
    features, tags = random.normal(size=(900, 40)), random.random((900, 8)) < [0.75, *[0.4] * 7]

    def first_is_common(**settings):
        classifier = TagClassifier(threads=1, settings=settings).fit(features[:600], tags[:600])
        return np.mean(classifier.top_k(features[600:], 1)[0] == 0)

    assert first_is_common() > max(first_is_common(cost=4) + 0.05, 0.7)


def test_unit_tfidf_rows_reach_the_method_unchanged_and_uncopied():
    features = Csr.from_scipy(TfidfTransformer().fit_transform(COUNTS))
    assert Scaling.fit(features, Csr.from_scipy(TAGS)).apply(features) is features


@pytest.mark.parametrize("table", [COUNTS, COUNTS * factors(100), DENSE * factors(20)])
def test_a_scaled_row_depends_on_itself_alone_and_the_input_stays(table, monkeypatch):
    monkeypatch.setattr("tagwright.features.ready._SAMPLE_ENTRIES", 500)
    monkeypatch.setattr("tagwright.kernels.sparse._CHUNK_ENTRIES", 500)
    table = np.float32(table)
    table[[0, 7, 239]] = 0
    features = Csr.from_scipy(sparse.csr_array(table))
    scaling = from_arrays(Scaling, to_arrays(Scaling.fit(features, Csr.from_scipy(TAGS))))
    whole = scaling.apply(features).to_scipy().toarray()
    np.testing.assert_allclose(np.linalg.norm(whole, axis=1), table.any(1), atol=1e-5)
    for rows in ([], [7], [8, 200]):
        np.testing.assert_array_equal(scaling.apply(features.take(rows)).to_scipy().toarray(), whole[rows])
    np.testing.assert_array_equal(features.to_scipy().toarray(), table)
