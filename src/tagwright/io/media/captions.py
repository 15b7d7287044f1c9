"""What a photographer has written of a file: in its sidecars, its XMP, its IPTC record and its EXIF."""

import io
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from PIL import Image, IptcImagePlugin
from PIL.ExifTags import IFD, Base

from tagwright.core.media import RAW_SUFFIXES, UnreadableError, guess_media_field, open_media
from tagwright.io.media.pictures import open_picture
from tagwright.io.media.sidecars import read_sidecar, sidecars_of
from tagwright.io.media.xmp import Xmp

_OPENING, _CLOSING = b"<x:xmpmeta", b"</x:xmpmeta>"
_SCANNED = 1 << 21
_IPTC_TITLE, _IPTC_KEYWORDS, _IPTC_CREATOR, _IPTC_CAPTION = ((2, number) for number in (5, 25, 80, 120))


class Caption(NamedTuple):
    """Named as a post's fields are."""

    tags: tuple[str, ...] = ()
    title: str = ""
    text: str = ""
    user: str = ""
    time: datetime | None = None


def caption_of(path: Path, complain: Callable[[Path, UnreadableError], None]) -> Caption:
    """The keywords of all that can be read, and each other field from the first that has it."""
    found: list[Caption] = []
    for sidecar in sidecars_of(path):
        try:
            found.append(_of_xmp(read_sidecar(sidecar)))
        except UnreadableError as problem:
            complain(sidecar, problem)
    older: list[Caption] = []
    try:
        packet, *older = _embedded(path)
        found.append(_of_packet(packet))
    except UnreadableError as problem:
        complain(path, problem)
    tags, *others = zip(Caption(), *found, *older, strict=True)
    first: list[Any] = [next(filter(None, values), values[0]) for values in others]
    return Caption(tuple(dict.fromkeys(tag for some in tags for tag in some)), *first)


def _embedded(path: Path) -> tuple[bytes | str, Caption, Caption]:
    """Its XMP packet, and what its IPTC record and its EXIF say. Damage to one leaves the others whole."""
    iptc = exif = Caption()
    with open_media(str(path)) as file:
        if guess_media_field(path) != "image" or path.suffix.lower() in RAW_SUFFIXES:
            with suppress(Exception):  # Most RAW files are laid out as a TIFF is.
                (entries := Image.Exif()).load_from_fp(file)
                exif = _of_exif(entries)
            return _scanned(file), iptc, exif
        picture = open_picture(file)
        with suppress(Exception):
            exif = _of_exif(picture.getexif())  # First, since it makes Pillow read a PNG's last chunks.
        with suppress(Exception):
            iptc = _of_iptc(IptcImagePlugin.getiptcinfo(picture) or {})  # type: ignore[arg-type]
        return _scanned(file) if picture.format == "GIF" else picture.info.get("xmp") or b"", iptc, exif


def _scanned(file: BinaryIO) -> bytes:
    """XMP is made to be found without knowing the format. Writers put it near one end."""
    size = file.seek(0, io.SEEK_END)
    for start in (0, max(size - _SCANNED, 0)):
        file.seek(start)
        inside, closed, _ = file.read(_SCANNED).partition(_OPENING)[2].partition(_CLOSING)
        if closed:
            return _OPENING + inside + _CLOSING
    return b""


def _of_packet(packet: bytes | str) -> Caption:
    return _of_xmp(Xmp.parse((packet.encode() if isinstance(packet, str) else packet).rstrip(b"\0")))


def _of_xmp(xmp: Xmp) -> Caption:
    texts = map(xmp.first, ("dc:title", "dc:description", "dc:creator"))
    time = _time(xmp.first("exif:DateTimeOriginal", "photoshop:DateCreated"))
    return Caption(tuple(xmp.keywords()), *texts)._replace(time=time)  # type: ignore[arg-type]


def _of_iptc(record: dict[tuple[int, int], Any]) -> Caption:
    def texts(key: tuple[int, int]) -> list[str]:
        given = record.get(key) or []
        return list(filter(None, map(_decoded, given if isinstance(given, list) else [given])))

    title, text, user = (" ".join(texts(key)[:1]) for key in (_IPTC_TITLE, _IPTC_CAPTION, _IPTC_CREATOR))
    return Caption(tuple(texts(_IPTC_KEYWORDS)), title, text, user)


def _decoded(text: bytes | None) -> str:
    """Many programs write UTF-8 without declaring it, and older ones Windows-1252."""
    try:
        return (text or b"").decode().strip(" \0")
    except UnicodeDecodeError as error:
        return error.object.decode("cp1252", "replace").strip(" \0")


def _of_exif(exif: Image.Exif) -> Caption:
    # Pillow takes EXIF's bytes for Latin-1.
    user = _decoded(exif.get(Base.Artist, "").encode("latin-1"))
    return Caption(user=user, time=_time(exif.get_ifd(IFD.Exif).get(Base.DateTimeOriginal, "")))


def _time(written: str) -> datetime | None:
    """By the camera's clock, since EXIF mostly has no zone."""
    try:
        return datetime.fromisoformat(re.sub(r"^(\d{4}):(\d\d):", r"\1-\2-", written)[:19])
    except ValueError:
        return None
