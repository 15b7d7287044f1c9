"""The composable network as a method."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, create_model

from tagwright.arrays import Stored
from tagwright.core.dataset import Dataset
from tagwright.core.extras import require_extra
from tagwright.core.pytorch import Weights
from tagwright.core.runtime import Runtime
from tagwright.core.strings import KeyIndex
from tagwright.errors import SettingsError
from tagwright.methods.base import ENCODER, ExhaustiveMethod, Footprint, Need, ScoreTables
from tagwright.methods.published.neural.inputs import MAX_WORDS, Inputs, Sizes, WordVocabulary
from tagwright.methods.published.neural.parts.base import (
    INPUT_SLOTS,
    SLOTS,
    part_names,
    selected_media_views,
    selected_parts,
)
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.settings import format_setting

if TYPE_CHECKING:
    from tagwright.methods.published.neural.network import Network

_INFERENCE_BATCH = 64


class _CheckedSettings(NetworkSettings):
    with_word_vectors: ClassVar[Mapping[str, Any]] = {}
    """The defaults that differ when `word_vectors` is set."""

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        if values.get("word_vectors"):
            # Another tag module may have a head of its own.
            keys = cls.with_word_vectors.keys() - (
                {"head"} if values.get("tag_module", "none") != "none" else set()
            )
            values = {**{key: cls.with_word_vectors[key] for key in keys}, **values}
        settings = super().parse(values)
        for part in selected_parts(settings).values():
            part.check(settings)
        if settings.coattention and settings.clip_reader == "none":
            raise SettingsError(
                "coattention is for a clip_reader; for a picture, set picture_fusion=parallel"
            )
        return settings


def _make_settings(
    defaults: Mapping[str, Any], with_word_vectors: Mapping[str, Any]
) -> type[NetworkSettings]:
    """Return the network's settings with these defaults, and with the registered parts as choices."""
    fields = NetworkSettings.model_fields
    changes: dict[str, Any] = {
        key: (Annotated[fields[key].annotation, fields[key]], default) for key, default in defaults.items()
    }
    for slot in SLOTS:
        names, default = part_names(slot), defaults.get(slot, fields[slot].default)
        description = f"{fields[slot].description} One of: {', '.join(names)}."
        changes[slot] = (Literal[names], Field(default, description=description))
    if with_word_vectors:
        listed = ", ".join(format_setting(*pair) for pair in with_word_vectors.items())
        description = f"{fields['word_vectors'].description} With them, the defaults become: {listed}."
        changes["word_vectors"] = (str, Field("", description=description))
    settings = create_model("Settings", __base__=_CheckedSettings, **changes)
    settings.with_word_vectors = with_word_vectors
    return settings


@dataclass(frozen=True)
class Preset(ExhaustiveMethod):
    """The network with a choice of default settings, which a subclass gives as class keywords.

        class Han(Preset, reader="han"):
            name = "han"
            summary = "..."
            card = Card(...)

    Its views, needs and memory estimate follow from the parts that the settings select. The keyword
    `with_word_vectors` gives the defaults that differ when the setting `word_vectors` is given.
    """

    Settings = _make_settings({}, {})
    extra = "neural"

    settings: NetworkSettings
    words: Annotated[WordVocabulary, Stored("lexicon")]
    users: Annotated[KeyIndex, Stored("users")]
    sizes: Annotated[Sizes, Stored("sizes")]
    weights: Annotated[Weights, Stored("weights")]

    def __init_subclass__(cls, with_word_vectors: Mapping[str, Any] | None = None, **defaults: Any) -> None:
        cls.Settings = _make_settings(defaults, with_word_vectors or {})
        # Pickle finds the class by this name, when settings go to the workers of `compare` and `tune`.
        cls.Settings.__module__, cls.Settings.__qualname__ = cls.__module__, f"{cls.__name__}.Settings"
        settings = cls.Settings.model_construct()
        cls.views, cls.needs = cls.views_for(settings), cls.needs_for(settings)

    @classmethod
    def views_for(cls, settings: NetworkSettings) -> tuple[str, ...]:
        return ("tokens", "dense", *selected_media_views(settings))

    @classmethod
    def needs_for(cls, settings: NetworkSettings) -> tuple[Need, ...]:
        parts = selected_parts(settings)
        needs = tuple(need for part in parts.values() for need in part.needs_for(settings))
        # If no part reads the post, a pretrained encoder's vector is the only input.
        return (*needs, ENCODER) if parts.keys().isdisjoint(INPUT_SLOTS) else needs

    @classmethod
    def footprint(cls, dataset: Dataset, settings: NetworkSettings, runtime: Runtime) -> Footprint:
        batch_size, n_tags, width = settings.batch_size(len(dataset)), dataset.tags.width, settings.width
        activations = batch_size * (40 * settings.words * width + 8 * min(n_tags, settings.negatives))
        for part in selected_parts(settings).values():
            activations += part.footprint(settings, batch_size, n_tags)
        # Training holds about six floats for each weight: its gradient, Adam's moments and copies.
        weights = 6 * (MAX_WORDS * settings.word_width + 2 * (n_tags + 12 * width) * width)
        post_vectors = 2 * len(dataset) * width
        return Footprint(4 * (activations + weights + post_vectors), "lower batch, words or width")

    @classmethod
    def fit(cls, dataset: Dataset, settings: NetworkSettings, runtime: Runtime) -> Self:
        # Imported here and below, because these modules import PyTorch.
        from tagwright.methods.published.neural.network import train_network

        return cls(settings, *train_network(cls.name, dataset, settings, runtime))

    @cached_property
    def network(self) -> "Network":
        """The PyTorch module, which is built from the stored weights on first use."""
        require_extra("neural", f"a {self.name} model", "torch")
        from tagwright.methods.published.neural.network import Network
        from tagwright.methods.trainer.weights import restore_module

        return restore_module(lambda: Network(self.settings, self.sizes), self.weights)

    def inputs(self, posts: Dataset) -> Inputs:
        media_views = selected_media_views(self.settings)
        return Inputs.from_dataset(
            posts, self.words, self.users, self.sizes, self.settings.words, media_views
        )

    def score_tables(self, queries: Dataset) -> ScoreTables:
        network, inputs = self.network, self.inputs(queries)
        from tagwright.methods.trainer.weights import inference

        by_length = np.argsort(inputs.sequences.lengths(), kind="stable")
        scores = np.empty((len(queries), self.sizes.n_tags), np.float32)
        with inference():
            for start in range(0, len(by_length), _INFERENCE_BATCH):
                rows = by_length[start : start + _INFERENCE_BATCH]
                scores[rows] = network.scores(inputs.batch(rows, network.word_embeddings)).numpy()
        return {"score": scores}
