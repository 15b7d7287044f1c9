import numpy as np
import pytest

from tagwright.core.bootstrap import METRIC_NAMES, Metric, PerPostMetrics, paired_bootstrap
from tagwright.core.metrics import JudgedRanking
from tagwright.core.ranking import Ranking
from tagwright.errors import SettingsError
from tagwright.kernels.sparse import Csr

POSTS, TAGS, KS = 600, 12, (1, 3)
P_AT_1 = Metric("P", 1)


def judged(seed):
    """Judge a random ranking against fixed truth, with some untagged posts and very uneven weights."""
    random = np.random.default_rng(0)
    truth = Csr.from_sets((set(random.integers(TAGS, size=row % 5).tolist()) for row in range(POSTS)), TAGS)
    tags = np.random.default_rng([1, seed]).random((POSTS, TAGS)).argsort()[:, :3].astype(np.int32)
    return JudgedRanking.from_ranking(
        Ranking(tags, np.zeros(tags.shape, np.float32)), truth, 1.6 ** np.arange(TAGS)
    )


def per_post(seed, first_post=0):
    return PerPostMetrics.from_judged(judged(seed), first_post + np.arange(POSTS), KS)


def gaps(baseline, other):
    return paired_bootstrap(baseline, [other], np.random.default_rng(0))[0]


def test_a_difference_is_that_of_the_metrics_means_over_the_splits():
    found = gaps([per_post(1), per_post(2, 300)], [per_post(3), per_post(4, 300)])
    a, b, c, d = (judged(seed).summary(KS) for seed in (1, 2, 3, 4))
    assert len(found) == len(METRIC_NAMES) * len(KS)
    for metric, gap in found.items():
        key = str(metric)
        assert per_post(1).value(metric) == pytest.approx(a[key])
        assert gap.difference == pytest.approx((c[key] + d[key] - a[key] - b[key]) / 2)
        assert gap.low < gap.difference < gap.high


def test_the_resampling_is_paired():
    assert set(gaps([per_post(1)], [per_post(1)]).values()) == {(0, 0, 0)}


@pytest.mark.parametrize("name", ["P", "PSP"])
def test_an_interval_is_as_wide_as_theory_has_it_for_a_ratio_of_sums(name):
    one, other = (judged(seed).by_row(3)[name] for seed in (1, 2))
    residuals = other.numerators - one.numerators - (other.value() - one.value()) * one.denominators
    error = np.sqrt(np.sum(residuals**2)) / one.denominators.sum()
    gap = gaps([per_post(1)], [per_post(2)])[Metric(name, 3)]
    assert gap.high - gap.low == pytest.approx(2 * 1.96 * error, rel=0.1)


def test_testing_the_same_posts_again_is_no_more_evidence():
    once = gaps([per_post(1)], [per_post(2)])[P_AT_1]
    assert gaps([per_post(1)] * 4, [per_post(2)] * 4)[P_AT_1] == pytest.approx(once)
    fresh = gaps(*([per_post(seed, split * POSTS) for split in range(4)] for seed in (1, 2)))[P_AT_1]
    assert fresh.high - fresh.low == pytest.approx((once.high - once.low) / 2, rel=0.15)


def test_splits_of_one_post_are_often_not_drawn_and_then_do_not_count():
    def splits(numerator):
        return [
            PerPostMetrics(np.array([post]), (1,), np.tile([numerator, 1.0], (1, 1, 4, 1)))
            for post in range(5)
        ]

    assert gaps(splits(0), splits(1))[P_AT_1] == (1, 1, 1)


def test_a_metric_is_spelled_in_any_case():
    assert str(Metric.parse("ndcg@10")) == "nDCG@10"


@pytest.mark.parametrize("spelling", ["P", "P@0", "P@-1", "accuracy@1", "", "P@1.5"])
def test_other_spellings_are_refused(spelling):
    with pytest.raises(SettingsError, match="as in P@1"):
        Metric.parse(spelling)
