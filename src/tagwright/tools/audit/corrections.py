"""From the rows that a reviewer kept to changes of tags. A row fits exactly one post, or is refused."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain

from tagwright.core.posts import Posts
from tagwright.core.vocabulary import tag_key
from tagwright.errors import DataError
from tagwright.io.readers.source import BadRow, shown
from tagwright.tools.audit.addresses import Addresses
from tagwright.tools.audit.findings_file import DOUBTFUL, KeptRow
from tagwright.tools.audit.mangling import Originals, likely_cause

logger = logging.getLogger(__name__)

_OTHER_DATA = "if the findings are for other data, or the data has changed, audit it again"
_AS_TEXT = "correct the cell, or import the file with its columns as text"
_FREE_REMOVALS = 10
"""So few may be most of a tiny file's tags, and yet be meant."""


@dataclass
class Change:
    removed: set[str] = field(default_factory=set)
    """Keys, so that every spelling of a tag goes."""
    added: list[str] = field(default_factory=list)

    def keeps(self, tag: str) -> bool:
        return tag_key(tag) not in self.removed

    def made_to(self, tags: Iterable[str]) -> tuple[str, ...]:
        return (*filter(self.keeps, tags), *self.added)


def changes_from(kept: Sequence[KeptRow], posts: Posts) -> dict[int, Change]:
    """By the post's row."""
    matcher = _Matcher(posts)
    changes: dict[int, Change] = defaultdict(Change)
    problems, restored = [], []
    for finding in kept:
        try:
            row, tag = matcher.match(finding)
        except BadRow as problem:
            problems.append(f"{finding.place}: {problem}")
            continue
        if finding.kind == DOUBTFUL:
            changes[row].removed.add(tag_key(tag))
        elif tag_key(tag) not in map(tag_key, changes[row].added):
            changes[row].added.append(tag)
        post_id = posts.strings("id")[row]
        if tag_key(finding.tag) not in (tag_key(tag), tag_key(f"'{tag}")):
            restored.append(f"{finding.place}: {shown(finding.tag)} is {shown(tag)}")
        elif finding.address not in (post_id, matcher.addresses.by_number(row)):
            restored.append(f"{finding.place}: {shown(finding.address)} is {shown(post_id)}")
    if problems:
        count = f" ({len(problems):,} of {len(kept):,} rows do not fit)" if len(problems) > 1 else ""
        raise DataError(problems[0] + count)
    _refuse_stripping(changes, posts)
    if restored:
        logger.warning(
            f"Rows put right after a spreadsheet changed them: {len(restored):,}, from {restored[0]}."
        )
    return dict(changes)


def _refuse_stripping(changes: dict[int, Change], posts: Posts) -> None:
    removed = sum(len(change.removed) for change in changes.values())
    given = sum(len(set(map(tag_key, tags))) for tags in posts.tag_lists())
    if removed > max(given / 2, _FREE_REMOVALS):
        raise DataError(
            f"the findings would remove {removed:,} of the {given:,} given tags; a file from --all lists the "
            "right tags too, so keep only the rows of those that are wrong"
        )


class _Matcher:
    def __init__(self, posts: Posts) -> None:
        self.addresses = Addresses(posts)
        self._given = posts.tag_lists()
        in_use = sorted(set(chain.from_iterable(self._given)))
        self._tags = Originals(in_use)
        self._spellings = {tag_key(tag): tag for tag in in_use}

    def match(self, finding: KeptRow) -> tuple[int, str]:
        rows, tags = self._rows(finding), self._tags_meant(finding)
        wanted = finding.kind == DOUBTFUL
        fits = [
            (row, tag)
            for row in rows
            for key, tag in tags.items()
            if (key in map(tag_key, self._given[row])) == wanted
        ]
        if not fits:
            state = "does not have" if wanted else "already has"
            raise BadRow(
                f"the post {shown(finding.address)} {state} the tag {shown(finding.tag)}; "
                f"delete the row or, {_OTHER_DATA}"
            )
        if len({row for row, _ in fits}) > 1:
            meant = _either(self.addresses.by_number(row) for row in dict(fits))
            raise BadRow(f"the id {_blamed(finding.address)} may mean {meant}; write the one that is meant")
        if len(fits) > 1:
            meant = _either(tag for _, tag in fits)
            raise BadRow(
                f"the tag {_blamed(finding.tag)} may mean {meant}; "
                "write the one that is meant, after an apostrophe"
            )
        return fits[0]

    def _rows(self, finding: KeptRow) -> list[int]:
        if rows := self.addresses.find(finding.address, finding.heading):
            return rows
        if others := self.addresses.find(finding.address):
            raise BadRow(
                f"the post {shown(finding.address)} is {shown(self.addresses.heading(others[0]))}, but the "
                f"reason quotes {shown(finding.heading)}; {_OTHER_DATA}"
            )
        if finding.address.isdecimal() or not likely_cause(finding.address):
            raise BadRow(f"no post has the id {shown(finding.address)}; correct it or, {_OTHER_DATA}")
        raise BadRow(f"no post has the id {_blamed(finding.address)}; {_AS_TEXT}")

    def _tags_meant(self, finding: KeptRow) -> dict[str, str]:
        """By key."""
        tags = self._tags.of(finding.tag)
        if finding.spelling in tags:
            return {tag_key(finding.spelling): finding.spelling}
        meant = {tag_key(tag): tag for tag in sorted(tags, key=lambda tag: (tag == finding.tag, tag))}
        if (key := tag_key(finding.tag)) in self._spellings:
            meant.setdefault(key, self._spellings[key])
        if meant:
            return meant
        if finding.scored and finding.spelling and any(map(str.isdigit, finding.tag)):
            # Dates are written in more ways than we know, such as `01. Okt` or a count of days.
            return self._tags_meant(finding._replace(tag=finding.spelling, spelling=""))
        may_be_new = not finding.scored and finding.kind != DOUBTFUL
        if may_be_new and finding.tag.startswith("'") and likely_cause(new := finding.tag[1:]):
            return {tag_key(new): new}
        if likely_cause(finding.tag):
            remedy = _AS_TEXT + "; to add it as a new tag, put an apostrophe in front" * may_be_new
            raise BadRow(f"no post has the tag {_blamed(finding.tag)}; {remedy}")
        if finding.scored and finding.kind != DOUBTFUL:
            raise BadRow(
                f"no post has the tag {shown(finding.tag)}; "
                f"to add a new tag, clear the row's score or, {_OTHER_DATA}"
            )
        return {key: finding.tag}


def _blamed(cell: str) -> str:
    return f"{shown(cell)} ({cause})" if (cause := likely_cause(cell)) else shown(cell)


def _either(choices: Iterable[str]) -> str:
    first, second, *others = map(shown, choices)
    return f"{first}, {second} or {len(others):,} more" if others else f"{first} or {second}"
