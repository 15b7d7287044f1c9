"""What the names of two tags say about whether they are synonyms.

A difference in punctuation, an English plural, accents, British spelling or one mistyped letter is enough on
its own, unless the posts disagree. Word order, initials or another ending only add to the evidence from use.
One name within the other counts against a pair, and names that differ only in numbers or signs never pair.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, combinations, product
from typing import NamedTuple
from unicodedata import normalize

from tagwright.core.vocabulary import tag_key
from tagwright.tools.spelling import find_plurals, find_typos, group_tags, strip_separators


class NameRelation(NamedTuple):
    """A way in which two names can be alike."""

    reason: str
    logit: float
    is_sufficient: bool
    """If so, the pair's score starts from the logit. Otherwise the logit is added to the score from use."""


PUNCTUATION = NameRelation("differ in spaces or punctuation", 3.5, True)
PLURAL = NameRelation("singular and plural", 2.0, True)
VARIANT = NameRelation("differ in accents, or British and American", 2.0, True)
TYPO = NameRelation("one letter apart", 0.5, True)
WORD_ORDER = NameRelation("the same words in another order", 3.0, False)
INITIALS = NameRelation("a name and its initials", 3.0, False)
ENDING = NameRelation("the same word with another ending", 2.0, False)

_STRAY_PUNCTUATION = "\"'“”‘’,;:()[]{}_ "
_ACCENT = re.compile(r"(?<=[a-z])[\u0300-\u036f]+")
_BRITISH_TO_AMERICAN = {
    re.compile(r"(?<=[a-z]{3}[iy])s(?=(?:e|ed|er|ing|ation)s?\b)"): "z",
    re.compile(r"(?<=[a-z]{3}o)u(?=r(?:s|al|ite|ites|hood|ing)?\b)"): "",
    re.compile(r"(?<=[a-z]{3}el)l(?=(?:ing|ed|er)\b)"): "",
    re.compile(r"(?<=[a-z]{2}[tb])re(?=s?\b)"): "er",
}
_SUFFIX = re.compile(r"(?<=[a-z]{4})(?:ing|ed|e|al|ion)?s?$")
_WORD_BREAK = re.compile(r"[\s_/:-]+")
_STOP_WORDS = {"a", "and", "for", "in", "of", "the", "&"}
_VERSION = re.compile(r"[\d+#*]+(?:[._-]\d+)*")
_SIGN = re.compile(r"[+#*]")
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_MAX_FAMILY_SIZE = 30
"""More names than this that differ only in their numbers are serial codes, whose numbers say nothing."""


def match_names(tags: Sequence[str], n_posts: Sequence[int]) -> dict[tuple[int, int], NameRelation]:
    """Return the closest match of each pair of similar names, by their tag ids with the lower first."""
    tag_ids = {tag: index for index, tag in enumerate(tags)}
    keys = {
        tag: strip_separators(tag_key(tag).strip(_STRAY_PUNCTUATION).removesuffix(".")) or tag for tag in tags
    }
    spellings, key_counts = defaultdict(list), Counter[str]()
    for tag, key in keys.items():
        spellings[key].append(tag)
        key_counts[key] += n_posts[tag_ids[tag]]

    def pair_by(key: Callable[[str], str]) -> Iterator[Sequence[str]]:
        for group in group_tags(tags, key):
            yield from combinations(group[:_MAX_FAMILY_SIZE], 2)

    plurals = (
        product(spellings[singular], spellings[plural]) for singular, plural in find_plurals(key_counts)
    )
    matches: dict[tuple[int, int], NameRelation] = {}
    for match, pairs in (
        (PUNCTUATION, pair_by(keys.__getitem__)),
        (PLURAL, chain.from_iterable(plurals)),
        (VARIANT, pair_by(_americanise)),
        (TYPO, find_typos(dict(zip(tags, n_posts, strict=True)))),
        (WORD_ORDER, pair_by(lambda tag: " ".join(sorted(_split_words(tag))) or tag)),
        (ENDING, pair_by(lambda tag: _SUFFIX.sub("", keys[tag], count=1))),
        (INITIALS, ((tag, short) for tag in tags for short in spellings.get(_abbreviate(tag), ()))),
    ):
        for pair in pairs:
            a, b = sorted(tag_ids[tag] for tag in pair)
            matches.setdefault((a, b), match)
    return matches


class VersionDetector:
    """Recognises names such as `c` and `c++`, `python2` and `python3`, or `2008` and `2009`."""

    def __init__(self, tags: Sequence[str]) -> None:
        self._families = {tag: strip_separators(_VERSION.sub("", tag)).strip(" _.-") for tag in tags}
        self._family_sizes = Counter(self._families.values())

    def are_versions(self, a: str, b: str) -> bool:
        if self._families[a] != self._families[b] or _VERSION.findall(a) == _VERSION.findall(b):
            return False
        if (_YEAR.search(a) and _YEAR.search(b)) or _SIGN.findall(a) != _SIGN.findall(b):
            return True
        return self._family_sizes[self._families[a]] <= _MAX_FAMILY_SIZE


def are_nested(a: str, b: str) -> bool:
    """Return whether one name has all the other's words and more, as `hard rock` has of `rock`."""
    words_a, words_b = ({word.removesuffix("s") for word in _split_words(tag)} for tag in (a, b))
    return words_a < words_b or words_b < words_a


def _split_words(tag: str) -> list[str]:
    return [word for word in _WORD_BREAK.split(tag_key(tag)) if word and word not in _STOP_WORDS]


def _abbreviate(tag: str) -> str:
    words = _split_words(tag)
    return "".join(word[0] for word in words) if len(words) > 1 and all(map(str.isalpha, words)) else ""


def _americanise(tag: str) -> str:
    key = _ACCENT.sub("", normalize("NFD", tag_key(tag))).replace("_", " ")
    for british, american in _BRITISH_TO_AMERICAN.items():
        key = british.sub(american, key)
    return strip_separators(key)
