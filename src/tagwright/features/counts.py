"""Whole words with their counts. Nothing is fitted: a word's column is the start of its hash."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from tagwright.arrays import Stored
from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.features.tokeniser import split_texts, text_chunks
from tagwright.kernels.sparse import Csr


@dataclass(frozen=True)
class Counts:
    """The matrices are far too wide for an array by column: a method first numbers the words that it met."""

    bits: Annotated[int, Stored("bits")] = 31
    """Of a column. Among a million distinct words, about one in 2,000 shares its column."""

    def compute(self, posts: Posts, runtime: Runtime) -> Csr:
        return Csr.stack(runtime.map(lambda texts: self.of_texts(texts, 2), list(text_chunks(posts))))

    def of_texts(self, texts: Iterable[str], per_row: int = 1) -> Csr:
        words = split_texts(texts)
        lengths = np.diff(words.indptr[::per_row])
        columns = (words.hashes >> np.uint64(64 - self.bits)).astype(np.int64)
        return Csr.from_pairs(np.arange(len(lengths)).repeat(lengths), columns, len(lengths), 1 << self.bits)
