import lightgbm
import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

from tagwright.methods.auto.forest_training import export_forest
from tagwright.methods.auto.ranker_training import _PENALTIES, _regress


@pytest.mark.parametrize("learnable", [True, False])
def test_the_arrays_predict_what_lightgbm_does(learnable):
    random = np.random.default_rng(0)
    table = random.normal(size=(2000, 6)).astype(np.float32) * learnable
    # Neighbouring floats, between which a threshold is easily rounded to the wrong side.
    table[:, 0] = np.float32(1) + np.finfo(np.float32).eps * random.integers(4, size=2000) * learnable
    right = (table[:, 0] > 1.0000002) ^ (table[:, 1] * table[:, 2] > 0.3) | (random.random(2000) < 0.1)
    parameters = {"objective": "binary", "use_missing": False, "verbosity": -1, "num_threads": 1}
    booster = lightgbm.train(parameters, lightgbm.Dataset(table, right), 30)
    assert export_forest(booster).predict(table.T) == pytest.approx(
        booster.predict(table, raw_score=True), abs=1e-4
    )


@pytest.mark.parametrize("least_blend", [0, 0.9])
@pytest.mark.parametrize("truth", [(-3, 1, 0.5), (2, -2, 0.5), (0, 0, -1)])
def test_the_calibration_agrees_with_scipy_also_at_its_bounds(truth, least_blend):
    random = np.random.default_rng(0)
    start, other = random.normal(-3, 3, (2, 2000))
    table = np.array([np.ones(2000), start + 2, other])
    labels = random.random(2000) < expit(start + np.dot(truth, table))
    lowest = np.array([-np.inf, -0.9, least_blend])

    def loss(changes):
        logits = start + changes @ table
        return (np.logaddexp(0, logits) - labels * logits).sum() + np.dot(_PENALTIES, changes**2) / 2

    expected = minimize(loss, np.zeros(3), bounds=[(low, None) for low in lowest]).x
    assert _regress(table, start, labels, np.ones(2000), lowest) == pytest.approx(expected, abs=1e-3)
