"""Some of the posts that a model got wrong."""

from typing import NamedTuple

import numpy as np

from tagwright.core.ranking import PADDING
from tagwright.engine.evaluation import Evaluation

_SAMPLES = 10
_EXCERPT = 280


class Sample(NamedTuple):
    id: str
    title: str
    excerpt: str
    known: list[str]
    suggested: list[tuple[str, float, bool]]
    """Each with its score, and whether it was right."""
    missed: list[str]


def sample_errors(evaluation: Evaluation, k: int) -> list[Sample]:
    """Posts whose first suggestion was wrong, spread evenly from the most confident to the least."""
    wrong = np.flatnonzero(~evaluation.judged.hits[:, 0])
    wrong = wrong[(-evaluation.scores[wrong, 0]).argsort(kind="stable")]
    places = np.linspace(0, len(wrong) - 1, min(_SAMPLES, len(wrong))).round().astype(int)
    return [_sample(evaluation, row, k) for row in wrong[places].tolist()]


def _sample(evaluation: Evaluation, row: int, k: int) -> Sample:
    post, judged = evaluation.truth.posts.take([row]), evaluation.judged
    tags, scores, hits = (table[row, :k].tolist() for table in (judged.tags, evaluation.scores, judged.hits))
    return Sample(
        post.strings("id")[0],
        _shortened(post.strings("title")[0]),
        _shortened(post.strings("text")[0]),
        list(post.tag_lists("known")[0]),
        [
            (evaluation.name(tag), score, hit)
            for tag, score, hit in zip(tags, scores, hits, strict=True)
            if tag != PADDING
        ],
        [evaluation.name(tag) for tag in evaluation.truth.tags.row(row).tolist() if tag not in tags],
    )


def _shortened(text: str) -> str:
    return text if len(text) <= _EXCERPT else text[:_EXCERPT].rstrip() + "…"
