"""CNN-PerMLP, and the networks that its paper compares it with."""

from typing import Any

from tagwright.methods.base import Card
from tagwright.methods.published.neural.preset import Preset

_PAPER = "Nguyen and others, 2017: Personalized deep learning for tag recommendation"
_PERSONAL: dict[str, Any] = {
    "reader": "none",
    "user_module": "personal",
    "tag_module": "mlp",
    "loss": "bpr",
    "rivals": 20,
    "dropout": 0.1,
}
_AS_A_BASELINE = "Choose it as a baseline of `cnn-permlp`."


class CnnPermlp(Preset, picture_reader="cnn", **_PERSONAL):
    name = "cnn-permlp"
    summary = "A small convolutional network, a layer that shifts its output for each user, and an MLP."
    card = Card(
        "Choose it where people tag like pictures differently, and no pretrained model may be used. A step "
        "takes one of each post's three crops, and ranks all its tags above 20 others.",
        _PAPER,
        (
            "Adam trains it in batches, with dropout in place of an L2 penalty, and layer normalisation "
            "comes before the personal layer.",
            "A post's score is the mean over the crops of each one's softmax.",
        ),
    )


class ChPermlp(Preset, picture_reader="colour-histogram", width=64, **_PERSONAL):
    name = "ch-permlp"
    summary = "`cnn-permlp` with a histogram of 64 colours in place of its convolutions."
    card = Card(_AS_A_BASELINE, _PAPER)


class CmPermlp(Preset, picture_reader="colour-moments", width=232, **_PERSONAL):
    name = "cm-permlp"
    summary = (
        "`cnn-permlp` with three moments of the colours in each of 25 blocks in place of its convolutions."
    )
    card = Card(_AS_A_BASELINE, _PAPER)


class PairwiseCnn(
    Preset, reader="none", picture_reader="cnn", loss="pairwise-hinge", rate=0.002, dropout=0.1
):
    name = "pairwise-cnn"
    summary = "`image-cnn`, trained to put each of a post's tags above each other tag by a margin."
    card = Card(
        f"{_AS_A_BASELINE} It ignores the user.",
        "Gong and others, 2013: Deep convolutional ranking for multilabel image annotation",
        ("The convolutions are those of `cnn-permlp`.",),
    )


class BpMll(
    Preset,
    reader="none",
    picture_reader="colour-moments",
    width=232,
    tag_module="tanh-mlp",
    loss="bp-mll",
    dropout=0.1,
):
    name = "bp-mll"
    summary = "One tanh layer on a picture's colours, with an exponential loss on pairs of tags."
    card = Card(
        f"{_AS_A_BASELINE} It ignores the user. `picture_reader=colour-histogram` gives the other feature.",
        "Zhang and Zhou, 2006: Multilabel neural networks with applications to functional genomics and "
        "text categorization",
    )
