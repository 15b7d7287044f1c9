"""What the names of two tags say about whether they mean the same."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, combinations, product
from typing import NamedTuple
from unicodedata import normalize

from tagwright.core.vocabulary import tag_key
from tagwright.tools.inspect import lookalikes
from tagwright.tools.inspect.lookalikes import joined

Pair = tuple[int, int]
"""Two tags, the lower number first."""


class Likeness(NamedTuple):
    reason: str
    logit: float
    suffices: bool
    """Then the logit is where the pair starts. Otherwise it is added to what their use gives."""


PUNCTUATION = Likeness("differ in spaces or punctuation", 3.5, True)
PLURAL = Likeness("singular and plural", 2.0, True)
VARIANT = Likeness("differ in accents, or British and American", 2.0, True)
TYPO = Likeness("one letter apart", 0.5, True)
ORDER = Likeness("the same words in another order", 3.0, False)
INITIALS = Likeness("a name and its initials", 3.0, False)
ENDING = Likeness("the same word with another ending", 2.0, False)

_STRAY = "\"'“”‘’,;:()[]{}_ "
_ACCENT = re.compile(r"(?<=[a-z])[\u0300-\u036f]+")
_BRITISH = {
    re.compile(r"(?<=[a-z]{3}[iy])s(?=(?:e|ed|er|ing|ation)s?\b)"): "z",
    re.compile(r"(?<=[a-z]{3}o)u(?=r(?:s|al|ite|ites|hood|ing)?\b)"): "",
    re.compile(r"(?<=[a-z]{3}el)l(?=(?:ing|ed|er)\b)"): "",
    re.compile(r"(?<=[a-z]{2}[tb])re(?=s?\b)"): "er",
}
_ENDING = re.compile(r"(?<=[a-z]{4})(?:ing|ed|e|al|ion)?s?$")
_BETWEEN_WORDS = re.compile(r"[\s_/:-]+")
_MINOR_WORDS = {"a", "and", "for", "in", "of", "the", "&"}
_MARKS = re.compile(r"[\d+#*]+(?:[._-]\d+)*")
_SIGNS = re.compile(r"[+#*]")
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_LARGEST_FAMILY = 30
"""More names than this that differ only in their numbers are serial codes, which say nothing."""


def alike_names(tags: Sequence[str], posts: Sequence[int]) -> dict[Pair, Likeness]:
    """Each pair's closest likeness. Pairs are found by looking up keys."""
    number = {tag: at for at, tag in enumerate(tags)}
    plain = {tag: joined(tag_key(tag).strip(_STRAY).removesuffix(".")) or tag for tag in tags}
    spellings, counts = defaultdict(list), Counter[str]()
    for tag, key in plain.items():
        spellings[key].append(tag)
        counts[key] += posts[number[tag]]

    def sharing(key: Callable[[str], str]) -> Iterator[Sequence[str]]:
        for group in lookalikes.grouped(tags, key):
            yield from combinations(group[:_LARGEST_FAMILY], 2)

    plurals = (product(spellings[one], spellings[many]) for one, many in lookalikes.plurals(counts))
    found: dict[Pair, Likeness] = {}
    for likeness, pairs in (
        (PUNCTUATION, sharing(plain.__getitem__)),
        (PLURAL, chain.from_iterable(plurals)),
        (VARIANT, sharing(_american)),
        (TYPO, lookalikes.typos(dict(zip(tags, posts, strict=True)))),
        (ORDER, sharing(lambda tag: " ".join(sorted(_words(tag))) or tag)),
        (ENDING, sharing(lambda tag: _ENDING.sub("", plain[tag], count=1))),
        (INITIALS, ((tag, short) for tag in tags for short in spellings.get(_initials(tag), ()))),
    ):
        for one, other in pairs:
            found.setdefault((min(number[one], number[other]), max(number[one], number[other])), likeness)
    return found


class Distinctions:
    """Names that set their tags apart, however alike their posts are."""

    def __init__(self, tags: Sequence[str]) -> None:
        self._tags = tags
        self._families = [joined(_MARKS.sub("", tag)).strip(" _.-") for tag in tags]
        self._sizes = Counter(self._families)

    def are_versions(self, a: int, b: int) -> bool:
        """Such as `c` and `c++`, `python2` and `python3`, or `2008` and `2009`."""
        one, other = self._tags[a], self._tags[b]
        if self._families[a] != self._families[b] or _MARKS.findall(one) == _MARKS.findall(other):
            return False
        dated = _YEAR.search(one) and _YEAR.search(other)
        signed = _SIGNS.findall(one) != _SIGNS.findall(other)
        return bool(dated) or signed or self._sizes[self._families[a]] <= _LARGEST_FAMILY

    def one_narrows(self, a: int, b: int) -> bool:
        """Such as `rock` and `hard rock`."""
        one, other = ({word.removesuffix("s") for word in _words(self._tags[tag])} for tag in (a, b))
        return one < other or other < one


def _words(tag: str) -> list[str]:
    return [word for word in _BETWEEN_WORDS.split(tag_key(tag)) if word and word not in _MINOR_WORDS]


def _initials(tag: str) -> str:
    words = _words(tag)
    return "".join(word[0] for word in words) if len(words) > 1 and all(map(str.isalpha, words)) else ""


def _american(tag: str) -> str:
    key = _ACCENT.sub("", normalize("NFD", tag_key(tag))).replace("_", " ")
    for british, american in _BRITISH.items():
        key = british.sub(american, key)
    return joined(key)
