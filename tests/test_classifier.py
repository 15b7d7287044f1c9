import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer, StandardScaler
from sklearn.utils import estimator_checks

from tagwright import DataError, SettingsError, TagClassifier

# Row r has feature r % 6 and tag r % 6; no row has tag 6.
X = np.tile(np.eye(6, dtype=np.float32), (5, 1))
Y = np.pad(X, ((0, 0), (0, 1))).astype(np.int8)


@pytest.fixture(scope="module")
def fitted():
    return TagClassifier("label-tree").fit(sparse.csr_array(X), sparse.csr_array(Y))


@pytest.fixture(scope="module")
def cooking(examples):
    posts = list(map(json.loads, (examples / "cooking.jsonl").read_text().splitlines()))
    binarizer = MultiLabelBinarizer(sparse_output=True)
    tags = binarizer.fit_transform([post["tags"] for post in posts])
    return [f"{post['title']} {post['text']}" for post in posts], tags, binarizer


def test_top_k_is_padded_to_k_columns(fitted):
    labels, scores = fitted.top_k(X, k=9)
    assert labels.shape == scores.shape == (30, 9)
    np.testing.assert_array_equal(labels[:, 0], Y.argmax(1))
    assert (np.diff(scores) <= 0).all()
    assert (labels[:, 7:] == -1).all()
    assert (scores[:, 7:] == 0).all()


def test_predictions_are_sparse_and_suit_scikit_learns_metrics(fitted):
    predicted = fitted.predict(X)
    assert sparse.issparse(predicted)
    assert f1_score(Y, predicted, average="micro") == fitted.score(X, Y) == 1
    assert fitted.predict(X, k=3).sum() == 90
    np.testing.assert_array_equal(fitted.predict(X, k=3, threshold=0.5).toarray(), Y)
    np.testing.assert_array_equal(fitted.predict_scores(X).data, fitted.top_k(X, 1)[1].ravel())


def test_no_rows_give_no_rows(fitted):
    assert fitted.top_k(X[:0])[0].shape == (0, 5)
    assert fitted.predict(X[:0]).shape == (0, 7)


@pytest.mark.parametrize(
    "form", [np.ndarray.tolist, np.float64, np.bool_, sparse.csr_matrix, sparse.csc_array, sparse.coo_array]
)
def test_every_form_of_a_matrix_gives_one_model(fitted, form):
    other = TagClassifier("label-tree").fit(form(X), form(Y))
    np.testing.assert_array_equal(other.top_k(form(X)), fitted.top_k(X))


def test_unsorted_and_repeated_entries_are_summed_in_a_copy(fitted):
    untidy = sparse.csr_array((np.float32([0.5, 1, 0.5]), [3, 0, 3], [0, 3]), (1, 6))
    np.testing.assert_array_equal(fitted.top_k(untidy), fitted.top_k([[1, 0, 0, 1, 0, 0]]))
    assert untidy.indices.tolist() == [3, 0, 3]


def test_it_works_in_a_pipeline(cooking):
    texts, tags, binarizer = cooking
    pipeline = make_pipeline(TfidfVectorizer(), TagClassifier("label-tree")).fit(texts, tags)
    assert binarizer.inverse_transform(pipeline.predict(["bitter espresso"], k=1)) == [("coffee",)]


def test_a_grid_search_reaches_the_methods_settings(cooking):
    texts, tags, _ = cooking
    pipeline = make_pipeline(TfidfVectorizer(), TagClassifier("label-tree", settings={"trees": 2}))
    grid = {"tagclassifier__settings__cost": [0.001, 1]}
    search = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(texts, tags)
    assert search.best_estimator_[-1].settings == {"trees": 2, "cost": 1}
    assert pipeline[-1].settings == {"trees": 2}


def test_a_clone_has_the_parameters_and_not_the_model():
    parameters = {"method": "one-vs-all", "threads": 1, "seed": 3, "settings": {"cost": 2}}
    twin = clone(TagClassifier(**parameters).fit(X, Y))
    assert twin.get_params() == parameters
    with pytest.raises(NotFittedError):
        twin.top_k(X)


def test_it_can_be_pickled_for_a_worker_process(fitted):
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).top_k(X), fitted.top_k(X))


def with_index(index):
    matrix = sparse.csr_array(X)
    matrix.indices[4] = index
    return matrix


@pytest.mark.parametrize(
    ("features", "tags", "words"),
    [
        (X[:9], Y, "X has 9 rows, but Y has 30"),
        (np.where(X[:, [2]], np.nan, X), Y, "NaN.*row 2"),
        (X.astype(np.float64) * 1e300, Y, "beyond"),
        (np.where(X[:, [3]], 1e19, X), Y, "beyond 1e.15, first in row 3"),
        (X * -1e19, Y, "beyond"),
        (X * 1j, Y, "real numbers"),
        (["flat loaf"] * 30, Y, "TfidfVectorizer"),
        (with_index(6), Y, "corrupt"),
        (with_index(-1), Y, "corrupt"),
        (X, Y.argmax(1), "MultiLabelBinarizer"),
        (X, [[0, 2], [1]] * 15, "MultiLabelBinarizer"),
        (X, [[0, 2], [1, 3]] * 15, "0 and 1"),
        (X, Y.argmax(1)[:, None] + 0.5, "tag numbers.*holds 0.5"),
        (X, Y.argmax(1)[:, None] - 1, "tag numbers.*holds -1"),
        (X, None, "requires y"),
        (X.astype(np.float64) * 1e-60, Y, "row 0 of X has no number above"),
        (X, 0 * Y, "nothing to learn"),
        (X[:, :0], Y, "nothing to learn"),
    ],
)
def test_bad_matrices_are_refused(features, tags, words):
    with pytest.raises(DataError, match=words):
        TagClassifier("label-tree").fit(features, tags)


def test_a_matrix_of_another_width_is_refused(fitted):
    with pytest.raises(DataError, match=r"X has 5 columns.* 6"):
        fitted.top_k(X[:, :5])
    with pytest.raises(DataError, match=r"Y has 6 columns.* 7"):
        fitted.score(X, Y[:, :6])


@pytest.mark.parametrize("parameters", [{"method": "none"}, {"settings": {"none": 1}}, {"threads": 0}])
def test_wrong_parameters_are_refused_by_fit(parameters):
    classifier = TagClassifier(**parameters)
    with pytest.raises(SettingsError):
        classifier.fit(X, Y)


def test_the_target_is_named_y():
    assert TagClassifier(threads=1).fit(X, y=Y).score(X, y=Y) == 1


def test_a_column_of_tag_numbers_is_predicted_as_one(fitted):
    numbers = Y.argmax(1)[:, None]
    classifier = TagClassifier(threads=1).fit(X, numbers)
    np.testing.assert_array_equal(classifier.predict(X), numbers)
    assert classifier.predict(X[:2], k=2, threshold=0.5).tolist() == [[0, -1], [1, -1]]
    assert classifier.score(X[:2], numbers[:2]) == 1
    assert classifier.score(X[:2], [[0], [9]]) == 0.5


def test_a_frames_columns_must_be_those_of_training():
    frame = pd.DataFrame(X, columns=list("abcdef"))
    classifier = TagClassifier(threads=1).fit(frame, Y)
    assert classifier.score(frame, Y) == 1
    for call in (classifier.top_k, classifier.predict, classifier.predict_scores):
        with pytest.raises(DataError, match="same order"):
            call(frame[list("fedcba")])
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        classifier.top_k(X)
    estimator_checks.check_dataframe_column_names_consistency("TagClassifier", TagClassifier(threads=1))


def test_a_fit_that_fails_leaves_no_model():
    classifier = TagClassifier(threads=1).fit(X, Y)
    with pytest.raises(DataError):
        classifier.fit(0 * X[:, :3], Y)
    with pytest.raises(NotFittedError):
        classifier.top_k(X[:, :3])


@pytest.mark.parametrize("routing", [False, True])
def test_pipelines_and_searches_work_with_and_without_metadata_routing(routing):
    with config_context(enable_metadata_routing=routing):
        pipeline = make_pipeline(StandardScaler(), TagClassifier(threads=1))
        assert pipeline.fit(X, Y).score(X, Y) == 1
        grid = {"tagclassifier__settings__cost": [1, 2]}
        assert GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, Y).score(X, Y) == 1
        assert cross_validate(pipeline, X, Y, cv=2, error_score="raise")["test_score"].tolist() == [1, 1]


def test_k_and_weights_are_routed_to_those_who_ask():
    # Every fifth row has a tag that its features speak against.
    noisy = np.arange(30) % 5 == 0
    tags = np.where(noisy[:, None], np.roll(Y, 1, axis=1), Y)
    with config_context(enable_metadata_routing=True):
        classifier = TagClassifier(threads=1).set_score_request(k=True, sample_weight=True)
        pipeline = make_pipeline(classifier.set_predict_request(k=True)).fit(X, tags)
        assert pipeline.predict(X, k=3).sum() == 90
        assert pipeline.score(X, tags, k=1) == pytest.approx(0.8)
        everything, params = [(np.arange(30),) * 2], {"k": 1, "sample_weight": ~noisy}
        assert cross_validate(pipeline, X, tags, cv=everything, params=params)["test_score"].tolist() == [1]
    with pytest.raises(DataError, match="sample_weight must be 30 numbers"):
        classifier.score(X, tags, sample_weight=[1, 2])


ONE_LABEL = "it needs a y of one dimension, which a multi-label classifier does not take"
SPARSE_RESULT = "it needs a dense indicator from predict, which is too large for very many tags"
CHECKS_THAT_DO_NOT_APPLY = {
    "check_classifiers_one_label": ONE_LABEL,
    "check_classifiers_classes": ONE_LABEL,
    "check_classifiers_train": ONE_LABEL,
    "check_classifiers_multilabel_representation_invariance": SPARSE_RESULT,
    "check_classifiers_multilabel_output_format_predict": SPARSE_RESULT,
    "check_classifiers_multilabel_output_format_predict_proba": "it has no dense predict_proba",
    "check_classifiers_multilabel_output_format_decision_function": "it has no dense decision_function",
    "check_array_api_input": "it takes NumPy's and SciPy's arrays only",
}


@pytest.mark.filterwarnings("ignore")
def test_every_check_of_scikit_learn_that_applies_passes():
    results = estimator_checks.check_estimator(TagClassifier(threads=1), on_fail=None)
    others = {each["check_name"]: each["exception"] for each in results if each["status"] != "passed"}
    assert others.keys() == CHECKS_THAT_DO_NOT_APPLY.keys(), others


def test_a_huge_offset_hides_nothing():
    X = np.random.default_rng(0).normal(size=(300, 6))
    y, far = X[:, :3] > 0.5, X + 1e9
    plain, offset = (TagClassifier(threads=1).fit(each, y).score(each, y) for each in (X, far))
    assert offset == pytest.approx(plain, abs=0.02)


def test_a_frame_with_numbered_columns_is_refused_in_another_order():
    frame = pd.DataFrame(np.eye(3).tolist() * 3)
    fitted = TagClassifier(threads=1).fit(frame, frame.to_numpy())
    with pytest.raises(DataError, match="in their order"):
        fitted.predict(frame[[2, 1, 0]])
