"""A SIMD vector of 32 integers of 16 bits, which takes half the memory and instructions of one of floats.

An *integer table* is a contiguous (n_rows, 32) int16 array. A *fraction* is an int16 that stands for itself
divided by 32,768. Every result is exactly defined, so every processor computes the same bits. Each
`@intrinsic` below is called in a kernel without its first argument.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from tagwright.kernels.lanes import LANES, LANES_TYPE, intrinsic, row_address

FRACTION_ONE = 2**15
MAX_INTEGER = 2**15 - 1

_INT16, _INT32 = ir.IntType(16), ir.IntType(32)
_VECTOR, _WIDE = ir.VectorType(_INT16, LANES), ir.VectorType(_INT32, LANES)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)


class _IntegersType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="integer lanes")


class _IntegersModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


register_model(_IntegersType)(_IntegersModel)
_INTEGERS = _IntegersType()


@intrinsic
def zeros(_: Any) -> Any:
    """Return a vector of zeros."""
    return _INTEGERS(), lambda *_: _VECTOR(None)


@intrinsic
def read(_: Any, table: Any, row: Any) -> Any:
    """Return a row of an integer table."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(row_address(context, builder, signature, arguments), align=2)

    return _INTEGERS(table, types.intp), emit


@intrinsic
def write(_: Any, table: Any, row: Any, vector: Any) -> Any:
    """Write a vector to a row of an integer table."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], row_address(context, builder, signature, arguments), align=2)

    return types.void(table, types.intp, _INTEGERS), emit


@intrinsic
def to_floats(_: Any, vector: Any) -> Any:
    """Return the integers as a vector of floats."""
    return LANES_TYPE(_INTEGERS), lambda _, builder, __, arguments: builder.sitofp(arguments[0], _FLOATS)


@intrinsic
def to_integers(_: Any, vector: Any) -> Any:
    """Round a vector of floats to the nearest integers within `MAX_INTEGER` of zero."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        floats = arguments[0]
        for comparison, limit in (("<", MAX_INTEGER), (">", -MAX_INTEGER)):
            limits = _FLOATS([float(limit)] * LANES)
            floats = builder.select(builder.fcmp_ordered(comparison, floats, limits), floats, limits)
        return builder.fptosi(_call(builder, "llvm.rint.v32f32", floats), _VECTOR)

    return _INTEGERS(LANES_TYPE), emit


@intrinsic
def add_product(_: Any, total: Any, vector: Any, fraction: Any) -> Any:
    """Return `total + vector * fraction`. The product is rounded, and a sum beyond 16 bits is clipped."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), arguments[2], _INT32(0))
        multiply = _multiply_by_avx2 if _has_avx2(context) else _multiply
        product = multiply(builder, arguments[1], _pick(builder, first, first, [0] * LANES))
        return _call(builder, "llvm.sadd.sat.v32i16", arguments[0], product)

    return _INTEGERS(_INTEGERS, _INTEGERS, types.int16), emit


def _has_avx2(context: Any) -> bool:
    _, _, features = context.codegen().magic_tuple()
    return "+avx2" in features.split(",")


def _multiply(builder: Any, integers: Any, fractions: Any) -> Any:
    """Emit `(integer * fraction + 2^14) >> 15` for each lane."""
    product = builder.mul(builder.sext(integers, _WIDE), builder.sext(fractions, _WIDE))
    rounded = builder.ashr(builder.add(product, _WIDE([FRACTION_ONE // 2] * LANES)), _WIDE([15] * LANES))
    return builder.trunc(rounded, _VECTOR)


def _multiply_by_avx2(builder: Any, integers: Any, fractions: Any) -> Any:
    """Emit the same as `_multiply`, with the instruction that does just that."""
    halves = (
        _call(
            builder, "llvm.x86.avx2.pmul.hr.sw", *(_pick(builder, v, v, half) for v in (integers, fractions))
        )
        for half in (range(LANES // 2), range(LANES // 2, LANES))
    )
    return _pick(builder, next(halves), next(halves), range(LANES))


def _pick(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    """Emit a vector of some lanes of two others, which are numbered as if they were joined."""
    return builder.shuffle_vector(first, second, ir.VectorType(_INT32, len(lanes))(list(lanes)))


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    shape = ir.FunctionType(vectors[0].type, [vector.type for vector in vectors])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), vectors)
