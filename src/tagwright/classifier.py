"""`TagClassifier`, which offers any method as a scikit-learn estimator."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from tagwright.arrays import Floats, Ids, to_offsets
from tagwright.core.dataset import Dataset
from tagwright.core.matrices import check_features, check_sample_weight, check_targets, find_large_offsets
from tagwright.core.metrics import JudgedRanking, Ratio
from tagwright.core.posts import Posts
from tagwright.core.ranking import PADDING, Ranking
from tagwright.core.vocabulary import Vocabulary
from tagwright.engine.options import check_k, check_threshold, make_runtime
from tagwright.errors import DataError, SettingsError
from tagwright.features.ready import Scaling
from tagwright.features.text import TFIDF
from tagwright.features.words import COUNTS
from tagwright.kernels.sparse import Csr
from tagwright.methods.fitting import fit_method, plan_views
from tagwright.methods.registry import find_method

_SETTING_PREFIX = "settings__"


class TagClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn classifier for very many tags, which fits any method to your own matrices.

    Nothing that it returns is a dense (n_rows, n_tags) matrix. With metadata routing on, `set_score_request`
    and `set_predict_request` pass `k`, `threshold` and `sample_weight` through a pipeline or a search. It
    passes `check_estimator`, except for the checks that need a flat `y` or a dense result.

    Args:
        method: One of the methods that `tagwright methods` lists.
        threads: How many threads to use. The default is all cores.
        seed: The same data, settings and seed give the same model.
        settings: The method's own settings by name. A grid search reaches each as `settings__NAME`.

    Attributes:
        classes_: The numbers of the tags, from 0.
        tags_per_row_: The rounded mean number of tags in a training row.
        n_features_in_: The number of columns that `fit` saw.
        feature_names_in_: Their names, if X was a frame.

    Examples:
        >>> X = [[1, 0], [0, 1]] * 5
        >>> y = [[0, 0, 1], [1, 0, 0]] * 5
        >>> classifier = TagClassifier().fit(X, y)
        >>> tags, scores = classifier.top_k([[1, 0], [0, 1]], k=1)
        >>> tags.tolist()
        [[2], [0]]
        >>> classifier.predict([[0, 1]]).toarray().tolist()
        [[1, 0, 0]]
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
        """Set parameters as any estimator does. `settings__NAME` changes one of the method's settings."""
        keys = [key for key in params if key.startswith(_SETTING_PREFIX)]
        settings = {key.removeprefix(_SETTING_PREFIX): params.pop(key) for key in keys}
        super().set_params(**params)
        if settings:
            self.settings = {**(self.settings or {}), **settings}
        return self

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from rows of features and their tags.

        Args:
            X: (n_rows, n_features), sparse, dense or a frame. It needs no scaler: counts, TF-IDF and
                measurements in any units are scaled for the method.
            y: An (n_rows, n_tags) indicator matrix, sparse or dense, or one dense column with each row's tag
                number. A column of only 0 and 1 is the indicator of a single tag.

        Returns:
            The classifier itself.

        Raises:
            DataError: If X has NaN, a value beyond ±1e15, or a row with only values under 1e-35, or if the
                shapes do not agree.
            SettingsError: If the method or a setting is unknown or out of range.
        """
        # A fit that fails must not leave the earlier model behind the new feature names.
        self.__dict__.pop("_fitted", None)
        method = find_method(self.method)
        settings = method.Settings.parse(self.settings or {})
        runtime = make_runtime(self.threads, self.seed)
        features = check_features(X)
        if not features.width:
            raise DataError(
                f"nothing to learn: X has 0 feature(s) (shape=({features.height}, 0)) "
                "while a minimum of 1 is required."
            )
        tags, self._y_is_column = check_targets(y)
        _check_same_rows(features.height, tags.height)
        if not len(tags.indices):
            raise DataError("nothing to learn: no row of y has a tag")
        if settings.encoder:
            raise SettingsError("an encoder reads text, which X does not hold; use tagwright.train")
        validate_data(self, X, skip_check_array=True)
        self._column_labels, self._offsets = list(getattr(X, "columns", ())), find_large_offsets(X)
        features = self._subtract_offsets(X, features)
        self._scaling = Scaling.fit(features, tags, method.counts_features)
        self._vocabulary = Vocabulary.numbered(tags.width)
        dataset = self._make_dataset(features, tags, plan_views(method, settings).names)
        self._fitted = fit_method(method, dataset, settings, runtime)
        self.classes_ = np.arange(tags.width)
        self.tags_per_row_ = max(1, round(len(tags.indices) / tags.height))
        return self

    def top_k(self, X: Any, k: int = 5) -> tuple[Ids, Floats]:
        """Rank the best tags for each row.

        Args:
            X: (n_rows, n_features). A frame must have the columns that it had in `fit`, in the same order.
            k: How many tags to rank.

        Returns:
            Two (n_rows, k) arrays: columns of y, best first, and their scores. Short rows end in -1 and 0.
        """
        ranking = self._rank(X, k).cut(k)
        return ranking.tags, ranking.scores

    def predict(self, X: Any, k: int | None = None, threshold: float | None = None) -> Any:
        """Choose each row's best tags.

        Args:
            X: (n_rows, n_features).
            k: The most tags for a row. The default is `tags_per_row_`.
            threshold: The lowest score to keep, from 0 to 1.

        Returns:
            A sparse (n_rows, n_tags) indicator matrix. If y was a column of tag numbers, it is `k` such
            columns instead, with -1 where a row has no further tag.
        """
        check_is_fitted(self)
        if self._y_is_column:
            tags, scores = self.top_k(X, 1 if k is None else k)
            return np.where(scores >= np.float64(check_threshold(threshold)), tags, PADDING)
        chosen = self.predict_scores(X, k, threshold).astype(np.int8)
        chosen.data[:] = 1
        return chosen

    def predict_scores(self, X: Any, k: int | None = None, threshold: float | None = None) -> Any:
        """Score the tags that `predict` chooses with the same arguments.

        Returns:
            A sparse (n_rows, n_tags) matrix of scores from 0 to 1.
        """
        check_is_fitted(self)
        min_score = np.float64(check_threshold(threshold))
        ranking = self._rank(X, self.tags_per_row_ if k is None else k)
        kept = (ranking.tags != PADDING) & (ranking.scores >= min_score)
        tags = ranking.tags[kept].view(np.uint32)
        scores = Csr(to_offsets(kept.sum(1)), tags, ranking.scores[kept], len(self.classes_)).to_scipy()
        scores.sort_indices()
        return scores

    def score(self, X: Any, y: Any, k: int = 5, sample_weight: Any = None) -> float:
        """Return the rows' mean nDCG@k, which a parameter search maximises by default.

        Args:
            X: (n_rows, n_features).
            y: The true tags, as in `fit`.
            k: How many of each row's best tags to judge.
            sample_weight: (n_rows,): the weight of each row in the mean.
        """
        ranking, truth = self._rank(X, k), check_targets(y, len(self.classes_)).tags
        _check_same_rows(len(ranking), truth.height)
        by_row = JudgedRanking.from_ranking(ranking, truth, np.ones(truth.width)).by_row(k)["nDCG"]
        weights = 1 if sample_weight is None else check_sample_weight(sample_weight, truth.height)
        return Ratio(weights * by_row.numerators, weights * by_row.denominators).value()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.multi_output, tags.target_tags.single_output = True, False
        tags.classifier_tags.multi_label = True
        return tags

    def _rank(self, X: Any, k: int) -> Ranking:
        check_is_fitted(self)
        k = min(check_k(k), len(self.classes_))
        # Columns are checked first, since a frame with the wrong names is often full of NaN.
        if hasattr(X, "columns"):
            self._check_columns(X, len(X.columns))
        features = check_features(X)
        if not hasattr(X, "columns"):
            self._check_columns(X, features.width)
        features, views = self._subtract_offsets(X, features), self._fitted.views_for(self._fitted.settings)
        queries = self._make_dataset(features, Csr.empty(features.height, len(self.classes_)), views)
        return self._fitted.rank(queries, k, make_runtime(self.threads, self.seed))

    def _check_columns(self, X: Any, width: int) -> None:
        try:
            validate_data(self, X, reset=False, skip_check_array=True)
            # scikit-learn compares the columns' labels only if they are strings.
            if self._column_labels and hasattr(X, "columns") and list(X.columns) != self._column_labels:
                raise ValueError("The columns' labels differ.")
        except ValueError as error:
            raise DataError(
                f"X has {width} columns, which are not the training matrix's {self.n_features_in_} "
                f"in their order; make both in the same way. {error}"
            ) from None

    def _subtract_offsets(self, X: Any, features: Csr) -> Csr:
        """Return `features`, which are X in 32 bits, without offsets that would hide their differences."""
        if self._offsets is None:
            return features
        return check_features((X.toarray() if hasattr(X, "toarray") else np.asarray(X)) - self._offsets)

    def _make_dataset(self, features: Csr, tags: Csr, views: tuple[str, ...]) -> Dataset:
        scaled, known = self._scaling.apply(features), Csr.empty(tags.height, tags.width)
        matrices = {name: scaled for name in views if name in (TFIDF, COUNTS)}
        return Dataset(Posts(tags.height), self._vocabulary, tags, known, matrices)


def _check_same_rows(n_x_rows: int, n_y_rows: int) -> None:
    if n_x_rows != n_y_rows:
        raise DataError(
            f"X has {n_x_rows} rows, but Y has {n_y_rows}; give one row of tags for each row of features"
        )
