"""Checks the matrices that users give to `TagClassifier`, because the kernels check no bounds."""

import copy
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from tagwright.arrays import Doubles, to_offsets
from tagwright.core.posts import MAX_FEATURE_VALUE
from tagwright.errors import DataError
from tagwright.kernels.sparse import Csr

_INDICATOR_HINT = "sklearn.preprocessing.MultiLabelBinarizer(sparse_output=True) makes one from lists of tags"
_MAX_DIMENSION = 2**31 - 2
_MAX_TAGS = 2**24
"""Larger whole numbers lose digits in 32-bit floats."""
_MIN_ROW_VALUE = 1e-35
"""Much below this, 32-bit floats lose their digits and then become 0."""


class _NotNumbersError(DataError, TypeError):
    """scikit-learn's callers expect a `TypeError` for an object that is not a number."""


def find_large_offsets(matrix: Any) -> Doubles | None:
    """Return what to subtract from a dense matrix's columns, if 32 bits would lose their differences."""
    table = np.asarray(matrix if not sparse.issparse(matrix) else [])
    if table.ndim != 2 or table.dtype.kind not in "iuf" or table.dtype.itemsize < 8 or not table.size:
        return None
    means, deviations = table.mean(0), table.std(0)
    offsets = np.where((deviations > 1e-13 * np.abs(means)) & (deviations < 1e-4 * np.abs(means)), means, 0)
    return offsets if offsets.any() else None


def check_features(matrix: Any) -> Csr:
    """Check X and return it as `Csr`. It is not copied if it is float32 CSR with sorted 32-bit indices."""
    return _check_matrix(matrix, "X", "sklearn.feature_extraction.text.TfidfVectorizer makes one from texts")


class CheckedTargets(NamedTuple):
    """The checked form of Y.

    Attributes:
        tags: (rows, tags), with a one for each given tag.
        numbered: Whether Y was a column of tag numbers, and not an indicator matrix.
    """

    tags: Csr
    numbered: bool


def check_targets(matrix: Any, n_tags: int | None = None) -> CheckedTargets:
    """Read and check the tags of each row, Y.

    Args:
        matrix: An indicator matrix, in which any positive entry is a tag if it is sparse. Or one dense
            column that holds each row's tag number; a column of only 0 and 1 is the indicator of one tag.
        n_tags: The number of tags, if it is known from training.
    """
    if matrix is None:
        raise DataError(
            f"the classifier requires y to be passed, but the target y is None; {_INDICATOR_HINT}"
        )
    entries = _check_matrix(matrix, "Y", _INDICATOR_HINT)
    is_column = entries.width == 1 and not sparse.issparse(matrix)
    if is_column and (n_tags or entries.values.max(initial=0)) > 1:
        return CheckedTargets(_from_tag_numbers(entries, n_tags or 0), numbered=True)
    if n_tags and entries.width != n_tags:
        raise DataError(
            f"Y has {entries.width} columns, but the classifier was fitted on {n_tags}; "
            "make it with the transformer that made the training matrix"
        )
    return CheckedTargets(_from_indicator(entries, sparse.issparse(matrix)), numbered=False)


def check_sample_weight(weights: Any, n_rows: int) -> Doubles:
    """Return `sample_weight` as an array, after checking that it has a usable weight for each row."""
    array: Doubles = _to_dense(weights, "sample_weight", "give one number for each row")
    is_real = array.dtype.kind in "biuf"
    if array.shape != (n_rows,) or not is_real or not (np.isfinite(array) & (array >= 0)).all():
        raise DataError(f"sample_weight must be {n_rows} numbers of 0 or more, one for each row of X")
    return array


def _from_indicator(entries: Csr, was_sparse: bool) -> Csr:
    # A dense matrix with other values is most likely rows of tag numbers.
    wrong = entries.values < 0 if was_sparse else entries.values != 1
    if wrong.any():
        raise _unknown_labels_error("a matrix of 0 and 1", entries.values[wrong][0])
    given = entries.values > 0
    indptr = to_offsets(given)[entries.indptr]
    return Csr(indptr, entries.indices[given], np.ones(indptr[-1], np.float32), entries.width)


def _from_tag_numbers(column: Csr, min_width: int) -> Csr:
    numbers = column.to_scipy().toarray().ravel()
    if (wrong := (numbers < 0) | (numbers >= _MAX_TAGS) | (numbers % 1 != 0)).any():
        raise _unknown_labels_error(f"tag numbers from 0 to {_MAX_TAGS - 1:,}", numbers[wrong][0])
    width = max(min_width, int(numbers.max(initial=0)) + 1)
    return Csr.from_pairs(np.arange(len(numbers)), numbers.astype(np.int64), len(numbers), width)


def _unknown_labels_error(expected: str, found: float) -> DataError:
    return DataError(f"Unknown label type: Y must be {expected}, but holds {found:g}; {_INDICATOR_HINT}")


def _check_matrix(matrix: Any, name: str, remedy: str) -> Csr:
    matrix = (
        _check_sparse_structure(matrix, name) if sparse.issparse(matrix) else _to_dense(matrix, name, remedy)
    )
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
    if max(matrix.shape) > _MAX_DIMENSION:
        raise DataError(
            f"{name} has shape {matrix.shape}, but at most {_MAX_DIMENSION:,} rows and columns fit"
        )
    with np.errstate(over="ignore", invalid="ignore"):
        rows = Csr.from_scipy(matrix)
    # The extremes show any NaN too, and need no array of flags.
    if (
        not -MAX_FEATURE_VALUE
        <= rows.values.min(initial=0)
        <= rows.values.max(initial=0)
        <= MAX_FEATURE_VALUE
    ):
        row = np.searchsorted(rows.indptr, np.argmin(abs(rows.values) <= MAX_FEATURE_VALUE), side="right") - 1
        raise DataError(
            f"{name} holds NaN or a number beyond {MAX_FEATURE_VALUE:.0e}, first in row {row}; "
            "fill in missing values, and divide very large ones"
        )
    if matrix.dtype.itemsize > 4 and np.abs(rows.values).min(initial=1) < _MIN_ROW_VALUE:
        largest = abs(sparse.csr_array(matrix)).max(axis=1).toarray().ravel()
        if (is_tiny := (largest > 0) & (largest < _MIN_ROW_VALUE)).any():
            raise DataError(
                f"row {is_tiny.argmax()} of {name} has no number above {_MIN_ROW_VALUE:.0e}; multiply it"
            )
    return rows


def _to_dense(matrix: Any, name: str, remedy: str) -> Any:
    try:
        array = np.asarray(matrix)
        return array.astype(np.float32) if array.dtype in (object, np.float16) else array
    except TypeError as error:
        raise _NotNumbersError(f"{name} must be a matrix of numbers ({error}); {remedy}") from None
    except ValueError:
        raise DataError(f"{name} must be a matrix of numbers, with rows of one length; {remedy}") from None


def _check_sparse_structure(matrix: Any, name: str) -> Any:
    """Check a sparse matrix's indices. SciPy trusts them, and its conversions may crash on wrong ones."""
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
