"""What feedback does to the model's scores, in two steps.

1. A pretrained ranker adds to each score's logit, by the `Evidence` of the recent rows. It has learnt from
   other collections how far to trust that, for a model of any size and for any amount of feedback. On a
   small model, an `Adaptation` corrects it for the collection at hand.
2. A row about the very same post then overrules that. So do the rejections of similar rows, whose weights are
   set by hand, since no public collection records rejections.
"""

import numpy as np

from tagwright.arrays import Floats, Ids, Mask
from tagwright.feedback.evidence import Evidence
from tagwright.feedback.window import NO_NAME, hash_names
from tagwright.kernels.listwise import logit, sigmoid
from tagwright.kernels.retrieval import count_votes
from tagwright.kernels.top_k import Pairs
from tagwright.methods.auto.ranker import Stage
from tagwright.methods.pretrained import load_pretrained
from tagwright.methods.proposals import PlainFeatures

FEEDBACK_RANKER = "feedback"
"""The name of the pretrained file."""

_MIN_SCORE = 1e-3
"""The ranker takes a tag that the model gave no score to have this one."""
_ROWS_TO_JUDGE_UNUSED = 10
_DUPLICATE_WEIGHT = 20
"""The weight of a row about the same post, against 1 for the score. It falls steeply with the cosine."""
_OMISSION_FACTOR, _MAX_OMISSION_WEIGHT = 0.35, 1.0
"""A row that accepts only other tags weighs little against a tag, since it may be a single click."""
_REJECTION_FACTOR, _SIMILAR_REJECTION_WEIGHT = 6, 0.06


def build_table(features: PlainFeatures) -> tuple[list[str], Floats, Floats]:
    """Return the names of the ranker's columns, a (columns, pairs) table, and the logits that it corrects."""
    logits = logit(features["score"] + np.float32(_MIN_SCORE) * (1 - 2 * features["score"]))
    return list(features), np.array(list(features.values()), np.float32), logits


def apply_ranker(features: PlainFeatures) -> Floats:
    """Return the scores of some pairs, given the features from `Evidence.describe`."""
    stage = load_pretrained(FEEDBACK_RANKER, Stage)
    names, table, logits = build_table(features)
    corrections = stage.predict(names, table)
    # A row or two say nothing about the tags that they lack.
    weights = np.where(features["uses"] > 0, 1, np.minimum(features["rows"] / _ROWS_TO_JUDGE_UNUSED, 1))
    return sigmoid(logits + weights.astype(np.float32) * corrections)


def apply_verdicts(evidence: Evidence, pairs: Pairs, scores: Floats) -> Floats:
    """Average each score with 1 if a duplicate accepted the tag, and 0 if a similar row rejected it."""
    window, rows, cosines = evidence.index.window, evidence.similar.tags, evidence.similar.scores
    squares = cosines * cosines
    by_other = _is_by_another_user(evidence, rows)
    duplicates = np.where(by_other, 0, _DUPLICATE_WEIGHT * squares**8)
    rejections = _SIMILAR_REJECTION_WEIGHT * squares + np.where(by_other, 0, _DUPLICATE_WEIGHT * squares**4)
    complete = duplicates * (window.accepted.lengths() > 0)[rows] * ~window.is_correction[rows]
    (weight_for,), _ = count_votes(rows, np.array([duplicates], np.float32), window.accepted, pairs)
    (against,), _ = count_votes(rows, np.array([rejections], np.float32), window.rejected, pairs)
    omitted = (_OMISSION_FACTOR * (complete.sum(1)[pairs.rows] - weight_for)).clip(0, _MAX_OMISSION_WEIGHT)
    return np.asarray(
        (scores + weight_for) / (1 + weight_for + _REJECTION_FACTOR * against + omitted), np.float32
    )


def _is_by_another_user(evidence: Evidence, rows: Ids) -> Mask:
    """Those who tag one item differ, so another user's row on it is not about the same post."""
    window, users = evidence.index.window, hash_names(evidence.batch.posts.strings("user"))[:, None]
    by_other: Mask = (window.items[rows] != NO_NAME) & (users != NO_NAME) & (window.users[rows] != users)
    return by_other
