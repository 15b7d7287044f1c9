import io
import os
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps

from tagwright.core.media import UnreadableError, hash_media
from tagwright.io.media.pictures import read_picture
from tests.media import encode_picture, solid_colour

QUARTERS = np.array([[[255, 0, 0], [0, 160, 0]], [[0, 0, 255], [250, 250, 0]]], np.uint8)
UPRIGHT = Image.fromarray(QUARTERS.repeat(32, 0).repeat(48, 1))


def assert_upright(media):
    picture = read_picture(media, 32)
    assert (picture.mode, picture.size) == ("RGB", (48, 32))
    assert np.abs(np.asarray(picture)[8::16, 12::24] - QUARTERS.astype(int)).max() < 25


def oriented(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def unrotated(orientation):
    """Return the picture that Pillow's own reading of this EXIF orientation turns upright."""
    for stored in (UPRIGHT, *map(UPRIGHT.transpose, Image.Transpose)):
        file = io.BytesIO(encode_picture(stored, exif=oriented(orientation)))
        if np.array_equal(ImageOps.exif_transpose(Image.open(file)), UPRIGHT):
            return stored
    raise AssertionError(orientation)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_each_format_comes_upright(kind, orientation):
    assert_upright(encode_picture(unrotated(orientation), kind, exif=oriented(orientation).tobytes()))


@pytest.mark.parametrize(
    ("mode", "kind"), [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("P", "GIF"), ("RGBA", "WEBP")]
)
def test_other_colour_modes_become_rgb(mode, kind):
    assert_upright(encode_picture(UPRIGHT.convert(mode), kind))


@pytest.mark.parametrize(("mode", "options"), [("RGBA", {}), ("LA", {}), ("P", {"transparency": 0})])
def test_what_is_transparent_is_white(mode, options):
    assert read_picture(encode_picture(Image.new(mode, (9, 9)), **options), 9).getpixel((4, 4)) == (
        255,
        255,
        255,
    )


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_sixteen_bits_are_scaled_and_not_clipped(kind):
    assert read_picture(encode_picture(np.full((9, 9), 0x4040, np.uint16), kind), 9).getpixel((4, 4)) == (
        64,
        64,
        64,
    )


def test_a_colour_profile_is_applied_and_a_damaged_one_is_not():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"xXYZ").replace(b"bXYZ", b"rXYZ").replace(b"xXYZ", b"bXYZ")
    assert read_picture(encode_picture(solid_colour("red"), icc_profile=swapped), 9).getpixel((4, 4))[2] > 250
    assert read_picture(encode_picture(solid_colour("red"), icc_profile=b"damaged"), 9).getpixel((4, 4)) == (
        255,
        0,
        0,
    )


def dng(preview, orientation):
    """Build a TIFF whose first picture is the preview, and whose sub-picture is the sensor's mosaic."""

    def directory(entries):
        packed = (
            struct.pack("<HHII", tag, kind, count, value) for tag, (kind, count, value) in sorted(entries)
        )
        return struct.pack("<H", len(entries)) + b"".join(packed) + bytes(4)

    def short(**values):
        return [(int(tag[1:]), (3, 1, value)) for tag, value in values.items()]

    def strip(offset, size):
        return [(273, (4, 1, offset)), (279, (4, 1, size))]

    mosaic, jpeg = bytes(2 * 256 * 256), encode_picture(preview, "JPEG")
    first = short(
        t254=1, t256=preview.width, t257=preview.height, t258=8, t259=7, t262=6, t274=orientation, t277=3
    )
    first += [*strip(1024 + len(mosaic), len(jpeg)), (330, (4, 1, 512)), (50706, (1, 4, 0x0401))]
    first += [(271, (2, 4, 0x616D43)), (272, (2, 4, 0x656E4F))]
    second = short(t254=0, t256=256, t257=256, t258=16, t259=1, t262=32803, t277=1) + strip(1024, len(mosaic))
    second += [(33421, (3, 2, 0x20002)), (33422, (1, 4, 0x02010100))]
    return (
        (b"II*\0\x08\0\0\0" + directory(first)).ljust(512, b"\0")
        + directory(second).ljust(512, b"\0")
        + mosaic
        + jpeg
    )


@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
def test_a_raw_file_gives_its_preview(orientation):
    assert_upright(dng(unrotated(orientation), orientation))


def png_header(side):
    chunks = (b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0), b"IDAT")
    framed = (
        struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


@pytest.mark.parametrize(
    ("media", "problem"),
    [
        (b"words", "not a picture"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not a picture"),
        (encode_picture(UPRIGHT)[:-60], "damaged"),
        (png_header(12_500), "more than 150 megapixels"),
        (png_header(60_000), "more than 150 megapixels"),
        ("nowhere.jpg", "cannot be opened"),
        ("nul\0.jpg", "cannot be opened"),
        ("https://example.invalid/a.jpg", "never fetched"),
    ],
    ids=lambda value: ascii(value)[:24],
)
@pytest.mark.filterwarnings("ignore:Image size")
def test_a_bad_file_says_what_is_wrong(media, problem):
    with pytest.raises(UnreadableError, match=problem):
        read_picture(media, 32)


def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "a.jpg")
    with pytest.raises(UnreadableError, match="not a file"):
        hash_media(str(tmp_path / "a.jpg"))
