"""A model's suggestions for tagged posts, beside the truth."""

import logging
from dataclasses import dataclass
from typing import Self

import numpy as np

from tagwright.arrays import Floats, Mask, Offsets
from tagwright.core.calibration import ReliabilityCurve
from tagwright.core.metrics import JudgedRanking, inverse_propensities
from tagwright.core.posts import Posts
from tagwright.core.ranking import PADDING, Ranking
from tagwright.core.runtime import Runtime
from tagwright.engine.choice import Choice
from tagwright.engine.evaluation_posts import EvaluationPosts
from tagwright.engine.selection import Selector
from tagwright.engine.standing import Standing
from tagwright.engine.truth import Truth
from tagwright.storage.model import Model

logger = logging.getLogger(__name__)

UNTAGGED_THRESHOLD = 0.5
"""An untagged post counts as getting a tag if its best one scores this much."""


@dataclass(frozen=True)
class Evaluation:
    model: Model
    ks: list[int]
    """Rising."""
    truth: Truth
    tag_counts: Offsets
    """How many training posts have each column of the truth."""
    judged: JudgedRanking
    scores: Floats
    cold: JudgedRanking | None
    """Where tags were revealed: the ranking of a method that was not told, with those tags deleted."""
    left_out: int
    """How many posts had too few tags to reveal one."""
    posts: EvaluationPosts
    untagged_given_a_tag: float
    """The share of the untagged posts that got a tag."""

    @classmethod
    def run(
        cls,
        standing: Standing,
        chosen: EvaluationPosts,
        ks: list[int],
        reveal: float,
        propensity: tuple[float, float],
        runtime: Runtime,
    ) -> Self:
        model, posts = standing.model, chosen.tagged
        truth = Truth.of(posts, model.vocabulary)
        if reveal:
            truth = truth.revealing(reveal, runtime.random())
        tags = truth.tags
        counts = np.pad(model.tag_counts, (0, tags.width - len(model.vocabulary)))
        weights = inverse_propensities(counts, model.posts, propensity)
        if unseen := np.count_nonzero(tags.indices >= len(model.vocabulary)):
            logger.warning(
                f"Counted as misses: {unseen:,} of {len(tags.indices):,} true tags, which the model lacks."
            )

        def rank(queries: Posts, k: int, cold: bool = False) -> Ranking:
            selector, choice, rankings = Selector(model, standing.overlay, cold), Choice(k), []
            with runtime.progress("Suggesting", len(queries)) as advance:
                for batch in selector.batches(queries, choice):
                    rankings.append(selector.filtered(batch, choice, runtime.quiet()))
                    advance(len(batch))
            return Ranking.stack(rankings)

        ranking = rank(truth.posts, ks[-1])
        cold = JudgedRanking.of(rank(truth.posts, ks[-1], cold=True), tags, weights) if reveal else None
        judged, left_out = JudgedRanking.of(ranking, tags, weights), len(posts) - tags.height
        share = np.mean(rank(chosen.untagged, 1).scores >= UNTAGGED_THRESHOLD) if len(chosen.untagged) else 0
        return cls(model, ks, truth, counts, judged, ranking.scores, cold, left_out, chosen, float(share))

    def metrics(self) -> dict[str, float]:
        metrics = {"posts": len(self.truth.posts), **self.judged.summary(self.ks)}
        metrics |= {f"ECE@{k}": ReliabilityCurve.of(*self.pooled(k)).error() for k in self.ks}
        if self.cold:
            metrics |= {f"cold R@{k}": self.cold.by_row(k)["R"].value() for k in self.ks}
            metrics["left out"] = self.left_out
        if untagged := len(self.posts.untagged):
            metrics |= {"untagged": untagged, "untagged given a tag": self.untagged_given_a_tag}
        seen = {"fed back": self.posts.fed_back, "trained on": self.posts.trained_on}
        return metrics | {key: count for key, count in seen.items() if count}

    def pooled(self, k: int) -> tuple[Floats, Mask]:
        """The scores of all the posts' best `k` suggestions, and whether each was right."""
        made = self.judged.tags[:, :k] != PADDING
        return self.scores[:, :k][made], self.judged.hits[:, :k][made]

    def name(self, tag: int) -> str:
        """Of any column of the truth."""
        vocabulary = self.model.vocabulary
        return vocabulary.name(tag) if tag < len(vocabulary) else self.truth.spellings[tag]


def as_grid(metrics: dict[str, float]) -> list[list[str]]:
    """A heading, then a row for each metric with a column for each k."""
    keys = [key.split("@") for key in metrics if "@" in key]
    names, ks = (dict.fromkeys(column) for column in zip(*keys, strict=True))
    heading = ["", *(f"@{k}" for k in ks)]
    return [heading, *([name, *(_shown(f"{name}@{k}", metrics) for k in ks)] for name in names)]


def is_share(key: str) -> bool:
    """Whether the metric lies in [0, 1], and so is shown to people in percent."""
    return not key.startswith("DCG@")


def _shown(key: str, metrics: dict[str, float]) -> str:
    return format(metrics[key], ".2%" if is_share(key) else ".4f")
