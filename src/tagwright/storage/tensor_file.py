"""Named arrays and one JSON record in safetensors layout: aligned, checksummed, and mapped when read.

The safetensors library is not used, since it copies every array both when it writes and when it reads.
"""

import json
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from xxhash import xxh3_64_intdigest

from tagwright.arrays import Array, Arrays
from tagwright.errors import ModelFileError

FORMAT_VERSION = 2
ALIGNMENT = 64

_METADATA_KEY = "tagwright"
_CHECKSUMS = "_checksums"
_PADDING = "_padding."
_LENGTH_BYTES = 8
_LONGEST_HEADER = 100_000_000  # The limit that safetensors sets.
_SIGNATURE = f'{{"__metadata__":{{"{_METADATA_KEY}":'.encode()
_DTYPES = {
    "BOOL": np.dtype(np.bool_),
    **{f"{kind.upper()}{8 * size}": np.dtype(f"<{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)},
    **{f"F{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
}
_DTYPE_NAMES = {dtype: name for name, dtype in _DTYPES.items()}


def write_tensors(file: BinaryIO, record: dict[str, Any], arrays: Arrays) -> None:
    """Write each array straight from its own memory."""
    tensors = dict(_padded(arrays))
    checksums = np.zeros(1 + len(tensors), "<u8")
    header = _header({"format": FORMAT_VERSION, **record}, tensors | {_CHECKSUMS: checksums})
    file.write(header)
    checksums[0] = xxh3_64_intdigest(header)
    for place, tensor in enumerate(tensors.values(), 1):
        content = np.ascontiguousarray(tensor).reshape(-1).view(np.uint8).data
        file.write(content)
        checksums[place] = xxh3_64_intdigest(content)
    file.write(checksums.tobytes())


def read_tensors(path: Path, mapped: bool = True) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return the record and the arrays of a file, every byte of which has been checked.

    The arrays are read into memory unless they are `mapped`. Windows cannot replace a file that is mapped.
    """
    try:
        header, body = _read(path, mapped)
        entries = json.loads(header[_LENGTH_BYTES:])
        record = json.loads(entries.pop("__metadata__")[_METADATA_KEY])
        _check_version(path, record.pop("format"))
        _check_contents(path, header, body, entries)
        return record, {name: _view(body, entry) for name, entry in entries.items() if name[0] != "_"}
    except OSError as error:
        raise ModelFileError(f"cannot read the model {path}: {(error.strerror or '').lower()}") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise _damaged(path, "its header cannot be read") from None


def starts_as_model(path: Path) -> bool:
    """True of a damaged model too, and of another release's."""
    with path.open("rb") as file:
        return file.read(_LENGTH_BYTES + len(_SIGNATURE))[_LENGTH_BYTES:] == _SIGNATURE


def _damaged(path: Path, how: str) -> ModelFileError:
    return ModelFileError(f"{path} is damaged ({how}); copy it or train it again")


def _padded(arrays: Arrays) -> Iterator[tuple[str, Array]]:
    """The layout allows no gaps, so tensors of zeros bring each array to its alignment."""
    for name in sorted(arrays):
        yield name, arrays[name]
        if gap := -arrays[name].nbytes % ALIGNMENT:
            yield _PADDING + name, np.zeros(gap, np.uint8)


def _header(record: dict[str, Any], tensors: Arrays) -> bytes:
    entries: dict[str, Any] = {"__metadata__": {_METADATA_KEY: json.dumps(record, allow_nan=False)}}
    start = 0
    for name, tensor in tensors.items():
        span = [start, start + tensor.nbytes]
        entries[name] = {"dtype": _DTYPE_NAMES[tensor.dtype], "shape": tensor.shape, "data_offsets": span}
        start += tensor.nbytes
    text = json.dumps(entries, separators=(",", ":")).encode()
    text += b" " * (-(_LENGTH_BYTES + len(text)) % ALIGNMENT)
    return len(text).to_bytes(_LENGTH_BYTES, "little") + text


def _read(path: Path, mapped: bool) -> tuple[bytes, Array]:
    if path.is_fifo():
        raise ModelFileError(f"{path} is a pipe, which cannot be mapped; save the model to a file first")
    with path.open("rb") as file:
        start = file.read(_LENGTH_BYTES + len(_SIGNATURE))
        if start[_LENGTH_BYTES:] != _SIGNATURE:
            raise ModelFileError(f"{path} is not a tagwright model; `tagwright train` makes one")
        length = int.from_bytes(start[:_LENGTH_BYTES], "little")
        if length > min(_LONGEST_HEADER, os.fstat(file.fileno()).st_size - _LENGTH_BYTES):
            raise _damaged(path, "it is cut short within its header")
        file.seek(0)
        # Copy-on-write, because Numba would compile every kernel again for read-only arrays.
        content = (
            np.memmap(file, np.uint8, mode="c").view(np.ndarray) if mapped else np.fromfile(file, np.uint8)
        )
    return content[: _LENGTH_BYTES + length].tobytes(), content[_LENGTH_BYTES + length :]


def _check_version(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise ModelFileError(
            f"{path} has model format {version}, and this tagwright reads up to {FORMAT_VERSION}; "
            "upgrade tagwright"
        )


def _check_contents(path: Path, header: bytes, body: Array, entries: dict[str, Any]) -> None:
    expected = entries[_CHECKSUMS]["data_offsets"][1]
    if len(body) != expected:
        how = "it is cut short" if len(body) < expected else "it is too long"
        raise _damaged(path, f"{how}: {len(header) + len(body):,} bytes, not {len(header) + expected:,}")
    of_header, *of_tensors = _view(body, entries[_CHECKSUMS]).tolist()
    if xxh3_64_intdigest(header) != of_header:
        raise _damaged(path, "its header fails its checksum")
    for (name, entry), checksum in zip(entries.items(), of_tensors, strict=False):
        if xxh3_64_intdigest(body[slice(*entry["data_offsets"])].data) != checksum:
            raise _damaged(path, f"the array {name} fails its checksum")


def _view(body: Array, entry: dict[str, Any]) -> Array:
    dtype, shape = _DTYPES[entry["dtype"]], entry["shape"]
    return np.frombuffer(body.data, dtype, math.prod(shape), entry["data_offsets"][0]).reshape(shape)
