"""Naming a vocabulary's tags in one of the languages of their labels."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tagwright.core.vocabulary import TagEntry, pick_label
from tagwright.io.readers.cells import as_text, unbracketed
from tagwright.io.readers.fields import VOCABULARY, plain
from tagwright.io.readers.source import Source, shown

_LABEL_COLUMN = re.compile(r"label[_ ]([a-z]{2,3}(?:[-_]\w+)*)", re.IGNORECASE)


def with_labels(record: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """Annif's columns, `uri` and a `label_en` for each language. A row with no label is deprecated."""
    codes = {key: found[1].lower() for key in record if (found := _LABEL_COLUMN.fullmatch(str(key)))}
    if not codes or plain(uri := (fields := VOCABULARY.match(record)).get("id")) != "uri":
        return record
    ordered = sorted(codes.items(), key=lambda column: (column[1] != "en", column[1]))  # The first names it.
    labels = {code: label for key, code in ordered if (label := as_text(record[key]).strip())}
    rest = {key: cell for key, cell in record.items() if key not in codes}
    if labels or "tag" in fields:
        return rest | {"labels": labels}
    return rest | {"tag": unbracketed(as_text(record[uri])), "deprecated": True}


def first_name(labels: Mapping[str, str], language: str | None) -> str:
    """For a row that has labels and no other name."""
    return pick_label(labels, language or "") or next(iter(labels.values()), "").strip()


def in_language(source: Source, entries: list[TagEntry]) -> list[TagEntry]:
    """Each tag's old name becomes an alias, so that posts still find it."""
    language = source.options.language
    if not language or not entries:
        return entries
    labels = [pick_label(entry.labels, language) for entry in entries]
    if not any(labels):
        others = ", ".join(sorted({code for entry in entries for code in entry.labels}))
        remedy = f"give --language one of {others}" if others else "add labels, or leave out --language"
        raise source.error(f"no tag has a label in {shown(language)}; {remedy}")
    taken, uses = {entry.tag for entry in entries}, Counter(labels)

    def renamed(entry: TagEntry, label: str) -> TagEntry:
        # Under another tag's name it would take that tag's posts or, with no id, be merged with it.
        if not label or label in taken or (uses[label] > 1 and not entry.id):
            return entry
        return replace(entry, tag=label, aliases=(entry.tag, *entry.aliases))

    named = list(map(renamed, entries, labels))
    if kept := sum(entry.tag != label for entry, label in zip(named, labels, strict=True)):
        source.note(f"tags that keep their name, having no label of their own in {shown(language)}: {kept:,}")
    return named
