"""Tags are strings at the edge and integers inside. The vocabulary turns each into the other."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Annotated, Any, Self
from unicodedata import normalize

import numpy as np

from tagwright.arrays import Ids, Mask, Stored, offsets_of
from tagwright.core.strings import UNKNOWN, KeyIndex, Strings
from tagwright.kernels.sparse import Csr

_OTHER_SPACE = re.compile(r"[^\S\x00-\x7f]")


def tag_key(tag: str) -> str:
    """The form in which tags match: trimmed, case-folded and composed (NFC), with one kind of space."""
    key = normalize("NFC", _spelling(tag).casefold())
    return key if key.isascii() else _OTHER_SPACE.sub(" ", key)


def _spelling(tag: str) -> str:
    return normalize("NFC", tag.strip())


@dataclass(frozen=True, slots=True)
class TagEntry:
    """A row of a vocabulary file."""

    tag: str
    text: str = ""
    aliases: tuple[str, ...] = ()
    parents: tuple[str, ...] = ()
    """Broader tags, each by name, id or alias."""
    id: str = ""
    """A URI or code. Where there is one, it is the tag's identity."""
    notation: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    """A name for each language."""
    deprecated: bool = False


@dataclass(frozen=True, eq=False)
class TagIndex:
    """Finds a tag's number by an exact spelling first, so that `Windows` and `windows` can stay apart."""

    exact: Annotated[KeyIndex, Stored("exact")]
    folded: Annotated[KeyIndex, Stored("folded")]

    @classmethod
    def build(cls, listed: Sequence[TagEntry], unlisted: Sequence[str] = ()) -> Self:
        """Number the listed tags and then the others. A string that fits several tags means the first."""
        preferred = sorted(enumerate(listed), key=lambda numbered: numbered[1].deprecated)
        names = [(entry.tag, number) for number, entry in preferred]
        identifiers = [(entry.id, number) for number, entry in preferred if entry.id]
        aliases = [(alias, number) for number, entry in preferred for alias in entry.aliases if alias.strip()]
        exact, folded = names + identifiers + aliases, names + aliases
        folded += [(name, number) for number, name in enumerate(unlisted, len(listed))]
        return cls(
            KeyIndex.build([_spelling(tag) for tag, _ in exact], [number for _, number in exact]),
            KeyIndex.build([tag_key(tag) for tag, _ in folded], [number for _, number in folded]),
        )

    def find_all(self, tags: Sequence[str]) -> Ids:
        folded = self.folded.find_all([tag_key(tag) for tag in tags])
        if not len(self.exact):
            return folded
        exact = self.exact.find_all([_spelling(tag) for tag in tags])
        return np.where(exact == UNKNOWN, folded, exact)

    def encode(self, tag_lists: Sequence[Sequence[str]], width: int) -> Csr:
        occurrences = list(chain.from_iterable(tag_lists))
        if not occurrences:
            return Csr.empty(len(tag_lists), width)
        distinct = list(set(occurrences))
        number_of = dict(zip(distinct, self.find_all(distinct).tolist(), strict=True))
        numbers = np.fromiter(map(number_of.__getitem__, occurrences), np.int64, len(occurrences))
        rows = np.repeat(np.arange(len(tag_lists)), np.fromiter(map(len, tag_lists), np.int64))
        cells = np.sort((rows << 32 | numbers)[numbers != UNKNOWN])
        cells = cells[np.diff(cells, prepend=-1) != 0]
        indptr = offsets_of(np.bincount(cells >> 32, minlength=len(tag_lists)))
        return Csr(indptr, cells.astype(np.uint32), np.ones(len(cells), np.float32), width)


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The tags of a vocabulary file in its order, then the posts' other tags in the order of their keys."""

    names: Annotated[Strings, Stored("names")]
    index: Annotated[TagIndex, Stored("index")]
    parents: Annotated[Csr, Stored("parents")]
    """(tags, tags): each tag's broader tags."""
    deprecated: Annotated[Mask, Stored("deprecated")]
    identifiers: Annotated[Strings, Stored("identifiers")]
    """Of the listed tags only, like `details`."""
    details: Annotated[Strings, Stored("details")]
    """The rest of each listed tag's entry, as a JSON object."""

    @classmethod
    def build(cls, tag_lists: Iterable[Iterable[str]], entries: Iterable[TagEntry] = ()) -> Self:
        """Every listed tag, used or not, and every tag of the posts. Their order changes nothing."""
        listed = _merge_repeats(entries)
        counts = Counter(chain.from_iterable(tag_lists))
        numbers = TagIndex.build(listed).find_all(list(counts)).tolist()
        unlisted = _commonest_spellings(
            counted for counted, number in zip(counts.items(), numbers, strict=True) if number == UNKNOWN
        )
        index = TagIndex.build(listed, unlisted)
        size = len(listed) + len(unlisted)
        return cls(
            Strings.build([*(entry.tag for entry in listed), *unlisted]),
            index,
            index.encode([*(entry.parents for entry in listed), *[()] * len(unlisted)], size),
            np.array([entry.deprecated for entry in listed] + [False] * len(unlisted), np.bool_),
            Strings.build(entry.id for entry in listed),
            Strings.build(map(_details_of, listed)),
        )

    @classmethod
    def numbered(cls, size: int) -> Self:
        """For a matrix's columns: tag number 7 is named `7`."""
        names = list(map(str, range(size)))
        index = TagIndex(KeyIndex.build([]), KeyIndex.build(names))
        nothing = Strings.build([])
        return cls(
            Strings.build(names), index, Csr.empty(size, size), np.zeros(size, np.bool_), nothing, nothing
        )

    def __len__(self) -> int:
        return len(self.names)

    @property
    def listed(self) -> int:
        """How many tags came from a vocabulary file. They have the first numbers."""
        return len(self.identifiers)

    def name(self, tag: int) -> str:
        return self.names[tag]

    def identifier(self, tag: int) -> str:
        return self.identifiers[tag] if tag < self.listed else ""

    def description(self, tag: int) -> str:
        return str(self._details(tag).get("text", ""))

    def aliases(self, tag: int) -> tuple[str, ...]:
        return tuple(self._details(tag).get("aliases", ()))

    def notation(self, tag: int) -> str:
        return str(self._details(tag).get("notation", ""))

    def labels(self, tag: int) -> dict[str, str]:
        return dict(self._details(tag).get("labels", {}))

    def find(self, tag: str) -> int:
        """The number of the tag with this name, id or alias, or -1."""
        return int(self.index.find_all([tag])[0])

    def encode(self, tag_lists: Sequence[Sequence[str]]) -> Csr:
        """(rows, tags), with a one for each tag of a row. Unknown tags are left out."""
        return self.index.encode(tag_lists, len(self))

    def without(self, tags: Ids) -> Self:
        """Return a vocabulary in which these unlisted tags have no name and are never suggested.

        They keep their numbers, since a method's weights refer to those.
        """
        gone, deprecated = set(tags.tolist()), self.deprecated.copy()
        deprecated[tags] = True
        folded = self.index.folded.without(self.index.folded.hashes[np.isin(self.index.folded.numbers, tags)])
        names = Strings.build("" if tag in gone else name for tag, name in enumerate(self.names))
        return replace(self, names=names, index=replace(self.index, folded=folded), deprecated=deprecated)

    def _details(self, tag: int) -> Any:
        return json.loads(self.details[tag]) if tag < self.listed else {}


def _details_of(entry: TagEntry) -> str:
    details = {
        "text": entry.text,
        "aliases": entry.aliases,
        "notation": entry.notation,
        "labels": dict(entry.labels),
    }
    return json.dumps({key: value for key, value in details.items() if value}, ensure_ascii=False)


def _merge_repeats(entries: Iterable[TagEntry]) -> list[TagEntry]:
    """One entry for each identity. A later row adds its name and aliases as aliases, and its parents."""
    merged: dict[tuple[str, str], TagEntry] = {}
    for entry in entries:
        identity = ("id", entry.id) if entry.id else ("tag", _spelling(entry.tag))
        first = merged.setdefault(identity, entry)
        if first is not entry:
            aliases = dict.fromkeys((*first.aliases, entry.tag, *entry.aliases))
            aliases.pop(first.tag, None)
            merged[identity] = replace(
                first,
                text=first.text or entry.text,
                aliases=(*aliases,),
                parents=first.parents + entry.parents,
            )
    return list(merged.values())


def _commonest_spellings(counts: Iterable[tuple[str, int]]) -> list[str]:
    """A spelling for each key, in the order of the keys. In a tie, lower case wins."""
    uses: Counter[str] = Counter()
    for tag, count in counts:
        uses[_spelling(tag)] += count
    del uses[""]
    rarest_first = sorted(sorted(uses), key=uses.__getitem__)
    commonest = {tag_key(spelling): spelling for spelling in rarest_first}
    return [commonest[key] for key in sorted(commonest)]
