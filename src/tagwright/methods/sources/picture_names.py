"""Tagging pictures by an image-text model's vectors for the tags' names, corrected by any tagged pictures.

    evidence     = the match with the tag's name + its prior + a linear correction
    probability  = sigmoid(log(the tag's share of a softmax over the evidence) + an offset)

The softmax has one more class, with evidence 0, for a picture that none of the tags fits. The correction is a
logistic regression whose Gaussian prior is centred on zero, so the names count until pictures overrule them.
"""

from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Doubles, Floats, Mask, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime, limit_blas_threads
from tagwright.features.media.base import TAG_VECTORS, VISION_VIEWS, TagVectors
from tagwright.kernels.linalg import dense_matmul, l2_normalise
from tagwright.methods.base import IMAGE_TEXT, Card, ExhaustiveMethod, Footprint, Role, ScoreTables
from tagwright.methods.proposals import Proposal
from tagwright.methods.settings import Between, Settings
from tagwright.methods.sources.media import Pooling

# These four maximise the likelihood of 400 drawings of openclipart, under vocabularies of 5 to 200 tags.
_MATCH_WEIGHT = 0.5
_SURPRISAL_WEIGHT = 0.85
"""People tag with common words more than with rare ones, which an image-text model's match leaves out."""
_BASE_EVIDENCE = -5.0
_OFFSET = 1.6

# The standard deviations of the correction's prior.
_WEIGHT_DEVIATION = 4.0
_SLOPE_DEVIATION = 0.2
_OFFSET_DEVIATION = 0.5

_CENTRING = 0.7
"""The share of their mean that is taken from the pictures' vectors.

The rest lets a tag's weights learn how common it is. Unlike a free bias, that fades for pictures unlike the
tagged ones, so tagging a single holiday does not put its tags on every photo.
"""
_PIVOT = -3.0
"""The evidence that a change of slope leaves as it is. It is typical of a tag that might fit."""
_MAX_PICTURES = 5000
_MAX_STEPS = 40


def _pool_picture(records: Floats) -> Floats:
    """Add the whole picture's vector to the mean of its regions', which show more of the background."""
    vectors = records.mean(1) if records.ndim == 4 else records
    return l2_normalise(vectors[:, 0] + vectors[:, 1:].mean(1))


_POOLING = Pooling(VISION_VIEWS, _pool_picture, scale_by_spread=False)


class PictureNamesSettings(Settings):
    ridge: Annotated[float, Between(0.2, 5.0, log=True)] = Field(
        1.0, ge=1e-2, le=1e3, description="How firmly it keeps to the names against the tagged pictures."
    )


class Correction(NamedTuple):
    """What the tagged pictures have taught."""

    weights: Annotated[Floats, Stored("weights")]
    """(dimensions, tags)"""
    biases: Annotated[Floats, Stored("biases")]
    slope: Annotated[float, Stored("slope")]
    """How much more the names count than they do without tagged pictures. At -1 they count for nothing."""
    offset: Annotated[float, Stored("offset")]


@dataclass(frozen=True)
class PictureNames(ExhaustiveMethod):
    """Zero-shot and few-shot tagging of pictures."""

    name = "picture-names"
    summary = "Matches a picture or a clip against the tags' names, with an image-text model such as SigLIP."
    card = Card(
        "Choose it for pictures when few are tagged, or with a vocabulary alone. Aliases and descriptions "
        "count along with a name. Tagged pictures correct it, and its scores are roughly probabilities."
    )
    Settings = PictureNamesSettings
    role = Role(n_candidates=30, weight=0.9, calibrated=True)
    views = (*VISION_VIEWS, TAG_VECTORS)
    needs = (IMAGE_TEXT,)
    needs_posts = False

    settings: PictureNamesSettings
    correction: Annotated[Correction | None, Stored("correction")] = None

    @classmethod
    def footprint(cls, dataset: Dataset, settings: PictureNamesSettings, runtime: Runtime) -> Footprint:
        n_pictures, n_dimensions = min(len(dataset), _MAX_PICTURES), len(dataset.views[TAG_VECTORS].vectors)
        per_tag = 40 * n_pictures + 200 * min(n_pictures, n_dimensions)
        return Footprint(per_tag * dataset.tags.width, "use picture-classifier")

    @classmethod
    def fit(cls, dataset: Dataset, settings: PictureNamesSettings, runtime: Runtime) -> Self:
        vectors = _POOLING.vectors(dataset)
        rows = np.sort(runtime.random().permutation(np.flatnonzero(vectors.any(1)))[:_MAX_PICTURES])
        if not len(rows) or TAG_VECTORS not in dataset.views:
            return cls(settings)
        vectors, labels = l2_normalise(vectors[rows]), dataset.tags.take(rows).to_scipy().toarray() > 0
        evidence = _match_names(vectors, dataset.views[TAG_VECTORS])
        with limit_blas_threads(), runtime.progress(f"Fitting {cls.name}", None):
            return cls(settings, _fit_correction(vectors, evidence, labels, settings.ridge))

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        if _has_pictures(queries):
            return super().propose(queries, k, runtime)
        ranking = Ranking.empty(len(queries), k)  # A text must not pay for a table of every tag.
        return Proposal.from_ranking(ranking)

    def embed(self, queries: Dataset) -> dict[str, Floats]:
        return {"picture vectors": l2_normalise(_POOLING.vectors(queries))} if _has_pictures(queries) else {}

    def score_tables(self, queries: Dataset) -> ScoreTables:
        scores, by_names = np.zeros((2, len(queries), len(queries.vocabulary)), np.float32)
        if _has_pictures(queries):
            vectors = _POOLING.vectors(queries)
            rows = np.flatnonzero(vectors.any(1))
            vectors = l2_normalise(vectors[rows])
            by_names[rows] = evidence = _match_names(vectors, queries.views[TAG_VECTORS])
            offset = _OFFSET
            if correction := self.correction:
                evidence += correction.slope * (evidence - _PIVOT)
                evidence += dense_matmul(vectors, correction.weights) + correction.biases
                offset += correction.offset
            odds = np.exp(np.maximum(_log_shares(evidence), -60) + offset)
            scores[rows] = odds / (1 + odds)
        return {"score": scores, "by names alone": by_names}


def _has_pictures(queries: Dataset) -> bool:
    return TAG_VECTORS in queries.views and not queries.views.keys().isdisjoint(VISION_VIEWS)


def _match_names(vectors: Floats, tags: TagVectors) -> Floats:
    """Return the (pictures, tags) evidence that the names alone give."""
    rarity = np.log(tags.surprisals)
    priors = _BASE_EVIDENCE - _SURPRISAL_WEIGHT * (rarity - rarity.mean())
    evidence: Floats = _MATCH_WEIGHT * dense_matmul(vectors, tags.vectors) + priors
    return evidence


def _log_shares(evidence: Floats) -> Floats:
    """Return the log of each row's softmax, with one more class whose evidence is 0."""
    highest = evidence.max(1, keepdims=True, initial=0)
    total = np.exp(evidence - highest).sum(1, keepdims=True) + np.exp(-highest)
    log_shares: Floats = evidence - highest - np.log(total)
    return log_shares


def _fit_correction(vectors: Floats, evidence: Floats, labels: Mask, ridge: float) -> Correction:
    """Find the likeliest correction by L-BFGS.

    Args:
        vectors: (pictures, dimensions)
        evidence: (pictures, tags), from the names alone.
        labels: (pictures, tags). Whether a picture has a tag.
        ridge: Divides the prior variance of the tags' weights.
    """
    from scipy.optimize import minimize
    from scipy.special import expit

    n_pictures, n_tags = labels.shape
    centre, deviation = _CENTRING * vectors.sum(0) / (n_pictures + 1), _WEIGHT_DEVIATION / ridge**0.5
    # On the inputs' principal axes there are no more unknowns than pictures, and each axis can be scaled by
    # its rough curvature, so that a few dozen steps suffice.
    left, singular, axes = np.linalg.svd(deviation * (vectors - centre), full_matrices=False)
    inputs, scales = left * singular, (1 + 0.02 * singular[:, None] ** 2) ** -0.5
    shared_scale, from_pivot = (1 + 3 * n_pictures) ** -0.5, evidence - _PIVOT
    shared_variances = np.square([_SLOPE_DEVIATION, _OFFSET_DEVIATION])

    def unpack(parameters: Doubles) -> tuple[Doubles, Floats]:
        return shared_scale * parameters[:2], scales * parameters[2:].reshape(-1, n_tags).astype(np.float32)

    def loss_and_gradient(parameters: Doubles) -> tuple[float, Doubles]:
        shared, weights = unpack(parameters)
        slope, offset = shared.tolist()
        log_shares = _log_shares(evidence + slope * from_pivot + inputs @ weights)
        logits = log_shares + (_OFFSET + offset)
        loss = np.log1p(np.exp(logits)).sum(dtype=np.float64) - logits[labels].sum(dtype=np.float64)
        penalty = np.square(weights).sum(dtype=np.float64) + (shared**2 / shared_variances).sum()
        errors = expit(logits) - labels
        by_evidence = errors - errors.sum(1, keepdims=True) * np.exp(log_shares)
        by_shared = np.array([(by_evidence * from_pivot).sum(), errors.sum()]) + shared / shared_variances
        by_weights = inputs.T @ by_evidence + weights
        return loss + penalty / 2, np.append(shared_scale * by_shared, scales * by_weights)

    start, limits = np.zeros(2 + len(singular) * n_tags), {"maxiter": _MAX_STEPS, "maxcor": 5}
    shared, weights = unpack(
        minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=limits).x
    )
    weights = deviation * axes.T @ weights
    return Correction(weights, -centre @ weights, *shared.tolist())
