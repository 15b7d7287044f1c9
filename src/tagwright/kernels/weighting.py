"""Turns occurrences of terms, or ready features, into rows of unit length."""

import math

import numpy as np

from tagwright.arrays import Floats, Hashes, Offsets
from tagwright.kernels.jit import inline, kernel
from tagwright.kernels.sparse import Csr, Indices, span
from tagwright.kernels.term_table import ABSENT


def weigh_terms(indptr: Offsets, columns: Indices, idf: Floats, title_start: int, title_share: float) -> Csr:
    """TF-IDF rows from the column of each occurrence (`ABSENT`: none), in any order within a row.

    The columns from `title_start` on hold `title_share` of a row's squared length, if both blocks have terms.
    """
    rows = np.arange(len(indptr) - 1, dtype=np.uint64) << np.uint64(32)
    keys = rows.repeat(indptr[1:] - indptr[:-1])
    keys |= columns
    keys.sort()
    matrix = Csr.room_for(len(rows), len(keys), len(idf))
    _weigh(indptr, keys, idf, title_start, title_share, matrix)
    return _trimmed(matrix)


def unit_rows(source: Csr, width: int) -> Csr:
    """The first `width` columns, with each row scaled to unit length. Rows of zeros stay so."""
    matrix = Csr.room_for(source.height, len(source.indices), width)
    _copy_as_unit_rows(source, matrix)
    return _trimmed(matrix)


def _trimmed(matrix: Csr) -> Csr:
    used = matrix.indptr[-1]
    if used == len(matrix.indices):
        return matrix
    return Csr(matrix.indptr, matrix.indices[:used].copy(), matrix.values[:used].copy(), matrix.width)


@inline
def _scale(values: Floats, start: int, end: int, squared_length: float) -> None:
    total = 0.0
    for entry in range(np.uint64(start), np.uint64(end)):
        total += np.float64(values[entry]) * np.float64(values[entry])
    factor = math.sqrt(squared_length / total) if total > 0 else 0.0
    for entry in range(np.uint64(start), np.uint64(end)):
        values[entry] *= factor


@kernel
def _weigh(
    indptr: Offsets, keys: Hashes, idf: Floats, title_start: int, title_share: float, matrix: Csr
) -> None:
    for row in range(len(indptr) - 1):
        start = middle = end = matrix.indptr[row]
        entry, stop = indptr[row], indptr[row + 1]
        while entry < stop and np.uint32(keys[entry]) != ABSENT:
            column, count = np.uint32(keys[entry]), 1
            while entry + count < stop and keys[entry + count] == keys[entry]:
                count += 1
            matrix.indices[end] = column
            matrix.values[end] = idf[column] * (1.0 + math.log(count) if count > 1 else 1.0)
            middle += column < title_start
            end += 1
            entry += count
        _scale(matrix.values, start, middle, 1.0 - title_share if middle < end else 1.0)
        _scale(matrix.values, middle, end, title_share if start < middle else 1.0)
        matrix.indptr[row + 1] = end


@kernel
def _copy_as_unit_rows(source: Csr, matrix: Csr) -> None:
    for row in range(len(source.indptr) - 1):
        end = matrix.indptr[row]
        for entry in span(source.indptr, row):
            if source.indices[entry] < matrix.width:
                matrix.indices[end], matrix.values[end] = source.indices[entry], source.values[entry]
                end += 1
        _scale(matrix.values, matrix.indptr[row], end, 1.0)
        matrix.indptr[row + 1] = end
