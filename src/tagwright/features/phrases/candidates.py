"""The phrases of one to three words that could be tags, and every place where a post has one."""

from typing import NamedTuple, Self

import numpy as np

from tagwright.arrays import Array, Doubles, Hashes, Ids, Mask, Offsets
from tagwright.core.strings import hash_strings
from tagwright.features.function_words import (
    AUXILIARY,
    CONTENT,
    DETERMINER,
    NUMBER,
    PREPOSITION,
    PRONOUN,
    TO,
)
from tagwright.features.phrases.tokens import SPACE, Tokens

MAX_WORDS = 3
PUNCTUATION = -1
"""Stands for the class of a neighbouring word where a mark, or the end of the text, comes first."""


class Phrases(NamedTuple):
    """The phrases of some posts. A phrase is a key in one post, and a use is one place where it stands.

    Attributes:
        tokens: The posts' words.
        starts, ends: (uses,). The first and the last word of each use.
        before, after: (uses,). The classes of the words on either side, or `PUNCTUATION`.
        phrase_of_use: (uses,).
        first_use: (phrases,). Phrases are in the order of these, and so of their posts.
        keys: (phrases,). The `variant_key` of each.
        hashes: (phrases,). The hash of that.
    """

    tokens: Tokens
    starts: Offsets
    ends: Offsets
    before: Ids
    after: Ids
    phrase_of_use: Offsets
    first_use: Offsets
    keys: list[str]
    hashes: Hashes

    @classmethod
    def find(cls, tokens: Tokens) -> Self:
        """Find the phrases that start and end with a content word, and cross no punctuation."""
        classes, gaps = np.pad(tokens.classes, (0, MAX_WORDS)), tokens.gaps
        is_linked = np.pad(gaps <= SPACE, (0, MAX_WORDS))
        is_content = np.pad(tokens.classes == CONTENT, (0, MAX_WORDS))
        first = np.flatnonzero(is_content)
        middle_fits = np.isin(classes[first + 1], (CONTENT, NUMBER, PREPOSITION))
        fits = [
            is_content[first],
            is_linked[first + 1] & is_content[first + 1],
            is_linked[first + 1] & is_linked[first + 2] & middle_fits & is_content[first + 2],
        ]
        at, extra_words = np.nonzero(np.stack(fits, 1))
        starts, ends = first[at], first[at] + extra_words
        keys = [
            "".join(tokens.keys[start : end + 1]) for start, end in zip(starts.data, ends.data, strict=True)
        ]
        hashes = hash_strings(keys)
        _, first_use, phrase_of_use = np.unique(
            hashes + tokens.rows[starts].astype(np.uint64), return_index=True, return_inverse=True
        )
        order = first_use.argsort()
        before = np.where(is_linked[starts], classes[starts - 1], PUNCTUATION)
        after = np.where(is_linked[ends + 1], classes[ends + 1], PUNCTUATION)
        first_use, phrase_of_use = first_use[order], order.argsort()[phrase_of_use]
        keys = [keys[use] for use in first_use.data]
        return cls(tokens, starts, ends, before, after, phrase_of_use, first_use, keys, hashes[first_use])

    @property
    def rows(self) -> Ids:
        """(phrases,). The post of each."""
        return self.tokens.rows[self.starts[self.first_use]]

    def total(self, by_use: Array | None = None) -> Doubles:
        """Sum a value over each phrase's uses, or else count them."""
        return np.bincount(self.phrase_of_use, by_use, len(self.keys)).astype(np.float64)

    def describe_uses(self) -> list[Mask]:
        """Mark the uses that start a run of content words, end one, do both, seem nouns and seem verbs."""
        starts_run, ends_run = self.before != CONTENT, self.after != CONTENT
        is_noun = ((self.before == DETERMINER) | (self.before == PREPOSITION)) & ends_run
        is_verb = (self.after == DETERMINER) | np.isin(self.before, (AUXILIARY, PRONOUN, TO))
        return [starts_run, ends_run, starts_run & ends_run, is_noun, is_verb]

    def list_parts(self) -> tuple[Offsets, Offsets]:
        """Return pairs of phrases, as two arrays: the first is the second without a word at one end."""
        lengths = self.ends - self.starts
        by_place = np.full((len(self.tokens.keys) + 1, MAX_WORDS), -1)
        by_place[self.starts, lengths] = self.phrase_of_use
        long = np.flatnonzero(lengths)
        parts = np.concatenate([by_place[self.starts[long] + shift, lengths[long] - 1] for shift in (0, 1)])
        return parts[parts >= 0], np.tile(self.phrase_of_use[long], 2)[parts >= 0]
