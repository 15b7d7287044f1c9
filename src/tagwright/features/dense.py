"""The `dense` view: an encoder's vectors for some posts, and for the tags."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from xxhash import xxh3_64_intdigest

from tagwright.arrays import Floats, Hashes, Mask, to_offsets
from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.features.encoders.pretrained import Pretrained
from tagwright.features.encoders.static import Static
from tagwright.kernels.sparse import Csr

_SHARE = 0.5
"""Of a row's squared length, where the vector joins the words."""


@dataclass(frozen=True)
class Dense:
    encoder: Pretrained | Static
    posts: Floats
    """Of length 1, or 0 for a post without text."""
    texts: Hashes
    """Of what each vector was made from."""
    taught: Mask
    """The posts whose tags the encoder has learnt. They are no test of anything."""
    tags: Floats | None = None
    """Given in training only."""

    @classmethod
    def of(cls, encoder: Pretrained | Static, posts: Posts, runtime: Runtime) -> Self:
        return cls(encoder, encoder.of_posts(posts, runtime), _hashes(posts), np.zeros(len(posts), np.bool_))

    def of_tags(self) -> Floats:
        assert self.tags is not None
        return self.tags

    def take(self, rows: Any) -> "Dense":
        return self._rows(np.asarray(rows, np.int64))

    def slice(self, rows: range) -> "Dense":
        return self._rows(np.s_[rows.start : rows.stop])

    def refreshed(self, posts: Posts, runtime: Runtime) -> "Dense":
        """For the same posts, of which some have other texts now."""
        texts, vectors = _hashes(posts), self.posts.copy()
        changed = np.flatnonzero(texts != self.texts)
        vectors[changed] = self.encoder.of_posts(posts.take(changed), runtime)
        return replace(self, posts=vectors, texts=texts)

    def after(self, words: Csr) -> Csr:
        """As further columns, for a method that reads one matrix."""
        rows, columns = np.nonzero(self.posts)
        ends = words.indptr[1:][rows]
        return Csr(
            words.indptr + to_offsets(np.bincount(rows, minlength=words.height)),
            np.insert(words.indices, ends, columns + words.width),
            np.insert(words.values * (1 - _SHARE) ** 0.5, ends, self.posts[rows, columns] * _SHARE**0.5),
            words.width + self.posts.shape[1],
        )

    def _rows(self, rows: Any) -> "Dense":
        return replace(self, posts=self.posts[rows], texts=self.texts[rows], taught=self.taught[rows])


def _hashes(posts: Posts) -> Hashes:
    both = zip(posts.strings("title"), posts.strings("text"), strict=True)
    texts = (f"{title}\0{text}".encode(errors="replace") for title, text in both)
    return np.fromiter(map(xxh3_64_intdigest, texts), np.uint64, len(posts))
