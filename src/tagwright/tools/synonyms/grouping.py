"""From scored pairs to groups, without chaining: a tag joins a group only if it fits all of it."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

_COMPARABLE = 0.6
"""A link must have this share of a group's score to join it, or it would bury a sure group in the list."""
_BACKING = 0.25
"""Every other pair that a link would bring together needs this share of its score."""


class Link(NamedTuple):
    a: int
    b: int
    score: float
    respelt: bool
    """The two are spellings of one name, so that what fits one fits the other."""


def linked_groups(links: Sequence[Link]) -> list[list[int]]:
    """The places of the links that made each group, by its weakest link. `links` come surest first."""
    name_of = _names(links)
    scores: dict[frozenset[int], float] = {}
    for link in links:
        scores.setdefault(frozenset(name_of.get(tag, tag) for tag in (link.a, link.b)), link.score)
    members: dict[int, list[int]] = {}
    made_by: dict[int, list[int]] = {}
    for place, link in enumerate(links):
        ours, theirs = members.get(link.a, [link.a]), members.get(link.b, [link.b])
        earlier = [*made_by.get(ours[0], ()), *made_by.get(theirs[0], ())]
        if ours is theirs or (earlier and link.score < _COMPARABLE * links[min(earlier)].score):
            continue
        names = product(*({name_of.get(tag, tag) for tag in side} for side in (ours, theirs)))
        if all(a == b or scores.get(frozenset((a, b)), -1) >= _BACKING * link.score for a, b in names):
            group = ours + theirs
            members.update(dict.fromkeys(group, group))
            made_by.pop(theirs[0], None)
            made_by[group[0]] = [*sorted(earlier), place]
    return sorted(made_by.values(), key=max)


def _names(links: Sequence[Link]) -> dict[int, int]:
    """One tag to stand for all the spellings of a name."""
    spellings: dict[int, list[int]] = {}
    for link in links:
        ours, theirs = spellings.get(link.a, [link.a]), spellings.get(link.b, [link.b])
        if link.respelt and ours is not theirs:
            both = ours + theirs
            spellings.update(dict.fromkeys(both, both))
    return {tag: group[0] for tag, group in spellings.items()}
