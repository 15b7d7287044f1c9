"""Learning factorised scores, in mini-batches whose result does not depend on how they are cut.

A row's context is the sum of its owners' vectors, each in its own part of the context or all in the same. A
column scores its bias plus the dot product of its vector with the context. First `find_slopes` only reads the
vectors, for any runs of a batch side by side; then `move_factors` writes them, each job a share of its own.
"""

from typing import Any, NamedTuple

import numpy as np

from tagwright.arrays import Floats, Hashes, Ids, Offsets
from tagwright.kernels.jit import helper, inline, kernel
from tagwright.kernels.lanes import LANES, load, prefetch, splat, store
from tagwright.kernels.sparse import Csr, span
from tagwright.kernels.words import combine

_AHEAD = 8
_LARGEST_LOGIT = np.float32(60)
_NEGLIGIBLE = 1e-3
"""A column with a smaller error is not corrected."""


class Vectors(NamedTuple):
    table: Floats
    """(vectors * blocks, 32)"""
    blocks: int
    squares: Floats
    """By vector: AdaGrad's sum of squared slopes."""


class FactorTables(NamedTuple):
    owners: Vectors
    columns: Vectors
    biases: Floats
    bias_rate: float


class Lesson(NamedTuple):
    owners: Ids
    """(rows, fields), with -1 for none."""
    right: Csr
    urn: Ids
    """Columns, each as often as it should be drawn as a rival."""
    surprises: Floats
    """By column: minus the logarithm of its share of the urn."""
    rivals: int


class Batch(NamedTuple):
    rows: Offsets
    lots: Hashes
    """A random number for each row."""
    starts: Offsets
    """Where each row's right columns and then its rivals are in `columns` and `errors`."""
    columns: Ids
    errors: Floats
    contexts: Floats
    """(rows * blocks, 32), like `slopes`. Zeros at first."""
    slopes: Floats


@kernel
def find_slopes(factors: FactorTables, lesson: Lesson, batch: Batch, first: int, stop: int) -> None:
    """The loss is that of a softmax over each right column and the rivals, corrected for their sampling."""
    _draw_columns(lesson, batch, first, stop)
    _sum_contexts(factors.owners, lesson.owners, batch, factors.columns.blocks, first, stop)
    table, blocks, columns, errors = (
        factors.columns.table,
        factors.columns.blocks,
        batch.columns,
        batch.errors,
    )
    sums = np.empty((1, LANES), np.float32)
    for place in range(first, stop):
        here = place * blocks
        for at in span(batch.starts, place):
            column, ahead = columns[at], columns[min(np.int64(at) + _AHEAD, batch.starts[stop] - 1)]
            total = splat(0)
            for block in range(blocks):
                prefetch(table, (ahead * blocks + block) * LANES)
                prefetch(table, (ahead * blocks + block) * LANES + LANES // 2)
                total = total + load(batch.contexts, here + block) * load(table, column * blocks + block)
            logit = _sum(total, sums) + factors.biases[column] + lesson.surprises[column]
            errors[at] = np.exp(min(max(logit, -_LARGEST_LOGIT), _LARGEST_LOGIT))
        _odds_to_errors(errors, batch.starts[place], batch.starts[place + 1], lesson.rivals)
        for block in range(blocks):
            slope = splat(0)
            for at in span(batch.starts, place):
                slope = slope + splat(errors[at]) * load(table, columns[at] * blocks + block)
            store(batch.slopes, here + block, slope)


@kernel
def move_factors(
    factors: FactorTables, lesson: Lesson, batch: Batch, rate: float, ridge: float, job: int, jobs: int
) -> None:
    """AdaGrad, for the vectors whose number is `job` modulo `jobs`."""
    owned, own_blocks, own_squares = factors.owners
    table, blocks, squares = factors.columns
    sums = np.empty((1, LANES), np.float32)
    for place, row in enumerate(batch.rows):
        here = place * blocks
        for field in range(lesson.owners.shape[1]):
            owner, part = lesson.owners[row, field], here + field * own_blocks % blocks
            if owner >= 0 and owner % jobs == job:
                own_squares[owner] += _square(batch.slopes, part, own_blocks, sums)
                step = rate / np.sqrt(own_squares[owner])
                _move(owned, owner * own_blocks, batch.slopes, part, own_blocks, step, step * ridge)
        square = _square(batch.contexts, here, blocks, sums)
        for at in span(batch.starts, place):
            column, error = batch.columns[at], batch.errors[at]
            if abs(error) > _NEGLIGIBLE and column % jobs == job:
                squares[column] += error * error * (square + factors.bias_rate)
                step = rate * error / np.sqrt(squares[column])
                _move(table, column * blocks, batch.contexts, here, blocks, step, abs(step) * ridge)
                factors.biases[column] -= factors.bias_rate * step


@helper
def _draw_columns(lesson: Lesson, batch: Batch, first: int, stop: int) -> None:
    for place in range(first, stop):
        at = batch.starts[place]
        for entry in span(lesson.right.indptr, batch.rows[place]):
            batch.columns[at] = lesson.right.indices[entry]
            at += 1
        for rival in range(lesson.rivals):
            lot = combine(batch.lots[place], np.uint64(rival))
            batch.columns[at + rival] = lesson.urn[lot % np.uint64(len(lesson.urn))]


@helper
def _sum_contexts(vectors: Vectors, owners: Ids, batch: Batch, blocks: int, first: int, stop: int) -> None:
    for place in range(first, stop):
        for field in range(owners.shape[1]):
            owner = owners[batch.rows[place], field]
            for block in range(vectors.blocks if owner >= 0 else 0):
                at = place * blocks + (field * vectors.blocks + block) % blocks
                added = load(vectors.table, owner * vectors.blocks + block)
                store(batch.contexts, at, load(batch.contexts, at) + added)


@inline
def _odds_to_errors(values: Floats, start: int, end: int, rivals: int) -> None:
    """A rival that happens to be right stays one, or common columns would score too high."""
    middle, of_rivals, scale = end - rivals, np.float32(0), np.float32(0)
    for rival in range(middle, end):
        of_rivals += values[rival]
    for right in range(start, middle):
        whole = values[right] + of_rivals
        values[right] = -of_rivals / whole
        scale += 1 / whole
    for rival in range(middle, end):
        values[rival] *= scale


@inline
def _move(table: Floats, first: int, along: Floats, source: int, blocks: int, step: Any, decay: Any) -> None:
    kept, change = splat(1 / (1 + decay)), splat(step)
    for block in range(blocks):
        store(table, first + block, kept * load(table, first + block) - change * load(along, source + block))


@inline
def _square(table: Floats, first: int, blocks: int, sums: Floats) -> Any:
    total = splat(0)
    for block in range(first, first + blocks):
        total = total + load(table, block) * load(table, block)
    return _sum(total, sums)


@inline
def _sum(lanes: Any, sums: Floats) -> Any:
    store(sums, 0, lanes)
    total = np.float32(0)
    for lane in range(LANES // 4):
        total += (sums[0, lane] + sums[0, lane + 8]) + (sums[0, lane + 16] + sums[0, lane + 24])
    return total
