"""The XMP files that stand beside media. These are all that is ever written."""

import errno
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from tagwright.data.atomic import replacing
from tagwright.data.media import limits
from tagwright.data.media.files import RAW_SUFFIXES, Unreadable, opened
from tagwright.data.media.xmp import Xmp

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def sidecars_of(original: Path) -> list[Path]:
    """Those that exist. darktable and digiKam add to the name, and Adobe replaces its suffix."""
    found = []
    for stem in (original.name, original.stem):
        spellings = (original.with_name(stem + suffix) for suffix in (".xmp", ".XMP"))
        found += list(filter(os.path.lexists, spellings))[:1]
    return found


def read_sidecar(path: Path) -> Xmp:
    with opened(str(path)) as file:
        return Xmp.parse(file.read(limits.XMP_BYTES + 1))


def add_keywords(original: Path, own: Sequence[str], suggested: Iterable[str]) -> bool:
    """To each of its sidecars, or to a new one. Returns whether any has changed.

    Its `own` keywords go along, since a manager may believe a sidecar in place of the original.
    """
    if not (keywords := [each for each in suggested if not _NOT_XML.search(each)]):
        return False
    keywords = [each for each in own if not _NOT_XML.search(each)] + keywords
    stem = original.stem if original.suffix.lower() in RAW_SUFFIXES else original.name
    paths = sidecars_of(original)
    drafts = {path: read_sidecar(path) for path in paths} or {
        original.with_name(f"{stem}.xmp"): Xmp.parse(b"")
    }
    changed = [path for path, xmp in drafts.items() if xmp.add_keywords(keywords)]
    for path in changed:
        try:
            if path.exists() and not os.access(path, os.W_OK):
                raise PermissionError(errno.EACCES, "it is read-only")
            with replacing(path) as file:
                file.write(drafts[path].as_bytes())
        except OSError as error:
            raise Unreadable(
                f"has a sidecar, {path.name}, that cannot be written ({error.strerror})"
            ) from None
    return bool(changed)
