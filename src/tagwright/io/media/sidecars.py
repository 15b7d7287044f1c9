"""The XMP files that stand beside media. These are all that is ever written."""

import errno
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from tagwright.core.files import atomic_write
from tagwright.core.media import RAW_SUFFIXES, UnreadableError, open_media
from tagwright.io.media import limits
from tagwright.io.media.xmp import Xmp

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def sidecars_of(original: Path) -> list[Path]:
    """Those that exist. darktable and digiKam add to the name, and Adobe replaces its suffix."""
    found = []
    for stem in (original.name, original.stem):
        spellings = (original.with_name(stem + suffix) for suffix in (".xmp", ".XMP"))
        found += list(filter(os.path.lexists, spellings))[:1]
    return found


def read_sidecar(path: Path) -> Xmp:
    with open_media(str(path)) as file:
        return Xmp.parse(file.read(limits.XMP_BYTES + 1))


def add_keywords(original: Path, own: Sequence[str], suggested: Iterable[str]) -> bool:
    """To each of its sidecars, or to a new one. Returns whether any has changed.

    Its `own` keywords go along to a sidecar that has none, since a manager may believe that in place of the
    original. One that has some may lack others because the photographer took them off.
    """
    if not (keywords := [each for each in suggested if not _NOT_XML.search(each)]):
        return False
    with_own = [each for each in own if not _NOT_XML.search(each)] + keywords
    drafts = _drafts(original)
    changed = [
        path for path, xmp in drafts.items() if xmp.add_keywords(keywords if xmp.keywords() else with_own)
    ]
    for path in changed:
        try:
            if path.exists() and not os.access(path, os.W_OK):
                raise PermissionError(errno.EACCES, "it is read-only")
            with atomic_write(path) as file:
                file.write(drafts[path].as_bytes())
        except OSError as error:
            raise UnreadableError(
                f"has a sidecar, {path.name}, that cannot be written ({error.strerror})"
            ) from None
    return bool(changed)


def _drafts(original: Path) -> dict[Path, Xmp]:
    """Where a camera has left a RAW file and a JPEG, `a.xmp` is the RAW file's to write to."""
    is_raw, paths = original.suffix.lower() in RAW_SUFFIXES, sidecars_of(original)
    twins = (original.with_suffix(each) for suffix in RAW_SUFFIXES for each in (suffix, suffix.upper()))
    if not is_raw and any(map(os.path.lexists, twins)):
        paths = [path for path in paths if path.stem == original.name]
    new = original.with_name(f"{original.stem if is_raw else original.name}.xmp")
    return {path: read_sidecar(path) for path in paths} or {new: Xmp.parse(b"")}
