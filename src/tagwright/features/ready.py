"""Ready features, which a file or a matrix gives in place of text, and how they are scaled.

Methods expect rows of length 1 in which no column dominates. Training chooses one of these scalings from its
rows, and every query gets the same one. A matrix counts as dense if over half of its values are not 0.

- Any matrix: each row is scaled to length 1, last of all. Unit-length TF-IDF needs nothing more.
- Sparse, with columns of very different sizes: the columns get equal sizes, and then IDF weights.
- Dense, with such columns or a large offset: the columns get equal sizes, and directions are standardised.
- Dense, if directions alone cannot tell the tags apart: the columns are standardised, and an added constant
  column keeps each row's length.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np

from tagwright.arrays import Arrays, Doubles, Floats, Stored, to_offsets
from tagwright.core.dataset import Dataset
from tagwright.core.posts import Posts, align_features
from tagwright.core.runtime import Runtime
from tagwright.core.strings import Strings
from tagwright.errors import DataError
from tagwright.features.base import View, ViewFeatures, ViewSpec, register_view
from tagwright.features.text import TFIDF
from tagwright.features.words import COUNTS, TOKENS, CountsView, TokensView
from tagwright.kernels.local_rows import squared_norms
from tagwright.kernels.sparse import Csr, normalise_rows

_SAMPLE_ROWS = 1000
_SAMPLE_ENTRIES = 1 << 21
_SINKHORN_ROUNDS = 12
_UNIT_TOLERANCE = 1e-5
"""A row this close to length 1 is left as it is, so a normalised matrix keeps its bits and is not copied."""
_MAX_SPREAD = 3.0
"""Columns are left alone up to this ratio of their quadratic mean size to their geometric mean size.
TF-IDF of words has about 1.3, and of characters 1.7."""
_MAX_DENSE_SPREAD = 10.0
"""A dense matrix also has this limit, on the ratio of that quadratic mean to the smallest column's size."""
_MAX_MEAN_COSINE = 0.85
"""Dense rows with a higher mean cosine are mostly an offset, which hides their differences."""
_MAX_DENSITY = 0.95
"""With a higher share of non-zeros, the fact that a row has a feature says next to nothing."""
_MIN_GAIN = 0.1
"""The share of rows that must gain a right nearest neighbour for one scaling to be clearly better."""


@dataclass(frozen=True)
class Scaling:
    """What is done to a matrix before a method sees it. With no field set, rows only get length 1.

    The fields are fitted to the rows' directions, so multiplying a training row or a query by a positive
    number changes nothing. The exception is `means` without `column_sizes`, where length is the evidence.

    Attributes:
        column_sizes: (features,). What each column is first divided by, if their sizes differ widely.
        means: (features,). What is subtracted from each column, if the columns are standardised.
        deviations: (features,). What each column is then divided by.
        splits_signs: Whether each column finally becomes two, for its positive and its negative values.
    """

    column_sizes: Annotated[Doubles | None, Stored("column_sizes")] = None
    means: Annotated[Doubles | None, Stored("means")] = None
    deviations: Annotated[Doubles | None, Stored("deviations")] = None
    splits_signs: Annotated[bool, Stored("splits_signs")] = False

    @classmethod
    def fit(cls, features: Csr, tags: Csr, presence_only: bool = False) -> Self:
        """Choose the scaling for a training matrix.

        Args:
            features: (rows, features), with at least one row.
            tags: (rows, tags), the tags of the same rows.
            presence_only: Whether the method only asks which features a row has. A dense row has them
                all, so such a method is told which are above the mean and which are below.
        """
        scaling = cls._choose(features, tags, presence_only)
        is_signed = scaling.means is not None or features.values.min(initial=0) < 0
        return replace(scaling, splits_signs=bool(presence_only and is_signed))

    def apply(self, features: Csr) -> Csr:
        """Return the scaled rows. Each depends on its own row alone, and `features` is not changed."""
        rows = self._scale_rows(features)
        if not self.splits_signs:
            return rows
        indices = rows.indices * np.uint32(2) + (rows.values < 0)
        return Csr(rows.indptr, indices, np.abs(rows.values), 2 * rows.width)

    @classmethod
    def _choose(cls, features: Csr, tags: Csr, presence_only: bool) -> Self:
        n_sampled = min(_SAMPLE_ROWS, _SAMPLE_ENTRIES * features.height // max(1, len(features.indices)))
        rows = np.sort(np.random.default_rng(0).permutation(features.height)[: max(n_sampled, 100)])
        sample = features.take(rows)
        sizes, counts = _estimate_column_sizes(sample)
        if not counts.any():
            return cls()
        mean_size = np.sqrt(np.average(sizes**2, weights=counts))
        is_uneven = mean_size > _MAX_SPREAD * np.exp(np.average(np.log(sizes), weights=counts))
        # Centring fills in the zeros, which only a matrix that is dense already can afford.
        if 2 * counts.sum() <= sample.height * sample.width:
            if not is_uneven:
                return cls()
            # Equal sizes would undo any IDF weights that the columns had, so these are given again.
            sizes, counts = _estimate_column_sizes(features)
            return cls(sizes / (1 + np.log((1 + features.height) / (1 + counts))))

        # For a dense matrix, try each scaling on the sample: how often do nearest neighbours share a tag?
        parts, sample_tags = _split_rows(features), tags.take(rows).to_scipy()
        plain = cls()
        directions = (_normalise_dense(_to_dense(part) / sizes) for part in parts)
        by_direction = cls(sizes, *_column_moments(directions))
        by_length = cls(None, *_column_moments(map(_to_dense, parts)))
        plain_hits, direction_hits, length_hits = (
            _neighbour_hits(each.apply(sample), sample_tags) for each in (plain, by_direction, by_length)
        )
        if _is_clearly_better(length_hits, plain_hits) and _is_clearly_better(length_hits, direction_hits):
            return by_length
        is_uneven |= mean_size > _MAX_DENSE_SPREAD * sizes[counts > len(rows) / 2].min()
        has_offset = np.square(_normalise_dense(_to_dense(sample)).mean(0)).sum() > _MAX_MEAN_COSINE
        is_full = presence_only and counts.sum() > _MAX_DENSITY * sample.height * sample.width
        is_wanted = is_uneven or has_offset or is_full or _is_clearly_better(direction_hits, plain_hits)
        # Where all rows point one way, centring leaves nothing.
        return by_direction if is_wanted and len(by_direction.apply(sample).indices) else plain

    def _scale_rows(self, features: Csr) -> Csr:
        if self.means is not None:
            return Csr.stack([self._standardise(part) for part in _split_rows(features)])
        sizes = self.column_sizes
        if sizes is None and _is_unit(np.sqrt(squared_norms(features))).all():
            return features
        scaled = Csr.allocate(features.height, len(features.indices), features.width)
        start = 0
        for chunk in features.chunks():
            values = chunk.values if sizes is None else chunk.values / sizes[chunk.indices]
            scaled.values[start : start + len(values)] = _normalise_values(chunk, values)
            start += len(values)
        return features._replace(values=scaled.values)

    def _standardise(self, features: Csr) -> Csr:
        assert self.means is not None
        assert self.deviations is not None
        table = _to_dense(features)
        if self.column_sizes is None:
            # Beside a constant column, a row's direction still shows how long the row was.
            table = np.column_stack([(table - self.means) / self.deviations, np.ones(len(table))])
        else:
            table = _normalise_dense(table / self.column_sizes)
            table = np.where(table.any(1, keepdims=True), (table - self.means) / self.deviations, 0)
        values = _normalise_dense(table).astype(np.float32)
        nonzero = values != 0
        return Csr(
            to_offsets(nonzero.sum(1)),
            nonzero.nonzero()[1].astype(np.uint32),
            values[nonzero],
            table.shape[1],
        )


@register_view
@dataclass(frozen=True)
class ReadyFeaturesView(View):
    """Ready features, which stand in for the views of text: scaled as "tfidf", and as they are as "counts".

    Attributes:
        n_features: The number of columns in training. Any further columns of a query are ignored.
        scaling: The scaling, if rows of length 1 are not enough. It then applies to the counts too.
        feature_names: The columns' names, if they have any. Another file's columns are matched by them.
        counts: Set if the method reads counts.
        tokens: Set if the method reads tokens, of which these posts have none.
    """

    provides = (TFIDF, COUNTS, TOKENS)
    order = -1  # It must claim the arrays of `counts` and `tokens` before those views do.

    n_features: Annotated[int, Stored("ready_width")]
    scaling: Annotated[Scaling | None, Stored("scaling")]
    feature_names: Annotated[Strings | None, Stored("feature_names")]
    counts: Annotated[CountsView | None, Stored("counts")]
    tokens: Annotated[TokensView | None, Stored("tokens")]

    @classmethod
    def fit(cls, dataset: Dataset, spec: ViewSpec, runtime: Runtime) -> tuple[Self, ViewFeatures] | None:
        posts = dataset.posts
        if not spec.names or posts.features is None:
            return None
        scaling = Scaling()
        if len(posts.features.indices):
            scaling = Scaling.fit(posts.features, dataset.tags, spec.presence_only)
        is_plain = scaling.column_sizes is None and scaling.means is None and not scaling.splits_signs
        view = cls(
            posts.features.width,
            None if is_plain else scaling,
            Strings.build(posts.feature_names) if posts.feature_names else None,
            CountsView() if COUNTS in spec.names else None,
            TokensView() if TOKENS in spec.names else None,
        )
        return view, view.transform(posts, {}, runtime)

    def transform(self, posts: Posts, earlier: ViewFeatures, runtime: Runtime) -> ViewFeatures:
        if posts.features is None and posts.has_text():
            raise DataError(
                "this model was trained on ready features, so it cannot read text; "
                "give a file in the format of its training data"
            )
        rows = Csr.empty(len(posts), self.n_features) if posts.features is None else posts.features
        if self.feature_names and posts.feature_names:
            rows = align_features(rows, posts.feature_names, tuple(self.feature_names), "the training data")
        if self.scaling:
            rows = rows.where(rows.indices < self.n_features) if rows.width > self.n_features else rows
            rows = self.scaling.apply(rows._replace(width=self.n_features))
        features: ViewFeatures = {TFIDF: rows if self.scaling else normalise_rows(rows, self.n_features)}
        if self.counts:
            features[COUNTS] = rows
        if self.tokens:
            features[TOKENS] = self.tokens.encode_posts(posts, runtime)
        return features

    @classmethod
    def is_stored_in(cls, arrays: Arrays) -> bool:
        return "ready_width" in arrays


def _estimate_column_sizes(features: Csr) -> tuple[Doubles, Doubles]:
    """Return each column's typical non-zero size, whatever the rows' lengths, and its number of non-zeros.

    Rows and columns are normalised in turn, as in Sinkhorn's algorithm. The median size is 1.
    """
    if len(features.indices) < features.width:  # The rounds need not go through the empty columns.
        columns, indices = np.unique(features.indices, return_inverse=True)
        sizes, counts = np.ones(features.width), np.zeros(features.width)
        sizes[columns], counts[columns] = _estimate_column_sizes(
            features._replace(indices=indices.astype(np.uint32), width=len(columns))
        )
        return sizes, counts
    sizes = np.ones(features.width)
    for _ in range(_SINKHORN_ROUNDS):
        squares, counts = np.zeros((2, features.width))
        for chunk in features.chunks():
            values = _normalise_values(chunk, chunk.values / sizes[chunk.indices])
            # A row's entries get a mean square of 1, or the columns of short rows would seem large.
            values *= np.sqrt(np.bincount(chunk.entry_rows(), values != 0, chunk.height)).repeat(
                chunk.lengths()
            )
            squares += np.bincount(chunk.indices, values**2, chunk.width)
            counts += np.bincount(chunk.indices, values != 0, chunk.width)
        if (used := squares > 0).any():
            sizes[used] *= np.sqrt(squares[used] / counts[used])
            sizes[used] /= np.median(sizes[used])
    return sizes, counts


def _column_moments(parts: Iterable[Doubles]) -> tuple[Doubles, Doubles]:
    """Return the columns' means and deviations. A column that varies only by rounding is scaled to 0."""
    n_rows, means, variances = zip(*((len(part), part.mean(0), part.var(0)) for part in parts), strict=True)
    mean = np.average(means, 0, n_rows)
    deviation = np.sqrt(np.average(variances + (means - mean) ** 2, 0, n_rows))
    return mean, np.where(deviation > 2e-7 * np.abs(mean), deviation, np.inf)


def _is_clearly_better(hits: Doubles, other_hits: Doubles) -> bool:
    """Return whether the gain is large enough even at two standard errors less."""
    gains = hits - other_hits
    return bool(gains.mean() - 2 * gains.std() / np.sqrt(len(gains)) > _MIN_GAIN)


def _neighbour_hits(features: Csr, tags: Any) -> Doubles:
    """Return 1 for each row that shares a tag with the other row nearest to it, and 0 for the rest."""
    table = _to_dense(features)
    cosines = table @ table.T
    np.fill_diagonal(cosines, -np.inf)
    hits: Doubles = np.minimum(tags.multiply(tags[cosines.argmax(1)]).sum(1), 1)
    return hits


def _split_rows(features: Csr) -> list[Csr]:
    """Cut the rows into slices that are small even when their zeros are filled in."""
    rows, step = range(features.height), max(1, _SAMPLE_ENTRIES // features.width)
    return [features.slice(rows[start : start + step]) for start in range(0, max(1, len(rows)), step)]


def _to_dense(features: Csr) -> Doubles:
    table = np.zeros((features.height, features.width))
    table[features.entry_rows(), features.indices] = features.values
    return table


def _normalise_dense(table: Doubles) -> Doubles:
    lengths = np.linalg.norm(table, axis=1, keepdims=True)
    rows: Doubles = table / np.where(lengths > 0, lengths, 1)
    return rows


def _row_norms(rows: Csr, values: Floats | Doubles) -> Doubles:
    return np.sqrt(np.bincount(rows.entry_rows(), np.square(values, dtype=np.float64), rows.height))


def _is_unit(lengths: Doubles) -> Any:
    """Return which rows have length 1. A row of zeros counts too, since nothing can be done about it."""
    return (np.abs(lengths - 1) < _UNIT_TOLERANCE) | (lengths == 0)


def _normalise_values(rows: Csr, values: Floats | Doubles) -> Doubles:
    lengths = _row_norms(rows, values)
    scaled: Doubles = values / np.where(_is_unit(lengths), 1, lengths).repeat(rows.lengths())
    return scaled
