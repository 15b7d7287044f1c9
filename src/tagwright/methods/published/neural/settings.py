"""The settings of the composable network. A preset is these with other defaults."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, create_model

from tagwright.errors import SettingsError
from tagwright.features.media import crops
from tagwright.features.media.choice import COLOURS, CROPS, FRAMES, PICTURE, SOUND
from tagwright.methods.settings import Among, Between, Settings

_FEWEST_PASSES, _MOST_PASSES = 4, 40

Dropout = Annotated[
    float, Between(0.0, 0.6), Field(ge=0, lt=1, description="The share of units that each step does without.")
]


class TrainerSettings(Settings):
    passes: int | None = Field(
        None, ge=1, le=1000, description="The most visits to each post. By default, more for fewer posts."
    )
    patience: int = Field(
        3, ge=1, description="It stops after so many passes without a gain on held-out posts."
    )
    rate: Annotated[float, Between(3e-4, 2e-2, log=True)] = Field(
        0.005, gt=0, le=1, description="Adam's learning rate, which falls to 0 over the passes."
    )
    batch: int | None = Field(
        None, ge=2, le=65_536, description="How many posts make a step. By default, more for more posts."
    )
    negatives: int = Field(
        2048, ge=1, description="With more tags than this, a step sees its posts' tags and so many others."
    )
    dropout: Dropout = 0.3

    def batch_for(self, posts: int) -> int:
        return self.batch or min(max(posts // 200, 16), 256)

    def passes_for(self, posts: int, visits: int) -> int:
        """By default, about so many `visits` in all."""
        return self.passes or min(max(round(visits / max(posts, 1)), _FEWEST_PASSES), _MOST_PASSES)


Reader = Literal[
    "none", "mean", "cnn", "trigger-cnn", "capsule", "topic-lstm", "cnn-lstm", "rcnn", "position-attention",
    "han", "bilstm",
]  # fmt: skip
UserModule = Literal[
    "none", "id", "node2vec", "autoencoder", "memory", "history-mlp", "item-tag-gcn", "personal"
]
TagModule = Literal[
    "none", "seq2seq", "chained-hierarchy", "tag-gcn", "label-attention", "hyperbolic", "user-specific",
    "mlp", "tanh-mlp",
]  # fmt: skip
PictureReader = Literal[
    "none", "cnn", "resnet", "autoencoder", "encoder", "colour-histogram", "colour-moments"
]
PictureFusion = Literal["concat", "alternating", "parallel"]
ClipReader = Literal["none", "concat", "lstm"]
Loss = Literal["cross-entropy", "bpr", "pairwise-hinge", "bp-mll"]

_WITH_THEIR_OWN_HEAD = ("seq2seq", "chained-hierarchy")
_PICTURE_VIEWS = {"encoder": PICTURE, "colour-histogram": COLOURS, "colour-moments": COLOURS}


def _one_of(names: Any) -> str:
    return ", ".join(names.__args__)


class NetworkSettings(TrainerSettings):
    reader: Reader = Field("cnn", description=f"What reads the words: {_one_of(Reader)}.")
    fusion: Literal["concat", "gate"] = Field(
        "concat", description="How an encoder's vector joins the reader's: concat or gate."
    )
    picture_reader: PictureReader = Field(
        "none", description=f"What sees a picture: {_one_of(PictureReader)}."
    )
    picture_fusion: PictureFusion = Field(
        "concat", description=f"How a picture joins the words: {_one_of(PictureFusion)}."
    )
    side: int = Field(50, ge=24, le=crops.SIDE, description="How many pixels a crop has across.")
    clip_reader: ClipReader = Field("none", description=f"What sees and hears a clip: {_one_of(ClipReader)}.")
    coattention: bool = Field(
        False, description="Whether a clip's frames, sound and words attend to each other."
    )
    user_module: UserModule = Field("none", description=f"What stands for the user: {_one_of(UserModule)}.")
    tag_module: TagModule = Field("none", description=f"What stands for the tags: {_one_of(TagModule)}.")
    head: Literal["softmax", "sigmoid"] = Field(
        "softmax", description="Whether tags compete for a post (softmax) or not (sigmoid)."
    )
    loss: Loss = Field("cross-entropy", description=f"What training lowers: {_one_of(Loss)}.")
    rivals: int | None = Field(
        None,
        ge=1,
        le=10_000,
        description="How many absent tags a loss on pairs draws for each post, if not all.",
    )
    adversarial: float = Field(
        0, ge=0, le=100, description="The weight of a discriminator's verdict in the loss."
    )
    width: Annotated[int, Among((64, 128, 256, 512))] = Field(
        128, ge=8, le=4096, multiple_of=8, description="How many hidden units there are."
    )
    words: int = Field(128, ge=2, le=2048, description="How many of a post's first words it reads.")
    word_width: int = Field(
        100, ge=1, le=4096, description="The length of word vectors that start at random."
    )
    word_vectors: str = Field(
        "",
        description="Where they start instead: a GloVe or word2vec text file, or an encoder.",
    )
    freeze_words: bool = Field(False, description="Whether the word vectors stay as they start.")

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        settings = super().parse(values)
        own_head = settings.tag_module in _WITH_THEIR_OWN_HEAD
        for key in ("loss", "adversarial"):
            if own_head and getattr(settings, key) != NetworkSettings.model_fields[key].default:
                raise SettingsError(
                    f"tag_module={settings.tag_module} has a loss of its own; leave out {key}"
                )
        if own_head and settings.head != cls.model_fields["head"].default:
            raise SettingsError(f"tag_module={settings.tag_module} has a head of its own; leave out head")
        if settings.fusion == "gate" and not settings.encoder:
            raise SettingsError("fusion joins an encoder's vector to the reader's; name one with --encoder")
        if settings.coattention and settings.clip_reader == "none":
            raise SettingsError(
                "coattention is for a clip_reader; for a picture, set picture_fusion=parallel"
            )
        return settings

    def picture_view(self) -> str | None:
        return None if self.picture_reader == "none" else _PICTURE_VIEWS.get(self.picture_reader, CROPS)

    def media_views(self) -> tuple[str, ...]:
        return (
            *filter(None, [self.picture_view()]),
            *((FRAMES, SOUND) if self.clip_reader != "none" else ()),
        )


def with_defaults(defaults: Mapping[str, Any]) -> type[NetworkSettings]:
    fields = NetworkSettings.model_fields
    changed: dict[str, Any] = {
        key: (Annotated[fields[key].annotation, fields[key]], value) for key, value in defaults.items()
    }
    return create_model("Settings", __base__=NetworkSettings, **changed)
