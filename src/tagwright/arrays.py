"""Array types, and the one way in which fitted objects turn into named arrays and back."""

import dataclasses
import types
import typing
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tagwright.memory import roomy

Array = NDArray[Any]
Arrays = Mapping[str, Array]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Ids = NDArray[np.int32]
Offsets = NDArray[np.int64]
Hashes = NDArray[np.uint64]
Mask = NDArray[np.bool_]

T = TypeVar("T")


def to_arrays(record: Any, *, omit: tuple[str, ...] = ()) -> dict[str, Array]:
    """Flatten a dataclass or named tuple of arrays, numbers, `None`s, other such records and tuples of them.

    Field names, joined by dots, become the arrays' names, and so a part of the model format.
    """
    arrays: dict[str, Array] = {}
    for name in _field_names(type(record)):
        value = getattr(record, name)
        if name in omit or value is None:
            continue
        if isinstance(value, np.ndarray | np.number | int | float):
            arrays[name] = np.asarray(value)
        elif type(value) is tuple:
            for number, item in enumerate(value):
                arrays |= prefixed(f"{name}.{number}", to_arrays(item))
        else:
            arrays |= prefixed(name, to_arrays(value))
    return arrays


def from_arrays(record_type: type[T], arrays: Arrays, **given: Any) -> T:
    """Undo `to_arrays` without copying. `given` supplies the fields that were omitted."""
    hints = typing.get_type_hints(record_type)
    stored = (name for name in _field_names(record_type) if name not in given)
    return record_type(**given, **{name: _read_field(name, hints[name], arrays) for name in stored})


def prefixed(prefix: str, arrays: Arrays) -> dict[str, Array]:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> dict[str, Array]:
    """The arrays that `prefixed` named with this prefix, under their own names again."""
    start = f"{prefix}."
    return {name.removeprefix(start): array for name, array in arrays.items() if name.startswith(start)}


def offsets_of(lengths: Any) -> Offsets:
    """Where each of some consecutive runs starts, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


def joined(parts: list[Any]) -> Any:
    """As `np.concatenate`, but it empties the list as it goes, so that little is held twice."""
    whole = roomy((sum(map(len, parts)), *parts[0].shape[1:]), parts[0].dtype)
    stop = len(whole)
    while parts:
        part = parts.pop()
        whole[stop - len(part) : stop] = part
        stop -= len(part)
    return whole


def filled(shape: int | tuple[int, ...], value: float, dtype: Any) -> Any:
    """As `np.full`, in half the time for a small array. One suggestion makes dozens."""
    array = np.empty(shape, dtype)
    array.fill(value)
    return array


def _field_names(record_type: Any) -> tuple[str, ...]:
    if dataclasses.is_dataclass(record_type):
        return tuple(field.name for field in dataclasses.fields(record_type))
    return tuple(record_type._fields)


def _read_field(name: str, hint: Any, arrays: Arrays) -> Any:
    optional = typing.get_origin(hint) in (typing.Union, types.UnionType)
    kind = typing.get_args(hint)[0] if optional else hint
    if name in arrays:
        return kind(arrays[name].item()) if kind in (bool, int, float) else arrays[name]
    parts = under(name, arrays)
    if typing.get_origin(kind) is tuple:
        count = len({part.partition(".")[0] for part in parts})
        return tuple(from_arrays(typing.get_args(kind)[0], under(str(at), parts)) for at in range(count))
    if parts:
        return from_arrays(kind, parts)
    if optional:
        return None
    raise KeyError(name)
