"""The (posts, words) matrices of counts that these methods learn from, and arithmetic on them."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from tagwright.arrays import Stored
from tagwright.core.runtime import Runtime
from tagwright.kernels.sparse import Csr, Indices

_MAX_COUNT = 1e6
"""Ready features can be of any size, and their sums must stay finite."""
_WORDS_PER_JOB = 8192


@dataclass(frozen=True)
class WordIndex:
    """Numbers the features that occurred in training, as words.

    A count cannot be negative, so a ready feature makes two words, one for each sign.
    """

    keys: Annotated[Indices, Stored("keys")]
    """Twice the feature, plus 1 if it is negative, sorted. A word's id is its position here."""

    @classmethod
    def fit(cls, *views: Csr) -> Self:
        return cls(np.unique(np.concatenate([_signed_keys(view)[view.values != 0] for view in views])))

    def __len__(self) -> int:
        return len(self.keys)

    def count(self, view: Csr) -> Csr:
        """Return a view's rows as positive (n_rows, n_words) counts, without the words that are unknown."""
        if not len(self):
            return Csr.empty(view.height, 0)
        keys, counts = _signed_keys(view), np.minimum(np.abs(view.values), _MAX_COUNT)
        word_ids = self.keys.searchsorted(keys).astype(np.uint32)
        known = (self.keys.take(word_ids, mode="clip") == keys) & (counts > 0)
        return Csr(view.indptr, word_ids, counts, len(self)).where(known)


def count_by_class(counts: Csr, classes: Csr, runtime: Runtime, stage: str) -> Csr:
    """Return `counts.T @ classes`: (n_words, n_classes), from (n_posts, n_words) and (n_posts, n_classes)."""
    posts_by_word, right = counts.transpose(), classes.to_scipy()

    def multiply(words: range) -> Csr:
        return Csr.from_scipy(posts_by_word.slice(words).to_scipy() @ right)

    return Csr.stack(runtime.map(multiply, runtime.chunks(counts.width, _WORDS_PER_JOB), stage))


def count_triples(counts: Csr, classes: Csr) -> float:
    """Return the number of (post, word, class) triples, which bounds the size of `count_by_class`."""
    return float((counts.lengths() * classes.lengths()).sum())


def l1_normalise(counts: Csr, total: float = 1) -> Csr:
    """Scale each row that is not empty to sum to `total`."""
    rows = counts.entry_rows()
    sums = np.bincount(rows, counts.values, counts.height)
    return counts._replace(values=(total * (counts.values / sums[rows])).astype(np.float32))


def _signed_keys(view: Csr) -> Indices:
    keys: Indices = view.indices << np.uint32(1) | (view.values < 0)
    return keys
