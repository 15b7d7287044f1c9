"""Kernel ridge regression from what a post shows, or how it sounds, to its tags."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Doubles, Floats, Ids, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.runtime import Runtime, limit_blas_threads
from tagwright.features.media.base import SOUND, VISION_VIEWS
from tagwright.kernels.linalg import dense_matmul
from tagwright.kernels.quantised import QuantisedVectors
from tagwright.kernels.sparse import Csr
from tagwright.methods.base import AUDIO, PICTURES, Card, Footprint
from tagwright.methods.exhaustive import ExhaustiveMethod, ScoreTables
from tagwright.methods.settings import Between, Settings
from tagwright.methods.sources.media.senses import HEARING, SIGHT, Sense, Space

_POSTS_AT_ONCE = 2048
_JITTER = 1e-4
"""Copies among the landmarks would make their kernel singular."""
_KNEE = 0.02
"""Below about this, a regression's value is bent to stay above 0."""

Sharpness = Annotated[
    float,
    Between(0.3, 8.0, log=True),
    Field(gt=0, le=50, description="How fast a training post's say falls as it is less alike."),
]
Ridge = Annotated[
    float,
    Between(0.01, 3.0, log=True),
    Field(ge=1e-3, le=1e3, description="The penalty on large weights. More suits noisier tags."),
]


class MediaClassifierSettings(Settings):
    sharpness: Sharpness = 2.0
    ridge: Ridge = 0.5
    landmarks: int = Field(
        5000, ge=1, le=50_000, description="The most training posts that it compares with."
    )
    tags: int = Field(4000, ge=1, description="How many of the commonest tags it learns.")


class SoundClassifierSettings(MediaClassifierSettings):
    sharpness: Sharpness = 1.0
    ridge: Ridge = 0.05


@dataclass(frozen=True)
class MediaClassifier(ExhaustiveMethod):
    sense: ClassVar[Sense]

    settings: MediaClassifierSettings
    space: Annotated[Space, Stored("space")]
    landmarks: Annotated[QuantisedVectors, Stored("landmarks")]
    tags: Annotated[Ids, Stored("tags")]
    shares: Annotated[Floats, Stored("shares")]
    """Of the posts that have each of the `tags`: what is left where no landmark is alike."""
    weights: Annotated[Floats, Stored("weights")]
    """(landmarks, tags)"""

    @classmethod
    def footprint(cls, dataset: Dataset, settings: MediaClassifierSettings, runtime: Runtime) -> Footprint:
        landmarks, tags = min(len(dataset), settings.landmarks), min(dataset.tags.width, settings.tags)
        return Footprint(8 * landmarks * (4 * landmarks + 3 * tags), "lower landmarks or tags")

    @classmethod
    def fit(cls, dataset: Dataset, settings: MediaClassifierSettings, runtime: Runtime) -> Self:
        space, placed = cls.sense.fitted(dataset)
        rows = np.flatnonzero(placed.any(1))
        given = dataset.tags.take(rows)
        uses = given.column_counts()
        tags = np.sort(np.argsort(-uses, kind="stable")[: min(settings.tags, np.count_nonzero(uses))])
        shares = (uses[tags] / max(len(rows), 1)).astype(np.float32)
        chosen = np.sort(runtime.random().permutation(rows)[: settings.landmarks])
        problem = _Problem(placed[rows], given.transpose().take(tags).transpose(), shares, settings)
        landmarks = QuantisedVectors.of(placed[chosen])
        with limit_blas_threads(), runtime.progress(f"Fitting {cls.name}", None):
            weights = problem.solved(landmarks).astype(np.float32, order="C")
        return cls(settings, space, landmarks, tags.astype(np.int32), shares, weights)

    def score_tables(self, queries: Dataset) -> ScoreTables:
        placed = self.space.placed(self.sense.vectors(queries))
        rows, scores = np.flatnonzero(placed.any(1)), np.zeros((len(queries), queries.tags.width), np.float32)
        alike = _kernel(QuantisedVectors.of(placed[rows]), self.landmarks, self.settings.sharpness)
        values = dense_matmul(alike, self.weights) + self.shares
        bent = (values + np.hypot(values, _KNEE)) / 2
        scores[np.ix_(rows, self.tags)] = bent / (1 + bent**4) ** 0.25
        return {"score": scores}


@dataclass(frozen=True)
class _Problem:
    posts: Floats
    given: Csr
    shares: Floats
    settings: MediaClassifierSettings

    def solved(self, landmarks: QuantisedVectors) -> Doubles:
        """Exactly where every post is a landmark, and else by Nyström's method."""
        from scipy.linalg import cho_factor, cho_solve

        among = _kernel(landmarks, landmarks, self.settings.sharpness).astype(np.float64)
        if len(among) == len(self.posts):
            system, targets = among, self._targets(range(len(among)))
            system[np.diag_indices_from(system)] += self.settings.ridge
        else:
            among[np.diag_indices_from(among)] += _JITTER
            system, targets = self.settings.ridge * among, np.zeros((len(among), len(self.shares)))
            for start in range(0, len(self.posts), _POSTS_AT_ONCE):
                rows = range(start, min(start + _POSTS_AT_ONCE, len(self.posts)))
                some = QuantisedVectors.of(self.posts[start : rows.stop])
                alike = _kernel(some, landmarks, self.settings.sharpness).astype(np.float64)
                system += alike.T @ alike
                targets += alike.T @ self._targets(rows)
        weights: Doubles = cho_solve(cho_factor(system.T, overwrite_a=True), targets)
        return weights

    def _targets(self, rows: range) -> Doubles:
        given, targets = self.given.slice(rows), np.tile(-self.shares.astype(np.float64), (len(rows), 1))
        targets[given.entry_rows(), given.indices] += 1
        return targets


def _kernel(rows: QuantisedVectors, columns: QuantisedVectors, sharpness: float) -> Floats:
    """Gaussian, since the vectors have one length."""
    alike: Floats = np.exp(sharpness * (columns.table(rows) - 1))
    return alike


class PictureClassifier(MediaClassifier):
    name = "picture-classifier"
    summary = "Kernel ridge regression on a vision encoder's vectors for the picture, or a clip's frames."
    card = Card("Choose it for the most that pictures or clips give alone. It has no passes to tune.")
    Settings = MediaClassifierSettings
    views = VISION_VIEWS
    needs = (PICTURES,)
    sense = SIGHT


class SoundClassifier(MediaClassifier):
    name = "sound-classifier"
    summary = "Kernel ridge regression on a sound's spectrum, rhythm and texture."
    card = Card("Choose it for kinds of sound, such as rain or a dog. It does not understand speech.")
    Settings = SoundClassifierSettings
    views = (SOUND,)
    needs = (AUDIO,)
    sense = HEARING
