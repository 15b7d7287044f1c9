"""Multinomial naive Bayes, which stores only the words that each class has met."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from tagwright.arrays import Floats, Stored
from tagwright.core.runtime import Runtime
from tagwright.kernels.linalg import log_counts, softmax, sparse_matmul
from tagwright.kernels.sparse import Csr
from tagwright.methods.published.content.counting import joint_counts, summing_to

_LEAST_SHARE = 1e-30


@dataclass(frozen=True)
class NaiveBayes:
    """The logarithm of a word's rate in a class, over its rate elsewhere, is its weight plus the floor."""

    weights: Annotated[Csr, Stored("weights")]
    """(words, classes)"""
    floors: Annotated[Floats, Stored("floors")]
    biases: Annotated[Floats, Stored("biases")]

    @classmethod
    def of(
        cls, counts: Csr, classes: Csr, smoothing: float, runtime: Runtime, *, against_rest: bool = False
    ) -> Self:
        """As if each class had `smoothing` more posts, average ones.

        A class is compared with all posts, or `against_rest` with those that lack it.
        """
        joint = joint_counts(counts, classes, runtime, "Counting words by class")
        of_word = np.bincount(counts.indices, counts.values, counts.width)
        of_class = np.bincount(joint.indices, joint.values, joint.width)
        total = max(of_word.sum(), _LEAST_SHARE)
        added = smoothing / max(counts.height, 1)
        shares = (joint.values / of_word[joint.entry_rows()]).clip(max=1)
        weights, floors = np.log1p(shares / added), np.log(added / (of_class / total + added))
        if against_rest:
            weights -= np.log1p(-shares / (1 + added))
            floors += np.log1p(-(of_class / total).clip(max=1) / (1 + added))
        return cls(
            joint._replace(values=weights.astype(np.float32)),
            floors.astype(np.float32),
            log_counts(classes.column_counts()),
        )

    def chances(self, counts: Csr, witnesses: float) -> Floats:
        """(rows, classes). Words are not independent, so a row of any length counts as `witnesses` words."""
        logits = sparse_matmul(summing_to(1, counts), self.weights)
        logits[counts.lengths() > 0] += self.floors
        return softmax(logits * np.float32(witnesses) + self.biases)
