"""A post's sight and its sound, each as one vector, in a space that is fitted to the training posts."""

from collections.abc import Callable
from typing import Annotated, NamedTuple

import numpy as np

from tagwright.arrays import Floats, Stored
from tagwright.core.dataset import Dataset
from tagwright.features.media.acoustics import N_GLOBAL_FEATURES
from tagwright.features.media.base import SOUND, VISION_VIEWS
from tagwright.kernels.linalg import l2_normalise


class Space(NamedTuple):
    centre: Annotated[Floats, Stored("centre")]
    scales: Annotated[Floats, Stored("scales")]

    def placed(self, vectors: Floats) -> Floats:
        """At length 1, but for zeros."""
        if vectors.shape[1] != len(self.centre):  # No query has the medium, or no training post had it.
            return np.zeros((len(vectors), len(self.centre)), np.float32)
        return l2_normalise((vectors - self.centre) * self.scales * vectors.any(1, keepdims=True))


class Sense(NamedTuple):
    views: tuple[str, ...]
    summarise: Callable[[Floats], Floats]
    in_one_unit: bool
    """If not, each entry is scaled by its spread."""

    def vectors(self, posts: Dataset) -> Floats:
        """Zeros for a post that lacks the medium."""
        found = [posts.views[name].map_chunks(self.summarise) for name in self.views if name in posts.views]
        vectors: Floats = np.sum(found, 0) if found else np.zeros((len(posts), 1), np.float32)
        return vectors

    def fitted(self, posts: Dataset) -> tuple[Space, Floats]:
        """With the posts' places in it."""
        vectors = self.vectors(posts)
        present = vectors[vectors.any(1)]
        # A little short of the mean, or a lone post would be at the centre and have no direction.
        centre = present.sum(0) / np.float32(len(present) + 0.01)
        plain = self.in_one_unit or not len(present)
        space = Space(centre, np.ones_like(centre) if plain else 1 / (present.std(0) + np.float32(0.01)))
        return space, space.placed(vectors)


def _whole_and_regions(records: Floats) -> Floats:
    vectors = records.mean(1) if records.ndim == 4 else records
    return l2_normalise(np.concatenate([vectors[:, 0], vectors[:, 1:].mean(1)], 1))


SIGHT = Sense(VISION_VIEWS, _whole_and_regions, True)
HEARING = Sense((SOUND,), lambda records: records[:, :N_GLOBAL_FEATURES].copy(), False)
