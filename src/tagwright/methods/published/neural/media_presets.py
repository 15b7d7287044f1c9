"""The published networks for pictures, pictures with text, and clips, and CNN-PerMLP with its baselines."""

from typing import Any

from tagwright.methods.base import Card
from tagwright.methods.published.neural.preset import Preset

_FROM_SCRATCH = (
    "It learns from small crops, with no pretrained model, so it is far less accurate than `auto`."
)
_REGIONS = (
    "The regions are a 3 x 3 grid of the vision encoder's vectors, and its vector for the whole picture."
)
_SEGMENTS = (
    "Frames go through the vision encoder. A segment of sound is described by the mean and spread of its mel "
    "spectrum, in place of VGGish."
)
_PERMLP_PAPER = "Nguyen and others, 2017: Personalized deep learning for tag recommendation"
_PERMLP_BASELINE = "Choose it as a baseline for `cnn-permlp`."
_PERMLP: dict[str, Any] = {
    "reader": "none",
    "user_module": "personal",
    "tag_module": "mlp",
    "loss": "bpr",
    "rivals": 20,
    "dropout": 0.1,
    # On a few dozen validation posts, chance would stop training while the rate is still high.
    "patience": 40,
}


class ImageCnn(Preset, reader="none", picture_reader="cnn", rate=0.002, dropout=0.1):
    name = "image-cnn"
    summary = "A three-layer convolutional network on pixels, whose scores are averaged over three crops."
    card = Card(f"Choose it as the baseline on pixels. {_FROM_SCRATCH}", _PERMLP_PAPER)


class ImageAutoencoder(Preset, reader="none", picture_reader="autoencoder", rate=0.002):
    name = "image-autoencoder"
    summary = "Predicts a picture's tags from the code of a convolutional autoencoder."
    card = Card(
        f"Choose it to compare with the paper. {_FROM_SCRATCH}",
        "Zuin and others, 2020: Automatic tag recommendation for painting artworks using diachronic "
        "descriptions",
        (
            "The autoencoder is pretrained to reconstruct the training pictures at 16 x 16 pixels. Its error "
            "stays in the loss while the tags are learnt.",
        ),
    )


class ResnetAdversarial(
    Preset, reader="none", picture_reader="resnet", head="sigmoid", adversarial=0.1, rate=0.002, dropout=0.1
):
    name = "resnet-adversarial"
    summary = "A residual network on pixels, with an adversarial loss that favours realistic sets of tags."
    card = Card(
        f"Choose it to compare with the paper. {_FROM_SCRATCH}",
        "Quintanilla and others, 2020: Adversarial learning for personalized tag recommendation",
        (
            "The network has two residual blocks. For the paper's ResNet-50, frozen, set "
            "`picture_reader=encoder` and `vision_encoder=microsoft/resnet-50`.",
            "The discriminator and the network have separate losses, but are updated in the same step.",
        ),
    )


class Concat(Preset, reader="mean", picture_reader="encoder", rate=0.002):
    name = "concat"
    summary = "Concatenates a picture's vector with the output of two dense layers over the text."
    card = Card(
        "Choose it as the baseline for pictures with captions.",
        "Rawat and Kankanhalli, 2016: ConTagNet: exploiting user context for image tag recommendation",
        ("The context is the post's words, and the picture's vector comes from the vision encoder.",),
    )


class AlternatingCoattention(
    Preset, reader="bilstm", picture_reader="encoder", picture_fusion="alternating", rate=0.002
):
    name = "alternating-coattention"
    summary = "The text guides attention over a picture's regions, and the result guides that over the words."
    card = Card(
        "Choose it where a caption says which part of the picture matters.",
        "Zhang and others, 2017: Hashtag recommendation for multimodal microblog using co-attention network",
        (
            _REGIONS,
            "The query is added inside the tanh. If it were concatenated, the softmax would cancel it.",
        ),
    )


class ParallelCoattention(
    Preset, reader="bilstm", picture_reader="encoder", picture_fusion="parallel", rate=0.002
):
    name = "parallel-coattention"
    summary = "Attends to a picture's regions and to the words at once, through the affinity of each pair."
    card = Card(
        "Choose it where the picture and the caption explain each other.",
        "Zhang and others, 2019: Hashtag recommendation for photo sharing services",
        (_REGIONS, "The paper's model of the user is off, unless you set `user_module=memory`."),
    )


class VideoConcat(Preset, reader="mean", clip_reader="concat", rate=0.001):
    name = "video-concat"
    summary = "One dense layer over a clip's eight frames, its eight segments of sound and its text."
    card = Card(
        "Choose it as the baseline for clips. A clip may lack sound or text.",
        "Wei and others, 2019: Personalized hashtag recommendation for micro-videos",
        (_SEGMENTS, "The paper's graph of users is off, unless you set `user_module=item-tag-gcn`."),
    )


class ParallelLstm(Preset, reader="mean", clip_reader="lstm", rate=0.001):
    name = "parallel-lstm"
    summary = "An LSTM with attention for each of a clip's frames, sound and words."
    card = Card(
        "Choose it where the order of a clip's events matters. With `coattention=true`, each of the three "
        "also attends to the others.",
        "Li and others, 2019: Long-tail hashtag recommendation for micro-videos with graph convolutional "
        "network",
        (_SEGMENTS, "The attention's query is learnt, and the three outputs are concatenated."),
    )


class VideoTransformer(Preset, reader="mean", clip_reader="transformer", rate=0.001):
    name = "video-transformer"
    summary = "A transformer in which each of a clip's frames, segments of sound and words attends to all."
    card = Card(
        "Choose it where a tag depends on how the modalities go together, such as what is on the screen "
        "while a sound is heard. A clip may lack frames, sound or text.",
        "Gabeur and others, 2020: Multi-modal transformer for video retrieval",
        (
            "The paper matches clips with captions. Here its encoder of clips scores tags, and the post's "
            "words are one more modality.",
            _SEGMENTS,
            "It has one layer, and a modality is summarised by the mean of its states.",
        ),
    )


class CnnPermlp(Preset, picture_reader="cnn", rate=0.002, **_PERMLP):
    name = "cnn-permlp"
    summary = "A small convolutional network, a layer that shifts its output for each user, and an MLP."
    card = Card(
        "Choose it where users tag similar pictures differently. A training step takes one of each post's "
        "three crops, and ranks its tags above 20 sampled negatives. A few thousand pictures are too few to "
        "learn good convolutions from; `picture_reader=encoder` puts the pretrained `vision_encoder` in "
        "their place.",
        _PERMLP_PAPER,
        (
            "It is trained by Adam in batches, with dropout in place of an L2 penalty.",
            "Layer normalisation comes before the personal layer.",
            "A post's scores are the mean of its crops' softmax outputs.",
        ),
    )


class ChPermlp(Preset, picture_reader="colour-histogram", width=64, **_PERMLP):
    name = "ch-permlp"
    summary = "`cnn-permlp` with a histogram of 64 colours in place of its convolutions."
    card = Card(_PERMLP_BASELINE, _PERMLP_PAPER)


class CmPermlp(Preset, picture_reader="colour-moments", width=232, **_PERMLP):
    name = "cm-permlp"
    summary = "`cnn-permlp` with the colour moments of 25 blocks in place of its convolutions."
    card = Card(_PERMLP_BASELINE, _PERMLP_PAPER)


class PairwiseCnn(
    Preset, reader="none", picture_reader="cnn", loss="pairwise-hinge", rate=0.002, dropout=0.1
):
    name = "pairwise-cnn"
    summary = "`image-cnn` with a hinge loss that ranks each of a post's tags above every other tag."
    card = Card(
        f"{_PERMLP_BASELINE} It ignores the user.",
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
    summary = "One hidden tanh layer over a picture's colour moments, with an exponential pairwise loss."
    card = Card(
        f"{_PERMLP_BASELINE} It ignores the user. To use a histogram, set `picture_reader=colour-histogram`.",
        "Zhang and Zhou, 2006: Multilabel neural networks with applications to functional genomics and "
        "text categorization",
    )
