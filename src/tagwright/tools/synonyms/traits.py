"""What can be said of each post, as yes-or-no columns: its tags, words, title's words, item and features."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tagwright.arrays import Ids
from tagwright.core.posts import Posts
from tagwright.features.tokeniser import split_texts, text_chunks
from tagwright.kernels.sparse import Csr

_ENDING = re.compile(r"(?<=...)(?:ings?|ied|ies|ed|es|e|(?<!s)s|y)$")
_STEM_LETTERS = 7
"""Beyond English endings, a word's start stands for it, which suits most languages."""


class Stems:
    """Numbers words by their stems. Unlike the views, it remembers a word for each, to show as evidence."""

    def __init__(self) -> None:
        self.words: list[str] = []
        self._of_hash: dict[int, int] = {}
        self._of_stem: dict[str, int] = {}

    def of_texts(self, texts: Sequence[str]) -> tuple[Ids, Ids]:
        """For each word, the number of its text and of its stem."""
        words = split_texts(texts)
        hashes, firsts, places = np.unique(words.hashes, return_index=True, return_inverse=True)
        for hashed, first in zip(hashes.tolist(), firsts.tolist(), strict=True):
            if hashed not in self._of_hash:
                codes = words.codes[words.starts[first] : words.ends[first]]
                self._of_hash[hashed] = self._number("".join(map(chr, codes.tolist())))
        numbers = np.array([self._of_hash[hashed] for hashed in hashes.tolist()], np.int32)
        return np.arange(len(texts), dtype=np.int32).repeat(np.diff(words.indptr)), numbers[places]

    def _number(self, word: str) -> int:
        stem = _ENDING.sub("", word, count=1)[:_STEM_LETTERS] if word.isalpha() else word
        number = self._of_stem.setdefault(stem, len(self.words))
        if number == len(self.words):
            self.words.append(word)
        elif len(word) < len(self.words[number]):
            self.words[number] = word
        return number


@dataclass(frozen=True)
class Traits:
    rows: Csr
    """(posts, columns). The tags come first, then each stem anywhere and in the title, then the rest."""
    names: Csr
    """(tags, columns): the words of each tag's name."""
    tags: Sequence[str]
    words: Sequence[str]
    items: Sequence[str]

    @classmethod
    def of(cls, posts: Posts, given: Csr, tags: Sequence[str]) -> Self:
        stems, parts = Stems(), []
        for texts in text_chunks(posts):
            text, stem = stems.of_texts(texts)
            titled = text % 2 == 0
            rows, columns = np.r_[text, text[titled]] // 2, np.r_[2 * stem, 2 * stem[titled] + 1]
            parts.append(Csr.from_pairs(rows, columns, len(texts) // 2, 0))
        tag, stem = stems.of_texts(tags)
        items, item_rows = numbered(posts.strings("item"))
        blocks = [given, Csr.stack(parts)._replace(width=2 * len(stems.words)), item_rows]
        if posts.features is not None:
            blocks.append(posts.features.where(posts.features.values > 0))
        traits = _side_by_side(blocks)
        names = Csr.from_pairs(tag, len(tags) + 2 * stem, len(tags), traits.width)
        return cls(traits, names, tags, stems.words, items)

    def described(self, column: int) -> tuple[str, str]:
        """A column's kind, and its name."""
        if column < len(self.tags):
            return "tags", self.tags[column]
        if (column := column - len(self.tags)) < 2 * len(self.words):
            return "words", self.words[column // 2]
        if (column := column - 2 * len(self.words)) < len(self.items):
            return "items", self.items[column]
        return "features", str(column - len(self.items))


def numbered(cells: Sequence[str]) -> tuple[list[str], Csr]:
    """The distinct values, and (cells, values) with an empty row for an empty cell."""
    number_of = {value: number for number, value in enumerate(sorted(set(cells) - {""}))}
    return list(number_of), Csr.from_sets(
        ([number_of[cell]] if cell else [] for cell in cells), len(number_of)
    )


def _side_by_side(blocks: list[Csr]) -> Csr:
    from scipy import sparse

    joined = Csr.from_scipy(sparse.hstack([block.to_scipy() for block in blocks], format="csr"))
    return joined._replace(values=np.ones_like(joined.values))
