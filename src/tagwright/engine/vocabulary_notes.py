"""Warnings where a vocabulary does less in training than its user may think."""

import logging
from collections.abc import Iterable

import numpy as np

from tagwright.arrays import Offsets
from tagwright.core.strings import UNKNOWN
from tagwright.core.vocabulary import TagEntry, Vocabulary
from tagwright.io.inputs import quote
from tagwright.io.vocabulary import is_synonym_list

logger = logging.getLogger(__name__)

_EXAMPLES = 3
_DETAILS = {
    "id": "id",
    "text": "description",
    "aliases": "aliases",
    "parents": "parents",
    "notation": "notation",
    "labels": "labels",
    "deprecated": "deprecation",
}


def warn_of_unknown_parents(entries: list[TagEntry], vocabulary: Vocabulary) -> None:
    parents = list(dict.fromkeys(parent for entry in entries for parent in entry.parents))
    numbers = vocabulary.index.find_all(parents)
    if unknown := [parent for parent, number in zip(parents, numbers, strict=True) if number == UNKNOWN]:
        logger.warning(
            f"Parents left out, since they are neither listed nor on a post: {len(unknown):,}, "
            f"such as {quote(unknown[0])}. To keep one, give it a row in the vocabulary."
        )


def warn_of_unlisted_tags(entries: list[TagEntry], vocabulary: Vocabulary, counts: Offsets) -> None:
    """A list of synonyms makes no claim to have every tag."""
    if is_synonym_list(entries) or not (unlisted := counts[vocabulary.n_listed :]).size:
        return
    commonest = vocabulary.n_listed + np.argsort(-unlisted, kind="stable")[:_EXAMPLES]
    logger.warning(
        f"Tags of the posts that the vocabulary lacks: {unlisted.size:,}, such as "
        f"{_listed(map(vocabulary.name, commonest.tolist()))}. They are learnt and suggested too; "
        "to keep one out, run `tagwright tags MODEL block TAG`."
    )


def warn_of_replacement(old: list[TagEntry], new: list[TagEntry]) -> None:
    """Of what a model's own vocabulary has, and the one that it is retrained with has not."""
    by_name = {name: entry for entry in new[::-1] for name in (entry.id, entry.tag) if name}
    kept = [(entry, by_name.get(entry.id) or by_name.get(entry.tag)) for entry in old]
    gone = [entry.tag for entry, now in kept if now is None]
    losses = [f"the rows of {len(gone):,} of its {len(old):,} tags, such as {_listed(gone)}"] if gone else []
    for field, word in _DETAILS.items():
        if count := sum(
            1 for entry, now in kept if now and getattr(entry, field) and not getattr(now, field)
        ):
            losses.append(f"the {word} of {count:,}")
    if losses:
        logger.warning(
            f"--vocabulary replaces the old model's vocabulary, which loses {'; '.join(losses)}. "
            "To add to it instead, give its file too, with another --vocabulary."
        )


def _listed(tags: Iterable[str]) -> str:
    return ", ".join(map(quote, list(tags)[:_EXAMPLES]))
