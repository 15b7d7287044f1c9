"""Vectors for `galaxc` where there is no encoder, by latent semantic analysis of the words."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from tagwright.arrays import Floats, Stored
from tagwright.core.runtime import Runtime, limit_blas_threads
from tagwright.kernels.sparse import Csr
from tagwright.kernels.vectors import Vectors, unit
from tagwright.methods.algebra import times, top_eigenvectors

WIDTH = 300
_PASSES = 2


@dataclass(frozen=True, eq=False)
class Latent:
    directions: Annotated[Vectors, Stored("directions")]
    """By feature."""

    @classmethod
    def of(cls, features: Csr, runtime: Runtime) -> Self:
        if not len(features.indices):
            return cls(Vectors.of(np.zeros((features.width, 1), np.float32)))
        columns, rank, stage = (
            features.transpose(),
            min(WIDTH, features.height),
            "Finding the main directions",
        )
        with limit_blas_threads():
            _, directions = top_eigenvectors(
                lambda basis: times(columns, times(features, basis, runtime), runtime),
                features.width,
                rank,
                _PASSES,
                runtime,
                stage,
            )
        return cls(Vectors.of(directions))

    def vectors(self, features: Csr) -> Floats:
        return unit(self.directions.sums(features))
