"""The layout of a model file: named arrays and one JSON record, aligned and checksummed.

The layout is that of safetensors, so that library can read it. We don't use the library, since it copies
every array both when it writes and when it reads.

    8 bytes    the header's length, little-endian
    header     JSON: `__metadata__`, and each array's `dtype`, `shape` and `data_offsets`
    the rest   the arrays, little-endian, each at a multiple of 64 bytes

The record is a JSON string under `__metadata__.tagwright`. Arrays named `_padding.*` hold the zeros that
align the next array. The last one, `_checksums`, holds the 64-bit XXH3 of the header with its length, and
then of each other array in order. Checksums catch accidents, not forgery.
"""

import json
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from xxhash import xxh3_64, xxh3_64_intdigest

from tagwright.arrays import Array, Arrays
from tagwright.errors import ModelFileError
from tagwright.memory import release_pages

FORMAT_VERSION = 4
ALIGNMENT = 64

_METADATA_KEY = "tagwright"
_CHECKSUMS = "_checksums"
_PADDING = "_padding."
_LENGTH_BYTES = 8
_BLOCK_BYTES = 1 << 25
_MAX_HEADER_BYTES = 100_000_000  # The limit that safetensors sets.
_SIGNATURE = f'{{"__metadata__":{{"{_METADATA_KEY}":'.encode()
_DTYPES = {
    "BOOL": np.dtype(np.bool_),
    **{f"{kind.upper()}{8 * size}": np.dtype(f"<{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)},
    **{f"F{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
}
_DTYPE_NAMES = {dtype: name for name, dtype in _DTYPES.items()}


def write_tensors(file: BinaryIO, record: dict[str, Any], arrays: Arrays) -> None:
    """Write the record and the arrays, each array straight from its own memory."""
    tensors = dict(_add_padding(arrays))
    checksums = np.zeros(1 + len(tensors), "<u8")
    header = _encode_header({"format": FORMAT_VERSION, **record}, tensors | {_CHECKSUMS: checksums})
    file.write(header)
    checksums[0] = xxh3_64_intdigest(header)
    for number, tensor in enumerate(tensors.values(), 1):
        content = np.ascontiguousarray(tensor).reshape(-1).view(np.uint8).data
        digest = xxh3_64()
        for start in range(0, len(content), _BLOCK_BYTES):
            file.write(block := content[start : start + _BLOCK_BYTES])
            digest.update(block)
            release_pages(tensor)  # The weights of a large tree are never all in memory.
        checksums[number] = digest.intdigest()
    file.write(checksums.tobytes())


def read_tensors(path: Path, mapped: bool = True) -> tuple[dict[str, Any], dict[str, Array]]:
    """Check every byte of a file, and return its record and its arrays.

    Args:
        path: The file.
        mapped: Whether to map the arrays, or else to read them. Windows cannot replace a mapped file.

    Raises:
        ModelFileError: If the file is unreadable, damaged, not a model, or in a later format.
    """
    try:
        header, body = _read_header_and_body(path, mapped)
        entries = json.loads(header[_LENGTH_BYTES:])
        record = json.loads(entries.pop("__metadata__")[_METADATA_KEY])
        _check_version(path, record["format"])
        _check_contents(path, header, body, entries)
        return record, {name: _view_array(body, entry) for name, entry in entries.items() if name[0] != "_"}
    except OSError as error:
        raise ModelFileError(f"cannot read the model {path}: {(error.strerror or '').lower()}") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise _damage_error(path, "its header cannot be read") from None


def is_model_file(path: Path) -> bool:
    """Return whether a file begins as a model does, even if it is damaged or from another release."""
    with path.open("rb") as file:
        return file.read(_LENGTH_BYTES + len(_SIGNATURE))[_LENGTH_BYTES:] == _SIGNATURE


def _damage_error(path: Path, how: str) -> ModelFileError:
    return ModelFileError(f"{path} is damaged ({how}); copy it or train it again")


def _add_padding(arrays: Arrays) -> Iterator[tuple[str, Array]]:
    """Yield the arrays with arrays of zeros between them, since the layout allows no gaps."""
    for name in sorted(arrays):
        yield name, arrays[name]
        if gap := -arrays[name].nbytes % ALIGNMENT:
            yield _PADDING + name, np.zeros(gap, np.uint8)


def _encode_header(record: dict[str, Any], tensors: Arrays) -> bytes:
    entries: dict[str, Any] = {"__metadata__": {_METADATA_KEY: json.dumps(record, allow_nan=False)}}
    start = 0
    for name, tensor in tensors.items():
        span = [start, start + tensor.nbytes]
        entries[name] = {"dtype": _DTYPE_NAMES[tensor.dtype], "shape": tensor.shape, "data_offsets": span}
        start += tensor.nbytes
    text = json.dumps(entries, separators=(",", ":")).encode()
    text += b" " * (-(_LENGTH_BYTES + len(text)) % ALIGNMENT)
    return len(text).to_bytes(_LENGTH_BYTES, "little") + text


def _read_header_and_body(path: Path, mapped: bool) -> tuple[bytes, Array]:
    if path.is_fifo():
        raise ModelFileError(f"{path} is a pipe, which cannot be mapped; save the model to a file first")
    with path.open("rb") as file:
        start = file.read(_LENGTH_BYTES + len(_SIGNATURE))
        if start[_LENGTH_BYTES:] != _SIGNATURE:
            raise ModelFileError(f"{path} is not a tagwright model; `tagwright train` makes one")
        length = int.from_bytes(start[:_LENGTH_BYTES], "little")
        if length > min(_MAX_HEADER_BYTES, os.fstat(file.fileno()).st_size - _LENGTH_BYTES):
            raise _damage_error(path, "it is cut short within its header")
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
        raise _damage_error(path, f"{how}: {len(header) + len(body):,} bytes, not {len(header) + expected:,}")
    header_checksum, *checksums = _view_array(body, entries[_CHECKSUMS]).tolist()
    if xxh3_64_intdigest(header) != header_checksum:
        raise _damage_error(path, "its header fails its checksum")
    for (name, entry), checksum in zip(entries.items(), checksums, strict=False):
        if xxh3_64_intdigest(body[slice(*entry["data_offsets"])].data) != checksum:
            raise _damage_error(path, f"the array {name} fails its checksum")


def _view_array(body: Array, entry: dict[str, Any]) -> Array:
    dtype, shape = _DTYPES[entry["dtype"]], entry["shape"]
    return np.frombuffer(body.data, dtype, math.prod(shape), entry["data_offsets"][0]).reshape(shape)
