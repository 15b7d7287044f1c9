"""The splitting of FastXML's nodes, a whole level of a tree in each call.

`partition_by_ndcg` divides each node's rows into two sides. `fit_hyperplanes` then learns to tell the sides
apart, and `Level.descend` lays out the children.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from tagwright.arrays import Doubles, Floats, Ids, Mask, Offsets, to_offsets
from tagwright.kernels.jit import helper, inline, kernel
from tagwright.kernels.sparse import Csr, Indices, span

_LOW_HALF = 2**32 - 1
_SWEEPS_PER_STEP = 3
_MAX_HALVINGS = 8
_MIN_CURVATURE = 1e-3
_TOLERANCE = 0.01
"""A Newton step that lowers the objective by less than this share of it is the last."""


class Level(NamedTuple):
    """All the nodes at one depth of a tree, with their rows end to end, stored by column.

    Each node has its own column for each of its features. Below the root, a feature that only one of a
    node's rows has is left out, because it relates no row to another.

    Attributes:
        row_ids: (n_rows,) int32, each row's number in the training matrix.
        row_starts: (n_nodes + 1,) int64, where each node's rows start.
        columns: (n_columns, n_rows).
        features: (n_columns,) uint32, each column's feature, sorted within a node.
        column_starts: (n_nodes + 1,) int64, where each node's columns start.
    """

    row_ids: Ids
    row_starts: Offsets
    columns: Csr
    features: Indices
    column_starts: Offsets

    @property
    def n_nodes(self) -> int:
        return len(self.row_starts) - 1

    @classmethod
    def root(cls, matrix: Csr, row_ids: Ids) -> Self:
        """Return a level of one node, which has the given rows of the training matrix."""
        columns = matrix.take(row_ids).transpose()
        present = np.flatnonzero(columns.lengths())
        columns = columns._replace(indptr=to_offsets(columns.lengths()[present]))
        features = present.astype(np.uint32)
        return cls(row_ids, to_offsets([len(row_ids)]), columns, features, to_offsets([len(present)]))

    def descend(self, rows: Offsets, sizes: Offsets, parents: Offsets) -> "Level":
        """Return the next level.

        Args:
            rows: The int64 rows of this level that go on, grouped by child.
            sizes: (n_children,) int64, each child's number of rows.
            parents: (n_children,) int64, each child's node in this level.
        """
        new_rows = np.full(len(self.row_ids), len(rows), np.uint32)
        new_rows[rows] = np.arange(len(rows))
        max_entries = self.columns.indptr[-1] + 1  # One spare entry takes stray writes.
        max_columns = min(2 * len(self.features), max_entries // 2) + 1
        indptr, features = np.zeros(max_columns + 1, np.int64), np.empty(max_columns, np.uint32)
        columns = Csr(indptr, np.empty(max_entries, np.uint32), np.empty(max_entries, np.float32), len(rows))
        column_starts = np.zeros(len(parents) + 1, np.int64)
        children = Level(self.row_ids[rows], to_offsets(sizes), columns, features, column_starts)
        _copy_columns(self, new_rows, parents, children)
        n_columns = column_starts[-1]
        columns = columns._replace(indptr=indptr[: n_columns + 1])
        return children._replace(columns=columns, features=features[:n_columns])


class Hyperplanes(NamedTuple):
    """A hyperplane for each node of a level.

    Attributes:
        weights: (n_columns,) float32.
        bias: (n_nodes,) float32.
        goes_right: (n_rows,) bool, whether the row is on the positive side of its node's hyperplane.
    """

    weights: Floats
    bias: Floats
    goes_right: Mask


class _NewtonState(NamedTuple):
    """The solver's arrays. The first six have a value for each row."""

    positive: Mask
    costs: Floats
    margins: Floats
    margin_steps: Floats  # What the Newton step would add to the margins.
    residuals: Floats  # Minus the slope of the loss's quadratic model, after the step so far.
    curvatures: Floats
    active: Offsets  # The columns that the step may change.
    old_weights: Floats  # Their weights before it.


def dcg_discounts(n_positions: int) -> Doubles:
    """Return DCG's discount, 1 / log2(1 + position), for each position from 1."""
    discounts: Doubles = 1 / np.log2(np.arange(n_positions) + 2.0)
    return discounts


@kernel
def partition_by_ndcg(
    gains: Csr, row_starts: Offsets, discounts: Doubles, max_rounds: int, on_right: Mask
) -> None:
    """Divide each node's rows into two sides, such that one ranking of the tags suits all rows of a side.

    Each side ranks the tags by their total gain; then each row joins the side whose ranking gives it the
    higher discounted gain. Neither step lowers the sum of these.

    Args:
        gains: (n_rows, n_tags), positive.
        row_starts: (n_nodes + 1,) int64, where each node's rows start.
        discounts: (n_tags,) float64, from `dcg_discounts`.
        max_rounds: A node stops earlier once no row moves.
        on_right: (n_rows,) bool, the starting sides, improved in place.
    """
    scratch, local_ids = np.zeros(gains.width, np.uint32), np.empty(len(gains.indices), np.uint32)
    totals = np.empty((2, gains.width), np.float32)
    keys, discount_gaps = np.empty(gains.width, np.int64), np.empty(gains.width, np.float64)
    for node in range(len(row_starts) - 1):
        start, stop = row_starts[node], row_starts[node + 1]
        n_tags = _renumber(gains.indices, gains.indptr[start], gains.indptr[stop], scratch, local_ids)
        for _ in range(max_rounds):
            for tag in range(n_tags):
                totals[0, tag] = totals[1, tag] = discount_gaps[tag] = 0
            for row in range(start, stop):
                side = np.uint64(on_right[row])
                for entry in span(gains.indptr, row):
                    totals[side, local_ids[entry]] += gains.values[entry]
            _add_discounts(totals[0], discounts, -1.0, keys[:n_tags], discount_gaps)
            _add_discounts(totals[1], discounts, 1.0, keys[:n_tags], discount_gaps)
            moved = False
            for row in range(start, stop):
                advantage = 0.0
                for entry in span(gains.indptr, row):
                    advantage += gains.values[entry] * discount_gaps[local_ids[entry]]
                if advantage != 0 and on_right[row] != (advantage > 0):
                    on_right[row], moved = advantage > 0, True
            if not moved:
                break


def fit_hyperplanes(level: Level, positive: Mask, costs: Floats, max_steps: int) -> Hyperplanes:
    """Fit an L1-regularised logistic regression in each node of a level.

    It minimises |w|_1 + sum_i cost_i log(1 + exp(-y_i (w.x_i + b))) by Newton steps, each found by coordinate
    descent and shortened until the objective falls (Yuan, Ho and Lin, 2012).

    Args:
        level: The nodes and their rows.
        positive: (n_rows,) bool, the class of each row.
        costs: (n_rows,) float32, the weight of each row's loss.
        max_steps: The limit on each node's Newton steps.
    """
    weights, bias = np.zeros(len(level.features), np.float32), np.zeros(level.n_nodes, np.float32)
    margins, margin_steps, residuals, curvatures = np.zeros((4, len(positive)), np.float32)
    max_columns = np.diff(level.column_starts).max()
    active, old_weights = np.empty(max_columns, np.int64), np.empty(max_columns, np.float32)
    state = _NewtonState(positive, costs, margins, margin_steps, residuals, curvatures, active, old_weights)
    _fit_nodes(level, state, max_steps, weights, bias)
    return Hyperplanes(weights, bias, margins > 0)


@kernel
def _copy_columns(level: Level, new_rows: Indices, parents: Offsets, children: Level) -> None:
    """Fill each child's columns from its parent's."""
    source, target = level.columns, children.columns
    at = np.uint64(0)
    n_columns: Any = 0
    for node in range(len(parents)):
        first_row = np.uint64(children.row_starts[node])
        n_rows = np.uint64(children.row_starts[node + 1]) - first_row
        for column in range(level.column_starts[parents[node]], level.column_starts[parents[node] + 1]):
            start = at
            # A row's side is unpredictable, so every entry is written, and kept only by moving on.
            for entry in span(source.indptr, column):
                row = new_rows[source.indices[entry]]
                target.indices[at], target.values[at] = row, source.values[entry]
                at += np.uint64(row - first_row < n_rows)
            is_shared = at - start > 1
            at = at if is_shared else start
            children.features[n_columns], target.indptr[n_columns + 1] = level.features[column], at
            n_columns += is_shared
        children.column_starts[node + 1] = n_columns


@helper
def _renumber(tag_ids: Indices, start: int, stop: int, scratch: Indices, out: Indices) -> int:
    """Number the distinct tags of some entries from 0, and count them. `scratch` is zeros, and is left so."""
    n_tags = 0
    for entry in range(start, stop):
        if not scratch[tag_ids[entry]]:
            n_tags += 1
            scratch[tag_ids[entry]] = n_tags
        out[entry] = scratch[tag_ids[entry]] - 1
    for entry in range(start, stop):
        scratch[tag_ids[entry]] = 0
    return n_tags


@helper
def _add_discounts(totals: Floats, discounts: Doubles, sign: float, keys: Offsets, out: Doubles) -> None:
    """Rank the tags by their totals, and add the discount of each tag's position, times `sign`, to `out`."""
    # Positive floats sort as their bits do, so a total and its tag make one key. Zeros need no sorting.
    bits, n_ranked, first_zero = totals.view(np.int32), 0, len(keys)
    for tag in range(len(keys)):
        if bits[tag]:
            keys[n_ranked] = -np.int64(bits[tag]) << 32 | tag
            n_ranked += 1
        else:
            first_zero -= 1
            keys[first_zero] = tag
    keys[:n_ranked].sort()
    for position in range(len(keys)):
        out[keys[position] & _LOW_HALF] += sign * discounts[position]


@kernel
def _fit_nodes(level: Level, state: _NewtonState, max_steps: int, weights: Floats, bias: Floats) -> None:
    """Fit `weights` and `bias` in place, starting from zeros."""
    for node in range(len(bias)):
        start, stop = level.row_starts[node], level.row_starts[node + 1]
        objective = _evaluate_loss(state, start, stop, 0.0)
        for _ in range(max_steps):
            n_active = 0
            for column in range(level.column_starts[node], level.column_starts[node + 1]):
                if weights[column] != 0 or abs(_column_dot(level.columns, column, state.residuals)) > 1:
                    state.active[n_active], state.old_weights[n_active] = column, weights[column]
                    n_active += 1
            bias_step = 0.0
            for _ in range(_SWEEPS_PER_STEP):
                _sweep_weights(level.columns, state, n_active, weights)
                bias_step += _step_bias(state, start, stop)
            length, new_objective = _line_search(state, start, stop, n_active, weights, objective)
            for at in range(n_active):
                column = state.active[at]
                weights[column] = _interpolate(state.old_weights[at], weights[column], length)
            bias[node] += length * bias_step
            for row in range(start, stop):
                state.margins[row] += length * state.margin_steps[row]
                state.margin_steps[row] = 0
            if objective - new_objective <= _TOLERANCE * objective:
                break
            objective = new_objective


@helper
def _evaluate_loss(state: _NewtonState, start: int, stop: int, length: float) -> float:
    """Return the loss after a step of the given length, and leave its quadratic model there in `state`."""
    loss = 0.0
    for row in range(start, stop):
        sign = 1.0 if state.positive[row] else -1.0
        margin = sign * (state.margins[row] + length * state.margin_steps[row])
        odds = math.exp(-abs(margin))
        p_wrong = (odds if margin > 0 else 1.0) / (1 + odds)
        loss += state.costs[row] * (math.log(1 + odds) + max(-margin, 0.0))
        state.residuals[row] = state.costs[row] * sign * p_wrong
        state.curvatures[row] = state.costs[row] * max(p_wrong * (1 - p_wrong), _MIN_CURVATURE)
    return loss


@inline
def _column_dot(columns: Csr, column: int, vector: Floats) -> Any:
    total = np.float32(0)
    for entry in span(columns.indptr, column):
        total += columns.values[entry] * vector[columns.indices[entry]]
    return total


@helper
def _sweep_weights(columns: Csr, state: _NewtonState, n_active: int, weights: Floats) -> None:
    """Minimise the quadratic model along each active weight in turn, by soft thresholding."""
    for at in range(n_active):
        column = state.active[at]
        residual, curvature = np.float32(0), np.float32(1e-9)
        for entry in span(columns.indptr, column):
            row, value = columns.indices[entry], columns.values[entry]
            residual += value * state.residuals[row]
            curvature += value * value * state.curvatures[row]
        unpenalised = weights[column] * curvature + residual
        weight = np.float32((unpenalised - min(max(unpenalised, -1.0), 1.0)) / curvature)
        change = weight - weights[column]
        if change != 0:
            weights[column] = weight
            for entry in span(columns.indptr, column):
                row, step = columns.indices[entry], change * columns.values[entry]
                state.margin_steps[row] += step
                state.residuals[row] -= step * state.curvatures[row]


@helper
def _step_bias(state: _NewtonState, start: int, stop: int) -> float:
    residual, curvature = 0.0, 1e-9
    for row in range(start, stop):
        residual += state.residuals[row]
        curvature += state.curvatures[row]
    step = residual / curvature
    for row in range(start, stop):
        state.margin_steps[row] += step
        state.residuals[row] -= step * state.curvatures[row]
    return step


@helper
def _line_search(
    state: _NewtonState, start: int, stop: int, n_active: int, weights: Floats, objective: float
) -> tuple[float, float]:
    """Halve the step until the objective falls. Return the share of it to take, and the new objective."""
    length = 1.0
    for _ in range(_MAX_HALVINGS):
        new_objective = _evaluate_loss(state, start, stop, length)
        for at in range(n_active):
            new_objective += abs(_interpolate(state.old_weights[at], weights[state.active[at]], length))
        if new_objective <= objective:
            return length, new_objective
        length /= 2
    return 0.0, objective


@inline
def _interpolate(start: Any, end: Any, share: float) -> Any:
    return (1 - share) * start + share * end
