"""Evaluate a model: leave out the posts whose tags it was told, rank the rest, and judge the rankings."""

import logging
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Self

import numpy as np

from tagwright.arrays import Floats, Mask, Offsets
from tagwright.core.calibration import ReliabilityCurve
from tagwright.core.dataset import split_known_tags
from tagwright.core.duplicates import content_hashes
from tagwright.core.folding import Folding
from tagwright.core.metrics import JudgedRanking, inverse_propensities
from tagwright.core.posts import Posts
from tagwright.core.ranking import PADDING, Ranking
from tagwright.core.runtime import Runtime
from tagwright.core.vocabulary import Vocabulary, tag_key
from tagwright.engine.new_tags import NewTag, propose_new_tags
from tagwright.engine.options import Selection
from tagwright.engine.predict import rank_posts
from tagwright.engine.training_data import drop_untagged
from tagwright.errors import DataError
from tagwright.features.near_duplicates import find_duplicates
from tagwright.features.phrases.variants import variant_key
from tagwright.feedback.snapshot import Snapshot
from tagwright.kernels.sparse import Csr
from tagwright.storage.feedback_rows import LOGGED_FIELDS, Feedback, PostKeys
from tagwright.storage.model import Model

logger = logging.getLogger(__name__)

UNTAGGED_THRESHOLD = 0.5
"""An untagged post counts as getting a tag if its best one scores this much."""


def evaluate_model(
    snapshot: Snapshot,
    posts: Posts,
    feedback: list[Feedback],
    ks: list[int],
    reveal: float,
    propensity: tuple[float, float],
    runtime: Runtime,
    new_tags: bool = False,
) -> "Evaluation":
    """Evaluate a model on a user's posts, of which some may be untagged, trained on or fed back.

    `feedback` has every row of the model's log. The other arguments are as in `evaluate_posts`.
    """
    n_given, posts = len(posts), _drop_fed_back(posts, feedback, snapshot.vocabulary.folding)
    tagged = drop_untagged(posts, "evaluation")
    tagged = snapshot.model.views.transcribe(tagged, runtime)
    n_trained_on = _count_trained_on(tagged, snapshot.model)
    evaluation = evaluate_posts(snapshot, tagged, ks, reveal, propensity, runtime, new_tags)

    extra: dict[str, float] = {}
    if len(tagged) < len(posts):
        untagged = posts.take([row for row, tags in enumerate(posts.tag_lists()) if not tags])
        untagged = snapshot.model.views.transcribe(untagged, runtime)
        got_a_tag = rank_posts(snapshot, untagged, Selection(1), runtime).cut(1).scores >= UNTAGGED_THRESHOLD
        for row, proposed in enumerate(
            propose_new_tags(snapshot, untagged, 1, (), runtime) if new_tags else ()
        ):
            got_a_tag[row] |= any(new.score >= UNTAGGED_THRESHOLD for new in proposed)
        extra = {"untagged": len(untagged), "untagged given a tag": float(got_a_tag.mean())}
    seen = {"fed back": n_given - len(posts), "trained on": n_trained_on}
    extra |= {key: count for key, count in seen.items() if count}
    return replace(evaluation, extra_metrics=evaluation.extra_metrics | extra)


def evaluate_posts(
    snapshot: Snapshot,
    posts: Posts,
    ks: list[int],
    reveal: float,
    propensity: tuple[float, float],
    runtime: Runtime,
    new_tags: bool = False,
) -> "Evaluation":
    """Rank tags for tagged posts, and judge the rankings against their true tags.

    Args:
        snapshot: The model with its feedback.
        posts: The posts. All of them count.
        ks: The cut-offs, sorted.
        reveal: How many of each post's tags to make known, as in `GroundTruth.reveal`, or 0 for none.
        propensity: The constants A and B of the propensity-scored metrics.
        runtime: Its seed decides which tags are revealed.
        new_tags: Whether new tags are ranked too.
    """
    truth, n_tags = GroundTruth.from_posts(posts, snapshot.vocabulary), len(snapshot.vocabulary)
    if reveal:
        truth = truth.reveal(reveal, runtime.random())
    if new_tags:
        proposed = propose_new_tags(snapshot, truth.posts, ks[-1], (), runtime)
        truth, new_ranking = truth.add_new_tags(proposed, snapshot.vocabulary.folding)
    tag_counts = np.pad(snapshot.tag_counts, (0, truth.tags.width - n_tags))
    weights = inverse_propensities(tag_counts, snapshot.model.n_posts, propensity)
    if n_unseen := np.count_nonzero(truth.tags.indices >= n_tags):
        n_true = len(truth.tags.indices)
        heading = "Only new tags can find these" if new_tags else "Counted as misses"
        logger.warning(f"{heading}: {n_unseen:,} of {n_true:,} true tags, which the model lacks.")

    def rank(hide_known: bool) -> Ranking:
        own = rank_posts(snapshot, truth.posts, Selection(ks[-1]), runtime, hide_known)
        if not new_tags:
            return own
        both = np.hstack([own.tags, new_ranking.tags]), np.hstack([own.scores, new_ranking.scores])
        return Ranking.sorted(*both).cut(min(ks[-1], both[0].shape[1]))

    ranking = rank(hide_known=False)
    extra: dict[str, float] = {}
    if reveal:
        cold = JudgedRanking.from_ranking(rank(hide_known=True), truth.tags, weights)
        extra = {f"cold R@{k}": cold.by_row(k)["R"].value() for k in ks}
        extra["left out"] = len(posts) - len(truth.posts)
    judged = JudgedRanking.from_ranking(ranking, truth.tags, weights)
    return Evaluation(
        snapshot.model, snapshot.vocabulary, ks, truth, tag_counts, judged, ranking.scores, extra
    )


@dataclass(frozen=True)
class GroundTruth:
    """Posts, and the tags that an evaluation looks for in their rankings."""

    posts: Posts
    tags: Csr
    """(posts, tags): the true tags that are not known. Those that the model lacks come after its own."""
    spellings: dict[int, str]
    """For each column in use, the tag as some post spells it."""

    @classmethod
    def from_posts(cls, posts: Posts, vocabulary: Vocabulary) -> Self:
        true, known = posts.tag_lists(), posts.tag_lists("known")
        distinct = sorted(set(chain.from_iterable(chain(true, known))))
        tag_ids = dict(zip(distinct, vocabulary.index.find_all(distinct).tolist(), strict=True))
        unseen: dict[str, int] = {}
        for tag in distinct:
            if tag_ids[tag] < 0:
                key = tag_key(tag, vocabulary.folding)
                tag_ids[tag] = unseen.setdefault(key, len(vocabulary) + len(unseen))
        rows = (
            {tag_ids[tag] for tag in true_tags} - {tag_ids[tag] for tag in known_tags}
            for true_tags, known_tags in zip(true, known, strict=True)
        )
        spellings = {tag_id: tag for tag, tag_id in tag_ids.items()}
        return cls(posts, Csr.from_sets(rows, len(vocabulary) + len(unseen)), spellings)

    def add_new_tags(self, proposed: list[list[NewTag]], folding: Folding) -> tuple[Self, Ranking]:
        """Give each post's new tags columns, and return them as a ranking.

        One that is a variant of a true tag of its post takes that tag's column, and so counts as right.
        """
        ranking = Ranking.empty(len(proposed), max([1, *map(len, proposed)]))
        added: dict[str, int] = {}
        for row, new_tags in enumerate(proposed):
            tag_ids = self.tags.row(row).tolist()
            true = {variant_key(self.spellings[tag_id], folding): tag_id for tag_id in tag_ids}
            for rank, (tag, score, _) in enumerate(new_tags):
                if (tag_id := true.pop(variant_key(tag, folding), None)) is None:
                    tag_id = added.setdefault(tag, self.tags.width + len(added))
                ranking.tags[row, rank], ranking.scores[row, rank] = tag_id, score
        tags = self.tags._replace(width=self.tags.width + len(added))
        spellings = self.spellings | {tag_id: tag for tag, tag_id in added.items()}
        return replace(self, tags=tags, spellings=spellings), ranking

    def reveal(self, amount: float, random: np.random.Generator) -> Self:
        """Make a share of each post's tags known or, from 1 up, that many.

        At least one is revealed and one is left to find, so posts with a single tag are left out.
        """
        rows, n_posts = np.flatnonzero(self.tags.lengths() > 1), len(self.posts)
        if not len(rows):
            raise DataError("no post has two tags, one to reveal and one to find; evaluate without reveal")
        if len(rows) < n_posts:
            logger.warning(
                f"Left out of evaluation: {n_posts - len(rows):,} of {n_posts:,} posts with too few tags to "
                "reveal one."
            )
        posts, tags = self.posts.take(rows), self.tags.take(rows)
        lengths = tags.lengths()
        counts = np.clip(np.floor(amount * lengths + 0.5) if amount < 1 else amount, 1, lengths - 1)
        revealed, hidden = split_known_tags(tags, counts, random)
        known = [
            (*given, *map(self.spellings.__getitem__, revealed.row(row).tolist()))
            for row, given in enumerate(posts.tag_lists("known"))
        ]
        return replace(self, posts=replace(posts, columns={**posts.columns, "known": known}), tags=hidden)


@dataclass(frozen=True)
class Evaluation:
    """A model's suggestions for tagged posts, beside their true tags.

    Attributes:
        model: The model that was evaluated.
        vocabulary: Its tags, with edits and feedback.
        ks: The cut-offs, sorted.
        ground_truth: The posts that counted, and their tags.
        tag_counts: How many training posts have each column of the ground truth.
        judged: Each post's ranked tags at the largest k, and which of them are right.
        scores: (posts, k): the scores of those tags.
        extra_metrics: The entries of `metrics` that do not follow from the rest, such as `fed back`.
    """

    model: Model
    vocabulary: Vocabulary
    ks: list[int]
    ground_truth: GroundTruth
    tag_counts: Offsets
    judged: JudgedRanking
    scores: Floats
    extra_metrics: dict[str, float] = field(default_factory=dict)

    def metrics(self) -> dict[str, float]:
        """Return the dict that `Tagger.evaluate` gives."""
        calibration = {f"ECE@{k}": ReliabilityCurve.from_scores(*self.pooled(k)).error() for k in self.ks}
        n_posts = len(self.ground_truth.posts)
        return {"posts": n_posts, **self.judged.summary(self.ks), **calibration, **self.extra_metrics}

    def pooled(self, k: int) -> tuple[Floats, Mask]:
        """Return the scores of all the posts' best `k` suggestions, and whether each was right."""
        is_ranked = self.judged.tags[:, :k] != PADDING
        return self.scores[:, :k][is_ranked], self.judged.hits[:, :k][is_ranked]

    def name(self, tag_id: int) -> str:
        """Return the name of any column of the ground truth, even of a tag that the model lacks."""
        is_in_model = tag_id < len(self.vocabulary)
        return self.vocabulary.name(tag_id) if is_in_model else self.ground_truth.spellings[tag_id]


def tabulate_metrics(metrics: dict[str, float]) -> list[list[str]]:
    """Format metrics as a heading, and then a row for each metric with a column for each k."""
    cells = {key: format(value, ".2%" if is_fraction(key) else ".4f") for key, value in metrics.items()}
    keys = [key.split("@") for key in metrics if "@" in key]
    names, ks = (dict.fromkeys(column) for column in zip(*keys, strict=True))
    return [["", *(f"@{k}" for k in ks)], *([name, *(cells[f"{name}@{k}"] for k in ks)] for name in names)]


def is_fraction(key: str) -> bool:
    """Return whether a metric lies in [0, 1], and so is shown to people in percent."""
    return not key.startswith("DCG@")


def _drop_fed_back(posts: Posts, feedback: list[Feedback], folding: Folding) -> Posts:
    """Leave out the posts for which the log has a row with the same id or content, or a near duplicate."""
    if not feedback or posts.features is not None:
        return posts
    logged_keys = {key for row in feedback for key in row.keys.present()}
    has_row = np.array([not logged_keys.isdisjoint(keys) for keys in PostKeys.from_posts(posts)], np.bool_)
    logged = Posts(len(feedback), {name: [row.post[name] for row in feedback] for name in LOGGED_FIELDS})
    # A set of duplicates is known by its first row, and the feedback comes first.
    has_row |= find_duplicates(Posts.concatenate([logged, posts]), folding).copies[len(logged) :] < len(
        logged
    )
    if not has_row.any():
        return posts
    kept = posts.take(np.flatnonzero(~has_row))
    if not any(kept.tag_lists()):
        raise DataError(
            "every tagged post was given to this model as feedback, so it knows their tags; "
            "evaluate it on other posts"
        )
    logger.warning(
        f"Left out of evaluation: {has_row.sum():,} of {len(posts):,} posts that were given as feedback."
    )
    return kept


def _count_trained_on(posts: Posts, model: Model) -> int:
    if count := int(np.isin(content_hashes(posts), model.provenance.post_hashes).sum()):
        logger.warning(
            f"The model was trained on {count:,} of these {len(posts):,} posts, so the figures are "
            "higher than new posts would give. `tagwright split` sets posts apart for evaluation."
        )
    return count
