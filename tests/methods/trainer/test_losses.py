import numpy as np
import pytest
import torch

from tagwright.kernels.sparse import Csr
from tagwright.methods.trainer.losses import Targets, apply_head, compute_loss, sample_targets

LOGITS = torch.tensor([[2.0, 0.5, -1.0]])
TARGETS = Targets(torch.arange(3), torch.tensor([[1.0, 0, 0]]), torch.zeros(1, 3))
MARGINS = np.array([1.5, 3.0])


def test_tags_compete_under_softmax_alone():
    raised = LOGITS + torch.tensor([3.0, 0, 0])
    assert torch.equal(apply_head(raised, "sigmoid")[:, 1:], apply_head(LOGITS, "sigmoid")[:, 1:])
    assert apply_head(raised, "softmax").sum() == pytest.approx(1)


def test_cross_entropy_matches_its_formula_for_both_heads():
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


def test_corrected_negatives_add_up_to_all_the_tags():
    tags, random = Csr.from_pairs(np.array([0]), np.array([7]), 1, 1000), np.random.default_rng(0)
    targets = sample_targets(tags, np.zeros(1000), 50, random, torch.device("cpu"))
    assert targets.tag_ids[targets.labels[0] == 1].tolist() == [7]
    assert len(targets.tag_ids) <= 51
    assert targets.correction.exp().sum() == pytest.approx(1000, abs=20)


def test_a_tag_that_is_in_every_batch_needs_no_correction():
    tags, frequencies = Csr.from_pairs(np.array([0, 1]), np.array([7, 8]), 2, 1000), np.zeros(1000)
    frequencies[7] = 1
    targets = sample_targets(tags, frequencies, 50, np.random.default_rng(0), torch.device("cpu"))
    frequent, rare = targets.tag_ids.tolist().index(7), targets.tag_ids.tolist().index(8)
    assert targets.correction[1, frequent] == 0
    assert targets.correction[0, rare].exp() == pytest.approx(1000 / 50)


def test_a_pairwise_loss_samples_its_own_negatives_for_each_post():
    labels, logits = torch.zeros(2, 500), torch.zeros(2, 500, requires_grad=True)
    labels[:, :3] = 1
    targets = Targets(torch.arange(500), labels, torch.zeros(2, 500))
    compute_loss(logits, targets, "softmax", "bpr", n_negatives=20).backward()
    assert torch.equal(logits.grad < 0, labels.bool())
    assert all(10 < count <= 20 for count in (logits.grad > 0).sum(1))
    assert not torch.equal(*logits.grad)
