"""Seeded synthetic posts, as matrices or texts of any size. They say nothing of accuracy on real data.

Tags come in topics of a hundred. A post's first tag is any tag, its second a common one of the same topic,
and its third a common one of all, so a few tags have thousands of posts and most have one or two. Each tag
has a few of its topic's words. A post takes some of its tags' words, some of its topic's, and the rest from
a long-tailed background.
"""

import gzip
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from tagwright.arrays import to_offsets
from tagwright.kernels.sparse import Csr

_TOPIC_TAGS, _TOPIC_WORDS, _TAG_WORDS = 100, 300, 8
_FROM_EACH_TAG, _FROM_TOPIC, _FROM_BACKGROUND = 5, 10, 30
_WORD_LETTERS = 5
_POSTS_AT_ONCE = 50_000


class World(NamedTuple):
    tags: int
    words: int
    seed: int = 0

    @classmethod
    def extreme(cls, posts: int, tags: int | None = None) -> Self:
        """With half as many words as posts, and by default as many tags."""
        return cls(tags=tags or posts, words=posts // 2)

    def posts(self, count: int, part: int = 0) -> tuple[Csr, Csr]:
        """Features at unit length, and tags. Part 0 takes its first tags in turn, so that all are used."""
        features, tags = zip(*self._runs(count, part), strict=True)
        return Csr.stack(list(map(self._weigh, features))), Csr.stack(tags)

    def write(self, path: Path, count: int, part: int = 0) -> Path:
        """The same posts as JSON Lines, gzipped if the name says so, with a made-up word for each feature."""
        spellings = np.full((self.words, _WORD_LETTERS + 1), ord(" "), np.uint8)
        for place in range(_WORD_LETTERS):
            spellings[:, _WORD_LETTERS - 1 - place] = ord("a") + np.arange(self.words) // 26**place % 26
        words = spellings.view(f"V{_WORD_LETTERS + 1}").ravel()
        with gzip.open(path, "wb", compresslevel=1) if path.suffix == ".gz" else path.open("wb") as file:
            for features, tags in self._runs(count, part):
                # Backwards, so that each post starts with its rarest words.
                text, names = (
                    words[features.indices[::-1]].tobytes(),
                    list(map(b'"%d"'.__mod__, tags.indices.tolist())),
                )
                spans = pairwise((len(text) - words.itemsize * features.indptr).tolist())
                lines = (
                    b'{"text": "%s", "tags": [%s]}\n' % (text[start : end - 1], b", ".join(names[first:stop]))
                    for (end, start), (first, stop) in zip(spans, pairwise(tags.indptr.tolist()), strict=True)
                )
                file.write(b"".join(lines))
        return path

    def _runs(self, count: int, part: int) -> Iterator[tuple[Csr, Csr]]:
        for start in range(0, count, _POSTS_AT_ONCE):
            yield self._run(range(count)[start : start + _POSTS_AT_ONCE], part)

    def _run(self, rows: range, part: int) -> tuple[Csr, Csr]:
        random, count = np.random.default_rng([self.seed, part, rows.start]), len(rows)
        # A large prime scatters the turns, or a topic's posts would lie together in memory.
        first = random.integers(self.tags, size=count) if part else np.array(rows) * 2_147_483_647 % self.tags
        near = (first // _TOPIC_TAGS * _TOPIC_TAGS + _long_tailed(random, _TOPIC_TAGS, count)) % self.tags
        tags = np.stack([first, near, self._mixed(_long_tailed(random, self.tags, count), 0) % self.tags], 1)
        owners = np.repeat(tags, _FROM_EACH_TAG, 1)
        own = self._mixed(owners, 1 + random.integers(_TAG_WORDS, size=owners.shape)) % _TOPIC_WORDS
        of_topic = self._of_topic(first[:, None], random.integers(_TOPIC_WORDS, size=(count, _FROM_TOPIC)))
        background = _long_tailed(random, self.words, (count, _FROM_BACKGROUND))
        words = np.hstack([self._of_topic(owners, own), of_topic, background])
        return _distinct(words, self.words), _distinct(tags, self.tags)

    def _weigh(self, features: Csr) -> Csr:
        # As IDF would: a word's number is its rank in the background.
        weights = np.log(2 + np.minimum(features.indices, self.words / 50), dtype=np.float32)
        lengths = np.sqrt(np.add.reduceat(weights**2, features.indptr[:-1]))
        return features._replace(values=weights / np.repeat(lengths, features.lengths()))

    def _of_topic(self, tags: Any, places: Any) -> Any:
        return self._mixed(tags // _TOPIC_TAGS, 1 + _TAG_WORDS + places) % self.words

    def _mixed(self, numbers: Any, salts: Any) -> Any:
        """A hash in place of a table, so that memory does not grow with the tags."""
        bits = ((numbers + (self.seed << 32)) * 1009 + salts).astype(np.uint64)
        for _ in range(2):
            bits = (bits ^ (bits >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15)
        return (bits >> np.uint64(24)).astype(np.int64)


def _long_tailed(random: np.random.Generator, below: int, shape: Any) -> Any:
    """Zipf's law: the chance of n falls as 1 / (n + 10)."""
    return (10 * (1 + below / 10) ** random.random(shape) - 10).astype(np.int64).clip(0, below - 1)


def _distinct(table: Any, width: int) -> Csr:
    """A matrix with ones in the columns that each row of the table lists."""
    ordered, is_new = np.sort(table.astype(np.uint32)), np.ones(table.shape, np.bool_)
    is_new[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    return Csr(to_offsets(is_new.sum(1)), ordered[is_new], np.ones(is_new.sum(), np.float32), width)
