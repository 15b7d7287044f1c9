"""The `tokens` view: a post's words in their order, with sentences and emphasis. Nothing is fitted."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np

from tagwright.arrays import Hashes, Ids, Mask, Offsets, Stored, to_offsets
from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.features.tokeniser import split_texts, text_chunks

_OPTIONS = re.compile(r"(?<![A-Za-z0-9])A[.)．、](?=.{1,1000}?(?<![A-Za-z])B[.)．、])", re.DOTALL)
_ALWAYS_ENDING = list(map(ord, "\n。!?"))
_PARTS = 3
"""The title, the text up to any options of a multiple-choice question, and those options."""


class Sequences(NamedTuple):
    """Post `p` has the words from `indptr[p]` up to `indptr[p + 1]`."""

    indptr: Offsets
    hashes: Hashes
    opens: Mask
    """Whether the word is the first of a sentence."""
    stressed: Mask
    """Whether it is in the title, or in the options of a question."""

    def lengths(self) -> Offsets:
        return np.diff(self.indptr)

    def row_of_words(self) -> Ids:
        return np.arange(len(self.indptr) - 1, dtype=np.int32).repeat(self.lengths())

    def take(self, rows: Any, most: int | None = None) -> "Sequences":
        """The first `most` words of the given posts."""
        rows = np.asarray(rows, np.int64)
        lengths = (self.indptr[rows + 1] - self.indptr[rows]).clip(0, most)
        indptr = to_offsets(lengths)
        at = np.arange(indptr[-1]) + (self.indptr[rows] - indptr[:-1]).repeat(lengths)
        return Sequences(indptr, self.hashes[at], self.opens[at], self.stressed[at])

    def slice(self, rows: range) -> "Sequences":
        return self.take(rows)


@dataclass(frozen=True)
class Tokens:
    most: Annotated[int, Stored("most")] = 2048
    """The most words of a post that are kept."""

    def compute(self, posts: Posts, runtime: Runtime) -> Sequences:
        chunks = runtime.map(self._of_chunk, list(text_chunks(posts)))
        indptr = to_offsets(np.concatenate([chunk.lengths() for chunk in chunks]))
        return Sequences(indptr, *map(np.concatenate, zip(*(chunk[1:] for chunk in chunks), strict=True)))

    def of_texts(self, texts: Sequence[str]) -> Sequences:
        return self.compute(Posts(len(texts), {"text": texts}), Runtime(1))

    def _of_chunk(self, texts: list[str]) -> Sequences:
        words = split_texts(_in_parts(texts))
        parts = np.arange(len(words.indptr) - 1).repeat(np.diff(words.indptr))
        ends = np.isin(words.codes, _ALWAYS_ENDING)
        ends[:-1] |= (words.codes[:-1] == ord(".")) & (words.codes[1:] == ord(" "))
        opens = np.diff(parts + ends.cumsum()[words.starts], prepend=-1) > 0
        every = Sequences(words.indptr[::_PARTS], words.hashes, opens, parts % _PARTS != 1)
        return every.take(range(len(texts) // 2), self.most)


def _in_parts(texts: list[str]) -> Iterator[str]:
    for title, text in zip(texts[::2], texts[1::2], strict=True):
        start = found.start() if (found := _OPTIONS.search(text)) else len(text)
        yield from (title, text[:start], text[start:])
