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

    patience: int = Field(
        3,
        ge=0,
        description="Training stops after this many epochs without a gain on the validation posts. With 0, "
        "no posts are held out and every epoch is run.",
    )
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
    title_weight: float = Field(
        1,
        gt=0,
        le=100,
        description="The factor on the embeddings of a title's words, and of a question's options.",
    )
    word_width: int = Field(
        100,
        ge=1,
        le=4096,
        description="The size of a word embedding. Wider word_vectors are cut to their principal components, "
        "and narrower ones keep their size.",
    )
    word_vectors: str = Field(
        "",
        description="Pretrained vectors to start the word embeddings from: a GloVe or word2vec text file in "
        "UTF-8, which may be gzipped, or an encoder's name or folder. Words that it lacks start at random. "
        "They are decorrelated, and those of common words are shortened. If only words are read and there "
        "is no tag module, each tag starts from its name. "
        "The model keeps the embeddings, so only retraining needs the source again.",
    )
    freeze_words: bool = Field(False, description="Whether the word embeddings keep their initial values.")
