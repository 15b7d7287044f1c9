"""Reads what a photographer has written about a media file, from its sidecars, XMP, IPTC record and EXIF."""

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
from tagwright.io.media.xmp import Xmp, find_sidecars, read_sidecar

_XMP_START, _XMP_END = b"<x:xmpmeta", b"</x:xmpmeta>"
_SCAN_BYTES = 1 << 21
_IPTC_TITLE, _IPTC_KEYWORDS, _IPTC_CREATOR, _IPTC_CAPTION = ((2, number) for number in (5, 25, 80, 120))


class MediaMetadata(NamedTuple):
    """The fields of a post that a media file's metadata can fill."""

    tags: tuple[str, ...] = ()
    title: str = ""
    text: str = ""
    user: str = ""
    time: datetime | None = None


def read_metadata(path: Path, on_error: Callable[[Path, UnreadableError], None]) -> MediaMetadata:
    """Read and merge all of a media file's metadata.

    Args:
        path: The media file.
        on_error: Is called with the file or a sidecar, and its problem, if that cannot be read.

    Returns:
        The keywords of every source, and each other field from the first source that has it: the sidecars,
        the file's own XMP, its IPTC record, and its EXIF.
    """
    from_xmp: list[MediaMetadata] = []
    from_iptc_and_exif: list[MediaMetadata] = []
    for sidecar in find_sidecars(path):
        try:
            from_xmp.append(_parse_xmp(read_sidecar(sidecar)))
        except UnreadableError as problem:
            on_error(sidecar, problem)
    try:
        packet, *from_iptc_and_exif = _read_embedded(path)
        packet = packet.encode() if isinstance(packet, str) else packet
        from_xmp.append(_parse_xmp(Xmp.parse(packet.rstrip(b"\0"))))
    except UnreadableError as problem:
        on_error(path, problem)
    tag_lists, *other_fields = zip(MediaMetadata(), *from_xmp, *from_iptc_and_exif, strict=True)
    first_values: list[Any] = [next(filter(None, values), values[0]) for values in other_fields]
    return MediaMetadata(tuple(dict.fromkeys(tag for tags in tag_lists for tag in tags)), *first_values)


def _read_embedded(path: Path) -> tuple[bytes | str, MediaMetadata, MediaMetadata]:
    """Return a file's XMP packet, and what its IPTC record and EXIF say. Damage to one spares the others."""
    iptc = exif = MediaMetadata()
    with open_media(str(path)) as file:
        if guess_media_field(path) != "image" or path.suffix.lower() in RAW_SUFFIXES:
            with suppress(Exception):  # Most RAW files are laid out as a TIFF is.
                (entries := Image.Exif()).load_from_fp(file)
                exif = _parse_exif(entries)
            return _scan_for_xmp(file), iptc, exif
        picture = open_picture(file)
        with suppress(Exception):
            exif = _parse_exif(picture.getexif())  # First, since it makes Pillow read a PNG's last chunks.
        with suppress(Exception):
            iptc = _parse_iptc(IptcImagePlugin.getiptcinfo(picture) or {})  # type: ignore[arg-type]
        return _scan_for_xmp(file) if picture.format == "GIF" else picture.info.get("xmp") or b"", iptc, exif


def _scan_for_xmp(file: BinaryIO) -> bytes:
    """Look for a packet near either end of a file. XMP is made to be found without knowing the format."""
    size = file.seek(0, io.SEEK_END)
    for start in (0, max(size - _SCAN_BYTES, 0)):
        file.seek(start)
        inside, end, _ = file.read(_SCAN_BYTES).partition(_XMP_START)[2].partition(_XMP_END)
        if end:
            return _XMP_START + inside + _XMP_END
    return b""


def _parse_xmp(xmp: Xmp) -> MediaMetadata:
    title, text, user = map(xmp.get_first, ("dc:title", "dc:description", "dc:creator"))
    time = _parse_time(xmp.get_first("exif:DateTimeOriginal", "photoshop:DateCreated"))
    return MediaMetadata(tuple(xmp.keywords()), title, text, user, time)


def _parse_iptc(record: dict[tuple[int, int], Any]) -> MediaMetadata:
    def get_texts(key: tuple[int, int]) -> list[str]:
        values = record.get(key) or []
        return list(filter(None, map(_decode, values if isinstance(values, list) else [values])))

    title, text, user = (
        next(iter(get_texts(key)), "") for key in (_IPTC_TITLE, _IPTC_CAPTION, _IPTC_CREATOR)
    )
    return MediaMetadata(tuple(get_texts(_IPTC_KEYWORDS)), title, text, user)


def _parse_exif(exif: Image.Exif) -> MediaMetadata:
    user = _decode(exif.get(Base.Artist, "").encode("latin-1"))  # Pillow takes EXIF's bytes for Latin-1.
    return MediaMetadata(user=user, time=_parse_time(exif.get_ifd(IFD.Exif).get(Base.DateTimeOriginal, "")))


def _decode(text: bytes | None) -> str:
    """Decode UTF-8, which many programs write without declaring it, or else the older Windows-1252."""
    try:
        return (text or b"").decode().strip(" \0")
    except UnicodeDecodeError as error:
        return error.object.decode("cp1252", "replace").strip(" \0")


def _parse_time(text: str) -> datetime | None:
    """Return the time by the camera's clock. Any zone is dropped, since EXIF mostly has none."""
    try:
        return datetime.fromisoformat(re.sub(r"^(\d{4}):(\d\d):", r"\1-\2-", text)[:19])
    except ValueError:
        return None
