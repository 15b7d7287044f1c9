"""Finds the tags whose names, aliases or descriptions occur in posts, in whole or in part."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Annotated, NamedTuple, Self

import numpy as np

from tagwright.arrays import Floats, Ids, Offsets, Stored, to_offsets
from tagwright.core.posts import Posts
from tagwright.core.vocabulary import Vocabulary
from tagwright.features.text import split_texts
from tagwright.kernels.name_match import NAME_FEATURES, Phrases, extract_ngrams, match_names
from tagwright.kernels.retrieval import build_inverted_index, search_index
from tagwright.kernels.sparse import Csr, Indices
from tagwright.kernels.tfidf import ABSENT, TermTable, index_terms
from tagwright.kernels.top_k import Pairs
from tagwright.methods.proposals import Features

_POST_CHARACTERS = 20_000
_PHRASE_CHARACTERS = 400
_POSTS_FOR_RARITY = 5000
_PHRASES_PER_GRAM = 64
_LENGTH_POWER = 0.15
"""In a search, most of a long name counts for more than all of a short one."""
_QUALIFIER = re.compile(r"\s+[(<\[].*")
"""As in `Python (language)`, which no post spells out."""


class PostGrams(NamedTuple):
    bounds: Offsets
    """Of titles and texts in turn."""
    numbers: Indices

    @classmethod
    def of(cls, posts: Posts, table: TermTable) -> Self:
        texts = chain.from_iterable(zip(posts.strings("title"), posts.strings("text"), strict=True))
        grams = extract_ngrams(split_texts(text[:_POST_CHARACTERS] for text in texts))
        return cls(grams.indptr, table.find(grams.hashes))

    def distinct(self, width: int) -> Csr:
        """(posts, grams), with ones."""
        lengths = self.bounds[2::2] - self.bounds[:-2:2]
        known = self.numbers != ABSENT
        counts = Csr.from_pairs(
            np.arange(len(lengths)).repeat(lengths)[known], self.numbers[known], len(lengths), width
        )
        counts.values[:] = 1
        return counts


@dataclass(frozen=True)
class NameIndex:
    table: Annotated[TermTable, Stored("table")]
    phrases: Annotated[Phrases, Stored("phrases")]
    tag_of_phrase: Annotated[Ids, Stored("tag_of_phrase")]
    """With a last -1, for no phrase."""
    postings: Annotated[Csr, Stored("postings")]
    rarity: Annotated[Floats, Stored("rarity")]
    """By tag: the summed weight of its name's grams, each weighing more the fewer posts and names have it."""

    @classmethod
    def build(cls, vocabulary: Vocabulary, posts: Posts) -> Self:
        by_tag = [_phrases_of(tag, vocabulary) for tag in range(len(vocabulary))]
        grams = extract_ngrams(split_texts(text[:_PHRASE_CHARACTERS] for text in chain.from_iterable(by_tag)))
        table, numbers = index_terms(grams.hashes)
        written = Csr(grams.indptr, numbers, _rarities(table, numbers, posts)[numbers], len(table.hashes))
        owners = written.entry_rows()
        weights = np.bincount(owners, written.values, written.height).astype(np.float32)
        written = written._replace(values=written.values / weights[owners])
        lengths = (weights / weights.max(initial=1)) ** _LENGTH_POWER
        firsts = to_offsets([len(each) for each in by_tag])
        is_description = np.array([flag for each in by_tag for flag in each.values()], np.bool_)
        return cls(
            table,
            Phrases(written, firsts, is_description),
            np.append(np.arange(len(by_tag)).repeat(np.diff(firsts)), -1).astype(np.int32),
            build_inverted_index(written._replace(values=written.values * lengths[owners])),
            weights[firsts[:-1]],
        )

    def grams_of(self, posts: Posts) -> PostGrams:
        return PostGrams.of(posts, self.table)

    def search(self, grams: PostGrams, most: int) -> Pairs:
        """The tags of the `most` phrases that each post has the most of."""
        found = search_index(self.postings, grams.distinct(self.postings.height), _PHRASES_PER_GRAM, most)
        return Pairs.distinct(self.tag_of_phrase[found.ids])

    def measure(self, grams: PostGrams, pairs: Pairs) -> Features:
        return dict(zip(NAME_FEATURES, match_names(self.phrases, *grams, pairs), strict=True))


def _phrases_of(tag: int, vocabulary: Vocabulary) -> dict[str, bool]:
    """Each of the tag's phrases, its name first, and whether it is a description."""
    names: Iterable[str] = [vocabulary.name(tag), *vocabulary.aliases(tag), *vocabulary.labels(tag).values()]
    phrases = {form: False for name in names for form in (name, _QUALIFIER.sub("", name))}
    if description := vocabulary.description(tag):
        phrases.setdefault(description, True)
    return phrases


def _rarities(table: TermTable, in_phrases: Indices, posts: Posts) -> Floats:
    sample = posts.take(range(0, len(posts), len(posts) // _POSTS_FOR_RARITY + 1))
    counts = PostGrams.of(sample, table).distinct(len(table.hashes)).column_counts()
    counts += np.bincount(in_phrases, minlength=len(counts))
    rarities: Floats = np.log(2 * counts.max(initial=1) / counts).astype(np.float32)
    return rarities
