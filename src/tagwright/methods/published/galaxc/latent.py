"""Vectors for `galaxc` where there is no encoder, by latent semantic analysis of the words."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from tagwright.arrays import Floats, Stored
from tagwright.core.runtime import Runtime, limit_blas_threads
from tagwright.kernels.linalg import l2_normalise
from tagwright.kernels.quantised import QuantisedVectors
from tagwright.kernels.sparse import Csr
from tagwright.methods.algebra import matmul, top_eigenvectors

WIDTH = 300
_PASSES = 2


@dataclass(frozen=True, eq=False)
class Latent:
    directions: Annotated[QuantisedVectors, Stored("directions")]
    """By feature."""

    @classmethod
    def of(cls, features: Csr, runtime: Runtime) -> Self:
        if not len(features.indices):
            return cls(QuantisedVectors.of(np.zeros((features.width, 1), np.float32)))
        columns, rank, stage = (
            features.transpose(),
            min(WIDTH, features.height),
            "Finding the main directions",
        )
        with limit_blas_threads():
            _, directions = top_eigenvectors(
                lambda basis: matmul(columns, matmul(features, basis, runtime), runtime),
                features.width,
                rank,
                _PASSES,
                runtime,
                stage,
            )
        return cls(QuantisedVectors.of(directions))

    def vectors(self, features: Csr) -> Floats:
        return l2_normalise(self.directions.sums(features))
