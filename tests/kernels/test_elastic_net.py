import numpy as np
import pytest
from sklearn.linear_model import ElasticNet

from tagwright.kernels.elastic_net import improve_elastic_net
from tagwright.kernels.linalg import to_blocks
from tagwright.kernels.sparse import Csr


@pytest.mark.parametrize(("lasso", "ridge"), [(4.0, 0.0), (2.0, 3.0)])
def test_it_agrees_with_scikit_learn_and_ignores_constant_features(lasso, ridge):
    random = np.random.default_rng(0)
    features = random.random((60, 12)) * (random.random((60, 12)) < 0.4)
    features[:, 0], features[:, 1] = 0.7, 0
    targets = 3 + features @ random.normal(size=(12, 32)) + 0.1 * random.normal(size=(60, 32))
    residuals, weights = to_blocks(targets)[0], to_blocks(np.zeros((12, 32)))[0]
    improve_elastic_net(Csr.from_scipy(features.T), residuals, weights, lasso, ridge, 100)

    l1, l2 = lasso / 2 / 60, ridge / 60
    expected = ElasticNet(l1 + l2, l1_ratio=l1 / (l1 + l2), tol=1e-10).fit(features, targets).coef_.T
    assert weights == pytest.approx(expected, abs=1e-3)
    assert 0.2 < np.mean(weights == 0) < 0.9
    assert residuals == pytest.approx(targets - features @ weights, abs=1e-3)
