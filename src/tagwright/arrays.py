"""Array types and constructors, and the conversion of fitted objects to and from a model file's arrays."""

import dataclasses
import enum
import math
import types
import typing
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tagwright.memory import map_if_too_large

Array = NDArray[Any]
Arrays = Mapping[str, Array]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Ids = NDArray[np.int32]
Offsets = NDArray[np.int64]
Hashes = NDArray[np.uint64]
Mask = NDArray[np.bool_]

T = TypeVar("T")

_MIN_MAPPED_BYTES = 1 << 26


def allocate(shape: tuple[int, ...], dtype: Any) -> Any:
    """Work like `np.empty`, but map an array from a temporary file if it needs too much of the memory."""
    n_bytes = int(math.prod(shape)) * np.dtype(dtype).itemsize
    if n_bytes > _MIN_MAPPED_BYTES and (mapped := map_if_too_large(n_bytes)) is not None:
        return np.frombuffer(mapped, dtype).reshape(shape)
    return np.empty(shape, dtype)


def fast_full(shape: int | tuple[int, ...], value: float, dtype: Any) -> Any:
    """Work like `np.full`, in half the time for a small array. One suggestion makes dozens of those."""
    array = np.empty(shape, dtype)
    array.fill(value)
    return array


def concatenate_and_free(parts: list[Any]) -> Any:
    """Work like `np.concatenate`, but empty the list on the way, so that little is in memory twice."""
    whole = allocate((sum(map(len, parts)), *parts[0].shape[1:]), parts[0].dtype)
    stop = len(whole)
    while parts:
        part = parts.pop()
        whole[stop - len(part) : stop] = part
        stop -= len(part)
    return whole


def to_offsets(lengths: Any) -> Offsets:
    """Turn the lengths of n consecutive rows into their n + 1 offsets, like a CSR matrix's `indptr`."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


@dataclasses.dataclass(frozen=True)
class Stored:
    """The name under which a field is kept in a model file, as in `bias: Annotated[Floats, Stored("bias")]`.

    This name is part of the file format and never changes, so the field itself can be renamed freely.
    """

    name: str


def to_arrays(record: Any, *, omit: tuple[str, ...] = ()) -> dict[str, Array]:
    """Flatten a record into named arrays.

    Args:
        record: A dataclass or named tuple of arrays, numbers, `None`s, other records and tuples of records.
        omit: The fields to leave out.

    Returns:
        The arrays, each named by the `Stored` names of the fields that lead to it, joined by dots.
    """
    arrays: dict[str, Array] = {}
    for field, (name, _) in stored_fields(type(record)).items():
        value = getattr(record, field)
        if field in omit or value is None:
            continue
        if isinstance(value, np.ndarray | np.number | int | float):
            arrays[name] = np.asarray(value)
        elif type(value) is tuple:
            for number, item in enumerate(value):
                arrays |= add_prefix(f"{name}.{number}", to_arrays(item))
        else:
            arrays |= add_prefix(name, to_arrays(value))
    return arrays


def from_arrays(record_type: type[T], arrays: Arrays, **given: Any) -> T:
    """Rebuild a record from the result of `to_arrays`, without copying any array.

    Args:
        record_type: The record's class.
        arrays: The named arrays.
        **given: The fields that were omitted.

    Raises:
        KeyError: If there is no array for a field that is not optional.
    """
    fields = stored_fields(record_type).items()
    read = {field: _read_field(name, hint, arrays) for field, (name, hint) in fields if field not in given}
    return record_type(**given, **read)


def stored_fields(record_type: Any) -> dict[str, tuple[str, Any]]:
    """Return the stored name and the type of each field of a record.

    A field with no `Stored` name goes by its own. That is enough for temporary records, such as jobs.
    """
    hints = typing.get_type_hints(record_type, include_extras=True)
    is_dataclass = dataclasses.is_dataclass(record_type)
    fields = (
        [field.name for field in dataclasses.fields(record_type)] if is_dataclass else record_type._fields
    )
    found = {}
    for field in fields:
        match typing.get_args(hints[field]):
            case (hint, Stored(name)):
                found[field] = name, hint
            case _:
                found[field] = field, hints[field]
    return found


def add_prefix(prefix: str, arrays: Arrays) -> dict[str, Array]:
    """Return the arrays with the prefix and a dot before each name."""
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def strip_prefix(prefix: str, arrays: Arrays) -> dict[str, Array]:
    """Return only the arrays that have this prefix, under the names that they had before `add_prefix`."""
    start = f"{prefix}."
    return {name.removeprefix(start): array for name, array in arrays.items() if name.startswith(start)}


def _read_field(name: str, hint: Any, arrays: Arrays) -> Any:
    is_optional = typing.get_origin(hint) in (typing.Union, types.UnionType)
    field_type = typing.get_args(hint)[0] if is_optional else hint
    if name in arrays:
        is_number = field_type in (bool, int, float) or isinstance(field_type, enum.EnumType)
        return field_type(arrays[name].item()) if is_number else arrays[name]
    parts = strip_prefix(name, arrays)
    if typing.get_origin(field_type) is tuple:
        item_type, n_items = typing.get_args(field_type)[0], len({part.partition(".")[0] for part in parts})
        return tuple(from_arrays(item_type, strip_prefix(str(item), parts)) for item in range(n_items))
    if parts:
        return from_arrays(field_type, parts)
    if is_optional:
        return None
    raise KeyError(name)
