"""The composable network as a method. A preset is a subclass with a name, a card and its own defaults."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import numpy as np

from tagwright.arrays import Stored
from tagwright.core.dataset import Dataset
from tagwright.core.extras import require_extra
from tagwright.core.pytorch import Weights
from tagwright.core.runtime import Runtime
from tagwright.core.strings import KeyIndex
from tagwright.features.media.choice import COLOURS, CROPS, FRAMES, PICTURE, SOUND
from tagwright.methods.base import ENCODER, HIERARCHY, TEXT, Footprint, Need, any_field, any_media
from tagwright.methods.exhaustive import ExhaustiveMethod, ScoreTables
from tagwright.methods.published.neural.lexicon import Lexicon
from tagwright.methods.published.neural.settings import NetworkSettings, with_defaults
from tagwright.methods.published.neural.sizes import Sizes

if TYPE_CHECKING:
    from tagwright.methods.published.neural.network import Network

_QUERIES_AT_ONCE = 64
_ON_A_HIERARCHY = ("chained-hierarchy", "hyperbolic")
_USERS = any_field("user")
_PICTURES, _CLIPS = any_media("pictures", PICTURE, CROPS, COLOURS), any_media("video or sound", FRAMES, SOUND)


@dataclass(frozen=True)
class Preset(ExhaustiveMethod):
    Settings: ClassVar[type[NetworkSettings]]
    extra = "neural"

    settings: NetworkSettings
    lexicon: Annotated[Lexicon, Stored("lexicon")]
    users: Annotated[KeyIndex, Stored("users")]
    sizes: Annotated[Sizes, Stored("sizes")]
    weights: Annotated[Weights, Stored("weights")]

    def __init_subclass__(cls, **defaults: Any) -> None:
        cls.Settings = with_defaults(defaults)
        # Under this name it is sent to the processes of `compare` and `tune`.
        cls.Settings.__module__, cls.Settings.__qualname__ = cls.__module__, f"{cls.__name__}.Settings"
        settings = NetworkSettings.model_construct(**defaults)
        cls.views, cls.needs = cls.views_for(settings), cls.needs_for(settings)

    @classmethod
    def views_for(cls, settings: NetworkSettings) -> tuple[str, ...]:
        return ("tokens", "dense", *settings.media_views())

    @classmethod
    def needs_for(cls, settings: NetworkSettings) -> tuple[Need, ...]:
        wanted = {
            _PICTURES: settings.picture_reader != "none",
            _CLIPS: settings.clip_reader != "none",
            TEXT: settings.reader != "none" and settings.clip_reader == "none",
            HIERARCHY: settings.tag_module in _ON_A_HIERARCHY,
            _USERS: settings.user_module != "none",
            ENCODER: settings.reader == settings.user_module == "none" and not settings.media_views(),
        }
        return tuple(need for need, applies in wanted.items() if applies)

    @classmethod
    def footprint(cls, dataset: Dataset, settings: NetworkSettings, runtime: Runtime) -> Footprint:
        batch, tags = settings.batch_for(len(dataset)), dataset.tags.width
        by_word = min(tags, settings.negatives + 4 * batch) * (settings.tag_module != "none")
        step = batch * (
            settings.words * (40 * settings.width + 8 * by_word) + 8 * min(tags, settings.negatives)
        )
        tables = 6 * (50_000 * settings.word_width + 2 * (tags + 12 * settings.width) * settings.width)
        return Footprint(
            4 * (step + tables + 2 * len(dataset) * settings.width), "lower batch, words or width"
        )

    @classmethod
    def fit(cls, dataset: Dataset, settings: NetworkSettings, runtime: Runtime) -> Self:
        # Imported here, because it brings in PyTorch.
        from tagwright.methods.published.neural.course import trained

        return cls(settings, *trained(cls.name, dataset, settings, runtime))

    @cached_property
    def network(self) -> "Network":
        require_extra("neural", f"a {self.name} model", "torch")
        from tagwright.methods.published.neural.network import Network
        from tagwright.methods.published.neural.weights import restore_module

        return restore_module(lambda: Network(self.settings, self.sizes), self.weights)

    def score_tables(self, queries: Dataset) -> ScoreTables:
        network = self.network
        from tagwright.methods.published.neural.inputs import Inputs
        from tagwright.methods.published.neural.weights import inference

        inputs = Inputs.of(queries, self.lexicon, self.users, self.settings, self.sizes)
        order = np.argsort(inputs.sequences.lengths(), kind="stable")
        scores = np.empty((len(queries), self.sizes.tags), np.float32)
        with inference():
            for start in range(0, len(order), _QUERIES_AT_ONCE):
                rows = order[start : start + _QUERIES_AT_ONCE]
                scores[rows] = network.scores(inputs.batch(rows, network.embeddings)).numpy()
        return {"score": scores}
