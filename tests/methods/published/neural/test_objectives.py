import numpy as np
import pytest
import torch

from tagwright.kernels.sparse import Csr
from tagwright.methods.published.neural.losses import Targets, chances, compute_loss

LOGITS = torch.tensor([[2.0, 0.5, -1.0]])
TARGETS = Targets(torch.arange(3), torch.tensor([[1.0, 0, 0]]), torch.zeros(1, 3))
MARGINS = np.array([1.5, 3.0])


def test_tags_compete_under_softmax_alone():
    raised = LOGITS + torch.tensor([3.0, 0, 0])
    assert torch.equal(chances(raised, "sigmoid")[:, 1:], chances(LOGITS, "sigmoid")[:, 1:])
    assert chances(raised, "softmax").sum() == pytest.approx(1)


def test_the_cross_entropies():
    assert compute_loss(LOGITS, TARGETS, "softmax", "cross-entropy") == pytest.approx(
        np.log(1 + np.exp(-MARGINS).sum())
    )
    assert compute_loss(LOGITS, TARGETS, "sigmoid", "cross-entropy") == pytest.approx(
        np.log1p(np.exp([-2, 0.5, -1])).sum()
    )


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        ("bpr", np.log1p(np.exp(-MARGINS / 2))),
        ("pairwise-hinge", [0.25, 0]),
        ("bp-mll", np.exp(-MARGINS / 2)),
    ],
)
@pytest.mark.parametrize("constant", [0, 7])
def test_a_ranking_loss_is_a_mean_over_pairs_that_ignores_a_constant(loss, expected, constant):
    assert compute_loss(LOGITS / 2 + constant, TARGETS, "softmax", loss) == pytest.approx(np.mean(expected))


def test_drawn_negatives_stand_for_all():
    given, random = Csr.from_pairs(np.array([0]), np.array([7]), 1, 1000), np.random.default_rng(0)
    targets = Targets.drawn(given, np.zeros(1000), 50, random, torch.device("cpu"))
    assert targets.tags[targets.given[0] == 1].tolist() == [7]
    assert len(targets.tags) <= 51
    assert targets.boost.exp().sum() == pytest.approx(1000, abs=20)
