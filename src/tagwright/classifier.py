"""Any method as a scikit-learn estimator, on matrices."""

import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from tagwright.arrays import Floats, Ids, offsets_of
from tagwright.data.dataset import Dataset
from tagwright.data.matrices import feature_matrix, tag_matrix
from tagwright.data.posts import Posts
from tagwright.data.ranking import PADDING, Ranking
from tagwright.data.vocabulary import Vocabulary
from tagwright.errors import DataError, SettingsError
from tagwright.features.views import COUNTS, TFIDF
from tagwright.kernels.sparse import Csr
from tagwright.methods.fitting import fit_method, views_to_fit
from tagwright.methods.registry import find_method
from tagwright.metrics.ranking import Judged
from tagwright.tagger.options import checked_k, checked_threshold, runtime_of

_SETTING = "settings__"
_SCALE_BOUND = ("label-tree", "one-vs-all")
"""Their cost and pruning are absolute: short rows are hardly fitted, and long ones' small weights dropped."""
_SHORTEST, _LONGEST = 0.2, 10
_ROWS_MEASURED = 1000


class TagClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A multi-label classifier for very many tags. Nothing that it returns is a dense (rows, tags) matrix.

    X is (rows, features), sparse or dense, and is used as given: rows of unit length suit the defaults.
    Y is a (rows, tags) indicator matrix, sparse or dense. `settings` are the method's own; a grid search
    reaches each as `settings__NAME`. `threads` defaults to all cores.

    >>> X = [[1, 0], [0, 1]] * 5
    >>> Y = [[0, 0, 1], [1, 0, 0]] * 5
    >>> labels, scores = TagClassifier().fit(X, Y).top_k([[1, 0], [0, 1]], k=1)
    >>> labels.tolist()
    [[2], [0]]
    """

    def __init__(
        self,
        method: str = "label-tree",
        threads: int | None = None,
        seed: int = 0,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.method = method
        self.threads = threads
        self.seed = seed
        self.settings = settings

    def set_params(self, **params: Any) -> Self:
        single = {key.removeprefix(_SETTING): params[key] for key in params if key.startswith(_SETTING)}
        super().set_params(**{key: value for key, value in params.items() if not key.startswith(_SETTING)})
        if single:
            self.settings = {**(self.settings or {}), **single}
        return self

    def fit(self, X: Any, Y: Any) -> Self:
        """Learn from the rows. It sets `classes_`, `n_features_in_` and `tags_per_row_`."""
        method = find_method(self.method)
        settings = method.Settings.parse(self.settings or {})
        runtime = runtime_of(self.threads, self.seed)
        features, tags = feature_matrix(X), tag_matrix(Y)
        _check_heights(features.height, tags.height)
        if not features.width or not len(tags.indices):
            raise DataError(f"nothing to learn: X has {features.width} columns, Y {len(tags.indices)} ones")
        if settings.encoder:
            raise SettingsError("an encoder reads text, which X does not hold; use tagwright.train")
        if method.name in _SCALE_BOUND:
            _warn_of_scale(features, method.name)
        vocabulary = Vocabulary.numbered(tags.width)
        dataset = _dataset(features, tags, vocabulary, views_to_fit(method, settings).names)
        self._fitted = fit_method(method, dataset, settings, runtime)
        self._vocabulary = vocabulary
        self.n_features_in_ = features.width
        self.classes_ = np.arange(tags.width)
        self.tags_per_row_ = max(1, round(len(tags.indices) / tags.height))
        return self

    def top_k(self, X: Any, k: int = 5) -> tuple[Ids, Floats]:
        """Two (rows, k) arrays: columns of Y, best first, and their scores. Short rows end in -1 and 0."""
        ranking = self._rank(X, k).cut(k)
        return ranking.tags, ranking.scores

    def predict(self, X: Any, k: int | None = None, threshold: float | None = None) -> Any:
        """A sparse (rows, tags) indicator of each row's best `k` tags that score `threshold` or more.

        By default `k` is `tags_per_row_`, the rounded mean of the training rows.
        """
        chosen = self.predict_scores(X, k, threshold).astype(np.int8)
        chosen.data[:] = 1
        return chosen

    def predict_scores(self, X: Any, k: int | None = None, threshold: float | None = None) -> Any:
        """Like `predict`, with scores in place of ones."""
        check_is_fitted(self)
        lowest = np.float64(checked_threshold(threshold))
        ranking = self._rank(X, self.tags_per_row_ if k is None else k)
        kept = (ranking.tags != PADDING) & (ranking.scores >= lowest)
        tags = ranking.tags[kept].view(np.uint32)
        scores = Csr(offsets_of(kept.sum(1)), tags, ranking.scores[kept], len(self.classes_)).to_scipy()
        scores.sort_indices()
        return scores

    def score(self, X: Any, Y: Any, k: int = 5) -> float:
        """nDCG@k, which is what a parameter search maximises unless it is told otherwise."""
        ranking, truth = self._rank(X, k), tag_matrix(Y)
        _check_heights(len(ranking), truth.height)
        _check_width("Y", truth.width, len(self.classes_))
        return Judged.of(ranking, truth, np.ones(truth.width)).by_row(k)["nDCG"].value()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.multi_output, tags.target_tags.single_output = True, False
        tags.classifier_tags.multi_label = True
        return tags

    def _rank(self, X: Any, k: int) -> Ranking:
        check_is_fitted(self)
        k = min(checked_k(k), len(self.classes_))
        features = feature_matrix(X)
        _check_width("X", features.width, self.n_features_in_)
        views = self._fitted.views_with(self._fitted.settings)
        queries = _dataset(features, Csr.empty(features.height, len(self.classes_)), self._vocabulary, views)
        return self._fitted.rank(queries, k, runtime_of(self.threads, self.seed))


def _dataset(features: Csr, tags: Csr, vocabulary: Vocabulary, views: tuple[str, ...]) -> Dataset:
    known = Csr.empty(tags.height, tags.width)
    return Dataset(
        Posts(features.height),
        vocabulary,
        tags,
        known,
        {name: features for name in views if name in (TFIDF, COUNTS)},
    )


def _warn_of_scale(features: Csr, method: str) -> None:
    sample = features.take(np.arange(0, features.height, max(1, features.height // _ROWS_MEASURED)))
    squares = np.bincount(sample.row_of_entries(), np.square(sample.values, dtype=np.float64))
    if squares.any() and not _SHORTEST <= (length := np.sqrt(np.median(squares[squares > 0]))) <= _LONGEST:
        warnings.warn(
            f"X's rows have a median length of {length:.4g}, but {method} expects about 1 and may rank "
            "no better than chance; put sklearn.preprocessing.Normalizer() before the classifier",
            stacklevel=3,
        )


def _check_heights(of_x: int, of_y: int) -> None:
    if of_x != of_y:
        raise DataError(f"X has {of_x} rows, but Y has {of_y}; give one row of tags for each row of features")


def _check_width(name: str, given: int, fitted: int) -> None:
    if given != fitted:
        raise DataError(
            f"{name} has {given} columns, but the classifier was fitted on {fitted}; "
            "make it with the transformer that made the training matrix"
        )
