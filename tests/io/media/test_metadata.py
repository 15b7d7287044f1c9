"""exiftool writes what we read, and reads what we write."""

import json
import shutil
import subprocess

import pytest

from tagwright.io.media.xmp import add_keywords
from tagwright.io.read import read_posts
from tests.io.media.test_pictures import UPRIGHT, dng
from tests.media import encode_picture, encode_recording, solid_colour

KEYWORDS = ("Zürich", "cats, dogs & <more>", "緑茶")
# Model-written, in the manner of a RAW developer's.
DEVELOPED = """<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
  <!-- kept -->
  <rdf:Description rdf:about="" xmlns:xmp="http://ns.adobe.com/xap/1.0/"
    xmlns:dc="http://purl.org/dc/elements/1.1/"
    xmlns:crs="http://ns.adobe.com/camera-raw-settings/1.0/"
    xmlns:lr="http://ns.adobe.com/lightroom/1.0/"
    xmp:Rating="4" xmp:Label="two&#xA;lines" crs:Exposure2012="+0.35">
   <crs:ToneCurvePV2012><rdf:Seq><rdf:li>0, 0</rdf:li><rdf:li>99, 99</rdf:li></rdf:Seq></crs:ToneCurvePV2012>
   {}
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>
<?xpacket end="w"?>"""
SUBJECT = "<dc:subject><rdf:Bag><rdf:li>Alps</rdf:li></rdf:Bag></dc:subject>"
PATHS = "<lr:hierarchicalSubject><rdf:Bag><rdf:li>Places|Alps</rdf:li></rdf:Bag></lr:hierarchicalSubject>"


@pytest.fixture(scope="module")
def exiftool():
    if not shutil.which("exiftool"):
        pytest.skip("exiftool is not on the PATH")
    return lambda *arguments: subprocess.check_output(["exiftool", "-q", *map(str, arguments)])


def read_xmp(exiftool, path):
    (found,) = json.loads(exiftool("-json", "-XMP:all", "-Warning", path))
    return found


def test_embedded_keywords_are_read_from_each_format(exiftool, tmp_path):
    kinds = {"jpg": "JPEG", "png": "PNG", "webp": "WEBP", "tif": "TIFF", "heic": "HEIF", "gif": "GIF"}
    files = {suffix: encode_picture(solid_colour("red", (64, 64)), kind) for suffix, kind in kinds.items()}
    files |= {"mp4": encode_recording([solid_colour("red")], kind="mp4"), "dng": dng(UPRIGHT, 1)}
    for suffix, contents in files.items():
        (tmp_path / f"a.{suffix}").write_bytes(contents)
    written = [f"-XMP-dc:Subject={each}" for each in KEYWORDS]
    exiftool("-m", "-overwrite_original", *written, "-XMP-dc:Title=Lake", "-XMP-dc:Creator=u1", tmp_path)
    posts = read_posts(tmp_path)
    assert dict(zip(posts.strings("id"), posts.tag_lists(), strict=True)) == {
        f"a.{each}": KEYWORDS for each in files
    }
    assert {*posts.strings("title"), *posts.strings("user")} == {"Lake", "u1"}
    assert list(filter(None, posts.media("video"))) == [str(tmp_path / "a.mp4")]


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
@pytest.mark.parametrize("charset", ["UTF8", "Latin"])
def test_iptc_and_exif_are_read_in_either_charset(exiftool, tmp_path, name, charset):
    (tmp_path / name).write_bytes(encode_picture(solid_colour("red"), "JPEG" if name == "a.jpg" else "TIFF"))
    written = ["-IPTC:Keywords=Zürich", "-IPTC:Keywords=lake", "-EXIF:DateTimeOriginal=1970:01:02 00:00:00"]
    exiftool("-overwrite_original", "-charset", f"iptc={charset}", *written, "-EXIF:Artist=ü1", tmp_path)
    posts = read_posts(tmp_path)
    assert (posts.tag_lists(), posts.strings("user"), [*posts.times()]) == (
        [("Zürich", "lake")],
        ["ü1"],
        [86_400],
    )


@pytest.mark.parametrize("name", ["a.xmp", "a.JPG.xmp", "a.XMP"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_sidecar_is_found_under_each_name(tmp_path, name, encoding):
    (tmp_path / "trip").mkdir()
    (tmp_path / "trip" / "a.JPG").write_bytes(encode_picture(solid_colour("red"), "JPEG"))
    (tmp_path / "trip" / name).write_text(DEVELOPED.format(PATHS), encoding)
    posts = read_posts(tmp_path)
    assert (posts.strings("id"), posts.tag_lists()) == (["trip/a.JPG"], [("Alps",)])


def test_broken_files_are_named_and_counted_and_keep_their_rows(tmp_path, caplog):
    (tmp_path / "a.jpg").write_bytes(b"")
    (tmp_path / "a.xmp").write_text(DEVELOPED.format(SUBJECT))
    (tmp_path / "b.png").write_bytes(encode_picture(solid_colour("red")))
    (tmp_path / "b.xmp").write_text('<!DOCTYPE x [<!ENTITY e SYSTEM "a.xmp">]><x>&e;</x>')
    assert read_posts(tmp_path).tag_lists() == [("Alps",), ()]
    assert all(
        part in caplog.text for part in ("a.jpg is not a picture", "b.xmp has XML that is not", "2 files")
    )


@pytest.mark.parametrize(("original", "sidecar"), [("a.jpg", "a.jpg.xmp"), ("a.NEF", "a.xmp")])
def test_a_new_sidecar_is_valid_and_gets_the_originals_keywords_too(exiftool, tmp_path, original, sidecar):
    assert add_keywords(tmp_path / original, ["own"], [*KEYWORDS, "no\x00XML"])
    assert read_xmp(exiftool, tmp_path / sidecar)["Subject"] == ["own", *KEYWORDS]
    assert exiftool("-validate", "-s3", tmp_path / sidecar).strip() == b"OK"


@pytest.mark.parametrize("before", ["", SUBJECT, PATHS, SUBJECT + PATHS, "<dc:subject>Alps</dc:subject>"])
def test_a_sidecar_keeps_all_that_it_held(exiftool, tmp_path, before):
    sidecar = tmp_path / "a.xmp"
    sidecar.write_text(DEVELOPED.format(before), "utf-8")
    expected = read_xmp(exiftool, sidecar) | {"Subject": ["Alps" if before else "alps", "snow"]}
    if PATHS in before:
        expected["HierarchicalSubject"] = ["Places|Alps", "snow"]
    assert add_keywords(tmp_path / "a.jpg", [], ["alps", "snow"])
    assert read_xmp(exiftool, sidecar) == expected
    after = sidecar.read_bytes()
    assert all(part in after for part in (b"<!-- kept -->", b'<?xpacket end="w"?>'))
    assert not add_keywords(tmp_path / "a.jpg", [], ["SNOW"])
    assert ([*tmp_path.iterdir()], sidecar.read_bytes()) == ([sidecar], after)


def test_a_raw_file_has_its_time_and_user_from_exif(exiftool, tmp_path):
    (tmp_path / "a.DNG").write_bytes(dng(UPRIGHT, 1))
    written = ["-EXIF:DateTimeOriginal=1970:01:02 00:00:00", "-EXIF:Artist=u1"]
    exiftool("-m", "-overwrite_original", *written, tmp_path)
    posts = read_posts(tmp_path)
    assert (posts.strings("user"), [*posts.times()]) == (["u1"], [86_400])


def test_damaged_xmp_leaves_the_iptc_keywords(exiftool, tmp_path, caplog):
    (picture := tmp_path / "a.jpg").write_bytes(encode_picture(solid_colour("red"), "JPEG"))
    exiftool("-overwrite_original", "-IPTC:Keywords=lake", "-XMP-dc:Title=Lake", picture)
    picture.write_bytes(picture.read_bytes().replace(b"</dc:title>", b"</dc:other>"))
    assert read_posts(tmp_path).tag_lists() == [("lake",)]
    assert "a.jpg has XMP that is not well formed" in caplog.text


def test_hidden_files_thumbnails_and_recycle_bins_are_not_posts(tmp_path):
    for name in ("data:a.png", "._a.png", "@eaDir/a.png/THUMB.png", "$RECYCLE.BIN/b.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(encode_picture(solid_colour("red")))
    assert read_posts(tmp_path).media("image") == [str(tmp_path / "data:a.png")]


def test_a_keyword_that_was_taken_off_in_the_sidecar_stays_off(exiftool, tmp_path):
    (tmp_path / "a.xmp").write_text(DEVELOPED.format(SUBJECT), "utf-8")
    assert not add_keywords(tmp_path / "a.jpg", ["Alps", "wrong"], ["Alps"])
    assert add_keywords(tmp_path / "a.jpg", ["Alps", "wrong"], ["snow"])
    assert read_xmp(exiftool, tmp_path / "a.xmp")["Subject"] == ["Alps", "snow"]


def test_a_jpeg_does_not_write_to_the_sidecar_of_a_raw_file_with_its_name(exiftool, tmp_path):
    for name in ("a.CR2", "a.JPG"):
        (tmp_path / name).touch()
        assert add_keywords(tmp_path / name, [], [name])
    held = [read_xmp(exiftool, tmp_path / name)["Subject"] for name in ("a.xmp", "a.JPG.xmp")]
    assert held == ["a.CR2", "a.JPG"]
