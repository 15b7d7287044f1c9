"""The vocabulary, which turns tags into integer ids and back. Tags are strings only at the program's edge."""

import json
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress
from typing import Annotated, Any, Self
from unicodedata import normalize

import numpy as np

from tagwright.arrays import Ids, Mask, Offsets, Stored, to_offsets
from tagwright.core.folding import Folding, fold_variants
from tagwright.core.strings import UNKNOWN, KeyIndex, Strings
from tagwright.kernels.exclusions import NO_GROUP
from tagwright.kernels.sparse import Csr

_ITEMS_AT_ONCE = 1 << 16
_NON_ASCII_SPACE = re.compile(r"[^\S\x00-\x7f]")
_INITIAL_DOTLESS_I = re.compile(r"\bı")


@dataclass(frozen=True, slots=True)
class TagEntry:
    """One tag as a vocabulary file lists it.

    Attributes:
        tag: Its name.
        text: Its description.
        aliases: Its other names.
        parents: Its broader tags, each by name, identifier or alias.
        id: A URI or code. If there is one, it identifies the tag, and two tags may share a name.
        notation: Its code in a classification.
        labels: Its name in each language.
        deprecated: Whether it must no longer be suggested.
        group: The name of a set of tags of which a post may have only one.
        keyword_paths: Its places in a tree of keywords, as in `Animals|Birds|heron`.
    """

    tag: str
    text: str = ""
    aliases: tuple[str, ...] = ()
    parents: tuple[str, ...] = ()
    id: str = ""
    notation: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    deprecated: bool = False
    group: str = ""
    keyword_paths: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class TagIndex:
    """Looks up tag ids: by exact spelling first, so that `Windows` and `windows` can stay apart."""

    exact: Annotated[KeyIndex, Stored("exact")]
    folded: Annotated[KeyIndex, Stored("folded")]
    folding: Annotated[Folding, Stored("folding")] = Folding.VARIANTS

    @classmethod
    def build(
        cls,
        listed: Sequence[TagEntry],
        unlisted: tuple[Sequence[str], Any] = ((), ()),
        folding: Folding = Folding.VARIANTS,
    ) -> Self:
        """Number the listed tags and then the others. A string that fits several tags means the first.

        Args:
            listed: The rows of a vocabulary file.
            unlisted: The keys of the other tags, and for each key its tag's position among them.
            folding: The rules by which those keys were made.
        """
        preferred = sorted(enumerate(listed), key=lambda pair: pair[1].deprecated)
        names = [(entry.tag, tag_id) for tag_id, entry in preferred]
        identifiers = [(entry.id, tag_id) for tag_id, entry in preferred if entry.id]
        aliases = [(alias, tag_id) for tag_id, entry in preferred for alias in entry.aliases if alias.strip()]
        exact = names + identifiers + aliases
        folded = [(key, tag_id) for tag, tag_id in names + aliases for key in list_tag_keys(tag, folding)]
        keys, positions = unlisted
        tag_ids = np.append([tag_id for _, tag_id in folded], len(listed) + np.asarray(positions))
        return cls(
            KeyIndex.build([_clean_spelling(tag) for tag, _ in exact], [tag_id for _, tag_id in exact]),
            KeyIndex.build([*(key for key, _ in folded), *keys], tag_ids),
            folding,
        )

    def find_all(self, tags: Sequence[str]) -> Ids:
        """Return the id of each tag, or `UNKNOWN`."""
        folded = self.folded.find_all([tag_key(tag, self.folding) for tag in tags])
        if capitals := [at for at, tag in enumerate(tags) if "I" in tag]:
            dotless = self.folded.find_all([list_tag_keys(tags[at], self.folding)[0] for at in capitals])
            folded[capitals] = np.where(dotless == UNKNOWN, folded[capitals], dotless)
        if not len(self.exact):
            return folded
        exact = self.exact.find_all([_clean_spelling(tag) for tag in tags])
        return np.where(exact == UNKNOWN, folded, exact)

    def encode(self, tag_lists: Sequence[Sequence[str]], n_tags: int) -> Csr:
        """Return a (rows, `n_tags`) matrix with a one for each tag of a row. Unknown tags are left out."""
        if not any(tag_lists):
            return Csr.empty(len(tag_lists), n_tags)
        id_by_tag = dict.fromkeys(chain.from_iterable(tag_lists), UNKNOWN)
        for tags in _cut_list(list(id_by_tag)):
            id_by_tag.update(zip(tags, self.find_all(tags).tolist(), strict=True))
        return Csr.stack([_encode_rows(rows, id_by_tag, n_tags) for rows in _cut_list(tag_lists)])


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """All the tags of a model.

    The listed tags, which come from a vocabulary file, have the first ids, in the file's order. The other
    tags of the training posts follow, sorted by `tag_key`.

    Attributes:
        names: The name of each tag.
        index: Finds a tag's id by its name, identifier or alias.
        parents: (tags, tags). Each tag's broader tags.
        deprecated: (tags,). Whether a tag must not be suggested.
        identifiers: The URI or code of each listed tag.
        details: The rest of each listed tag's entry, as a JSON object.
        groups: The number of each listed tag's group, or `NO_GROUP`. None if no tag has a group.
        is_closed: True if no tag may be suggested that is not listed, even when feedback brings one.
        ancestors: For each tag, a JSON list of the paths that it stands under in a tree of keywords, or "".
            None if no tag is nested.
    """

    names: Annotated[Strings, Stored("names")]
    index: Annotated[TagIndex, Stored("index")]
    parents: Annotated[Csr, Stored("parents")]
    deprecated: Annotated[Mask, Stored("deprecated")]
    identifiers: Annotated[Strings, Stored("identifiers")]
    details: Annotated[Strings, Stored("details")]
    groups: Annotated[Ids | None, Stored("groups")] = field(default=None, kw_only=True)
    is_closed: Annotated[bool | None, Stored("closed")] = field(default=None, kw_only=True)
    ancestors: Annotated[Strings | None, Stored("ancestors")] = field(default=None, kw_only=True)

    @classmethod
    def build(
        cls,
        tag_lists: Iterable[Iterable[str]],
        entries: Iterable[TagEntry] = (),
        folding: Folding = Folding.VARIANTS,
    ) -> Self:
        """Build the vocabulary of a training set. The order of the posts makes no difference.

        Args:
            tag_lists: The tags of each post.
            entries: The rows of a vocabulary file. All are kept, whether or not a post uses them.
            folding: Which spellings are one tag.
        """
        listed = _merge_duplicate_entries(entries)
        counts = Counter(chain.from_iterable(tag_lists))
        if listed:
            tag_ids = TagIndex.build(listed, folding=folding).find_all(list(counts))
            for tag in list(compress(counts, tag_ids != UNKNOWN)):
                del counts[tag]
        unlisted, keys, positions = _group_spellings(counts, folding)
        index = TagIndex.build(listed, (keys, positions), folding)
        n_tags = len(listed) + len(unlisted)
        return cls(
            Strings.build([*(entry.tag for entry in listed), *unlisted]),
            index,
            index.encode([*(entry.parents for entry in listed), *[()] * len(unlisted)], n_tags),
            np.array([entry.deprecated for entry in listed] + [False] * len(unlisted), np.bool_),
            Strings.build(entry.id for entry in listed),
            Strings.build(map(_dump_details, listed)),
            groups=_number_groups(listed, folding),
        )

    @classmethod
    def numbered(cls, n_tags: int) -> Self:
        """Build the vocabulary of a matrix's columns, in which tag 7 is named `7`."""
        names, empty = list(map(str, range(n_tags))), Strings.build([])
        index = TagIndex(KeyIndex.build([]), KeyIndex.build(names))
        parents, deprecated = Csr.empty(n_tags, n_tags), np.zeros(n_tags, np.bool_)
        return cls(Strings.build(names), index, parents, deprecated, empty, empty)

    def __len__(self) -> int:
        return len(self.deprecated)

    @property
    def n_listed(self) -> int:
        """The number of tags that came from a vocabulary file."""
        return len(self.identifiers)

    @property
    def folding(self) -> Folding:
        """The rules by which the model's tags, and the words of its posts, match."""
        return self.index.folding

    def name(self, tag_id: int) -> str:
        return self.names[tag_id]

    def label(self, tag_id: int, language: str | None) -> str:
        """Return a tag's label in a language, or its name if it has none."""
        return (language and pick_label(self.labels(tag_id), language)) or self.name(tag_id)

    def identifier(self, tag_id: int) -> str:
        return self.identifiers[tag_id] if tag_id < self.n_listed else ""

    def description(self, tag_id: int) -> str:
        return str(self._load_details(tag_id).get("text", ""))

    def aliases(self, tag_id: int) -> tuple[str, ...]:
        return tuple(self._load_details(tag_id).get("aliases", ()))

    def notation(self, tag_id: int) -> str:
        return str(self._load_details(tag_id).get("notation", ""))

    def labels(self, tag_id: int) -> dict[str, str]:
        return dict(self._load_details(tag_id).get("labels", {}))

    def group(self, tag_id: int) -> str:
        return str(self._load_details(tag_id).get("group", ""))

    def find(self, tag: str) -> int:
        """Return the id of the tag with this name, identifier or alias, or `UNKNOWN`."""
        return int(self.index.find_all([tag])[0])

    def encode(self, tag_lists: Sequence[Sequence[str]]) -> Csr:
        """Return a (rows, tags) matrix with a one for each tag of a row. Unknown tags are left out."""
        return self.index.encode(tag_lists, len(self))

    def without(self, tag_ids: Ids) -> Self:
        """Return a vocabulary in which these unlisted tags have no name and are never suggested.

        They keep their ids, since a method's weights refer to those.
        """
        erased, deprecated, folded = set(tag_ids.tolist()), self.deprecated.copy(), self.index.folded
        deprecated[tag_ids] = True
        folded = folded.without(folded.hashes[np.isin(folded.numbers, tag_ids)])

        def erase(strings: Strings) -> Strings:
            return Strings.build("" if tag_id in erased else text for tag_id, text in enumerate(strings))

        index, ancestors = replace(self.index, folded=folded), self.ancestors and erase(self.ancestors)
        return replace(self, names=erase(self.names), index=index, deprecated=deprecated, ancestors=ancestors)

    def _load_details(self, tag_id: int) -> Any:
        return json.loads(self.details[tag_id]) if tag_id < self.n_listed else {}


def tag_key(tag: str, folding: Folding = Folding.VARIANTS) -> str:
    """Return the form in which tags match: trimmed, folded and composed, with one kind of space.

    The Turkish dotless i stays apart from `i`, since the two tell words apart. Only as a word's first letter,
    which is often a capital, are they one.
    """
    if tag.isascii():
        return tag.strip().lower()
    key = _NON_ASCII_SPACE.sub(" ", normalize("NFC", _clean_spelling(tag).casefold()))
    if folding is Folding.CASE:
        return key
    # A tag that is nothing but marks must not become the empty one.
    return _INITIAL_DOTLESS_I.sub("i", fold_variants(key, keep_dotless=True)).strip() or key


def list_tag_keys(tag: str, folding: Folding = Folding.VARIANTS) -> tuple[str, ...]:
    """Return the keys that a spelling may stand for, in the order in which to try them.

    There are two if it has a capital `I` within a word, whose small letter has no dot in Turkish and
    Azeri. The dotless reading comes first: where a vocabulary has both, it is of such a language.
    """
    key = tag_key(tag, folding)
    if "I" not in tag or folding is Folding.CASE:
        return (key,)
    dotless = tag_key(_clean_spelling(tag).replace("I", "ı"), folding)
    return (key,) if dotless == key else (dotless, key)


def pick_label(labels: Mapping[str, str], language: str) -> str:
    """Return the label with this very language code, or else with the shortest code of the same language."""
    wanted = _split_language_code(language)
    codes = [code for code in labels if is_same_language(code, language)]
    best = min(codes, key=lambda code: (_split_language_code(code) != wanted, len(code)), default=None)
    return "" if best is None else labels[best].strip()


def is_same_language(code: str, other: str) -> bool:
    """Return whether two codes name one language, as `en-GB` and `en_us` do."""
    return _split_language_code(code)[0] == _split_language_code(other)[0]


def _split_language_code(code: str) -> list[str]:
    return code.strip().lower().replace("_", "-").split("-")


def _clean_spelling(tag: str) -> str:
    return normalize("NFC", tag.strip())


def _dump_details(entry: TagEntry) -> str:
    details = {
        "text": entry.text,
        "aliases": entry.aliases,
        "notation": entry.notation,
        "labels": dict(entry.labels),
        "group": entry.group,
    }
    return json.dumps({key: value for key, value in details.items() if value}, ensure_ascii=False)


def _number_groups(listed: Sequence[TagEntry], folding: Folding) -> Ids | None:
    keys, numbers = [tag_key(entry.group, folding) for entry in listed], dict[str, int]()
    if not any(keys):
        return None
    return np.array([numbers.setdefault(key, len(numbers)) if key else NO_GROUP for key in keys], np.int32)


def _merge_duplicate_entries(entries: Iterable[TagEntry]) -> list[TagEntry]:
    """Keep the first entry of each tag. Later ones add their names as aliases, and their parents."""
    merged: dict[tuple[str, str], TagEntry] = {}
    for entry in entries:
        identity = ("id", entry.id) if entry.id else ("tag", _clean_spelling(entry.tag))
        first = merged.setdefault(identity, entry)
        if first is not entry:
            aliases = dict.fromkeys((*first.aliases, entry.tag, *entry.aliases))
            aliases.pop(first.tag, None)
            merged[identity] = replace(
                first,
                text=first.text or entry.text,
                aliases=(*aliases,),
                parents=first.parents + entry.parents,
                group=first.group or entry.group,
            )
    return list(merged.values())


def _cut_list(items: Sequence[Any]) -> Iterator[Sequence[Any]]:
    """Yield runs of a list, so that what is made of each item on the way is never held for millions."""
    return (items[start : start + _ITEMS_AT_ONCE] for start in range(0, len(items), _ITEMS_AT_ONCE))


def _encode_rows(tag_lists: Sequence[Sequence[str]], id_by_tag: Mapping[str, int], n_tags: int) -> Csr:
    tag_ids = np.fromiter(map(id_by_tag.__getitem__, chain.from_iterable(tag_lists)), np.int64)
    rows = np.repeat(np.arange(len(tag_lists)), np.fromiter(map(len, tag_lists), np.int64))
    pairs = np.sort((rows << 32 | tag_ids)[tag_ids != UNKNOWN])
    pairs = pairs[np.diff(pairs, prepend=-1) != 0]
    indptr = to_offsets(np.bincount(pairs >> 32, minlength=len(tag_lists)))
    return Csr(indptr, pairs.astype(np.uint32), np.ones(len(pairs), np.float32), n_tags)


def _group_spellings(uses: Counter[str], folding: Folding) -> tuple[list[str], list[str], Offsets]:
    """Find the tags among some counted spellings. The counter is emptied, since it may be large.

    Returns:
        The commonest spelling of each tag, sorted by `tag_key`. In a tie, lower case wins. Then every key of
        any spelling, and the position of each key's tag.
    """
    for tag in [tag for tag in uses if tag != _clean_spelling(tag)]:
        uses[_clean_spelling(tag)] += uses.pop(tag)
    del uses[""]
    rarest_first = sorted(sorted(uses), key=uses.__getitem__)
    uses.clear()
    # Most spellings are their own keys, and need no second copy.
    keys = [name if (key := tag_key(name, folding)) == name else key for name in rarest_first]
    # A spelling with one key decides which tag that key means. One with two joins such a tag if it can.
    # Among those, the reverse order puts first the ones that spell out more dotless letters.
    with_capital = ((at, list_tag_keys(name, folding)) for at, name in enumerate(rarest_first) if "I" in name)
    pairs = {at: pair for at, pair in with_capital if len(pair) == 2}
    in_pairs = set(chain.from_iterable(pairs.values()))
    main_keys = {key: key for at, key in enumerate(keys) if key in in_pairs and at not in pairs}
    for dotless, dotted in sorted(pairs.values(), reverse=True):
        main_keys.setdefault(dotted, main_keys.setdefault(dotless, main_keys.get(dotted, dotted)))
    for at, (dotless, _) in pairs.items():
        keys[at] = main_keys[dotless]
    commonest = dict(zip(keys, rarest_first, strict=True))
    keys = sorted(commonest)
    others = {key: bisect_left(keys, main) for key, main in main_keys.items() if key not in commonest}
    positions = np.append(np.arange(len(keys)), np.fromiter(others.values(), np.int64))
    return list(map(commonest.__getitem__, keys)), [*keys, *others], positions
