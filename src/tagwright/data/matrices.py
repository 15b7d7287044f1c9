"""Users' matrices, checked before they reach kernels, which check no bounds."""

import copy
from typing import Any

import numpy as np
from scipy import sparse

from tagwright.arrays import offsets_of
from tagwright.data.posts import LARGEST_FEATURE
from tagwright.errors import DataError
from tagwright.kernels.sparse import Csr

_INDICATOR = "sklearn.preprocessing.MultiLabelBinarizer(sparse_output=True) makes one from lists of tags"
_WIDEST = 2**31 - 2


def feature_matrix(matrix: Any) -> Csr:
    """X as it is given. It is shared, not copied, if it is float32 CSR with sorted 32-bit indices."""
    return _checked(matrix, "X", "sklearn.feature_extraction.text.TfidfVectorizer makes one from texts")


def tag_matrix(matrix: Any) -> Csr:
    """Y with a one for each given tag. In a sparse Y any positive entry is a tag."""
    entries = _checked(matrix, "Y", _INDICATOR)
    # A dense matrix with other values is most likely rows of tag numbers.
    wrong = entries.values < 0 if sparse.issparse(matrix) else entries.values != 1
    if wrong.any():
        raise DataError(
            f"Y must be a matrix of 0 and 1, but holds {entries.values[wrong][0]:g}; {_INDICATOR}"
        )
    given = entries.values > 0
    indptr = offsets_of(given)[entries.indptr]
    return Csr(indptr, entries.indices[given], np.ones(indptr[-1], np.float32), entries.width)


def _checked(matrix: Any, name: str, remedy: str) -> Csr:
    matrix = _sound(matrix, name) if sparse.issparse(matrix) else _dense(matrix, name, remedy)
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise DataError(
            f"{name} must be a matrix of real numbers, not {matrix.dtype} of shape {matrix.shape}; {remedy}"
        )
    if max(matrix.shape) > _WIDEST:
        raise DataError(f"{name} has shape {matrix.shape}, but at most {_WIDEST:,} rows and columns fit")
    with np.errstate(over="ignore", invalid="ignore"):
        rows = Csr.from_scipy(matrix)
    # The extremes show any NaN too, and need no array of flags.
    if not -LARGEST_FEATURE <= rows.values.min(initial=0) <= rows.values.max(initial=0) <= LARGEST_FEATURE:
        row = np.searchsorted(rows.indptr, np.argmin(abs(rows.values) <= LARGEST_FEATURE), side="right") - 1
        raise DataError(
            f"{name} holds NaN or a number beyond {LARGEST_FEATURE:.0e}, first in row {row}; "
            "fill in missing values, and scale the rows to unit length"
        )
    return rows


def _dense(matrix: Any, name: str, remedy: str) -> Any:
    try:
        array = np.asarray(matrix)
        return array.astype(np.float32) if array.dtype in (object, np.float16) else array
    except (TypeError, ValueError):
        raise DataError(f"{name} must be a matrix of numbers, with rows of one length; {remedy}") from None


def _sound(matrix: Any, name: str) -> Any:
    """SciPy trusts the indices that it is given, and its own conversions may crash on wrong ones."""
    try:
        if matrix.format == "coo":
            return sparse.coo_array((matrix.data, matrix.coords), matrix.shape)
        if matrix.format in ("csr", "csc", "bsr"):
            matrix = copy.copy(matrix)  # The check rebinds attributes.
            matrix.check_format(full_check=True)
            if np.any(np.diff(matrix.indptr) < 0):  # SciPy skips this where the last offset is 0.
                raise ValueError("indptr must not fall")
    except ValueError as error:
        raise DataError(f"{name} is a corrupt sparse matrix of shape {matrix.shape}: {error}") from None
    return matrix
