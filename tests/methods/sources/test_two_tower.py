import numpy as np
import pytest

from tagwright.kernels.linalg import l2_normalise
from tagwright.kernels.sparse import Csr
from tagwright.methods.sources.two_tower import TwoTower


def test_the_gradients_are_those_of_the_loss():
    random = np.random.default_rng(0)
    posts, names = (l2_normalise(random.normal(size=(count, 6))) for count in (3, 5))
    network, tag_ids = TwoTower(posts, names, 4, random), np.array([0, 2, 3, 4])
    network.output += random.normal(size=network.output.shape)
    network.tags *= 2
    labels = np.array([[1, 0, 1, 0], [0, 1, 0, 0], [0, 0, 1, 1]])
    corrections, kept = random.random(4, np.float32), random.choice(np.float32([0, 2, 2]), (3, 4))

    def loss(hidden, output, log_scale, tags):
        centred = l2_normalise(posts - network.centre)
        queries = centred + (np.maximum(centred @ hidden, 0) * kept) @ output
        cosines = queries @ tags.T / np.outer(*(np.linalg.norm(each, axis=1) for each in (queries, tags)))
        logits = np.exp(log_scale) * cosines + (1 - labels) * corrections
        wrong = (np.exp(logits) * (1 - labels)).sum(1, keepdims=True)
        return (labels * (np.log(np.exp(logits) + wrong) - logits)).sum()

    values = network.hidden, network.output, network.log_scale, network.tags[tag_ids]
    gradients = network.gradients(posts, tag_ids, Csr.from_pairs(*labels.nonzero(), 3, 4), corrections, kept)
    for at, gradient in enumerate(gradients):
        step = 1e-6 * random.normal(size=gradient.shape)
        ahead, behind = (loss(*values[:at], values[at] + each, *values[at + 1 :]) for each in (step, -step))
        assert (ahead - behind) / 2 == pytest.approx(np.vdot(gradient, step), rel=1e-3)
