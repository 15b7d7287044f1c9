"""Matches the columns of ready features by name, so that their order in a file does not matter."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from tagwright.errors import DataError
from tagwright.kernels.sparse import Csr


def placeholder_names(width: int) -> tuple[str, ...]:
    """Return what an ARFF file calls features that have no names."""
    return tuple(f"feature:{column}" for column in range(width))


def in_order(features: Csr, names: Sequence[str], wanted: Sequence[str], source: str) -> Csr:
    """Return the `wanted` columns, in that order. If either list of names is empty, nothing is moved.

    Args:
        features: (rows, features).
        names: The names of its columns.
        wanted: The names of the result's columns.
        source: Where those names come from, for the error if one is missing.
    """
    if not names or not wanted or tuple(names) == tuple(wanted):
        return features
    places = {key: column for column, key in enumerate(_numbered(names))}
    new_columns = np.full(features.width, -1)
    for column, key in enumerate(_numbered(wanted)):
        if key not in places:
            raise DataError(
                f"the feature {key[0]!r} is in {source}, but another file lacks it; "
                "give the files the same @attribute lines, in any order"
            )
        new_columns[places[key]] = column
    kept = features.where(new_columns[features.indices] >= 0)
    indices = new_columns[kept.indices]
    order = np.lexsort((indices, kept.row_of_entries()))
    return Csr(kept.indptr, indices[order].astype(np.uint32), kept.values[order], len(wanted))


def _numbered(names: Sequence[str]) -> list[tuple[str, int]]:
    """Pair each name with its count so far, which tells apart the columns that share it."""
    counts: Counter[str] = Counter()
    keys = []
    for name in names:
        counts[name] += 1
        keys.append((name, counts[name]))
    return keys
