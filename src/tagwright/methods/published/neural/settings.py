"""The settings of the trainer, and of the composable network."""

from typing import Annotated, Literal

from pydantic import Field

from tagwright.features.media import pictures
from tagwright.methods.settings import Among, Between, Settings

_MIN_EPOCHS, _MAX_EPOCHS = 4, 40

Dropout = Annotated[
    float,
    Between(0.0, 0.6),
    Field(ge=0, lt=1, description="The share of units that dropout turns off in each training step."),
]


class TrainerSettings(Settings):
    """The settings of every method that is trained by `Trainer`."""

    passes: int | None = Field(
        None,
        ge=1,
        le=1000,
        description="The maximum number of epochs. By default it is 4 to 40, and higher for fewer posts.",
    )
    patience: int = Field(
        3, ge=1, description="Training stops after this many epochs without a gain on the validation posts."
    )
    rate: Annotated[float, Between(3e-4, 2e-2, log=True)] = Field(
        0.005,
        gt=0,
        le=1,
        description="Adam's peak learning rate. It warms up briefly, and then falls linearly to 0.",
    )
    batch: int | None = Field(
        None,
        ge=2,
        le=65_536,
        description="The number of posts in a batch. By default it is 16 to 256, and higher for more posts.",
    )
    negatives: int = Field(
        2048,
        ge=1,
        description="The number of tags that a training step samples as negatives, if there are more.",
    )
    dropout: Dropout = 0.3

    def batch_size(self, n_posts: int) -> int:
        return self.batch or min(max(n_posts // 200, 16), 256)

    def n_epochs(self, n_posts: int, example_budget: int) -> int:
        """Return `passes`, or else the number of epochs that shows about `example_budget` posts in all."""
        return self.passes or min(max(round(example_budget / max(n_posts, 1)), _MIN_EPOCHS), _MAX_EPOCHS)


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
