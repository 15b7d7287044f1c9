"""Methods on pictures, video and sound: nearest neighbours, and kernel ridge regression.

Both pool a post's media into one vector, and standardise it against the training posts.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Doubles, Floats, Ids, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime, limit_blas_threads
from tagwright.features.media.acoustics import N_GLOBAL_FEATURES
from tagwright.features.media.base import SOUND, VISION_VIEWS
from tagwright.kernels.linalg import dense_matmul, l2_normalise
from tagwright.kernels.quantised import QuantisedVectors
from tagwright.kernels.sparse import Csr
from tagwright.methods.algebra import take_columns
from tagwright.methods.base import AUDIO, PICTURES, Card, ExhaustiveMethod, Footprint, Role, ScoreTables
from tagwright.methods.settings import Between, Settings
from tagwright.methods.sources.neighbours import NeighbourVoting, VotingSettings
from tagwright.methods.sources.vector_index import VectorIndex, limit_blas_for

_POSTS_PER_BLOCK = 2048
_JITTER = 1e-4
"""Added to the diagonal, since duplicates among the landmarks would make their kernel singular."""
_SOFT_FLOOR = 0.02
"""Regression values below about this are bent to stay above 0."""


class Standardiser(NamedTuple):
    """Centres and scales vectors as the training posts' were."""

    centre: Annotated[Floats, Stored("centre")]
    scales: Annotated[Floats, Stored("scales")]

    def transform(self, vectors: Floats) -> Floats:
        """Return the vectors standardised and at unit length. Zero vectors stay zero."""
        if vectors.shape[1] != len(self.centre):  # No query has the medium, or no training post had it.
            return np.zeros((len(vectors), len(self.centre)), np.float32)
        return l2_normalise((vectors - self.centre) * self.scales * vectors.any(1, keepdims=True))


class Pooling(NamedTuple):
    """A way to turn some media views into one vector for each post."""

    views: tuple[str, ...]
    pool: Callable[[Floats], Floats]
    scale_by_spread: bool
    """Whether the dimensions have different units, so that each must be divided by its deviation."""

    def vectors(self, dataset: Dataset) -> Floats:
        """Return the (posts, dimensions) vectors, with zeros for a post that lacks the medium."""
        found = [dataset.views[name].map_chunks(self.pool) for name in self.views if name in dataset.views]
        vectors: Floats = np.sum(found, 0) if found else np.zeros((len(dataset), 1), np.float32)
        return vectors

    def fit_transform(self, dataset: Dataset) -> tuple[Standardiser, Floats]:
        """Return a standardiser fitted to the posts, and their standardised vectors."""
        vectors = self.vectors(dataset)
        present = vectors[vectors.any(1)]
        # A little short of the mean, or a lone post would be at the centre and have no direction.
        centre = present.sum(0) / np.float32(len(present) + 0.01)
        scales = np.ones_like(centre)
        if self.scale_by_spread and len(present):
            scales = 1 / (present.std(0) + np.float32(0.01))
        standardiser = Standardiser(centre, scales)
        return standardiser, standardiser.transform(vectors)


def _pool_picture(records: Floats) -> Floats:
    """Join the vector of the whole picture to the mean of its regions', averaging over a clip's frames."""
    vectors = records.mean(1) if records.ndim == 4 else records
    return l2_normalise(np.concatenate([vectors[:, 0], vectors[:, 1:].mean(1)], 1))


_PICTURE_POOLING = Pooling(VISION_VIEWS, _pool_picture, scale_by_spread=False)
_SOUND_POOLING = Pooling(
    (SOUND,), lambda records: records[:, :N_GLOBAL_FEATURES].copy(), scale_by_spread=True
)


@dataclass(frozen=True)
class MediaNeighbours(NeighbourVoting):
    """Nearest-neighbour voting on one medium."""

    Settings = VotingSettings
    pooling: ClassVar[Pooling]

    settings: VotingSettings
    standardiser: Annotated[Standardiser, Stored("space")]
    index: Annotated[VectorIndex, Stored("index")]

    @classmethod
    def fit(cls, dataset: Dataset, settings: VotingSettings, runtime: Runtime) -> Self:
        standardiser, vectors = cls.pooling.fit_transform(dataset)
        index = VectorIndex.build(vectors, runtime)
        return cls(settings, standardiser=standardiser, index=index, **cls.describe_posts(dataset))

    def find_neighbours(self, queries: Dataset) -> Ranking:
        vectors = QuantisedVectors.from_floats(self.standardiser.transform(self.pooling.vectors(queries)))
        found = Ranking.from_top_k(self.index.nearest(vectors, self.settings.neighbours))
        return found.drop(found.scores <= 0)

    def vote_weights(self, cosines: Floats) -> Floats:
        squares: Floats = cosines * cosines
        return squares * squares


class PictureNeighbours(MediaNeighbours):
    name = "picture-neighbours"
    summary = "Lets the training posts whose pictures or clips look most alike vote for their tags."
    card = Card("Choose it for series of similar shots, and for tags that few pictures have.")
    role = Role(n_candidates=25, weight=0.3)
    views = VISION_VIEWS
    needs = (PICTURES,)
    pooling = _PICTURE_POOLING


class SoundNeighbours(MediaNeighbours):
    name = "sound-neighbours"
    summary = "Lets the training posts that sound most alike vote for their tags."
    card = Card("Choose it to find the tags of similar recordings. It also uses a clip's soundtrack.")
    role = Role(n_candidates=15, weight=0.1)
    views = (SOUND,)
    needs = (AUDIO,)
    pooling = _SOUND_POOLING


_Sharpness = Annotated[
    float,
    Between(0.3, 8.0, log=True),
    Field(gt=0, le=50, description="How fast a training post's weight falls as it gets less similar."),
]
_Ridge = Annotated[
    float,
    Between(0.01, 3.0, log=True),
    Field(ge=1e-3, le=1e3, description="The penalty on large weights. A higher one suits noisier tags."),
]


class MediaClassifierSettings(Settings):
    sharpness: _Sharpness = 2.0
    ridge: _Ridge = 0.5
    landmarks: int = Field(
        5000, ge=1, le=50_000, description="The most training posts that a query is compared with."
    )
    tags: int = Field(4000, ge=1, description="How many of the commonest tags it learns.")


class SoundClassifierSettings(MediaClassifierSettings):
    sharpness: _Sharpness = 1.0
    ridge: _Ridge = 0.05


@dataclass(frozen=True)
class MediaClassifier(ExhaustiveMethod):
    """Kernel ridge regression from one medium to the tags, with a sample of the posts as landmarks."""

    pooling: ClassVar[Pooling]

    settings: MediaClassifierSettings
    standardiser: Annotated[Standardiser, Stored("space")]
    landmarks: Annotated[QuantisedVectors, Stored("landmarks")]
    tags: Annotated[Ids, Stored("tags")]
    priors: Annotated[Floats, Stored("shares")]
    """The share of the posts that have each of `tags`, which is its score when no landmark is similar."""
    weights: Annotated[Floats, Stored("weights")]
    """(landmarks, tags)"""

    @classmethod
    def footprint(cls, dataset: Dataset, settings: MediaClassifierSettings, runtime: Runtime) -> Footprint:
        n_landmarks, n_tags = min(len(dataset), settings.landmarks), min(dataset.tags.width, settings.tags)
        return Footprint(8 * n_landmarks * (4 * n_landmarks + 3 * n_tags), "lower landmarks or tags")

    @classmethod
    def fit(cls, dataset: Dataset, settings: MediaClassifierSettings, runtime: Runtime) -> Self:
        standardiser, vectors = cls.pooling.fit_transform(dataset)
        rows = np.flatnonzero(vectors.any(1))
        labels = dataset.tags.take(rows)
        uses = labels.column_counts()
        tags = np.sort(np.argsort(-uses, kind="stable")[: min(settings.tags, np.count_nonzero(uses))])
        labels = take_columns(labels, tags)
        priors = (uses[tags] / max(len(rows), 1)).astype(np.float32)
        landmarks = QuantisedVectors.from_floats(
            vectors[np.sort(runtime.random().permutation(rows)[: settings.landmarks])]
        )
        with limit_blas_threads(), runtime.progress(f"Fitting {cls.name}", None):
            weights = _solve_kernel_ridge(vectors[rows], labels, priors, landmarks, settings)
        weights32 = weights.astype(np.float32, order="C")
        return cls(settings, standardiser, landmarks, tags.astype(np.int32), priors, weights32)

    def score_tables(self, queries: Dataset) -> ScoreTables:
        vectors = self.standardiser.transform(self.pooling.vectors(queries))
        rows = np.flatnonzero(vectors.any(1))
        kernel = _gaussian_kernel(
            QuantisedVectors.from_floats(vectors[rows]), self.landmarks, self.settings.sharpness
        )
        values = dense_matmul(kernel, self.weights) + self.priors
        # Squash the regression's values smoothly into (0, 1), keeping their order.
        positive = (values + np.hypot(values, _SOFT_FLOOR)) / 2
        scores = np.zeros((len(queries), queries.tags.width), np.float32)
        scores[np.ix_(rows, self.tags)] = positive / (1 + positive**4) ** 0.25
        return {"score": scores}


class PictureClassifier(MediaClassifier):
    name = "picture-classifier"
    summary = "Fits kernel ridge regression to a vision encoder's vectors for a picture or a clip's frames."
    card = Card("Choose it for the best accuracy from pictures or clips alone. It has no passes to tune.")
    Settings = MediaClassifierSettings
    role = Role(n_candidates=30, weight=0.9)
    views = VISION_VIEWS
    needs = (PICTURES,)
    pooling = _PICTURE_POOLING


class SoundClassifier(MediaClassifier):
    name = "sound-classifier"
    summary = "Fits kernel ridge regression to a sound's spectrum, rhythm and texture."
    card = Card("Choose it for kinds of sound, such as rain or a dog. It does not read the words of speech.")
    Settings = SoundClassifierSettings
    role = Role(n_candidates=20, weight=0.6)
    views = (SOUND,)
    needs = (AUDIO,)
    pooling = _SOUND_POOLING


def _solve_kernel_ridge(
    vectors: Floats,
    labels: Csr,
    priors: Floats,
    landmarks: QuantisedVectors,
    settings: MediaClassifierSettings,
) -> Doubles:
    """Return the (landmarks, tags) weights: exact if every post is a landmark, else by Nyström's method."""
    from scipy.linalg import cho_factor, cho_solve

    def centred_labels(rows: range) -> Doubles:
        block, targets = labels.slice(rows), np.tile(-priors.astype(np.float64), (len(rows), 1))
        targets[block.entry_rows(), block.indices] += 1
        return targets

    system = _gaussian_kernel(landmarks, landmarks, settings.sharpness).astype(np.float64)
    if len(system) == len(vectors):
        system[np.diag_indices_from(system)] += settings.ridge
        targets = centred_labels(range(len(vectors)))
    else:
        system[np.diag_indices_from(system)] += _JITTER
        system *= settings.ridge
        targets = np.zeros((len(system), len(priors)))
        for start in range(0, len(vectors), _POSTS_PER_BLOCK):
            rows = range(start, min(start + _POSTS_PER_BLOCK, len(vectors)))
            block = QuantisedVectors.from_floats(vectors[rows.start : rows.stop])
            kernel = _gaussian_kernel(block, landmarks, settings.sharpness).astype(np.float64)
            system += kernel.T @ kernel
            targets += kernel.T @ centred_labels(rows)
    weights: Doubles = cho_solve(cho_factor(system.T, overwrite_a=True), targets)
    return weights


def _gaussian_kernel(rows: QuantisedVectors, columns: QuantisedVectors, sharpness: float) -> Floats:
    # For unit vectors, half the squared distance is 1 minus the cosine.
    with limit_blas_for(rows):
        kernel: Floats = np.exp(sharpness * (columns.dot_all(rows) - 1))
    return kernel
