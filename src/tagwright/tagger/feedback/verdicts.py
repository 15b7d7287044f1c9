"""Which verdicts on a post still stand, when several rows of feedback are about it: the latest wins."""

from collections import defaultdict
from collections.abc import Callable, Container, Hashable
from typing import NamedTuple

from tagwright.storage.feedback_rows import Feedback


class Verdict(NamedTuple):
    """One row's acceptance or rejection of one tag. A `known` tag counts as accepted."""

    row: int
    tag: Hashable
    accepted: bool


class Verdicts:
    """Takes rows in order, and says which earlier verdicts each one overrules.

    A row overrules the opposite verdict on the same tag and post, whoever gave it. A revision also overrules
    the tags that its user gave the post before, since it lists all that the post has now.
    """

    def __init__(self) -> None:
        self._standing: dict[int, dict[Verdict, str]] = defaultdict(dict)
        """By the key of a post: its verdicts, and the user who gave each."""

    def add(self, number: int, row: Feedback, identify: Callable[[str], Hashable]) -> set[Verdict]:
        """Record the next row, and return the verdicts that it overrules.

        Args:
            number: The row's number.
            row: The row.
            identify: Gives the same value for all the names of one tag.
        """
        own = verdicts_of(number, row, identify)
        opposite = {(verdict.tag, not verdict.accepted) for verdict in own}
        known, overruled = {*map(identify, row.known)}, set()

        def is_overruled(verdict: Verdict, user: str) -> bool:
            if (verdict.tag, verdict.accepted) in opposite:
                return True
            is_same_user = user == row.user or not (user and row.user)
            return row.is_revision and verdict.accepted and is_same_user and verdict.tag not in known

        for key in row.keys.present():
            standing = self._standing[key]
            for verdict in [verdict for verdict, user in standing.items() if is_overruled(verdict, user)]:
                overruled.add(verdict)
                del standing[verdict]
            standing |= dict.fromkeys(own, row.user)
        return overruled

    def keep_only(self, rows: Container[int]) -> None:
        """Forget the verdicts of all other rows."""
        for key, standing in list(self._standing.items()):
            self._standing[key] = {verdict: user for verdict, user in standing.items() if verdict.row in rows}
            if not self._standing[key]:
                del self._standing[key]


def verdicts_of(number: int, row: Feedback, identify: Callable[[str], Hashable]) -> set[Verdict]:
    """Return a row's verdicts. Of two tags that were merged since, the accepted one counts."""
    accepted = {*map(identify, row.accepted)}
    rejected = {*map(identify, row.rejected)} - accepted
    accepted |= {*map(identify, row.known)} - rejected
    return {Verdict(number, tag, tag in accepted) for tag in accepted | rejected}
