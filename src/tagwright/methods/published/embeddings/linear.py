"""The linear embeddings: an encoder from features to a few dimensions, and a decoder from those to tags."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Floats, Ids, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime, limit_blas_threads
from tagwright.kernels.embeddings import LowRankModel
from tagwright.kernels.lanes import LANES, count_blocks
from tagwright.kernels.quantised import QuantisedVectors
from tagwright.methods.algebra import (
    CentredMatrix,
    eigendecompose,
    subspace_width,
    take_columns,
    top_eigenvectors,
)
from tagwright.methods.base import CONTENT, Card, Footprint, Method
from tagwright.methods.proposals import lookup_scores, rank_in_chunks
from tagwright.methods.settings import Between, Settings

_QUERIES_PER_JOB = 1024
_PCA_PASSES = 6
_SVD_PASSES = 4
_RANK_TOLERANCE = 1e-6
"""A component with less than this share of the first one's variance is only rounding error."""
_CPLST_PASSES = 3
_CPLST_CG_STEPS = 50
_LEML_CG_STEPS = 8
"""A few steps are enough, because each pass starts where the last one stopped."""
_MIN_SINGULAR_VALUE = 1e-6

Rank = Annotated[
    int, Between(32, 768, log=True), Field(ge=1, le=4096, description="How many dimensions an embedding has.")
]
Ridge = Annotated[
    float,
    Between(0.1, 30.0, log=True),
    Field(ge=1e-4, le=1e6, description="The L2 penalty on the weights. A higher value suits noisier tags."),
]

_CENTRING_DEPARTURE = (
    "Features and tags are centred, which gives each tag an intercept that the ridge does not shrink."
)
STORAGE_DEPARTURE = "The features' weights are stored in 8 bits, and scores are softly clipped to [0, 1]."


@dataclass(frozen=True)
class LinearEmbedding(Method):
    """A linear model of low rank. A subclass implements `factorise`."""

    views = ("tfidf",)
    needs = (CONTENT,)

    model: Annotated[LowRankModel, Stored("factors")]
    tag_ids: Annotated[Ids, Stored("tags")]
    """The tag of each of the model's outputs. A tag that no post has gets no output."""

    @classmethod
    @abstractmethod
    def factorise(
        cls, features: CentredMatrix, tags: CentredMatrix, settings: Any, runtime: Runtime
    ) -> tuple[Floats, Floats]:
        """Fit two matrices such that `features @ encoder @ decoder.T` approximates `tags`.

        Returns:
            The (n_features, rank) encoder, and the (n_tags, rank) decoder.
        """

    @classmethod
    def fit(cls, dataset: Dataset, settings: Any, runtime: Runtime) -> Self:
        tag_ids = np.flatnonzero(dataset.tags.column_counts()).astype(np.int32)
        features = CentredMatrix.from_csr(dataset.views["tfidf"])
        tags = CentredMatrix.from_csr(take_columns(dataset.tags, tag_ids))
        with limit_blas_threads():
            encoder, decoder = cls.factorise(features, tags, settings, runtime)
            intercepts = tags.means - decoder @ (features.means @ encoder)
        model = LowRankModel(QuantisedVectors.from_floats(encoder), decoder.T.copy(), intercepts)
        return cls(settings, model, tag_ids)

    def rank(self, queries: Dataset, k: int, runtime: Runtime) -> Ranking:
        features = queries.views["tfidf"]
        return rank_in_chunks(
            lambda chunk: self.model.top_k(chunk, self.tag_ids, k), features, _QUERIES_PER_JOB, runtime
        )

    def score(self, queries: Dataset, tags: Ids, runtime: Runtime) -> Floats:
        outputs = np.flatnonzero(np.isin(self.tag_ids, tags))
        encoder, decoder, intercepts = self.model
        model = LowRankModel(encoder, decoder.take(outputs, 1), intercepts[outputs])
        narrowed = replace(self, model=model, tag_ids=self.tag_ids[outputs])
        return lookup_scores(narrowed.rank(queries, max(len(outputs), 1), runtime), tags)

    @classmethod
    def footprint(cls, dataset: Dataset, settings: Any, runtime: Runtime) -> Footprint:
        features, n_posts = dataset.views["tfidf"], len(dataset)
        n_tags = int(np.count_nonzero(dataset.tags.column_counts()))
        width = subspace_width(min(settings.rank, max(n_posts, n_tags)))
        in_solvers = min(runtime.threads, count_blocks(width)) * LANES * (3 * features.width + 2 * n_posts)
        peak_rows = max(2.5 * features.width + 2 * n_posts, 6.5 * max(n_posts, n_tags))
        n_floats = width * (peak_rows + 2 * n_tags + 8 * width) + in_solvers
        size = 4 * n_floats + 16 * len(features.indices)
        return Footprint(size, "lower the setting rank, or use label-tree")


class LowRankSettings(Settings):
    rank: Rank = 512
    ridge: Ridge = 1.0


@dataclass(frozen=True)
class LowRank(LinearEmbedding):
    """Ridge regression from the principal components of the features to those of the tags."""

    name = "low-rank"
    summary = "Fits a ridge regression from the features' principal components to those of the tags."
    card = Card(
        when_to_use="Choose it as a baseline for the other embeddings. It compresses the features without "
        "looking at the tags, so it loses rare words, and needs a higher `rank` than `cplst` to do as well.",
        departures=(
            "It follows no single paper. Truncated singular value decompositions and ridge regression are "
            "our choice for mapping features and tags into small spaces.",
            "The decompositions are randomised, so their last components are approximate.",
            _CENTRING_DEPARTURE,
            STORAGE_DEPARTURE,
        ),
    )
    Settings = LowRankSettings

    settings: LowRankSettings

    @classmethod
    def factorise(
        cls, features: CentredMatrix, tags: CentredMatrix, settings: LowRankSettings, runtime: Runtime
    ) -> tuple[Floats, Floats]:
        def multiply_gram(basis: Floats) -> Floats:
            return features.dot(features.transpose_dot(basis, runtime), runtime)

        decoder = _principal_components(tags, settings.rank, runtime.spawn(0))
        # With X = U S P', ridge regression on X P has the weights X' U (S^2 + ridge)^-1 U' on X itself.
        eigenvalues, u = top_eigenvectors(
            multiply_gram, features.rows.height, settings.rank, _SVD_PASSES, runtime, "Embedding features"
        )
        keep = eigenvalues > _RANK_TOLERANCE * eigenvalues.max(initial=0)
        inverse = keep / (eigenvalues + settings.ridge)
        coefficients = inverse[:, None] * (u.T @ tags.dot(decoder, runtime))
        return features.transpose_dot(u @ coefficients, runtime), decoder


class CplstSettings(Settings):
    rank: Rank = 256
    ridge: Ridge = 1.0


@dataclass(frozen=True)
class Cplst(LinearEmbedding):
    """Conditional principal label space transformation (CPLST; Chen and Lin, 2012).

    It compresses the tags to the directions that a ridge regression on the features predicts best, which are
    the top eigenvectors of Y'X (X'X + ridge)^-1 X'Y, and then regresses on those.
    """

    name = "cplst"
    summary = "Fits a ridge regression to the combinations of tags that the features predict best."
    card = Card(
        when_to_use="Choose it for up to a few hundred tags, or for tags that often come together. It is "
        "usually the best of the linear embeddings. With many more tags than `rank` it loses the rare ones, "
        "and `label-tree` is both more accurate and faster.",
        paper="Chen and Lin, 2012: Feature-aware label space dimension reduction for multi-label "
        "classification",
        departures=(
            "It is built from our recollection of the paper, and was not checked against its text.",
            "The eigenvectors come from randomised subspace iteration, and each regression from at most "
            f"{_CPLST_CG_STEPS} steps of conjugate gradients, so that no features x features matrix is made.",
            _CENTRING_DEPARTURE,
            STORAGE_DEPARTURE,
        ),
    )
    Settings = CplstSettings

    settings: CplstSettings

    @classmethod
    def factorise(
        cls, features: CentredMatrix, tags: CentredMatrix, settings: CplstSettings, runtime: Runtime
    ) -> tuple[Floats, Floats]:
        def fit_encoder(decoder: Floats) -> Floats:
            return features.regress(tags.dot(decoder, runtime), settings.ridge, _CPLST_CG_STEPS, runtime)

        def multiply(basis: Floats) -> Floats:
            """Return Y'X (X'X + ridge)^-1 X'Y times the basis."""
            return tags.transpose_dot(features.dot(fit_encoder(basis), runtime), runtime)

        _, decoder = top_eigenvectors(
            multiply, tags.rows.width, settings.rank, _CPLST_PASSES, runtime, "Embedding tags"
        )
        with runtime.progress("Fitting the regression", None):
            return fit_encoder(decoder), decoder


class LemlSettings(Settings):
    rank: Rank = 256
    ridge: Ridge = 2.0
    passes: int = Field(5, ge=1, le=200, description="How often the two factors are fitted in turn.")


@dataclass(frozen=True)
class Leml(LinearEmbedding):
    """Low-rank empirical risk minimisation (LEML; Yu, Jain, Kar and Dhillon, 2014).

    It minimises |Y - X W H'|^2 + ridge (|W|^2 + |H|^2) by alternating least squares in W and H.
    """

    name = "leml"
    summary = "Fits a linear model of low rank, by alternating between its two factors."
    card = Card(
        when_to_use="Choose it for up to a few hundred tags, for tags that often come together, or as a "
        "baseline for embeddings. Its ridge removes weak directions altogether, so with only a few dozen "
        "posts it gives little more than the commonest tags. With many more tags than `rank`, choose "
        "`label-tree`.",
        paper="Yu, Jain, Kar and Dhillon, 2014: Large-scale multi-label learning with missing labels",
        departures=(
            "It is built from our recollection of the paper, and was not checked against its text.",
            "The loss is always squared, and a tag that a post lacks counts as absent, not as missing.",
            "It starts from the tags' principal components. After each pass it rescales the two factors to "
            "the lowest penalty that keeps their product.",
            _CENTRING_DEPARTURE,
            STORAGE_DEPARTURE,
        ),
    )
    Settings = LemlSettings

    settings: LemlSettings

    @classmethod
    def factorise(
        cls, features: CentredMatrix, tags: CentredMatrix, settings: LemlSettings, runtime: Runtime
    ) -> tuple[Floats, Floats]:
        # W = encoder / sqrt(singular_values) and H = decoder * sqrt(singular_values). The decoder is
        # orthonormal, so the problem in W falls apart into one ridge regression for each column.
        decoder = _principal_components(tags, settings.rank, runtime)
        singular_values = np.ones(decoder.shape[1], np.float32)
        encoder = np.zeros((features.rows.width, decoder.shape[1]), np.float32)
        with runtime.progress("Fitting the factors", settings.passes) as advance:
            for _ in range(settings.passes):
                targets, ridges = tags.dot(decoder, runtime), settings.ridge / singular_values
                encoder = features.regress(targets, ridges, _LEML_CG_STEPS, runtime, encoder)
                encoder /= np.sqrt(singular_values)
                decoder = _fit_decoder(features.dot(encoder, runtime), tags, settings.ridge, runtime)
                encoder, decoder, singular_values = _rebalance(encoder, decoder)
                advance(1)
        return encoder, decoder


def _fit_decoder(embeddings: Floats, tags: CentredMatrix, ridge: float, runtime: Runtime) -> Floats:
    """Return H = Y'Z (Z'Z + ridge)^-1, for the posts' embeddings Z."""
    values, vectors = eigendecompose(embeddings.T @ embeddings)
    inverse = ((vectors / (np.maximum(values, 0) + ridge)) @ vectors.T).astype(np.float32)
    return tags.transpose_dot(embeddings, runtime) @ inverse


def _rebalance(encoder: Floats, decoder: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the same product as an orthogonal encoder, an orthonormal decoder, and its singular values.

    Of all the ways to split a product in two, sharing the singular values evenly has the lowest penalty.
    """
    q, r = np.linalg.qr(decoder)
    squares, rotation = eigendecompose(r @ (encoder.T @ encoder) @ r.T)
    return encoder @ (r.T @ rotation), q @ rotation, np.sqrt(np.maximum(squares, _MIN_SINGULAR_VALUE**2))


def _principal_components(tags: CentredMatrix, rank: int, runtime: Runtime) -> Floats:
    """Return the top right singular vectors of the tags, as the columns of an (n_tags, rank) matrix."""

    def multiply_covariance(basis: Floats) -> Floats:
        return tags.transpose_dot(tags.dot(basis, runtime), runtime)

    n_tags = tags.rows.width
    return top_eigenvectors(multiply_covariance, n_tags, rank, _PCA_PASSES, runtime, "Embedding tags")[1]
