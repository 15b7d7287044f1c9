"""A picture file as a small, upright picture in sRGB."""

import io
import warnings
from functools import lru_cache
from typing import Any, BinaryIO

import numpy as np
import pillow_heif
from PIL import Image, ImageCms, UnidentifiedImageError
from PIL.ExifTags import Base

from tagwright.core.media import MediaFile, UnreadableError, open_media
from tagwright.io.media import limits

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF", "GIF", "BMP")
"""Among Pillow's others are some that start a program."""
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
"""By EXIF's orientation."""
_ORIENTATION_OF_FLIP = {3: 3, 5: 8, 6: 6}
"""LibRaw numbers them in its own way."""
_RAW_STARTS = (b"II", b"MM", b"FUJIFILM")
_CANON_BRAND = b"ftypcrx "
_LONGEST_RATIO = 4
"""A panorama's long side is kept to so many times the side that was asked for."""

pillow_heif.register_heif_opener()
# Its limit on pixels is lower than ours, and a damaged EXIF block does the picture no harm.
warnings.filterwarnings("ignore", module=r"PIL\.")


def read_picture(medium: MediaFile, side: int) -> Image.Image:
    """With `side` pixels across its short side, or its own if those are fewer. Transparency is white."""
    with open_media(medium) as file:
        if file.seek(0, io.SEEK_END) > limits.PICTURE_BYTES:
            raise UnreadableError(f"has more than {limits.PICTURE_BYTES // 10**6:,} MB")
        picture, orientation = _preview(file) or (open_picture(file), 1)
        picture.draft(None, (side, side))  # A JPEG then decodes at down to an eighth of its size.
        picture.load()
        orientation = _orientation(picture) or orientation
        small = _in_srgb(_shrunk(_in_bytes(picture), side), picture.info.get("icc_profile"))
        return small.transpose(_TURNS[orientation]) if orientation in _TURNS else small


def open_picture(file: BinaryIO) -> Image.Image:
    """Only its header is read."""
    try:
        picture = Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        raise UnreadableError("is not a picture in a known format") from None
    except Image.DecompressionBombError:
        raise limits.too_many_pixels(limits.PICTURE_PIXELS) from None
    if picture.width * picture.height > limits.PICTURE_PIXELS:
        raise limits.too_many_pixels(limits.PICTURE_PIXELS)
    return picture


def _preview(file: BinaryIO) -> tuple[Image.Image, int] | None:
    """Of a RAW file, with the camera's orientation. Most begin as a TIFF does, so LibRaw is asked first."""
    file.seek(0)
    if not (head := file.read(12)).startswith(_RAW_STARTS) and not head.endswith(_CANON_BRAND):
        return None
    import rawpy

    file.seek(0)
    try:
        with rawpy.RawPy() as raw:
            raw.open_buffer(file)
            preview, flip = raw.extract_thumb(), raw.sizes.flip
    except rawpy.LibRawError:
        return None
    packed = preview.format == rawpy.ThumbFormat.JPEG
    picture = open_picture(io.BytesIO(preview.data)) if packed else Image.fromarray(preview.data.squeeze())
    return picture, _ORIENTATION_OF_FLIP.get(flip, 1)


def _orientation(picture: Image.Image) -> Any:
    try:
        return picture.getexif().get(Base.Orientation)
    except Exception:  # The pixels are whole, whatever became of the EXIF block.
        return None


def _in_bytes(picture: Image.Image) -> Image.Image:
    """With 8 bits a channel, and opaque."""
    if picture.mode.startswith(("I", "F")):  # Pillow would clip these at 255, and not scale them.
        values = np.nan_to_num(np.asarray(picture, np.float32))
        white = 65_535 if picture.mode.startswith("I;16") else max(values.max(), 1)
        return Image.fromarray(np.rint(values.clip(0) * (255 / white)).astype(np.uint8))
    if picture.has_transparency_data:
        clear, paper = picture.convert("RGBA"), Image.new("RGB", picture.size, "white")
        paper.paste(clear, mask=clear)
        return paper
    return picture if picture.mode in ("RGB", "L", "CMYK") else picture.convert("RGB")


def _shrunk(picture: Image.Image, side: int) -> Image.Image:
    scale = min(side / min(picture.size), 1)
    width, height = (min(round(each * scale), _LONGEST_RATIO * side) for each in picture.size)
    return picture.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=3)


def _in_srgb(picture: Image.Image, profile: bytes | None) -> Image.Image:
    transform = _transform(profile, picture.mode) if isinstance(profile, bytes) else None
    return transform.apply(picture) if transform else picture.convert("RGB")


@lru_cache(maxsize=8)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for a profile that is damaged, or is for other channels."""
    try:
        own, flags = ImageCms.getOpenProfile(io.BytesIO(profile)), ImageCms.Flags.NOCACHE  # Threads share it.
        return ImageCms.buildTransform(own, ImageCms.createProfile("sRGB"), mode, "RGB", flags=flags)
    except ImageCms.PyCMSError:
        return None
