"""Users' matrices, checked before they reach kernels, which check no bounds."""

import copy
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from tagwright.arrays import Doubles, offsets_of
from tagwright.core.posts import LARGEST_FEATURE
from tagwright.errors import DataError
from tagwright.kernels.sparse import Csr

_INDICATOR = "sklearn.preprocessing.MultiLabelBinarizer(sparse_output=True) makes one from lists of tags"
_WIDEST = 2**31 - 2
_TAG_NUMBERS = 2**24
"""Larger whole numbers lose digits in 32-bit floats."""
_SMALLEST = 1e-35
"""Much below this, 32-bit floats lose their digits and then become 0."""


class _NotNumbersError(DataError, TypeError):
    """scikit-learn's callers expect a `TypeError` for an object that is not a number."""


def large_offsets(matrix: Any) -> Doubles | None:
    """Return what to subtract from a dense matrix's columns, if 32 bits would lose their differences."""
    table = np.asarray(matrix if not sparse.issparse(matrix) else [])
    if table.ndim != 2 or table.dtype.kind not in "iuf" or table.dtype.itemsize < 8 or not table.size:
        return None
    means, deviations = table.mean(0), table.std(0)
    offsets = np.where((deviations > 1e-13 * np.abs(means)) & (deviations < 1e-4 * np.abs(means)), means, 0)
    return offsets if offsets.any() else None


def feature_matrix(matrix: Any) -> Csr:
    """X as it is given. It is shared, not copied, if it is float32 CSR with sorted 32-bit indices."""
    return _checked(matrix, "X", "sklearn.feature_extraction.text.TfidfVectorizer makes one from texts")


class Targets(NamedTuple):
    tags: Csr
    """(rows, tags), with a one for each given tag."""
    numbered: bool
    """True if they were given as a column of tag numbers, and not as an indicator."""


def targets_of(matrix: Any, width: int | None = None) -> Targets:
    """Read and check the tags of each row, Y.

    Args:
        matrix: An indicator matrix, in which any positive entry is a tag if it is sparse. Or one dense
            column that holds each row's tag number; a column of only 0 and 1 is the indicator of one tag.
        width: The number of tags, if it is known from training.
    """
    if matrix is None:
        raise DataError(f"the classifier requires y to be passed, but the target y is None; {_INDICATOR}")
    entries = _checked(matrix, "Y", _INDICATOR)
    is_column = entries.width == 1 and not sparse.issparse(matrix)
    if is_column and (width or entries.values.max(initial=0)) > 1:
        return Targets(_from_tag_numbers(entries, width or 0), numbered=True)
    if width and entries.width != width:
        raise DataError(
            f"Y has {entries.width} columns, but the classifier was fitted on {width}; "
            "make it with the transformer that made the training matrix"
        )
    return Targets(_from_indicator(entries, sparse.issparse(matrix)), numbered=False)


def row_weights(weights: Any, height: int) -> Doubles:
    """Return `sample_weight` as an array, after checking that it has a usable weight for each row."""
    array: Doubles = _dense(weights, "sample_weight", "give one number for each row")
    is_real = array.dtype.kind in "biuf"
    if array.shape != (height,) or not is_real or not (np.isfinite(array) & (array >= 0)).all():
        raise DataError(f"sample_weight must be {height} numbers of 0 or more, one for each row of X")
    return array


def _from_indicator(entries: Csr, was_sparse: bool) -> Csr:
    # A dense matrix with other values is most likely rows of tag numbers.
    wrong = entries.values < 0 if was_sparse else entries.values != 1
    if wrong.any():
        raise _unknown_labels("a matrix of 0 and 1", entries.values[wrong][0])
    given = entries.values > 0
    indptr = offsets_of(given)[entries.indptr]
    return Csr(indptr, entries.indices[given], np.ones(indptr[-1], np.float32), entries.width)


def _from_tag_numbers(column: Csr, least_width: int) -> Csr:
    numbers = column.to_scipy().toarray().ravel()
    if (wrong := (numbers < 0) | (numbers >= _TAG_NUMBERS) | (numbers % 1 != 0)).any():
        raise _unknown_labels(f"tag numbers from 0 to {_TAG_NUMBERS - 1:,}", numbers[wrong][0])
    width = max(least_width, int(numbers.max(initial=0)) + 1)
    return Csr.counting(np.arange(len(numbers)), numbers.astype(np.int64), len(numbers), width)


def _unknown_labels(expected: str, found: float) -> DataError:
    return DataError(f"Unknown label type: Y must be {expected}, but holds {found:g}; {_INDICATOR}")


def _checked(matrix: Any, name: str, remedy: str) -> Csr:
    matrix = _sound(matrix, name) if sparse.issparse(matrix) else _dense(matrix, name, remedy)
    if matrix.dtype.kind == "c":
        raise DataError(f"Complex data not supported: {name} must hold real numbers; {remedy}")
    if matrix.ndim == 1 and matrix.dtype.kind in "biuf":
        reshaping = "reshape(1, -1) if it is one row, or reshape(-1, 1) if it is one column"
        values = "continuous values" if matrix.dtype.kind == "f" else "values"
        raise DataError(f"{name} is a flat list of {values}. Reshape your data with {reshaping}; {remedy}")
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
            "fill in missing values, and divide very large ones"
        )
    if matrix.dtype.itemsize > 4 and np.abs(rows.values).min(initial=1) < _SMALLEST:
        largest = abs(sparse.csr_array(matrix)).max(axis=1).toarray().ravel()
        if (faint := (largest > 0) & (largest < _SMALLEST)).any():
            raise DataError(
                f"row {faint.argmax()} of {name} has no number above {_SMALLEST:.0e}; multiply it"
            )
    return rows


def _dense(matrix: Any, name: str, remedy: str) -> Any:
    try:
        array = np.asarray(matrix)
        return array.astype(np.float32) if array.dtype in (object, np.float16) else array
    except TypeError as error:
        raise _NotNumbersError(f"{name} must be a matrix of numbers ({error}); {remedy}") from None
    except ValueError:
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
