"""A method's verdict, in names: the agreed tags of each item, and the table of users."""

import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tagwright.arrays import Mask
from tagwright.errors import SettingsError
from tagwright.io.post_files import as_records
from tagwright.tools.consensus.answers import Answers
from tagwright.tools.consensus.ballots import Ballots, Verdict, ratio
from tagwright.tools.consensus.dawid_skene import dawid_skene
from tagwright.tools.consensus.majority import majority
from tagwright.tools.consensus.ml_jmf import ml_jmf

logger = logging.getLogger(__name__)

Method = Callable[[Ballots], Verdict]
METHODS: dict[str, Method] = {"dawid-skene": dawid_skene, "ml-jmf": ml_jmf, "majority": majority}
DIGITS = 4


class UserRow(NamedTuple):
    """Precision and recall are against the agreed tags. A figure that cannot be had is None."""

    user: str
    answers: int
    reliability: float | None
    precision: float | None
    recall: float | None


@dataclass(frozen=True, eq=False)
class Agreement:
    answers: Answers
    verdict: Verdict
    agreed: Mask
    """For each candidate."""

    def results(self) -> Iterator[dict[str, Any]]:
        """A result for each item, with the item's fields after its tags, which are best first."""
        item, tag, _ = self.answers.ballots.candidates
        hits: list[list[dict[str, Any]]] = [[] for _ in range(len(self.answers.items))]
        order = np.lexsort((-self.answers.ballots.shares(), -self.verdict.scores))
        for at in order[self.agreed[order]].tolist():
            name, score = self.answers.vocabulary.name(tag[at]), _figure(self.verdict.scores[at])
            hits[item[at]].append({"tag": name, "score": score})
        for record, tags in zip(as_records(self.answers.items), hits, strict=True):
            yield {"id": record["id"], "tags": tags} | record

    def untagged(self) -> int:
        return int((self.answers.ballots.per_item(self.agreed) == 0).sum())

    def users(self) -> list[UserRow]:
        """The most reliable first, and last those who share no item with anyone."""
        ballots = self.answers.ballots
        hits, given, agreed = ballots.overlap(self.agreed)
        compared = np.bincount(ballots.user, ballots.answers_of_item[ballots.item] > 1) > 0
        reliability = np.where(compared, self.verdict.reliability, np.nan)
        figures = (reliability, ratio(hits, given, math.nan), ratio(hits, agreed, math.nan))
        return [
            UserRow(
                self.answers.users[user],
                int(ballots.answers_of_user[user]),
                *(_figure(column[user]) for column in figures),
            )
            for user in np.lexsort((-ratio(hits, given + agreed), -reliability)).tolist()
        ]


def find_method(name: str) -> Method:
    if name not in METHODS:
        raise SettingsError(f"consensus has no method {name!r}; give --method one of {', '.join(METHODS)}")
    return METHODS[name]


def agree(answers: Answers, method: Method, threshold: float | None = None) -> Agreement:
    """Without a threshold, a tag is agreed if it scores over a half, so a tied vote is lost."""
    if method is not majority and (answers.ballots.answers_of_item > 1).sum() < 2:
        logger.warning("The users share fewer than two items and cannot be weighed, so the majority decides.")
        method = majority
    verdict = method(answers.ballots)
    scores = verdict.scores.round(DIGITS)
    return Agreement(answers, verdict, scores > 0.5 if threshold is None else scores >= threshold)


def _figure(value: float) -> float | None:
    return None if math.isnan(value) else float(np.round(value, DIGITS))
