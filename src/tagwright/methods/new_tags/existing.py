"""What the tags of a model say about new ones: which phrases are taken, and how often a tag is new."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np

from tagwright.arrays import Array, Hashes, Mask, Offsets
from tagwright.core.folding import Folding
from tagwright.core.strings import hash_strings
from tagwright.core.vocabulary import Vocabulary
from tagwright.features.function_words import ENGLISH
from tagwright.features.phrases.candidates import Phrases
from tagwright.features.phrases.variants import joined_key, split_tag, strip_inflection, variant_key

_QUALIFIER = re.compile(r"\s*\([^()]*\)$")
_MAX_TAGS_READ = 2000
_PRIOR_NEW_USES = 30
"""Whoever asks for new tags expects some, even if their first posts happen to share all their tags."""


class TagVariants(NamedTuple):
    """Recognises some tags in any of their spellings.

    Attributes:
        keys: The sorted hashes of their `variant_key` and `joined_key`.
        stems: The same, with and without the inflections of languages other than English.
    """

    keys: Hashes
    stems: Hashes

    @classmethod
    def build(cls, tags: Iterable[str], folding: Folding = Folding.VARIANTS) -> Self:
        names = {name for tag in tags for name in (tag, _QUALIFIER.sub("", tag))}
        keys = list({key(name, folding) for key in (variant_key, joined_key) for name in names})
        hashes = hash_strings(keys)
        return cls(np.sort(hashes), np.union1d(hashes, hash_strings(list(map(strip_inflection, keys)))))

    def has_key(self, key: str) -> bool:
        return bool(_is_among(hash_strings([key]), self.keys)[0])

    def find_in(self, phrases: Phrases) -> Mask:
        """Return whether each phrase is a variant of one of the tags."""
        found = _is_among(phrases.hashes, self.keys)
        is_inflected = np.array([language != ENGLISH for language in phrases.tokens.languages], np.bool_)
        if len(others := np.flatnonzero(is_inflected[phrases.rows])) and len(self.keys):
            stems = hash_strings([strip_inflection(phrases.keys[at]) for at in others.tolist()])
            found[others] = _is_among(phrases.hashes[others], self.stems) | _is_among(stems, self.stems)
        return found


class TagUsage(NamedTuple):
    """How a collection has been tagged so far.

    Attributes:
        n_posts: The number of tagged posts.
        n_tags: The number of tags.
        n_unused: How many tags no post has.
        novelty: The chance that the next tag is one that no post has had, by Good and Turing's estimate.
        n_read: How many tags were read for `n_long`.
        n_long: How many of those have several words.
    """

    n_posts: int = 0
    n_tags: int = 0
    n_unused: int = 0
    novelty: float = 1.0
    n_read: int = 0
    n_long: int = 0

    @classmethod
    def measure(cls, vocabulary: Vocabulary, tag_counts: Offsets, n_posts: int) -> Self:
        novelty = (np.count_nonzero(tag_counts == 1) + _PRIOR_NEW_USES) / (tag_counts.sum() + _PRIOR_NEW_USES)
        names = list_common_names(vocabulary, tag_counts)
        n_long, n_unused = sum(len(split_tag(name)) > 1 for name in names), np.count_nonzero(tag_counts == 0)
        return cls(n_posts, len(vocabulary), int(n_unused), float(novelty), len(names), n_long)


def list_common_names(vocabulary: Vocabulary, tag_counts: Offsets) -> list[str]:
    """Return the names of the commonest tags that may be suggested."""
    allowed = np.flatnonzero(~vocabulary.deprecated)
    commonest = allowed[np.argsort(-tag_counts[allowed], kind="stable")[:_MAX_TAGS_READ]]
    return list(map(vocabulary.name, commonest.tolist()))


def list_all_names(vocabulary: Vocabulary) -> Iterator[str]:
    """Yield every name, alias and label of a vocabulary as it was trained."""
    yield from vocabulary.names
    for tag_id in range(vocabulary.n_listed):
        yield from (*vocabulary.aliases(tag_id), *vocabulary.labels(tag_id).values())


def _is_among(hashes: Array, ordered: Hashes) -> Mask:
    if not len(ordered):
        return np.zeros(len(hashes), np.bool_)
    found: Mask = ordered.take(ordered.searchsorted(hashes), mode="clip") == hashes
    return found
