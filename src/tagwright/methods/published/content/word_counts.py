"""The (posts, words) matrices of counts that these methods learn from, and naive Bayes over them."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from tagwright.arrays import Floats, Stored
from tagwright.core.runtime import Runtime
from tagwright.kernels.linalg import log_counts, softmax, sparse_matmul
from tagwright.kernels.sparse import Csr, Indices

_MAX_COUNT = 1e6
"""Ready features can be of any size, and their sums must stay finite."""
_WORDS_PER_JOB = 8192
_MAX_SMOOTHING_POSTS = 100
_TINY = 1e-30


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


@dataclass(frozen=True)
class NaiveBayes:
    """Multinomial naive Bayes. Unlike scikit-learn's, it is sparse, so it suits thousands of classes.

    The log-ratio of a word's rate in a class to its rate elsewhere is its weight plus the class's offset.

    Attributes:
        weights: (n_words, n_classes), with no entry for a word that the class never had.
        offsets: (n_classes,) float32.
        log_priors: (n_classes,) float32.
    """

    weights: Annotated[Csr, Stored("weights")]
    offsets: Annotated[Floats, Stored("floors")]
    log_priors: Annotated[Floats, Stored("biases")]

    @classmethod
    def fit(cls, counts: Csr, classes: Csr, runtime: Runtime, *, one_vs_rest: bool = False) -> Self:
        """Estimate the words' rates, smoothed as if each class had some more posts, all average ones.

        Args:
            counts: (n_posts, n_words).
            classes: (n_posts, n_classes).
            runtime: The source of threads and progress.
            one_vs_rest: Whether to compare a class with the posts that lack it, and not with all posts.
        """
        joint = count_by_class(counts, classes, runtime, "Counting words by class")
        word_totals = np.bincount(counts.indices, counts.values, counts.width)
        class_totals = np.bincount(joint.indices, joint.values, joint.width)
        class_shares = class_totals / max(word_totals.sum(), _TINY)
        word_shares = (joint.values / word_totals[joint.entry_rows()]).clip(max=1)
        smoothing = min(_MAX_SMOOTHING_POSTS, 1 + counts.height / 10) / max(counts.height, 1)
        weights, offsets = np.log1p(word_shares / smoothing), np.log(smoothing / (class_shares + smoothing))
        if one_vs_rest:
            weights -= np.log1p(-word_shares / (1 + smoothing))
            offsets += np.log1p(-class_shares.clip(max=1) / (1 + smoothing))
        log_priors = log_counts(classes.column_counts())
        return cls(joint._replace(values=weights.astype(np.float32)), offsets.astype(np.float32), log_priors)

    def predict_proba(self, counts: Csr, effective_length: float) -> Floats:
        """Return the (n_rows, n_classes) probabilities.

        Words are not independent, so a row of any length counts as `effective_length` words.
        """
        logits = sparse_matmul(l1_normalise(counts), self.weights)
        logits[counts.lengths() > 0] += self.offsets
        return softmax(logits * np.float32(effective_length) + self.log_priors)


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
