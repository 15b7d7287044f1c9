"""The base class of the network's parts, and their registry."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import ClassVar, NamedTuple

import numpy as np

from tagwright.arrays import Array, Offsets
from tagwright.core.dataset import Dataset
from tagwright.kernels.sparse import Csr
from tagwright.methods.base import Need
from tagwright.methods.published.neural import parts
from tagwright.methods.published.neural.inputs import Batch, Inputs, Sizes
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.trainer.lazy_torch import Module, Tensor, torch

SLOTS = ("picture_reader", "clip_reader", "reader", "tag_module", "user_module", "picture_fusion", "fusion")
"""The settings that select a part."""
INPUT_SLOTS = ("picture_reader", "clip_reader", "reader", "user_module")
"""Those whose part reads the post. The value `none` leaves such a slot empty."""

_MEDIA_SAMPLE_SIZE = 1000
_registry: dict[str, dict[str, type["Part"]]] = {slot: {} for slot in SLOTS}


class Encoding(NamedTuple):
    """What an encoder makes of a batch: a state for each word, region or segment, and their summary."""

    states: Tensor
    """(posts, length, width)"""
    mask: Tensor
    """(posts, length)"""
    pooled: Tensor
    """(posts, width)"""


@dataclass(frozen=True)
class TrainingData:
    """What a part may look at before training starts."""

    dataset: Dataset
    inputs: Inputs
    train_rows: Offsets
    """The rows that are not held out for validation."""
    tags: Csr
    """(posts, tags), with empty rows for the validation posts."""
    tag_words: Csr
    """(tags, words): the words of each tag's name. It is empty unless a part `reads_tag_names`."""
    random: np.random.Generator

    def sample_media(self, view: str) -> Tensor:
        """Return a media view for a random sample of the training posts that have the medium."""
        records = self.inputs.media[view]
        rows = self.train_rows[records.present[self.train_rows]]
        return torch.tensor(records.read(self.random.permutation(rows)[:_MEDIA_SAMPLE_SIZE])).float()


class Part(Module):
    """A PyTorch module that a setting can select.

    To add one, subclass the base class of its slot in any file of this folder, and give it a `name`:

        class MaxPooling(TextEncoder):
            name = "max"  # Selected by reader=max.

            def build(self, settings, sizes):
                self.linear = nn.Linear(sizes.word_width, settings.width)

            def forward(self, embedded, batch):
                states = self.linear(embedded)
                return Encoding(states, batch.mask, masked_max(states, batch.mask))

    Take `torch` and `nn` from `lazy_torch`. A part's attributes name its weights in the model file, so
    renaming one in a released part needs a line in `weights.STORED_NAMES`.
    """

    slot: ClassVar[str]
    """The setting that selects among parts of this kind."""
    name: ClassVar[str]
    """The value of that setting which selects this part."""
    media_views: ClassVar[tuple[str, ...]] = ()
    """The views that it reads from `Batch.media`."""
    needs: ClassVar[tuple[Need, ...]] = ()
    """What the training data must have."""
    reads_tag_names: ClassVar[bool] = False
    """Whether the words of the tags' names must have embeddings."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            taken = _registry[cls.slot].setdefault(cls.name, cls)
            if taken is not cls:
                raise TypeError(f"{cls.slot}={cls.name} already selects {taken.__name__}; use another name")

    @classmethod
    def needs_for(cls, settings: NetworkSettings) -> tuple[Need, ...]:
        return cls.needs

    @classmethod
    def check(cls, settings: NetworkSettings) -> None:
        """Raise `SettingsError` if this part cannot work with the other settings."""

    @classmethod
    def footprint(cls, settings: NetworkSettings, batch_size: int, n_tags: int) -> int:
        """Estimate how many floats it adds to a training step, beyond those of a plain network."""
        return 0

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__()
        self.settings, self.sizes = settings, sizes
        self.build(settings, sizes)

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        """Create the layers. Their order decides which random initial weights a seed gives each."""

    def prepare(self, data: TrainingData) -> None:
        """Fill the buffers from the data, or pretrain. This runs once, before training."""

    def refresh(self, encode_posts: Callable[[], Tensor]) -> None:
        """Update the buffers that depend on the weights. This runs before training and after each epoch.

        Args:
            encode_posts: Computes the current (posts, width) vectors of all the dataset's posts.
        """

    def rate_factor(self, attribute: str) -> float:
        """Return the factor on the learning rate for the weights of one of its attributes."""
        return 1.0

    def auxiliary_loss(self, batch: Batch) -> Tensor | float:
        """Return a term to add to the training loss."""
        return 0.0

    def declare_buffers(self, *names: str) -> None:
        """Register buffers that are stored with the weights, but get their shapes from the data."""
        for name in names:
            self.register_buffer(name, torch.empty(0))

    def fill_buffers(self, **arrays: Array) -> None:
        for name, values in arrays.items():
            setattr(self, name, torch.tensor(values))


def part_names(slot: str) -> tuple[str, ...]:
    """Return the values that a slot's setting allows: `none` first, and the rest in alphabetical order."""
    _import_parts()
    names = {*_registry[slot], *(["none"] if slot in INPUT_SLOTS else [])}
    return tuple(sorted(names, key=lambda name: (name != "none", name)))


def selected_parts(settings: NetworkSettings) -> dict[str, type[Part]]:
    """Return the class that the settings select for each slot, leaving out the empty slots."""
    _import_parts()
    names = {slot: getattr(settings, slot) for slot in SLOTS}
    return {slot: _registry[slot][name] for slot, name in names.items() if name in _registry[slot]}


def selected_media_views(settings: NetworkSettings) -> tuple[str, ...]:
    return tuple(view for part in selected_parts(settings).values() for view in part.media_views)


@cache
def _import_parts() -> None:
    for module in pkgutil.iter_modules(parts.__path__):
        import_module(f"{parts.__name__}.{module.name}")
