"""Several vocabulary files as one."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace

from tagwright.core.strings import UNKNOWN
from tagwright.core.vocabulary import TagEntry, TagIndex

logger = logging.getLogger(__name__)


def only_synonyms(entries: Iterable[TagEntry]) -> bool:
    """Whether every row is a name with aliases and nothing else, as `synonyms` writes them."""
    return all(entry.aliases and entry == TagEntry(entry.tag, aliases=entry.aliases) for entry in entries)


def merged(files: Iterable[list[TagEntry]]) -> list[TagEntry]:
    """A row adds to the tag that another file has for it. Synonyms come last, so they displace no name."""
    entries: list[TagEntry] = []
    for rows in sorted(files, key=only_synonyms):
        if not entries:
            entries = list(rows)
        elif only_synonyms(rows):
            _add_synonyms(entries, rows)
        else:
            _add_rows(entries, rows)
    return entries


def _add_rows(entries: list[TagEntry], rows: list[TagEntry]) -> None:
    last_first = list(enumerate(entries))[::-1]
    by_id = {entry.id: number for number, entry in last_first if entry.id}
    by_name = {entry.tag: number for number, entry in last_first}
    for row in rows:
        number = by_id.get(row.id, by_name.get(row.tag))
        if number is None or (row.id and entries[number].id not in ("", row.id)):
            entries.append(row)
        else:
            entries[number] = _joined(entries[number], row)


def _add_synonyms(entries: list[TagEntry], rows: list[TagEntry]) -> None:
    index, apart = TagIndex.build(entries), []
    for row in rows:
        names = (row.tag, *row.aliases)
        numbers = index.find_all(names).tolist()
        if not (listed := [number for number in dict.fromkeys(numbers) if number != UNKNOWN]):
            entries.append(row)
            continue
        new = [name for name, number in zip(names, numbers, strict=True) if number == UNKNOWN]
        entries[listed[0]] = _with_aliases(entries[listed[0]], new)
        if len(listed) > 1:
            apart.append(" and ".join(repr(entries[number].tag) for number in listed[:2]))
    if apart:
        logger.warning(
            f"Groups of synonyms whose tags stay apart, since the vocabulary lists each: {len(apart):,}, "
            f"such as {apart[0]}. To merge them in the model, run `tagwright tags MODEL apply FILE`."
        )


def _joined(first: TagEntry, later: TagEntry) -> TagEntry:
    return replace(
        _with_aliases(first, (later.tag, *later.aliases)),
        text=first.text or later.text,
        parents=(*dict.fromkeys(first.parents + later.parents),),
        id=first.id or later.id,
        notation=first.notation or later.notation,
        labels={
            **first.labels,
            **{code: label for code, label in later.labels.items() if code not in first.labels},
        },
        deprecated=first.deprecated or later.deprecated,
    )


def _with_aliases(entry: TagEntry, names: Sequence[str]) -> TagEntry:
    further = (name for name in names if name != entry.tag)
    return replace(entry, aliases=(*dict.fromkeys((*entry.aliases, *further)),))
