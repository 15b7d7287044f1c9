"""The mechanism of fpml, on planted data."""

import logging

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

from tagwright import TagClassifier
from tagwright.core.runtime import Runtime, limit_blas_threads
from tagwright.kernels.sparse import Csr
from tagwright.methods.algebra import CentredMatrix
from tagwright.methods.published.embeddings.fpml import Factors, FpmlSettings

RUNTIME = Runtime(1)


def planted(posts=300):
    """Six clusters. A post has its cluster's 3 tags of 30, and 9 false ones."""
    random = np.random.default_rng(2)
    clusters, truth = random.integers(6, size=posts), np.zeros((posts, 30), bool)
    truth[np.arange(posts)[:, None], random.permutation(30)[:18].reshape(6, 3)[clusters]] = True
    given = (random.random(truth.shape) - truth).argsort().argsort() < 12
    features = random.normal(size=(6, 20))[clusters] + 0.5 * random.normal(size=(posts, 20))
    return normalize(features), given, truth


FEATURES, GIVEN, TRUTH = planted()


def factors(features=FEATURES, given=GIVEN, **settings):
    matrices = (CentredMatrix.from_csr(Csr.from_scipy(each)) for each in (features, given))
    settings = FpmlSettings(**{"rank": 512, "lasso": 0.01, "ridge": 1.0} | settings)
    with limit_blas_threads():
        return [each.astype(float) for each in Factors.fit(*matrices, settings, RUNTIME)]


def confidence(features=FEATURES, given=GIVEN, **settings):
    """Return the fitted value of each given tag, which is low for a suspect one."""
    post_factors, tag_factors, _ = factors(features, given, **settings)
    return (post_factors @ tag_factors.T)[given.nonzero()]


def loss(post_factors, tag_factors, predictor, *, lasso, ridge, feature_weight, predictor_weight):
    clean, weights = post_factors @ tag_factors.T, np.hstack(predictor)[:, : len(tag_factors)]
    explained = post_factors @ np.linalg.lstsq(post_factors, FEATURES, rcond=None)[0]
    errors = clean - FEATURES @ weights
    of_predictor = np.square(errors - errors.mean(0)).sum() + ridge * np.square(weights).sum()
    of_predictor += lasso * np.abs(weights).sum()
    of_features = np.square(FEATURES - explained).sum()
    return np.square(GIVEN - clean).sum() + feature_weight * of_features + predictor_weight * of_predictor


WEIGHTS = {"lasso": 1.0, "ridge": 5.0, "feature_weight": 3.0, "predictor_weight": 2.0}


def test_the_loss_falls_in_every_pass_and_no_factor_is_negative():
    found = [factors(rank=6, passes=passes, **WEIGHTS) for passes in range(1, 16)]
    assert np.all(np.diff([loss(*each, **WEIGHTS) for each in found]) < 0)
    assert all(post_factors.min() >= 0 and tag_factors.min() >= 0 for post_factors, tag_factors, _ in found)


@pytest.mark.parametrize("name", WEIGHTS)
@pytest.mark.parametrize("factor", [0.5, 2])
def test_it_ends_lower_on_its_own_loss_than_with_a_term_weighed_otherwise(name, factor):
    own, other = (
        loss(*factors(rank=6, passes=150, **weights), **WEIGHTS)
        for weights in (WEIGHTS, WEIGHTS | {name: factor * WEIGHTS[name]})
    )
    assert own < other


def test_the_features_help_to_tell_false_tags_from_true_ones():
    def auc(**settings):
        return roc_auc_score(TRUTH[GIVEN], confidence(rank=6, **settings))

    without = auc(feature_weight=0, predictor_weight=0)
    assert auc() > 0.99 > without
    assert auc(feature_weight=0) > without
    assert auc(predictor_weight=0) > without


def test_the_lasso_gives_no_weight_to_features_that_say_nothing():
    noise = 0.05 * np.random.default_rng(0).normal(size=(300, 40))
    sparse, dense = (factors(np.hstack([FEATURES, noise]), rank=6, lasso=lasso)[2][0] for lasso in (1, 0))
    assert sparse[:20].any()
    assert not sparse[20:].any()
    assert dense[20:, :30].all()


def chosen(caplog, given, **settings):
    caplog.clear()
    with caplog.at_level(logging.INFO, "tagwright"):
        fitted = TagClassifier("fpml", threads=1, settings=settings).fit(NOISY, given)._fitted
    assert fitted.settings == FpmlSettings(**settings)
    return len(fitted.model.decoder), caplog.text


NOISY = normalize(np.hstack([FEATURES, 0.3 * np.random.default_rng(0).normal(size=(300, 150))]))


def test_the_rank_falls_only_where_the_tags_are_of_low_rank(caplog):
    assert chosen(caplog, GIVEN, lasso=0, ridge=0.1)[0] < 15
    assert chosen(caplog, NOISY[:, 20:50] > 0.08)[0] == 30


def test_given_settings_are_not_chosen(caplog):
    rank, log = chosen(caplog, GIVEN, rank=9, ridge=3)
    assert rank == 9
    assert "ridge=3" in log


def test_new_posts_get_their_true_tags_though_most_given_ones_are_false():
    fitted = TagClassifier("fpml", threads=1).fit(FEATURES[:200], GIVEN[:200])
    assert fitted.score(FEATURES[200:], TRUTH[200:], k=3) > 0.95


@pytest.mark.parametrize(
    ("scale", "settings"),
    [(0, {}), (1e6, {}), (1, {"predictor_weight": 1e4, "ridge": 1e6}), (1, {"feature_weight": 1e4})],
)
def test_extremes_and_duplicate_tags_give_finite_numbers(scale, settings):
    duplicated = np.hstack([GIVEN, GIVEN, np.zeros_like(GIVEN)])
    found = confidence(scale * FEATURES, duplicated, **settings)
    assert len(found) == duplicated.sum()
    assert np.all((found >= 0) & (found < 10))


@pytest.mark.parametrize("posts", [0, 3])
def test_no_tags_give_no_confidences(posts):
    assert confidence(FEATURES[:posts], np.zeros((posts, 4))).shape == (0,)
