"""Find tags that are nearly the same string, for `inspect` and `synonyms`.

Each kind is found by looking up a key, never by comparing all pairs.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from heapq import nlargest
from itertools import takewhile
from operator import eq

from tagwright.core.vocabulary import tag_key

TagGroups = list[list[str]]

# Only inside a tag, since `.net` is not `net`, and not between digits, since `1.10` is not `11.0`.
_SEPARATORS = re.compile(r"(?<=[^\W\d_])[\s_.'’‐–-]++(?=[^\W_])|(?<=\d)[\s_.'’‐–-]++(?=[^\W\d_])")
_PLURAL = re.compile(r"(?<=[^\W\d_]{3})(?:(?<!s)s|(?<=[sxzo])es|(?<=[cs]h)es)$")
_MIN_COUNT_RATIO = 20  # A typo is at least this many times rarer than the tag that was meant.
_MAX_TYPO_COUNT = 3  # A tag that more posts have is taken to be meant.
_MAX_TYPO_TARGETS = 50_000
_MIN_WORD_LENGTH = 6  # Among shorter words, one letter too often makes another word.
_MAX_TAG_LENGTH = 60


def find_separator_variants(counts: Mapping[str, int]) -> TagGroups:
    """Return groups such as `sour-dough`, `sour dough` and `sourdough`. `counts` has each tag's posts."""
    return group_tags(counts, strip_separators)


def find_plurals(counts: Mapping[str, int]) -> TagGroups:
    """Return [singular, plural] pairs, by the regular endings of English."""
    tag_by_key = {strip_separators(tag): tag for tag in sorted(counts, key=counts.__getitem__)}
    return [
        [tag_by_key[singular], tag]
        for key, tag in tag_by_key.items()
        if key.endswith("s")
        for singular in _guess_singulars(key)
        if singular in tag_by_key
    ]


def find_typos(counts: Mapping[str, int]) -> TagGroups:
    """Return [common tag, rare tag] pairs that differ by a letter added, dropped, changed or swapped.

    Two such strings are equal once a letter is deleted from one or both, so the deletions are indexed. The
    edit must be inside a long word. Digits never count, so `python-2` is no typo of `python-3`.
    """
    keys = {tag: key for tag in counts if _MIN_WORD_LENGTH - 1 <= len(key := tag_key(tag)) <= _MAX_TAG_LENGTH}
    common = (tag for tag in keys if counts[tag] >= _MIN_COUNT_RATIO)
    index = defaultdict(list)
    for tag in nlargest(_MAX_TYPO_TARGETS, common, key=counts.__getitem__):
        for deletion in _list_deletions(keys[tag]):
            index[deletion].append(tag)
    pairs = []
    for tag, key in keys.items():
        if counts[tag] <= _MAX_TYPO_COUNT:
            near = (meant for deletion in index.keys() & _list_deletions(key) for meant in index[deletion])
            matches = [(counts[meant], meant) for meant in near if _is_typo(keys[meant], key)]
            if matches and max(matches)[0] >= _MIN_COUNT_RATIO * counts[tag]:
                pairs.append([max(matches)[1], tag])
    return pairs


def group_tags(tags: Iterable[str], key: Callable[[str], Hashable]) -> TagGroups:
    """Return the groups of two or more tags that have the same key."""
    groups = defaultdict(list)
    for tag in tags:
        groups[key(tag)].append(tag)
    return [group for group in groups.values() if len(group) > 1]


def strip_separators(tag: str) -> str:
    """Return the tag's key without the spaces, hyphens and the like between its words."""
    return _SEPARATORS.sub("", tag_key(tag))


def _guess_singulars(key: str) -> Iterator[str]:
    for ending in ("s", "es"):
        if _PLURAL.fullmatch(key, max(0, len(key) - len(ending))):
            yield key.removesuffix(ending)
    if key.endswith("ies") and len(key) > len("ties"):
        yield key.removesuffix("ies") + "y"


def _list_deletions(key: str) -> list[str]:
    """Return the key itself, and the key without each letter but the first, which people seldom mistype."""
    return [key[:index] + key[index + 1 :] for index in range(1, len(key) + 1)]


def _is_typo(meant: str, typed: str) -> bool:
    if meant in _guess_singulars(typed) or typed in _guess_singulars(meant):
        return False
    n_prefix = _count_leading(map(eq, meant, typed))
    n_suffix = _count_leading(map(eq, reversed(meant[n_prefix:]), reversed(typed[n_prefix:])))
    right, wrong = meant[n_prefix : len(meant) - n_suffix], typed[n_prefix : len(typed) - n_suffix]
    is_one_edit = max(len(right), len(wrong)) == 1 or (len(right) == 2 and right == wrong[::-1])
    n_before = _count_leading(map(str.isalpha, reversed(meant[:n_prefix])))
    n_after = _count_leading(map(str.isalpha, meant[n_prefix:]))
    is_inside_long_word = n_before > 0 and n_before + n_after >= _MIN_WORD_LENGTH
    return is_one_edit and (right + wrong).isalpha() and is_inside_long_word


def _count_leading(conditions: Iterable[bool]) -> int:
    return sum(takewhile(bool, conditions))
