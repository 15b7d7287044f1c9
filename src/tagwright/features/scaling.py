"""Scales ready features of any size to the rows of unit length that the methods expect."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np

from tagwright.arrays import Doubles, Floats, Stored, to_offsets
from tagwright.kernels.sparse import Csr

_SAMPLE_ROWS = 1000
_SAMPLE_ENTRIES = 1 << 21
_ROUNDS = 12
_UNIT_TOLERANCE = 1e-5
"""A row this close to length 1 is left as it is, so a normalised matrix keeps its bits and is not copied."""
_MOST_SPREAD = 3.0
"""The largest ratio of the columns' quadratic mean size to their geometric mean size that is left alone.
TF-IDF of words has about 1.3, and of characters 1.7."""
_MOST_DENSE_SPREAD = 10.0
"""The same for a dense matrix, of that mean size to the smallest column's."""
_MOST_COSINE = 0.85
"""Dense rows with a higher mean cosine are mostly an offset, which hides their differences."""
_FULL = 0.95
"""With this share of non-zeros, that a row has a feature says next to nothing."""
_LEAST_GAIN = 0.1
"""The share of rows that must gain a right nearest neighbour for one scaling to be clearly better."""


@dataclass(frozen=True)
class Scaling:
    """What is done to a matrix before a method sees it. With no field set, rows only get unit length.

    The fields are fitted to the rows' directions. So multiplying any training row or query by a positive
    number changes nothing, except where `means` is set and `column_sizes` is not. That is for a dense
    matrix whose tags cannot be told apart by direction alone, so its rows' lengths are kept.
    """

    column_sizes: Annotated[Doubles | None, Stored("column_sizes")] = None
    """Each column is first divided by its size. Set where the columns' sizes differ widely."""
    means: Annotated[Doubles | None, Stored("means")] = None
    deviations: Annotated[Doubles | None, Stored("deviations")] = None
    """Set, with `means`, where the columns of a dense matrix are standardised."""
    splits_signs: Annotated[bool, Stored("splits_signs")] = False
    """True where each column finally becomes two, one for its positive values and one for its negative."""

    @classmethod
    def fit(cls, features: Csr, tags: Csr, counted: bool = False) -> Self:
        """Choose the scaling for a training matrix.

        Args:
            features: (rows, features), with at least one row.
            tags: (rows, tags), the tags of the same rows.
            counted: Whether the method only asks which features a row has. A dense row has them all,
                so such a method is told which are above the mean and which are below.
        """
        scaling = cls._choose(features, tags, counted)
        is_signed = scaling.means is not None or features.values.min(initial=0) < 0
        return replace(scaling, splits_signs=bool(counted and is_signed))

    def apply(self, features: Csr) -> Csr:
        """Return the scaled rows. Each depends on its own row alone, and `features` is not changed."""
        rows = self._unit_rows(features)
        if not self.splits_signs:
            return rows
        indices = rows.indices * np.uint32(2) + (rows.values < 0)
        return Csr(rows.indptr, indices, np.abs(rows.values), 2 * rows.width)

    @classmethod
    def _choose(cls, features: Csr, tags: Csr, counted: bool) -> Self:
        count = min(_SAMPLE_ROWS, _SAMPLE_ENTRIES * features.height // max(1, len(features.indices)))
        rows = np.sort(np.random.default_rng(0).permutation(features.height)[: max(count, 100)])
        sample = features.take(rows)
        sizes, counts = _column_sizes(sample)
        if not counts.any():
            return cls()
        mean_size = np.sqrt(np.average(sizes**2, weights=counts))
        uneven = mean_size > _MOST_SPREAD * np.exp(np.average(np.log(sizes), weights=counts))
        # Centring fills in the zeros, which only a matrix that is dense already can afford.
        if 2 * counts.sum() <= sample.height * sample.width:
            if not uneven:
                return cls()
            # Equal sizes would undo any IDF weights that the columns had, so these are given again.
            sizes, counts = _column_sizes(features)
            return cls(sizes / (1 + np.log((1 + features.height) / (1 + counts))))

        parts, sample_tags = _parts(features), tags.take(rows).to_scipy()
        plain = cls()
        by_direction = cls(sizes, *_moments(_unit(_table(part) / sizes) for part in parts))
        by_length = cls(None, *_moments(map(_table, parts)))
        plain_hits, direction_hits, length_hits = (
            _neighbour_hits(each.apply(sample), sample_tags) for each in (plain, by_direction, by_length)
        )
        if _clearly_better(length_hits, plain_hits) and _clearly_better(length_hits, direction_hits):
            return by_length
        uneven |= mean_size > _MOST_DENSE_SPREAD * sizes[counts > len(rows) / 2].min()
        offset = np.square(_unit(_table(sample)).mean(0)).sum() > _MOST_COSINE
        full = counted and counts.sum() > _FULL * sample.height * sample.width
        wanted = uneven or offset or full or _clearly_better(direction_hits, plain_hits)
        # Where all rows point one way, centring leaves nothing.
        return by_direction if wanted and len(by_direction.apply(sample).indices) else plain

    def _unit_rows(self, features: Csr) -> Csr:
        if self.means is not None:
            return Csr.stack([self._standardised(part) for part in _parts(features)])
        if self.column_sizes is None and all(
            _is_unit(_lengths(run, run.values)).all() for run in features.chunks()
        ):
            return features
        scaled = Csr.allocate(features.height, len(features.indices), features.width)
        start = 0
        for run in features.chunks():
            values = run.values if self.column_sizes is None else run.values / self.column_sizes[run.indices]
            scaled.values[start : start + len(values)] = _unit_values(run, values)
            start += len(values)
        return features._replace(values=scaled.values)

    def _standardised(self, features: Csr) -> Csr:
        assert self.means is not None
        assert self.deviations is not None
        table = _table(features)
        if self.column_sizes is None:
            # Beside a constant column, a row's direction still shows how long the row was.
            table = np.column_stack([(table - self.means) / self.deviations, np.ones(len(table))])
        else:
            table = _unit(table / self.column_sizes)
            table = np.where(table.any(1, keepdims=True), (table - self.means) / self.deviations, 0)
        values = _unit(table).astype(np.float32)
        given = values != 0
        return Csr(
            to_offsets(given.sum(1)), given.nonzero()[1].astype(np.uint32), values[given], table.shape[1]
        )


def _column_sizes(features: Csr) -> tuple[Doubles, Doubles]:
    """Return each column's typical non-zero size, whatever the rows' lengths, and its number of non-zeros.

    Rows and columns are normalised in turn, as in Sinkhorn's algorithm. The median size is 1.
    """
    sizes = np.ones(features.width)
    for _ in range(_ROUNDS):
        squares, counts = np.zeros((2, features.width))
        for run in features.chunks():
            values = _unit_values(run, run.values / sizes[run.indices])
            # A row's entries get a mean square of 1, or the columns of short rows would seem large.
            values *= np.sqrt(np.bincount(run.entry_rows(), values != 0, run.height)).repeat(run.lengths())
            squares += np.bincount(run.indices, values**2, run.width)
            counts += np.bincount(run.indices, values != 0, run.width)
        if (used := squares > 0).any():
            sizes[used] *= np.sqrt(squares[used] / counts[used])
            sizes[used] /= np.median(sizes[used])
    return sizes, counts


def _moments(tables: Iterable[Doubles]) -> tuple[Doubles, Doubles]:
    """Return the columns' means and deviations. A column that varies only by rounding is scaled to 0."""
    heights, means, variances = zip(*((len(each), each.mean(0), each.var(0)) for each in tables), strict=True)
    mean = np.average(means, 0, heights)
    deviation = np.sqrt(np.average(variances + (means - mean) ** 2, 0, heights))
    return mean, np.where(deviation > 2e-7 * np.abs(mean), deviation, np.inf)


def _clearly_better(hits: Doubles, other_hits: Doubles) -> bool:
    """Whether the gain is large enough even at two standard errors less."""
    gains = hits - other_hits
    return bool(gains.mean() - 2 * gains.std() / np.sqrt(len(gains)) > _LEAST_GAIN)


def _neighbour_hits(features: Csr, tags: Any) -> Doubles:
    """Return 1 for each row that shares a tag with the other row nearest to it, and 0 for the rest."""
    table = _table(features)
    cosines = table @ table.T
    np.fill_diagonal(cosines, -np.inf)
    hits: Doubles = np.minimum(tags.multiply(tags[cosines.argmax(1)]).sum(1), 1)
    return hits


def _parts(features: Csr) -> list[Csr]:
    """Cut the rows into slices that are small even when their zeros are filled in."""
    rows, step = range(features.height), max(1, _SAMPLE_ENTRIES // features.width)
    return [features.slice(rows[start : start + step]) for start in range(0, max(1, len(rows)), step)]


def _table(features: Csr) -> Doubles:
    table = np.zeros((features.height, features.width))
    table[features.entry_rows(), features.indices] = features.values
    return table


def _unit(table: Doubles) -> Doubles:
    lengths = np.linalg.norm(table, axis=1, keepdims=True)
    rows: Doubles = table / np.where(lengths > 0, lengths, 1)
    return rows


def _lengths(rows: Csr, values: Floats | Doubles) -> Doubles:
    return np.sqrt(np.bincount(rows.entry_rows(), np.square(values, dtype=np.float64), rows.height))


def _is_unit(lengths: Doubles) -> Any:
    """A row of zeros counts too, since nothing can be done about it."""
    return (np.abs(lengths - 1) < _UNIT_TOLERANCE) | (lengths == 0)


def _unit_values(rows: Csr, values: Floats | Doubles) -> Doubles:
    lengths = _lengths(rows, values)
    scaled: Doubles = values / np.where(_is_unit(lengths), 1, lengths).repeat(rows.lengths())
    return scaled
