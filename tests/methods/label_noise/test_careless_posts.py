import numpy as np
import pytest

from tagwright.methods.label_noise.careless_posts import score_careless_tags

ROWS = np.arange(6000) // 6


def score(is_wrong):
    """Alone, a tag's score puts it on the wrong side one time in six."""
    random = np.random.default_rng(0)
    return score_careless_tags(ROWS, random.normal(2.0 * is_wrong), random.normal(2, size=6000))


def test_a_posts_tags_together_say_more_than_each_alone():
    is_wrong = ROWS % 4 == 0
    scores = score(is_wrong)
    assert np.mean((scores > 0.5) == is_wrong) > 0.97
    assert scores.mean() == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize("share", [0, 0.3])
def test_noise_that_is_spread_evenly_makes_no_post_careless(share):
    assert score(np.random.default_rng(1).random(6000) < share) is None
