"""Decodes a picture file into a small, upright picture in sRGB."""

import io
import warnings
from functools import lru_cache
from typing import Any, BinaryIO

import numpy as np
import pillow_heif
from PIL import Image, ImageCms, UnidentifiedImageError
from PIL.ExifTags import Base

from tagwright.core.media import MediaFile, UnreadableError, open_media

MAX_MEGAPIXELS = 150
MAX_MEGABYTES = 1000

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF", "GIF", "BMP")
"""Pillow knows more formats, but some of those start an outside program."""
_TRANSPOSE_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_ORIENTATION_BY_LIBRAW_FLIP = {3: 3, 5: 8, 6: 6}
_RAW_MAGIC = (b"II", b"MM", b"FUJIFILM")
_CANON_BRAND = b"ftypcrx "
_MAX_ASPECT_RATIO = 4
"""A panorama is squeezed until its long side is this many times the side that was asked for."""

pillow_heif.register_heif_opener()
# Pillow warns of fewer pixels than we allow, and of damaged EXIF blocks, which do the picture no harm.
warnings.filterwarnings("ignore", module=r"PIL\.")


def read_picture(media: MediaFile, side: int) -> Image.Image:
    """Decode the first picture in a file, or a RAW file's preview.

    Return it upright, in RGB, white where it was transparent, and at most `side` pixels on its short side.

    Raises:
        UnreadableError: If the file is missing, damaged, too large or in an unknown format.
    """
    with open_media(media) as file:
        if file.seek(0, io.SEEK_END) > MAX_MEGABYTES * 10**6:
            raise UnreadableError(f"has more than {MAX_MEGABYTES:,} MB")
        picture, orientation = _open_raw_preview(file) or (open_picture(file), 1)
        picture.draft(None, (side, side))  # A JPEG then decodes at down to an eighth of its size.
        picture.load()
        transpose = _TRANSPOSE_BY_ORIENTATION.get(_read_orientation(picture) or orientation)
        small = _to_srgb(_shrink(_to_opaque_8_bit(picture), side), picture.info.get("icc_profile"))
        return small if transpose is None else small.transpose(transpose)


def open_picture(file: BinaryIO) -> Image.Image:
    """Read a picture's header, and check its format and size. No pixel is decoded yet."""
    try:
        picture = Image.open(file, formats=_FORMATS)
        if picture.width * picture.height > MAX_MEGAPIXELS * 10**6:
            raise Image.DecompressionBombError
    except UnidentifiedImageError:
        raise UnreadableError("is not a picture in a known format") from None
    except Image.DecompressionBombError:
        raise UnreadableError(f"has more than {MAX_MEGAPIXELS} megapixels") from None
    return picture


def _open_raw_preview(file: BinaryIO) -> tuple[Image.Image, int] | None:
    """Return a RAW file's preview and orientation. Most begin like a TIFF, so this comes before Pillow."""
    file.seek(0)
    if not (head := file.read(12)).startswith(_RAW_MAGIC) and not head.endswith(_CANON_BRAND):
        return None
    import rawpy

    file.seek(0)
    try:
        with rawpy.RawPy() as raw:
            raw.open_buffer(file)
            preview, flip = raw.extract_thumb(), raw.sizes.flip
    except rawpy.LibRawError:
        return None
    is_jpeg = preview.format == rawpy.ThumbFormat.JPEG
    picture = open_picture(io.BytesIO(preview.data)) if is_jpeg else Image.fromarray(preview.data.squeeze())
    return picture, _ORIENTATION_BY_LIBRAW_FLIP.get(flip, 1)


def _read_orientation(picture: Image.Image) -> Any:
    try:
        return picture.getexif().get(Base.Orientation)
    except Exception:  # The pixels are whole, whatever became of the EXIF block.
        return None


def _to_opaque_8_bit(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith(("I", "F")):  # Pillow would clip these at 255, and not scale them.
        values = np.nan_to_num(np.asarray(picture, np.float32))
        white = 65_535 if picture.mode.startswith("I;16") else max(values.max(), 1)
        return Image.fromarray(np.rint(values.clip(0) * (255 / white)).astype(np.uint8))
    if picture.has_transparency_data:
        foreground, background = picture.convert("RGBA"), Image.new("RGB", picture.size, "white")
        background.paste(foreground, mask=foreground)
        return background
    return picture if picture.mode in ("RGB", "L", "CMYK") else picture.convert("RGB")


def _shrink(picture: Image.Image, side: int) -> Image.Image:
    scale = min(side / min(picture.size), 1)
    width, height = (min(round(length * scale), _MAX_ASPECT_RATIO * side) for length in picture.size)
    return picture.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=3)


def _to_srgb(picture: Image.Image, profile: bytes | None) -> Image.Image:
    transform = _build_transform(profile, picture.mode) if isinstance(profile, bytes) else None
    return transform.apply(picture) if transform else picture.convert("RGB")


@lru_cache(maxsize=8)
def _build_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Return the conversion to sRGB, or None for a profile that is damaged or is for other channels."""
    flags = ImageCms.Flags.NOCACHE  # Threads share the transform.
    try:
        source = ImageCms.getOpenProfile(io.BytesIO(profile))
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=flags)
    except ImageCms.PyCMSError:
        return None
