"""The settings of the composable network."""

from typing import Annotated, Literal

from pydantic import Field

from tagwright.features.media import pictures
from tagwright.methods.settings import Among
from tagwright.methods.trainer.settings import TrainerSettings


class NetworkSettings(TrainerSettings):
    """The settings of the composable network.

    Those that select a part are plain strings here. `Preset.Settings` limits each to the names of the
    registered parts, and adds the names to its description.
    """

    reader: str = Field("cnn", description="The network's encoder of a post's words.")
    fusion: str = Field("concat", description="How a pretrained encoder's vector joins the network's own.")
    picture_reader: str = Field("none", description="The network's encoder of a post's picture.")
    picture_fusion: str = Field("concat", description="How the picture is combined with the words.")
    side: int = Field(
        50, ge=24, le=pictures.CROP_SIDE, description="The width and height of a picture's crops, in pixels."
    )
    clip_reader: str = Field("none", description="The network's encoder of a clip's frames and sound.")
    coattention: bool = Field(
        False, description="Whether a clip's frames, sound and words attend to each other."
    )
    user_module: str = Field("none", description="How the network models the user.")
    tag_module: str = Field("none", description="How the network scores tags from a post's vector.")
    head: Literal["softmax", "sigmoid"] = Field(
        "softmax", description="Whether tags compete for a post (softmax) or are scored apart (sigmoid)."
    )
    loss: Literal["cross-entropy", "bpr", "pairwise-hinge", "bp-mll"] = Field(
        "cross-entropy",
        description="The training loss: cross-entropy, or one of the pairwise losses bpr, pairwise-hinge "
        "and bp-mll.",
    )
    rivals: int | None = Field(
        None,
        ge=1,
        le=10_000,
        description="The number of negative tags that a pairwise loss samples for each post. By default it "
        "uses all of a step's.",
    )
    adversarial: float = Field(
        0,
        ge=0,
        le=100,
        description="The weight of an adversarial loss, in which a discriminator tells predicted tag sets "
        "from true ones.",
    )
    width: Annotated[int, Among((64, 128, 256, 512))] = Field(
        128, ge=8, le=4096, multiple_of=8, description="The number of hidden units."
    )
    words: int = Field(128, ge=2, le=2048, description="The number of words read from the start of a post.")
    word_width: int = Field(
        100, ge=1, le=4096, description="The size of a word embedding, unless word_vectors decides it."
    )
    word_vectors: str = Field(
        "",
        description="Pretrained vectors to start the word embeddings from: a GloVe or word2vec text file in "
        "UTF-8, which may be gzipped, or an encoder's name or folder. Words that it lacks start at random. "
        "The model keeps the embeddings, so only retraining needs the source again.",
    )
    freeze_words: bool = Field(False, description="Whether the word embeddings keep their initial values.")
