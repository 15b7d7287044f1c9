import pytest

import tagwright
from tagwright.server import schemas
from tests.media import media_for

LAKE = media_for("lake")


@pytest.fixture
def client(connect, media_model):
    return connect(media_model)


@pytest.mark.parametrize(("field", "file"), [("image", "image"), ("video", "video"), ("audio", "video")])
def test_an_upload_gets_what_the_library_gives(client, media_model, cache, field, file):
    fields = {
        "id": "7",
        "k": "2",
        "exclude": ["city", "no such tag"],
        "title": "",
        "explain": "false",
        "csrf": "a",
    }
    reply = client.post("/suggest", data=fields, files={field: ("../city.txt", LAKE[file])}).json()
    hits = tagwright.load(media_model).suggest(**{field: LAKE[file]}, k=2, exclude=fields["exclude"])
    assert reply == {"id": "7", "tags": [{"tag": tag, "score": score} for tag, score in hits]}
    assert hits[0].tag == "lake"
    assert not cache.exists()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"image": ("a.jpg", b"words")}, "the image is not a picture"),
        ({"video": ("a.m3u8", b"#EXTM3U\n#EXTINF:3,\na.ts\n")}, "the video is not a clip"),
        ({"image": ("a.jpg", b"")}, "the image is empty"),
        ({"image": (None, "a.png")}, "no path or URL"),
        ({"photo": ("a.png", LAKE["image"])}, "under the name image"),
        ([("image", ("a.png", LAKE["image"]))] * 2, "each file once"),
        ({"k": (None, "many")}, "k: "),
        ({"image": ("a.png", LAKE["image"]), "treshold": (None, "0.5")}, "did you mean 'threshold'?"),
    ],
)
def test_a_bad_upload_is_refused(client, problem, files, message):
    assert message in problem(client.post("/suggest", files=files), 422)


def test_only_uploads_have_the_higher_limit(client, problem, monkeypatch):
    monkeypatch.setattr(schemas, "MAX_BODY_BYTES", 100)
    files = {"image": ("a.png", LAKE["image"])}
    assert client.post("/suggest", files=files).status_code == 200
    assert "100 bytes" in problem(client.post("/feedback", files=files), 413)
    monkeypatch.setattr(schemas, "MAX_UPLOAD_BYTES", 200)
    assert "200 bytes" in problem(client.post("/suggest", files=files), 413)


def test_a_file_alone_is_refused_by_a_model_that_cannot_read_it(connect, problem):
    client, files = connect(), {"image": ("a.png", LAKE["image"])}
    assert "learnt from no image; send a text" in problem(client.post("/suggest", files=files), 422)
    assert client.post("/suggest", files=files, data={"text": "flat loaf"}).status_code == 200
