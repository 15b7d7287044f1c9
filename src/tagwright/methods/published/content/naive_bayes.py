"""Multinomial naive Bayes, for `tagcombine` and `spectral-cluster`.

Unlike scikit-learn's, it stores only the words that occur in each class, so it suits thousands of classes.
"""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from tagwright.arrays import Floats, Stored
from tagwright.core.runtime import Runtime
from tagwright.kernels.linalg import log_counts, softmax, sparse_matmul
from tagwright.kernels.sparse import Csr
from tagwright.methods.published.content.word_counts import count_by_class, l1_normalise

_MAX_SMOOTHING_POSTS = 100
_TINY = 1e-30


@dataclass(frozen=True)
class NaiveBayes:
    """The log-ratio of a word's rate in a class to its rate elsewhere is its weight plus the class's offset.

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
