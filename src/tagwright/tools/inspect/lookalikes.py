"""Tags that are nearly the same string. Each is found by looking up a key, never by comparing all pairs."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from heapq import nlargest
from itertools import takewhile
from operator import eq

from tagwright.core.vocabulary import tag_key

Counts = Mapping[str, int]
Groups = list[list[str]]

# Only inside a tag, since `.net` is not `net`; and not between digits, since `1.10` is not `11.0`.
_JOINERS = re.compile(r"(?<=[^\W\d_])[\s_.'’‐–-]++(?=[^\W_])|(?<=\d)[\s_.'’‐–-]++(?=[^\W\d_])")
_PLURAL = re.compile(r"(?<=[^\W\d_]{3})(?:(?<!s)s|(?<=[sxzo])es|(?<=[cs]h)es)$")
_COMMONER = 20
"""A typo is at least this many times rarer than the tag that was meant."""
_TYPO_USES = 3
"""A tag that more posts have is taken to be meant."""
_TYPO_TARGETS = 50_000
_SHORTEST_WORD = 6
"""Among shorter words, one letter too often makes another word."""
_LONGEST_TAG = 60


def joined_differently(counts: Counts) -> Groups:
    """Such as `sour-dough`, `sour dough` and `sourdough`."""
    return grouped(counts, joined)


def plurals(counts: Counts) -> Groups:
    """By the regular endings of English."""
    tag_of = {joined(tag): tag for tag in sorted(counts, key=counts.__getitem__)}
    return [
        [tag_of[singular], tag]
        for key, tag in tag_of.items()
        if key.endswith("s")
        for singular in _singulars(key)
        if singular in tag_of
    ]


def typos(counts: Counts) -> Groups:
    """A common tag and a rare one with a letter more, less, changed or swapped with its neighbour.

    Two such strings are equal once a letter is deleted from one or both, which is what is looked up.
    """
    keys = {tag: key for tag in counts if _SHORTEST_WORD - 1 <= len(key := tag_key(tag)) <= _LONGEST_TAG}
    common = (tag for tag in keys if counts[tag] >= _COMMONER)
    meant_by = defaultdict(list)
    for tag in nlargest(_TYPO_TARGETS, common, key=counts.__getitem__):
        for shorter in _deletions(keys[tag]):
            meant_by[shorter].append(tag)
    found = []
    for tag, key in keys.items():
        if counts[tag] <= _TYPO_USES:
            near = (meant for shorter in meant_by.keys() & _deletions(key) for meant in meant_by[shorter])
            fitting = [(counts[meant], meant) for meant in near if _is_slip(keys[meant], key)]
            if fitting and max(fitting)[0] >= _COMMONER * counts[tag]:
                found.append([max(fitting)[1], tag])
    return found


def grouped(tags: Iterable[str], key: Callable[[str], Hashable]) -> Groups:
    groups = defaultdict(list)
    for tag in tags:
        groups[key(tag)].append(tag)
    return [group for group in groups.values() if len(group) > 1]


def joined(tag: str) -> str:
    return _JOINERS.sub("", tag_key(tag))


def _singulars(key: str) -> Iterator[str]:
    for ending in ("s", "es"):
        if _PLURAL.fullmatch(key, max(0, len(key) - len(ending))):
            yield key.removesuffix(ending)
    if key.endswith("ies") and len(key) > len("ties"):
        yield key.removesuffix("ies") + "y"


def _deletions(key: str) -> list[str]:
    """The key itself, and without each letter but the first, in which people seldom slip."""
    return [key[:at] + key[at + 1 :] for at in range(1, len(key) + 1)]


def _is_slip(meant: str, typed: str) -> bool:
    if meant in _singulars(typed) or typed in _singulars(meant):
        return False
    start = _leading(map(eq, meant, typed))
    end = _leading(map(eq, reversed(meant[start:]), reversed(typed[start:])))
    right, wrong = meant[start : len(meant) - end], typed[start : len(typed) - end]
    one_edit = max(len(right), len(wrong)) == 1 or (len(right) == 2 and right == wrong[::-1])
    before, after = (_leading(map(str.isalpha, side)) for side in (meant[:start][::-1], meant[start:]))
    return one_edit and (right + wrong).isalpha() and before > 0 and before + after >= _SHORTEST_WORD


def _leading(truths: Iterable[bool]) -> int:
    return sum(takewhile(bool, truths))
