import lightgbm
import numpy as np
import pytest

from tagwright.methods.auto.forest_training import export_forest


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
