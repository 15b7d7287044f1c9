"""A SIMD vector of 32 floats, for kernels that work on 32 classifiers or clusters at once, one in each lane.

LLVM lowers `<32 x float>` to the vector registers that the processor has. Multiplications and additions
are never fused or reordered, so every processor computes the same bits.

A *table* is a contiguous (n_rows, 32) float32 array, flat or not, each row of which is one vector. Vectors
support `+ - * /`. Each `@intrinsic` below is called in a kernel without its first argument.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as numba_intrinsic
from numba.extending import lower_builtin, models, register_model, type_callable

from tagwright.arrays import Array, Floats, Offsets
from tagwright.kernels.jit import inline
from tagwright.kernels.sparse import Csr, span

LANES = 32
ALL_LANES = 2**LANES - 1
CACHE_LINE = 64

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT32 = ir.IntType(32)

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = numba_intrinsic


def zero_table(n_rows: int, dtype: Any = np.float32) -> Array:
    """Return an (n_rows, 32) table of zeros, aligned to a cache line."""
    buffer = np.zeros(n_rows * LANES + CACHE_LINE, dtype)
    skip = -buffer.ctypes.data % CACHE_LINE // buffer.itemsize
    return buffer[skip : skip + n_rows * LANES].reshape(n_rows, LANES)


def count_blocks(n_items: int) -> int:
    """Return how many blocks of 32 lanes it takes to hold `n_items`."""
    return -(-n_items // LANES)


@inline
def sparse_dot(matrix: Csr, row: Any, table: Floats) -> Any:
    """Return the dot products of a sparse row with each of a table's 32 columns."""
    total = splat(0)
    for entry in span(matrix.indptr, row):
        total = total + splat(matrix.values[entry]) * load(table, matrix.indices[entry])
    return total


@inline
def sum_lanes(vector: Any, scratch: Floats) -> Any:
    """Return the sum of a vector's lanes. `scratch` is a table of one row."""
    store(scratch, 0, vector)
    total = np.float32(0)
    for lane in range(LANES // 4):
        total += (scratch[0, lane] + scratch[0, lane + 8]) + (scratch[0, lane + 16] + scratch[0, lane + 24])
    return total


@inline
def prefetch_row(table: Floats, row: Any) -> None:
    """Start fetching both cache lines of a table's row."""
    prefetch(table, np.int64(row) * LANES)
    prefetch(table, np.int64(row) * LANES + LANES // 2)


@inline
def prefetch_rows(indptr: Offsets, indices: Array, values: Array, rows: Array) -> None:
    """Start fetching some rows of a sparse matrix. A loop that reads them would wait for each in turn."""
    for at in range(len(rows)):
        prefetch(indices, indptr[rows[at]])
        prefetch(values, indptr[rows[at]])


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="lanes")


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


register_model(_LanesType)(_LanesModel)
LANES_TYPE = _LanesType()


def _data(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return context.make_array(signature.args[0])(context, builder, arguments[0]).data


def row_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Emit a pointer to a vector, for an intrinsic whose first arguments are a table and a row."""
    start = builder.mul(arguments[1], arguments[1].type(LANES))
    address = builder.gep(_data(context, builder, signature, arguments), [start])
    return builder.bitcast(
        address, ir.VectorType(context.get_data_type(signature.args[0].dtype), LANES).as_pointer()
    )


def _is_table(table: Any) -> bool:
    return bool(table.dtype == types.float32 and table.layout == "C")


@intrinsic
def load(_: Any, table: Any, row: Any) -> Any:
    """Return a row of a table as a vector."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(row_address(context, builder, signature, arguments), align=4)

    return (LANES_TYPE(table, types.intp), emit) if _is_table(table) else None


@intrinsic
def load_integers(_: Any, table: Any, row: Any) -> Any:
    """Return a row of a table of signed integers as a vector."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integers = builder.load(row_address(context, builder, signature, arguments), align=1)
        return builder.sitofp(integers, _VECTOR)

    return LANES_TYPE(table, types.intp), emit


@intrinsic
def store(_: Any, table: Any, row: Any, vector: Any) -> Any:
    """Write a vector to a row of a table."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], row_address(context, builder, signature, arguments), align=4)

    return (types.void(table, types.intp, LANES_TYPE), emit) if _is_table(table) else None


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """Return a vector with the same number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), arguments[0], _INT32(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INT32, LANES)(None))

    return LANES_TYPE(types.float32), emit


@intrinsic
def signs(_: Any, bits: Any) -> Any:
    """Return a vector with +1 in the lanes whose bit is set, and -1 in the others."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.bitcast(arguments[0], ir.VectorType(ir.IntType(1), LANES))
        return builder.select(chosen, _VECTOR([1.0] * LANES), _VECTOR([-1.0] * LANES))

    return LANES_TYPE(types.uint32), emit


@intrinsic
def maximum(_: Any, left: Any, right: Any) -> Any:
    """Return the larger of two vectors in each lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)

    return LANES_TYPE(LANES_TYPE, LANES_TYPE), emit


@intrinsic
def square_root(_: Any, vector: Any) -> Any:
    """Return the square root of each lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape = ir.FunctionType(_VECTOR, [_VECTOR])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.sqrt.v32f32")
        return builder.call(function, arguments)

    return LANES_TYPE(LANES_TYPE), emit


@intrinsic
def at_least(_: Any, left: Any, right: Any) -> Any:
    """Return an integer with a bit set for each lane where `left >= right`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">=", *arguments), _INT32)
        return builder.zext(bits, ir.IntType(64))

    return types.int64(LANES_TYPE, LANES_TYPE), emit


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """Return the position of an integer's lowest set bit."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.int64), emit


@intrinsic
def bit_count(_: Any, bits: Any) -> Any:
    """Return how many of an integer's bits are set."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), emit


@intrinsic
def prefetch(_: Any, array: Any, position: Any) -> Any:
    """Start fetching an element of a contiguous array by its flat index, which may be out of bounds."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.gep(_data(context, builder, signature, arguments), [arguments[1]])
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        read, keep, data = _INT32(0), _INT32(3), _INT32(1)
        builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), read, keep, data])

    return types.void(array, types.intp), emit


def _define_operator(python_operator: Any, instruction: str) -> None:
    def result_type(left: Any, right: Any) -> Any:
        return LANES_TYPE if left == right == LANES_TYPE else None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments)

    type_callable(python_operator)(lambda _: result_type)
    lower_builtin(python_operator, _LanesType, _LanesType)(emit)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
