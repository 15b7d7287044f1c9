"""What every method is, and all that the rest of tagwright knows about one."""

import difflib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tagwright.arrays import Array, Arrays, Floats, Ids, from_arrays, to_arrays
from tagwright.core.dataset import Dataset
from tagwright.core.jobs.runtime import Runtime
from tagwright.core.metrics.held_out import HeldOut
from tagwright.core.ranking import Ranking
from tagwright.errors import SettingsError
from tagwright.features.encoders.choice import EncoderChoice
from tagwright.features.media.choice import DEFAULT_ENCODER
from tagwright.methods.card import Card
from tagwright.methods.evidence import Advice, as_table, every_pair, scores_in, standing_in
from tagwright.methods.grounds import Grounds
from tagwright.methods.needs import Need
from tagwright.methods.ranges import Range

ENCODER_SETTINGS = ("encoder", "static", "finetune", "encoder_tokens")

Untagged = Literal["auto", "unknown", "none"]


class Settings(BaseModel):
    """A method's settings. Every field is public: `--set` accepts it and `tagwright methods` describes it."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    denoise: bool = Field(False, description="Whether to give no weight to tags that an audit doubts.")
    untagged: Untagged = Field(
        "auto",
        description="What a post without tags means: unknown (not tagged yet), none (no tag fits), or auto.",
    )
    encoder: str = Field("", description="A pretrained encoder: a name on Hugging Face, or a folder.")
    static: bool = Field(False, description="Whether to use the encoder's static form, which is far faster.")
    finetune: bool = Field(False, description="Whether to fine-tune the encoder's top layers on the tags.")
    encoder_tokens: int | None = Field(
        None,
        ge=8,
        le=8192,
        description="How many tokens of a post it reads. By default, fewer for more posts.",
    )
    vision_encoder: str = Field(
        "",
        description=f"The encoder of pictures and clips: a name or a folder. By default, {DEFAULT_ENCODER}.",
    )

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """From values or their spellings on a command line."""
        try:
            settings = cls.model_validate(dict(values))
        except ValidationError as error:
            problem = error.errors()[0]
            key = ".".join(map(str, problem["loc"]))
            if problem["type"] != "extra_forbidden":
                raise SettingsError(f"setting {key}={problem['input']}: {problem['msg'].lower()}") from None
            raise SettingsError(f"unknown setting {key!r}; {choices(key, list(cls.model_fields))}") from None
        settings._check_encoder()
        return settings

    def encoder_choice(self) -> EncoderChoice | None:
        choice = EncoderChoice(self.encoder, self.static, self.finetune, self.encoder_tokens)
        return choice if self.encoder else None

    def _check_encoder(self) -> None:
        for key in ENCODER_SETTINGS:
            if getattr(self, key) and not self.encoder:
                raise SettingsError(f"{key} is a setting of the encoder; name one with --encoder")
        if self.static and self.finetune:
            raise SettingsError("a static encoder has no layers to tune; leave out static or finetune")
        if self.denoise and self.finetune:
            raise SettingsError(
                "denoise cannot judge tags that the encoder has learnt; "
                "leave out one of denoise and finetune, or correct the data with `tagwright audit` first"
            )

    @classmethod
    def ranges(cls) -> dict[str, Range]:
        """The settings that are worth tuning, by the key that `--set` takes."""
        fields = cls.model_fields.items()
        return {key: note for key, field in fields for note in field.metadata if isinstance(note, Range)}


class Footprint(NamedTuple):
    bytes: float
    """Roughly the most that training holds at once, beside the data set."""
    remedy: str
    """Which settings to lower, or what to use instead."""


def choices(wrong: str, names: list[str]) -> str:
    """The remedy for a name that is not among `names`."""
    if close := difflib.get_close_matches(wrong, names, n=1):
        return f"did you mean {close[0]!r}?"
    return f"choose from {', '.join(names)}" if names else "there are none"


@dataclass(frozen=True)
class Method(ABC):
    """A fitted, immutable model. A subclass is a frozen dataclass whose fields are its state."""

    name: ClassVar[str]
    summary: ClassVar[str]
    card: ClassVar[Card]
    Settings: ClassVar[type[Settings]]
    views: ClassVar[tuple[str, ...]] = ()
    """The views that it reads from a dataset."""
    needs: ClassVar[tuple[Need, ...]] = ()
    """Without these it is refused. `fit` must still cope, because a fold may lack what the whole data has."""
    needs_posts: ClassVar[bool] = True
    """False where a vocabulary alone is enough to suggest from."""
    counts_features: ClassVar[bool] = False
    """True where it asks which features a post has, which is futile with an encoder's: each post has all."""
    portable: ClassVar[bool] = False
    """True where some of its training can go to a cluster."""
    holds_out: ClassVar[bool] = False
    """True where it measures itself on held-out posts. It then gets every post, with `Dataset.raw_tags`."""
    extra: ClassVar[str] = ""
    """The optional libraries that it trains with."""
    most_doubt: ClassVar[float] = 0.08
    """`denoise` keeps tags up to this. Low, as a right tag that its post hardly supports teaches little."""

    settings: Any

    @classmethod
    def views_with(cls, settings: Any) -> tuple[str, ...]:
        return cls.views

    @classmethod
    def needs_with(cls, settings: Any) -> tuple[Need, ...]:
        return cls.needs

    @classmethod
    def unmet_need(cls, dataset: Dataset, settings: Any) -> Need | None:
        return next((need for need in cls.needs_with(settings) if not need.met(dataset)), None)

    @classmethod
    def footprint(cls, dataset: Dataset, settings: Any, runtime: Runtime) -> Footprint | None:
        """None where training needs no more than a few copies of the data set."""
        return None

    @classmethod
    @abstractmethod
    def fit(cls, dataset: Dataset, settings: Any, runtime: Runtime) -> Self:
        """Learn from tagged posts."""

    @abstractmethod
    def rank(self, queries: Dataset, k: int, runtime: Runtime) -> Ranking:
        """The best `k` tags for each query, with scores in [0, 1]. A result depends on its row alone."""

    def score(self, queries: Dataset, tags: Ids, runtime: Runtime) -> Floats:
        """(queries, tags): the scores of the given distinct tags, wherever they would rank."""
        pairs = every_pair(len(queries), tags)
        ranking = self.rank(queries, len(queries.vocabulary), runtime)
        return as_table(scores_in(ranking, pairs), len(queries), tags)

    def consult(self, queries: Dataset, k: int, runtime: Runtime) -> Advice:
        """What it has to say as a source of `auto`."""
        ranking = self.rank(queries, k, runtime)
        return Advice(ranking, lambda pairs: standing_in(ranking, pairs))

    def grounds(self, query: Dataset, tags: Ids, runtime: Runtime) -> list[Grounds]:
        """For one query: the training posts behind each of the given tags."""
        return [Grounds()] * len(tags)

    def held_out(self) -> HeldOut | None:
        """How it did on training posts that it did not learn from, if it kept any apart."""
        return None

    def state(self) -> dict[str, Array]:
        return to_arrays(self, omit=("settings",))

    @classmethod
    def restore(cls, settings: Any, state: Arrays) -> Self:
        return from_arrays(cls, state, settings=settings)
