"""Array types, and the one way in which fitted objects turn into named arrays and back."""

import dataclasses
import types
import typing
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tagwright.memory import allocate

Array = NDArray[Any]
Arrays = Mapping[str, Array]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Ids = NDArray[np.int32]
Offsets = NDArray[np.int64]
Hashes = NDArray[np.uint64]
Mask = NDArray[np.bool_]

T = TypeVar("T")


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
                arrays |= prefixed(f"{name}.{number}", to_arrays(item))
        else:
            arrays |= prefixed(name, to_arrays(value))
    return arrays


def from_arrays(record_type: type[T], arrays: Arrays, **given: Any) -> T:
    """Undo `to_arrays` without copying. `given` supplies the fields that were omitted."""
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
    whole = allocate((sum(map(len, parts)), *parts[0].shape[1:]), parts[0].dtype)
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
