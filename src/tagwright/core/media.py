"""A medium, which is a file's path or its bytes, and the one way to open it."""

import io
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from xxhash import xxh3_128

Medium = str | bytes
"""Empty where a post has none."""

RAW_SUFFIXES = frozenset(
    ".3fr .arw .cr2 .cr3 .crw .dng .erf .iiq .nef .nrw .orf .pef .raf .rw2 .rwl .sr2 .srw".split()  # noqa: SIM905
)
_SUFFIXES = {
    "image": ".avif .bmp .gif .heic .heif .hif .jpe .jpeg .jpg .png .tif .tiff .webp "
    + " ".join(RAW_SUFFIXES),
    "video": ".3gp .avi .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .ogv .webm .wmv",
    "audio": ".aac .aif .aiff .amr .caf .flac .m4a .mka .mp3 .oga .ogg .opus .wav .wma",
}
_FIELDS = {suffix: field for field, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_ADDRESS = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://|data:[a-z]+/")
_MOST_HASHED = 1 << 24


class Unreadable(Exception):
    """What is wrong with one file, as it reads after the file's name."""


def field_of(path: Path) -> str | None:
    """Which of a post's fields a file in a folder fills."""
    return _FIELDS.get(path.suffix.lower())


def located(name: str, folder: Path) -> str:
    """The full path, given a resolved `folder`. An address stays as it is, to be refused by name."""
    return name if not name or _ADDRESS.match(name) else os.path.normpath(folder / name)


def is_there(medium: Medium) -> bool:
    return bool(medium) if isinstance(medium, bytes) else os.path.isfile(medium)  # noqa: PTH113


@contextmanager
def opened(medium: Medium) -> Iterator[BinaryIO]:
    """Decoders get the open file, and never its name. Whatever they raise becomes `Unreadable`."""
    with io.BytesIO(medium) if isinstance(medium, bytes) else _regular_file(medium) as file:
        try:
            yield file
        except (Unreadable, ImportError):
            raise
        except Exception as error:  # Given a damaged file, the decoders raise nearly anything.
            reason = str(getattr(error, "strerror", None) or error).partition("\n")[0][:100].rstrip(".")
            raise Unreadable(f"is damaged ({reason or type(error).__name__})") from None


def fingerprint(medium: Medium) -> bytes:
    """Of the contents. A large file's time of change stands for all but its start."""
    with opened(medium) as file:
        digest = xxh3_128(file.read(_MOST_HASHED if isinstance(medium, str) else -1))
        if file.read(1):
            digest.update(repr(stamp(medium)[1:]).encode())
    return digest.digest()


def stamp(medium: Medium) -> tuple[str, int, int]:
    """Tells that it has changed, without reading a file."""
    if isinstance(medium, bytes):
        return xxh3_128(medium).hexdigest(), 0, 0
    status = Path(medium).stat() if is_there(medium) else None
    return (medium, status.st_size, status.st_mtime_ns) if status else (medium, 0, 0)


def _regular_file(name: str) -> BinaryIO:
    if _ADDRESS.match(name):
        raise Unreadable("is an address, which is never fetched")
    try:
        if not stat.S_ISREG(Path(name).stat().st_mode):  # Opening a pipe would wait for ever.
            raise Unreadable("is not a file")
        return Path(name).open("rb")
    except (OSError, ValueError) as error:
        raise Unreadable(f"cannot be opened ({getattr(error, 'strerror', error)})") from None
