"""The validation folds on which every trial is scored. Their features are computed once."""

from dataclasses import dataclass, replace

import numpy as np

from tagwright.arrays import Doubles
from tagwright.core.bootstrap import PerPostMetrics
from tagwright.core.dataset import Dataset
from tagwright.core.exclusive_tags import find_exclusive_tags
from tagwright.core.metrics import JudgedRanking, inverse_propensities
from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.core.vocabulary import TagEntry
from tagwright.engine.evaluate import GroundTruth
from tagwright.engine.listed_tags import drop_unlisted_tags
from tagwright.engine.options import Selection
from tagwright.engine.predict import rank_queries
from tagwright.engine.training_data import prepare_training_data
from tagwright.errors import DataError, SettingsError
from tagwright.features.views import Views
from tagwright.feedback.snapshot import Snapshot
from tagwright.methods.base import Method
from tagwright.methods.fitting import check_needs, fit_method, plan_views
from tagwright.methods.settings import Settings
from tagwright.storage.model import Model
from tagwright.tools.holdout import (
    NO_KNOWN_TAGS,
    append_untagged,
    get_row_numbers,
    lacks_known_tags,
    make_holdout_folds,
    separate_untagged,
    take_numbered,
)
from tagwright.tools.worker import timer


@dataclass(frozen=True)
class ValidationFold:
    """One fold, ready to train on. Its vocabulary and views were fitted without its held-out posts."""

    train: Dataset
    views: Views
    queries: Dataset
    truth: GroundTruth
    tag_weights: Doubles
    """The inverse propensity of each tag, for PSP."""


def build_folds(
    posts: Posts,
    entries: list[TagEntry],
    method: type[Method],
    settings: Settings,
    reveal: float,
    runtime: Runtime,
) -> list[ValidationFold]:
    """Hold out some posts, compute each fold's features, and refuse a method that no settings could help."""
    posts, untagged = separate_untagged(posts, "tuning")
    view_spec, folds = plan_views(method, settings), []
    for train_rows, held_rows in make_holdout_folds(posts, runtime):
        train_posts = append_untagged(posts.take(train_rows), untagged)
        train_posts, meaning, _ = drop_unlisted_tags(train_posts, entries, settings)
        views, train, _ = prepare_training_data(train_posts, entries, view_spec, meaning, runtime)
        truth = GroundTruth.from_posts(take_numbered(posts, held_rows), train.vocabulary)
        if reveal:
            held_rows = held_rows[truth.tags.lengths() > 1]  # One tag to reveal, and one to find.
            if not len(held_rows):
                continue
            truth = GroundTruth.from_posts(take_numbered(posts, held_rows), train.vocabulary)
            truth = truth.reveal(reveal, runtime.random())
        folds.append(_build_fold(train, views, truth, runtime))

    if sum(len(fold.queries) for fold in folds) < 3:
        with_two_tags = "held-out posts have two tags, one to reveal and one to find"
        lacking = with_two_tags if reveal else "posts can be held out"
        raise DataError(f"too few {lacking}; give more posts to tune on")
    check_needs(method, folds[0].train, settings)
    if lacks_known_tags(method, (fold.truth.posts for fold in folds)):
        raise SettingsError(f"{method.name} {NO_KNOWN_TAGS}")
    return folds


def score_settings(
    folds: list[ValidationFold], method: type[Method], settings: Settings, k: int, runtime: Runtime
) -> tuple[PerPostMetrics, float]:
    """Train on each fold, and return the metrics of all held-out posts and the seconds that it took."""
    started = timer.now()
    by_fold = [_score_fold(fold, method, settings, k, runtime) for fold in folds]
    rows = np.concatenate([metrics.posts for metrics in by_fold])
    parts = np.concatenate([metrics.parts for metrics in by_fold])
    return PerPostMetrics(rows, (k,), parts), timer.now() - started


def _build_fold(train: Dataset, views: Views, truth: GroundTruth, runtime: Runtime) -> ValidationFold:
    posts = truth.posts.without("tags")
    queries = views.encode(posts, train.vocabulary, runtime)
    counts = np.pad(train.tags.column_counts(), (0, truth.tags.width - len(train.vocabulary)))
    n_tagged = int(np.count_nonzero(train.tags.lengths())) if train.untagged_weight else len(train)
    return ValidationFold(train, views, queries, truth, inverse_propensities(counts, n_tagged))


def _score_fold(
    fold: ValidationFold, method: type[Method], settings: Settings, k: int, runtime: Runtime
) -> PerPostMetrics:
    train = fold.train
    trained = fit_method(method, train, settings, runtime)
    model = Model(train.vocabulary, fold.views, trained, train.tags.column_counts(), len(train), runtime.seed)
    model = replace(model, exclusive_tags=find_exclusive_tags(train.tags))
    ranking = rank_queries(Snapshot(model), fold.queries, Selection(k), runtime)
    judged = JudgedRanking.from_ranking(ranking, fold.truth.tags, fold.tag_weights)
    return PerPostMetrics.from_judged(judged, get_row_numbers(fold.truth.posts), [k])
