"""Fitting the feedback ranker to one collection, as training fits `auto`'s own ranker to it.

The latest rows are held out in turn, and a logistic regression learns from them how to correct the pretrained
ranker. That is worth its time only for a small model, where the feedback is much of what is known.
"""

import logging
import math
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from xxhash import xxh3_64_intdigest

from tagwright.arrays import Array, Floats, Mask
from tagwright.core.posts import MEDIA_FIELDS, VECTOR, Posts
from tagwright.core.runtime import limit_blas_threads
from tagwright.errors import TagwrightError
from tagwright.features.text import TfidfView
from tagwright.feedback.context import Context, RankedPosts
from tagwright.feedback.evidence import Evidence, WindowIndex
from tagwright.feedback.votes import apply_ranker
from tagwright.kernels.listwise import logit, sigmoid
from tagwright.methods.folds import find_eligible_tags
from tagwright.methods.proposals import PlainFeatures
from tagwright.storage.feedback_rows import LOGGED_FIELDS, Feedback
from tagwright.storage.model import Model

logger = logging.getLogger(__name__)

_MAX_MODEL_POSTS = 2000
_MIN_ROWS, _MAX_ROWS, _MAX_STEP = 8, 320, 64
"""It is fitted again each time that the rows have grown by an eighth or so, or by `_MAX_STEP`."""
_PRIOR_POSTS = 5
"""What the tags' names are worth, in posts, against a few rows that may all be on one topic."""
_N_FOLDS = 5
_PENALTY = 10.0
_N_NEWTON_STEPS = 8
_FIRST_WEIGHTS = {"text vectors": 0.5, "picture vectors": 0.5, "own vectors": 0.5}
"""An encoder's vectors help on any collection, so their weights start above zero."""

RankPosts = Callable[[Posts], RankedPosts]


class Adaptation(NamedTuple):
    """The rows that vote by their context, and the weight of each term of the correction."""

    context: Context
    weights: dict[str, float]

    def apply(self, features: PlainFeatures, scores: Floats) -> Floats:
        """Correct the pretrained ranker's scores, given the features that it read."""
        logits = logit(scores)
        for name, term in _list_terms(features, scores).items():
            logits += np.float32(self.weights.get(name, 0)) * term
        return sigmoid(logits)


@dataclass(frozen=True)
class RecentRows:
    """The latest rows of a small model's log. What is slow to compute passes from snapshot to snapshot."""

    rows: Mapping[int, Feedback] = field(default_factory=dict)
    ranked: dict[int, RankedPosts] = field(default_factory=dict)
    fitted: dict[int, dict[str, float]] = field(default_factory=dict)
    """The last weights, by a hash of the rows that they were fitted to."""

    def extend(self, rows: Mapping[int, Feedback], model: Model) -> Self:
        """Return these rows and some later ones, or none if the model is not one to adapt."""
        reads_posts = model.views.get(TfidfView) and (model.method.is_calibrated() or not model.n_posts)
        if model.n_posts > _MAX_MODEL_POSTS or not reads_posts:
            return self
        whole = {
            number: row for number, row in rows.items() if row.is_revision or (row.accepted and row.item)
        }
        kept = dict(sorted({**self.rows, **whole}.items())[-_MAX_ROWS - _MAX_STEP :])
        with _lock:
            return replace(self, rows=kept, ranked={n: self.ranked[n] for n in kept if n in self.ranked})

    def adapt(self, index: WindowIndex, rank: RankPosts) -> Adaptation | None:
        """Return the adaptation to a window, if it has enough of these rows. `rank` calls the model."""
        numbers = index.window.numbers
        rows = np.flatnonzero(index.is_example & np.isin(numbers, list(self.rows))).astype(np.int32)
        if len(rows) < _MIN_ROWS:
            return None
        with _lock:
            self._rank_new(numbers[rows].tolist(), rank)
            ranked = RankedPosts.stack([self.ranked[number] for number in numbers[rows].tolist()])
            context = Context(rows, ranked, index.window.accepted.take(rows))

            n_examples = index.examples.height
            step = min(2 ** max(n_examples.bit_length() - 4, 1), _MAX_STEP)
            last = numbers[index.is_example][n_examples // step * step - 1]
            earlier = index.window.filter((numbers >= 0) & (numbers <= last))
            held_out = np.flatnonzero(numbers[rows] <= last)[-_MAX_ROWS:]
            inputs = (numbers[rows][held_out], earlier.numbers, *earlier.accepted[:2])
            if (key := xxh3_64_intdigest(b"".join(part.tobytes() for part in inputs))) not in self.fitted:
                self.fitted.clear()
                self.fitted[key] = _fit(
                    replace(index, window=earlier), numbers[rows][held_out], ranked.take(held_out)
                )
            # Feedback may be mostly of the model's mistakes, so it counts only by its share of all the posts.
            share = n_examples / (n_examples + index.model.n_posts + _PRIOR_POSTS)
            return Adaptation(context, {name: share * weight for name, weight in self.fitted[key].items()})

    def _rank_new(self, numbers: list[int], rank: RankPosts) -> None:
        if not (new := [number for number in numbers if number not in self.ranked]):
            return
        rows = [self.rows[number] for number in new]
        columns: dict[str, list[str] | list[float]] = {
            name: [row.post[name] for row in rows] for name in LOGGED_FIELDS
        }
        columns["time"] = [row.time if "time" in row.posted else math.nan for row in rows]
        posts = Posts(len(rows), columns).with_transcripts([row.transcript for row in rows])
        try:
            ranked = rank(
                posts.without(*(name for name in (*MEDIA_FIELDS, VECTOR) if not any(columns[name])))
            )
        except TagwrightError as error:  # A missing library must not stop suggestions for texts.
            logger.warning(f"Going on without the media of the feedback: {error}")
            ranked = rank(posts.without(*MEDIA_FIELDS))
        self.ranked.update({number: ranked.take([at]) for at, number in enumerate(new)})


_lock = threading.Lock()


def _fit(index: WindowIndex, numbers: Array, ranked: RankedPosts) -> dict[str, float]:
    """Fit the weights to the rows with these numbers, each judged by a window that lacks it."""
    window, folds, parts = index.window, np.arange(len(numbers)) % _N_FOLDS, []
    tags = window.list_tags().take(window.numbers.searchsorted(numbers))
    counts = index.model_counts + index.examples.column_counts()
    for fold in range(min(_N_FOLDS, len(numbers))):
        held_out, others = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
        rest = window.filter(~np.isin(window.numbers, numbers[held_out]))
        rows = rest.numbers.searchsorted(numbers[others]).astype(np.int32)
        context = Context(rows, ranked.take(others), rest.accepted.take(rows))
        rest = rest.add_name_rows(index.vocabulary, index.model)
        rest_index = replace(index, window=rest)
        evidence = Evidence.collect(ranked.take(held_out), rest_index, context)
        fold_counts = index.model_counts + rest_index.examples.column_counts()
        n_listed, random = index.model.vocabulary.n_listed, np.random.default_rng(fold)
        pairs, features = evidence.describe_candidates()
        kept = find_eligible_tags(counts, fold_counts, n_listed, random)[pairs.columns]
        pairs, features = pairs.where(kept), {name: values[kept] for name, values in features.items()}
        scores = apply_ranker(features)
        parts.append((_list_terms(features, scores), logit(scores), pairs.found_in(tags.take(held_out))))
    if not parts:
        return {}
    names = sorted({name for terms, _, _ in parts for name in terms})
    table = np.hstack(
        [[terms.get(name, np.zeros(len(labels))) for name in names] for terms, _, labels in parts]
    )
    logits, labels = (np.concatenate([part[at] for part in parts]) for at in (1, 2))
    first = np.array([_FIRST_WEIGHTS.get(name, 0.0) for name in names])
    return dict(zip(names, _regress(table.astype(np.float64), logits, labels, first).tolist(), strict=True))


def _regress(table: Array, logits: Array, labels: Mask, first: Array) -> Array:
    """Fit a logistic regression that adds to the logits, with a penalty for weights far from `first`."""
    weights = first.copy()
    with limit_blas_threads():
        for _ in range(_N_NEWTON_STEPS):
            predicted = sigmoid(logits + weights @ table)
            curvature = (table * (predicted * (1 - predicted))) @ table.T + _PENALTY * np.eye(len(table))
            step = np.linalg.solve(curvature, table @ (labels - predicted) - _PENALTY * (weights - first))
            weights += step / max(np.abs(step).max(), 1)
    return weights


def _list_terms(features: PlainFeatures, scores: Floats) -> PlainFeatures:
    """Return the terms of the correction. Each is scaled so that a weight of 1 would be a large one."""
    is_unused, named, share = features["uses"] == 0, features["named"], features["share"]
    model = (logit(np.maximum(features["score"], 1e-3)) + 3) / 2
    terms = {
        "intercept": np.ones(len(scores)),
        "ranker": (logit(scores) + 2) / 2,
        "model": model,
        "unused": is_unused,
        "model if unused": model * is_unused,
        "uses": np.log1p(features["uses"]) / 2,
        "share": np.log(share + 0.005) / 2 + 1.5,
        "named": named,
        "named if unused": named * is_unused,
        "trust": named * (logit(features["trust"]) + 1) / 2,
        "wrong mentions": named * np.log1p(features["wrong mentions"]) / 2,
        "surprise": features["surprise"],
        "surprise if likely": 2 * features["surprise"] * np.sqrt(features["score"]),
        "several words": features["words"] > 1,
    }
    for name in ("ridge over share", "sharp", "votes", "nearest voter", "centroid", "best trigger"):
        terms[name] = 3 * features[name]
    for name in features.keys() & {"user surprise", "item surprise"}:
        terms[name] = 3 * features[name]
    for name in features:
        if (kind := name.removeprefix("context: ")) != name:
            lift = features[name]
            terms[kind] = 6 * lift
            terms[f"log of {kind}"] = np.log(np.maximum(lift + share, 0) + 0.02) - np.log(share + 0.02)
    return {name: terms[name].astype(np.float32) for name in sorted(terms)}
