"""Seeded synthetic posts, as matrices or texts of any size. They say nothing of accuracy on real data.

Tags come in topics of a hundred. A post's first tag is any tag, its second a common one of the same topic,
and its third a common one of all, so a few tags have thousands of posts and most have one or two. Each tag
has a few of its topic's words. A post takes some of its tags' words, some of its topic's, and the rest from
a long-tailed background.
"""

import gzip
import json
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path
from string import ascii_lowercase
from typing import Any, NamedTuple, Self

import numpy as np

from tagwright.kernels.sparse import Csr

_TOPIC_TAGS, _TOPIC_WORDS, _TAG_WORDS = 100, 300, 8
_FROM_EACH_TAG, _FROM_TOPIC, _FROM_BACKGROUND = 5, 10, 30
_POSTS_AT_ONCE = 50_000


class World(NamedTuple):
    tags: int
    words: int
    seed: int = 0

    @classmethod
    def extreme(cls, posts: int) -> Self:
        """With as many tags as posts, and half as many words."""
        return cls(tags=posts, words=posts // 2)

    def posts(self, count: int, part: int = 0) -> tuple[Csr, Csr]:
        """Features at unit length, and tags. Part 0 takes its first tags in turn, so that all are used."""
        features, tags = zip(*self._runs(count, part), strict=True)
        return Csr.stack(features), Csr.stack(tags)

    def write(self, path: Path, count: int, part: int = 0) -> Path:
        """The same posts as gzipped JSON Lines, with a made-up word for each feature."""
        words = list(map("".join, islice(product(ascii_lowercase, repeat=5), self.words)))
        with gzip.open(path, "wt", compresslevel=1) as file:
            for features, tags in self._runs(count, part):
                for row in range(features.height):
                    text = " ".join(map(words.__getitem__, features.row(row)[::-1].tolist()))
                    print(
                        json.dumps({"text": text, "tags": list(map(str, tags.row(row).tolist()))}), file=file
                    )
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
        features = _counted(np.hstack([self._of_topic(owners, own), of_topic, background]), self.words)
        # As IDF would: a word's number is its rank in the background.
        weights = np.log(2 + np.minimum(features.indices, self.words / 50), dtype=np.float32)
        lengths = np.sqrt(np.add.reduceat(weights**2, features.indptr[:-1]))
        given = _counted(tags, self.tags)
        return (
            features._replace(values=weights / np.repeat(lengths, features.lengths())),
            given._replace(values=np.ones_like(given.values)),
        )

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


def _counted(table: Any, width: int) -> Csr:
    return Csr.from_pairs(np.repeat(np.arange(len(table)), table.shape[1]), table.ravel(), len(table), width)
