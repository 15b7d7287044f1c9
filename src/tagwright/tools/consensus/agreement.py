"""Find the agreed tags of each item and each user's reliability, and write both to files.

Only tags that somebody gave to an item can be agreed. No method can tell users who copy one another from
users who are right.
"""

import logging
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tagwright.arrays import Mask
from tagwright.core.metrics import safe_divide
from tagwright.core.runtime import Progress, no_progress
from tagwright.errors import SettingsError
from tagwright.io.formats.csv import escape_cell, join_cells
from tagwright.io.outputs import OutputKind, check_output, encode_lines, write_output
from tagwright.io.post_files import to_records
from tagwright.io.results import RESULT_SUFFIXES, is_results_file, read_unedited_csv, write_results
from tagwright.io.schema import ReadOptions
from tagwright.tools.consensus.dawid_skene import fit_dawid_skene
from tagwright.tools.consensus.ml_jmf import fit_ml_jmf
from tagwright.tools.consensus.votes import ITEM_FIELDS, Answers, Estimate, Votes, read_answers, take_majority

logger = logging.getLogger(__name__)

METHODS: dict[str, Callable[[Votes], Estimate]] = {
    "dawid-skene": fit_dawid_skene,
    "ml-jmf": fit_ml_jmf,
    "majority": take_majority,
}
_N_DIGITS = 4


class UserRow(NamedTuple):
    """A row of the table of users. Precision and recall are against the agreed tags; None is unknown."""

    user: str
    answers: int
    reliability: float | None
    precision: float | None
    recall: float | None


@dataclass(frozen=True, eq=False)
class Consensus:
    """The answers, and what a method made of them."""

    answers: Answers
    estimate: Estimate
    is_agreed: Mask
    """(n_candidates,)"""

    def iter_results(self) -> Iterator[dict[str, Any]]:
        """Yield each item's id, its agreed tags with the best first, and its other fields."""
        votes, scores = self.answers.votes, self.estimate.scores
        item_ids, tag_ids, _ = votes.candidates
        hits: list[list[dict[str, Any]]] = [[] for _ in range(len(self.answers.items))]
        order = np.lexsort((-votes.vote_shares, -scores))
        for candidate in order[self.is_agreed[order]].tolist():
            tag = self.answers.vocabulary.name(tag_ids[candidate])
            hits[item_ids[candidate]].append({"tag": tag, "score": _round(scores[candidate])})
        for fields, tags in zip(to_records(self.answers.items), hits, strict=True):
            yield {"id": fields["id"], "tags": tags} | fields

    def count_untagged(self) -> int:
        """Count the items that have no agreed tag."""
        return int((self.answers.votes.sum_by_item(self.is_agreed) == 0).sum())

    def rank_users(self) -> list[UserRow]:
        """Return the most reliable users first, and last those who share no item with anyone."""
        votes, names = self.answers.votes, self.answers.users
        n_hits, n_given, n_agreed = votes.count_hits(self.is_agreed)
        shares_items = np.bincount(votes.user_ids, votes.answers_per_item[votes.item_ids] > 1) > 0
        reliability = np.where(shares_items, self.estimate.reliability, np.nan)
        precision, recall = safe_divide(n_hits, n_given, math.nan), safe_divide(n_hits, n_agreed, math.nan)
        columns = (reliability, precision, recall)
        return [
            UserRow(names[user], int(votes.answers_per_user[user]), *(_round(each[user]) for each in columns))
            for user in np.lexsort((-safe_divide(n_hits, n_given + n_agreed), -reliability)).tolist()
        ]


def find_consensus(
    data: Any,
    reading: ReadOptions,
    method: str = "dawid-skene",
    threshold: float | None = None,
    progress: Progress = no_progress,
) -> Consensus:
    """Read users' answers, and decide which tags each item has.

    Args:
        data: Rows with an item, a user and tags, as anything that `read_posts` takes.
        reading: How to read them.
        method: One of `METHODS`. Where users share fewer than two items, the majority decides.
        threshold: The lowest score to keep. By default any over a half is, so a tied vote is lost.
        progress: Shows each stage while it lasts.
    """
    if method not in METHODS:
        raise SettingsError(f"consensus has no method {method!r}; give --method one of {', '.join(METHODS)}")
    if threshold is not None and not 0 <= threshold <= 1:
        raise SettingsError(f"--threshold takes a score from 0 to 1, not {threshold}")
    with progress("Reading", None):
        answers = read_answers(data, reading)
    if method != "majority" and answers.votes.n_shared_items < 2:
        logger.warning("The users share fewer than two items and cannot be weighed, so the majority decides.")
        method = "majority"
    with progress("Weighing the answers", None):
        estimate = METHODS[method](answers.votes)
    scores = estimate.scores.round(_N_DIGITS)
    return Consensus(answers, estimate, scores > 0.5 if threshold is None else scores >= threshold)


def check_consensus_paths(
    path: Path, users_path: Path | None, overwrite: bool, inputs: Sequence[Path]
) -> None:
    """Refuse, before the work is done, what `write_agreed_tags` or `write_user_table` would refuse."""
    check_output(path, _AGREED_TAGS, overwrite=overwrite, inputs=inputs)
    if users_path:
        if users_path.suffix.lower() != ".csv":
            raise SettingsError(
                f"--user-table writes CSV, so end {users_path} in .csv; --json prints it as JSON"
            )
        check_output(users_path, _USER_TABLE, overwrite=overwrite, inputs=inputs)


def write_agreed_tags(path: Path, consensus: Consensus, overwrite: bool) -> None:
    """Write a row for each item, in a form that `train` can read."""
    fields = [name for name in consensus.answers.items.columns if name != "id"]
    write_results(path, consensus.iter_results(), fields, kind=_AGREED_TAGS, overwrite=overwrite)


def write_user_table(path: Path, users: list[UserRow], overwrite: bool) -> None:
    rows = [UserRow._fields, *(row._replace(user=escape_cell(row.user)) for row in users)]
    write_output(path, encode_lines(map(join_cells, rows), "\r\n"), _USER_TABLE, overwrite)


def _round(value: float) -> float | None:
    return None if math.isnan(value) else float(np.round(value, _N_DIGITS))


def _is_agreed_tags_file(path: Path) -> bool:
    return is_results_file(path, lambda score: score == round(score, _N_DIGITS), (*ITEM_FIELDS, "time"))


def _is_user_table(path: Path) -> bool:
    rows, numbers = read_unedited_csv(path), re.compile(rf"\d+(,(-?\d\.\d{{1,{_N_DIGITS}}})?){{3}}")
    has_header = next(rows, None) == list(UserRow._fields)
    return has_header and all(numbers.fullmatch(",".join(row[1:])) for row in rows)


_AGREED_TAGS = OutputKind(
    "an unedited file of agreed tags",
    "agreed.jsonl",
    _is_agreed_tags_file,
    checksummed=True,
    suffixes=RESULT_SUFFIXES,
)
_USER_TABLE = OutputKind("an unedited table of users", "users.csv", _is_user_table, checksummed=True)
