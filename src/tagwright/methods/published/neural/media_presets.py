"""The published networks for pictures, for pictures with text, and for clips."""

from tagwright.methods.base import Card
from tagwright.methods.published.neural.preset import Preset

_FROM_SCRATCH = (
    "It learns from small crops, with no pretrained model, so it is far less accurate than `auto`."
)
_REGIONS = "The regions are the vision encoder's, three by three, with its vector for the whole as a tenth."
_SEGMENTS = (
    "Frames go through the vision encoder. A segment of sound is the mean and spread of its mel spectrum, in "
    "place of VGGish's vector."
)


class ImageCnn(Preset, reader="none", picture_reader="cnn", rate=0.002, dropout=0.1):
    name = "image-cnn"
    summary = "Three convolutions over a crop of the picture. A score is the mean over three crops."
    card = Card(
        f"Choose it as the baseline on pixels. {_FROM_SCRATCH}",
        "Nguyen and others, 2017: Personalized deep learning for tag recommendation",
    )


class ImageAutoencoder(Preset, reader="none", picture_reader="autoencoder", rate=0.002):
    name = "image-autoencoder"
    summary = "Tags from the code of a convolutional autoencoder."
    card = Card(
        f"Choose it to compare with the paper. {_FROM_SCRATCH}",
        "Zuin and others, 2020: Automatic tag recommendation for painting artworks using diachronic "
        "descriptions",
        (
            "It first learns to draw the training pictures, at 16 by 16 pixels, and goes on doing so while "
            "it learns the tags.",
        ),
    )


class ResnetAdversarial(
    Preset, reader="none", picture_reader="resnet", head="sigmoid", adversarial=0.1, rate=0.002, dropout=0.1
):
    name = "resnet-adversarial"
    summary = "A residual network whose predictions must also pass for a true set of tags."
    card = Card(
        f"Choose it to compare with the paper. {_FROM_SCRATCH}",
        "Quintanilla and others, 2020: Adversarial learning for personalized tag recommendation",
        (
            "The network has two residual blocks. `picture_reader=encoder` with "
            "`vision_encoder=microsoft/resnet-50` gives it the paper's, frozen.",
            "The discriminator and the network each have their own loss, but move in the same step.",
        ),
    )


class Concat(Preset, reader="mean", picture_reader="encoder", rate=0.002):
    name = "concat"
    summary = "A picture's vector beside what two dense layers make of the text."
    card = Card(
        "Choose it as the baseline for pictures with captions.",
        "Rawat and Kankanhalli, 2016: ConTagNet: exploiting user context for image tag recommendation",
        ("The context is the post's words, and the picture's vector is the vision encoder's.",),
    )


class AlternatingCoattention(
    Preset, reader="bilstm", picture_reader="encoder", picture_fusion="alternating", rate=0.002
):
    name = "alternating-coattention"
    summary = "The text chooses among a picture's regions, and those choose among the words."
    card = Card(
        "Choose it where a caption says which part of the picture matters.",
        "Zhang and others, 2017: Hashtag recommendation for multimodal microblog using co-attention network",
        (_REGIONS, "The guide is added inside the tanh, since beside it, it would cancel in the softmax."),
    )


class ParallelCoattention(
    Preset, reader="bilstm", picture_reader="encoder", picture_fusion="parallel", rate=0.002
):
    name = "parallel-coattention"
    summary = "Regions and words are weighed at once, by how well each goes with each."
    card = Card(
        "Choose it where the picture and the caption explain each other.",
        "Zhang and others, 2019: Hashtag recommendation for photo sharing services",
        (_REGIONS, "The paper's model of the user is left to `user_module`."),
    )


class VideoConcat(Preset, reader="mean", clip_reader="concat", rate=0.001):
    name = "video-concat"
    summary = "Eight frames, eight segments of sound and the text, side by side in one dense layer."
    card = Card(
        "Choose it as the baseline for clips. A clip may lack sound or text.",
        "Wei and others, 2019: Personalized hashtag recommendation for micro-videos",
        (_SEGMENTS, "The paper's graph of users is left to `user_module`."),
    )


class ParallelLstm(Preset, reader="mean", clip_reader="lstm", rate=0.001):
    name = "parallel-lstm"
    summary = "An LSTM with attention for each of a clip's frames, sound and words."
    card = Card(
        "Choose it where the order of a clip's events matters. `coattention=true` also lets each of the "
        "three attend to the others.",
        "Li and others, 2019: Long-tail hashtag recommendation for micro-videos with graph convolutional "
        "network",
        (_SEGMENTS, "The attention's query is learnt, and the three results are joined."),
    )
