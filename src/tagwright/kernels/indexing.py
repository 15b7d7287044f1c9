"""Translates `array[index]` to LLVM in fewer instructions than Numba, which saves a tenth of the compiling.

Numba copies the array's description to the stack for each access, and leaves it to LLVM to undo that. The
code that runs is no different. Only single numbers of contiguous arrays are handled here.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering


class _Lower(Lower):  # type: ignore[misc]
    def lower_getitem(self, result_type: Any, expression: Any, array: Any, index: Any, signature: Any) -> Any:
        if not self._is_element(signature):
            return super().lower_getitem(result_type, expression, array, index, signature)
        address, dtype = self._address(array, index, signature), signature.args[0].dtype
        element = self.context.unpack_value(self.builder, dtype, address)
        return self.context.cast(self.builder, element, dtype, result_type)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        if not self._is_element(signature):
            return super().lower_setitem(array, index, value, signature)
        address, dtype = self._address(array, index, signature), signature.args[0].dtype
        element = self.context.cast(
            self.builder, self._cast_var(value, signature.args[2]), signature.args[2], dtype
        )
        return self.context.pack_value(self.builder, dtype, element, address)

    def _is_element(self, signature: Any) -> bool:
        array, indices = signature.args[0], _members(signature.args[1])
        return (
            type(array) is types.Array
            and isinstance(array.dtype, types.Number | types.Boolean)
            and (array.layout, array.aligned) == ("C", True)
            and array.ndim == len(indices) > 0
            and all(isinstance(index, types.Integer) for index in indices)
            and all(isinstance(value, types.Number | types.Boolean) for value in signature.args[2:])
            and not self.context.enable_boundscheck
        )

    def _address(self, array: Any, index: Any, signature: Any) -> Any:
        builder, (array_type, index_type) = self.builder, signature.args[:2]
        fields, field = (
            self._cast_var(array, array_type),
            self.context.data_model_manager[array_type].get_field_position,
        )
        given = self._cast_var(index, index_type)
        positions = (
            cgutils.unpack_tuple(builder, given) if isinstance(index_type, types.BaseTuple) else [given]
        )
        offset: Any = None
        for axis, (kind, position) in enumerate(zip(_members(index_type), positions, strict=True)):
            length = builder.extract_value(fields, [field("shape"), axis])
            position = self.context.cast(builder, position, kind, types.intp if kind.signed else types.uintp)
            if kind.signed:  # A negative index counts from the end.
                is_negative = builder.icmp_signed("<", position, position.type(0))
                position = builder.select(is_negative, builder.add(position, length), position)
            offset = builder.add(builder.mul(offset, length), position) if axis else position
        return builder.gep(builder.extract_value(fields, field("data")), [offset])


def _members(kind: Any) -> tuple[Any, ...]:
    return tuple(kind) if isinstance(kind, types.BaseTuple) else (kind,)


@register_pass(mutates_CFG=True, analysis_only=False)
class Lowering(NativeLowering):  # type: ignore[misc]
    """Numba's translation to LLVM, with this indexing."""

    _name = "tagwright_lowering"
    lowering_class = _Lower
