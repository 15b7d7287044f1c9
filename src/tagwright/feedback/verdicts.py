"""Which verdicts on a post still stand, when several rows of feedback are about it: the latest wins."""

from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Sequence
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
    the tags that the post was given before, since it lists all that the post has now.
    """

    def __init__(self) -> None:
        # Two indexes, each first by the key of a post, so that no row has to search through the others.
        self._by_tag: dict[int, dict[Hashable, list[Verdict]]] = defaultdict(dict)
        self._accepted_by_user: dict[int, dict[Hashable, list[Verdict]]] = defaultdict(dict)

    def add(
        self, number: int, row: Feedback, identify: Callable[[str], Hashable], links: Sequence[int] = ()
    ) -> set[Verdict]:
        """Record the next row, and return the verdicts that it overrules, some perhaps once more.

        Args:
            number: The row's number.
            row: The row.
            identify: Gives the same value for all the names of one tag.
            links: Further keys that it shares with the rows about the same post.
        """
        own, known = verdicts_of(number, row, identify), {*map(identify, row.known)}
        overruled: set[Verdict] = set()
        accepted = [verdict for verdict in own if verdict.accepted]
        for key in (*row.keys.sought_under(), *links):
            for verdict in own:
                overruled.update(self._by_tag[key].pop((verdict.tag, not verdict.accepted), ()))
            by_user = self._accepted_by_user[key]
            # Several users may tag one text or one item, but an id names one post, whoever revises it.
            is_anybodys = not row.user or (key == row.keys.id and not row.item)
            for user in ([*by_user] if is_anybodys else (row.user, "")) if row.is_revision else ():
                for earlier in by_user.pop(user, ()):
                    (accepted.append if earlier.tag in known else overruled.add)(earlier)
        for key in (*row.keys.filed_under(), *links):
            self._accepted_by_user[key].setdefault(row.user, []).extend(dict.fromkeys(accepted))
            for verdict in own:
                self._by_tag[key].setdefault((verdict.tag, verdict.accepted), []).append(verdict)
        return overruled

    def keep_only(self, rows: Container[int]) -> None:
        """Forget the verdicts of all other rows."""
        for index in (self._by_tag, self._accepted_by_user):
            for key, lists in list(index.items()):
                kept = {name: [each for each in found if each.row in rows] for name, found in lists.items()}
                index[key] = {name: found for name, found in kept.items() if found}
                if not index[key]:
                    del index[key]


def verdicts_of(number: int, row: Feedback, identify: Callable[[str], Hashable]) -> set[Verdict]:
    """Return a row's verdicts. Of two tags that were merged since, the accepted one counts."""
    accepted = {*map(identify, row.accepted)}
    rejected = {*map(identify, row.rejected)} - accepted
    accepted |= {*map(identify, row.known)} - rejected
    return {Verdict(number, tag, tag in accepted) for tag in accepted | rejected}
