"""Whole words: their counts, their order, and their places in the original text.

A word is known by its hash, so nothing here is fitted, and a word that no training post has still counts.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from tagwright.arrays import Hashes, Ids, Mask, Offsets, Stored, to_offsets
from tagwright.core.dataset import Dataset
from tagwright.core.folding import Folding
from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.features.base import View, ViewFeatures, ViewSpec, register_view
from tagwright.features.text import classify_character, fold_character, normalise, split_texts, text_chunks
from tagwright.kernels.sparse import Csr
from tagwright.kernels.text import INVISIBLE

COUNTS = "counts"
TOKENS = "tokens"

_MULTIPLE_CHOICE = re.compile(r"(?<![A-Za-z0-9])A[.)．、](?=.{1,1000}?(?<![A-Za-z])B[.)．、])", re.DOTALL)
_SENTENCE_ENDS = list(map(ord, "\n。!?"))
_PARTS_PER_POST = 3
"""The title, the text up to the options of any multiple-choice question, and those options."""


@register_view
@dataclass(frozen=True)
class CountsView(View):
    """How often each word occurs in a post's title and text, for methods that model those counts.

    The matrix is far too wide for an array with a cell for each column, so a method first renumbers the words
    that it has met.

    Attributes:
        bits: How much of a word's hash is its column. Among a million words, one in 2,000 shares its column.
        folding: Which spellings are one word.
    """

    provides = (COUNTS,)
    prefix = "counts"
    reads_text = True

    bits: Annotated[int, Stored("bits")] = 31
    folding: Annotated[Folding, Stored("folding")] = Folding.VARIANTS

    @classmethod
    def fit(cls, dataset: Dataset, spec: ViewSpec, runtime: Runtime) -> tuple[Self, ViewFeatures] | None:
        if COUNTS not in spec.names or dataset.posts.features is not None:
            return None
        return cls(), cls().transform(dataset.posts, {}, runtime)

    def transform(self, posts: Posts, earlier: ViewFeatures, runtime: Runtime) -> ViewFeatures:
        parts = runtime.map(lambda texts: self.encode_texts(texts, texts_per_row=2), list(text_chunks(posts)))
        return {COUNTS: Csr.stack(parts)}

    def encode_texts(self, texts: Iterable[str], texts_per_row: int = 1) -> Csr:
        """Count the words of any texts, such as the names of tags."""
        words = split_texts(texts, self.folding)
        lengths = np.diff(words.indptr[::texts_per_row])
        columns = (words.hashes >> np.uint64(64 - self.bits)).astype(np.int64)
        return Csr.from_pairs(np.arange(len(lengths)).repeat(lengths), columns, len(lengths), 1 << self.bits)


class TokenSequences(NamedTuple):
    """The words of some posts, in order.

    Attributes:
        indptr: (posts + 1,). Post `p` has the words from `indptr[p]` up to `indptr[p + 1]`.
        hashes: (words,).
        starts_sentence: (words,). Whether a word is the first of a sentence.
        is_emphasised: (words,). Whether a word is in the title, or in a multiple-choice question's options.
    """

    indptr: Offsets
    hashes: Hashes
    starts_sentence: Mask
    is_emphasised: Mask

    def lengths(self) -> Offsets:
        return np.diff(self.indptr)

    def word_rows(self) -> Ids:
        """Return the row of each word's post."""
        return np.arange(len(self.indptr) - 1, dtype=np.int32).repeat(self.lengths())

    def take(self, rows: Any, max_words: int | None = None) -> "TokenSequences":
        """Return the given posts, each cut to its first `max_words` words."""
        rows = np.asarray(rows, np.int64)
        lengths = (self.indptr[rows + 1] - self.indptr[rows]).clip(0, max_words)
        indptr = to_offsets(lengths)
        words = np.arange(indptr[-1]) + (self.indptr[rows] - indptr[:-1]).repeat(lengths)
        return TokenSequences(indptr, *(array[words] for array in self[1:]))

    def slice(self, rows: range) -> "TokenSequences":
        return self.take(rows)


@register_view
@dataclass(frozen=True)
class TokensView(View):
    """The first `max_words` words of each post, as `TokenSequences`, for networks that read them in order."""

    provides = (TOKENS,)
    prefix = "tokens"
    reads_text = True

    max_words: Annotated[int, Stored("most")] = 2048
    folding: Annotated[Folding, Stored("folding")] = Folding.VARIANTS

    @classmethod
    def fit(cls, dataset: Dataset, spec: ViewSpec, runtime: Runtime) -> tuple[Self, ViewFeatures] | None:
        if TOKENS not in spec.names or dataset.posts.features is not None:
            return None
        return cls(), cls().transform(dataset.posts, {}, runtime)

    def transform(self, posts: Posts, earlier: ViewFeatures, runtime: Runtime) -> ViewFeatures:
        return {TOKENS: self.encode_posts(posts, runtime)}

    def encode_posts(self, posts: Posts, runtime: Runtime) -> TokenSequences:
        chunks = runtime.map(self._encode_chunk, list(text_chunks(posts)))
        indptr = to_offsets(np.concatenate([chunk.lengths() for chunk in chunks]))
        arrays = zip(*(chunk[1:] for chunk in chunks), strict=True)
        return TokenSequences(indptr, *map(np.concatenate, arrays))

    def encode_texts(self, texts: Sequence[str]) -> TokenSequences:
        """Return the words of any texts, such as the names of tags."""
        return self.encode_posts(Posts(len(texts), {"text": texts}), Runtime(1))

    def _encode_chunk(self, texts: list[str]) -> TokenSequences:
        words = split_texts(_split_off_options(texts), self.folding)
        parts = np.arange(len(words.indptr) - 1).repeat(np.diff(words.indptr))
        ends_sentence = np.isin(words.codes, _SENTENCE_ENDS)
        ends_sentence[:-1] |= (words.codes[:-1] == ord(".")) & (words.codes[1:] == ord(" "))
        starts_sentence = np.diff(parts + ends_sentence.cumsum()[words.starts], prepend=-1) > 0
        is_emphasised = parts % _PARTS_PER_POST != 1
        whole = TokenSequences(words.indptr[::_PARTS_PER_POST], words.hashes, starts_sentence, is_emphasised)
        return whole.take(range(len(texts) // 2), self.max_words)


def _split_off_options(texts: list[str]) -> Iterator[str]:
    for title, text in zip(texts[::2], texts[1::2], strict=True):
        start = match.start() if (match := _MULTIPLE_CHOICE.search(text)) else len(text)
        yield from (title, text[:start], text[start:])


class Word(NamedTuple):
    """A word as the tokeniser sees it, which was written as `text[start:end]`."""

    folded: str
    start: int
    end: int


def locate_words(text: str, folding: Folding = Folding.VARIANTS) -> list[Word]:
    """Return the words of one text, and where each was written. To delete one, put a space in its place.

    >>> locate_words("Große C++")
    [Word(folded='grosse', start=0, end=5), Word(folded='c++', start=6, end=9)]
    """
    words = split_texts([text], folding)
    letters = "".join(map(chr, words.codes.tolist()))
    letter_spans = [
        (start, end) for start, end in _split_clusters(text) for _ in _fold_cluster(text[start:end], folding)
    ]
    return [
        Word(letters[start:end], letter_spans[start][0], letter_spans[end - 1][1])
        for start, end in zip(words.starts.tolist(), words.ends.tolist(), strict=True)
    ]


@lru_cache(4096)
def _fold_cluster(cluster: str, folding: Folding) -> str:
    """Return the letters that the tokeniser sees in a character with its marks."""
    letters = (letter for character in normalise(cluster) for letter in fold_character(character, folding))
    return "".join(letter for letter in letters if classify_character(letter) != INVISIBLE)


def _split_clusters(text: str) -> Iterator[tuple[int, int]]:
    """Yield the shortest spans that are normalised on their own just as they are within the text."""
    start = 0
    for end in range(1, len(text) + 1):
        if end == len(text) or not _continues_cluster(text, start, end):
            yield start, end
            start = end


def _continues_cluster(text: str, start: int, end: int) -> bool:
    following = text[end]
    if following.isascii():
        return False
    if unicodedata.combining(unicodedata.normalize("NFKD", following)[0]):
        return True
    return normalise(text[start : end + 1]) != normalise(text[start:end]) + normalise(following)
