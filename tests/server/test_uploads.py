import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import tagwright
from tagwright.engine.learn import read_feedback
from tagwright.features.media import vocabulary_view
from tagwright.server import schemas
from tests.documents import make_docx, make_pdf
from tests.media import KNOWN_TAGS, media_for, tiny_image_text_encoder
from tests.speech import ESPRESSO, SENTENCES, record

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


def test_a_vocabulary_loads_its_encoder_for_the_first_upload_and_holds_up_no_text(
    connect, tmp_path, monkeypatch
):
    monkeypatch.setattr(vocabulary_view, "DEFAULT_IMAGE_TEXT_ENCODER", tiny_image_text_encoder())
    tagwright.train(vocabulary=[{"tag": tag} for tag in KNOWN_TAGS]).save(tmp_path / "words.model")
    waiting, may_load, load = threading.Semaphore(0), threading.Event(), vocabulary_view.DeferredEncoding.load

    def load_slowly(self, runtime):
        waiting.release()
        assert may_load.wait(60)
        return load(self, runtime)

    monkeypatch.setattr(vocabulary_view.DeferredEncoding, "load", load_slowly)
    client, files = connect(tmp_path / "words.model"), {"image": ("a.png", LAKE["image"])}
    with ThreadPoolExecutor(2) as pool:
        uploads = [pool.submit(client.post, "/suggest", files=files) for _ in range(2)]
        assert all(waiting.acquire(timeout=60) for _ in uploads)
        explained = client.post("/suggest", json={"text": "In the city", "explain": True})
        may_load.set()
    assert explained.json()["tags"][0]["tag"] == "city"
    assert [upload.result().json()["tags"][0]["tag"] for upload in uploads] == ["lake"] * 2


def test_a_document_is_read_as_the_posts_title_and_text(connect, problem):
    client = connect()

    def upload(content, **fields):
        return client.post("/suggest", files={"document": ("a", content)}, data=fields)

    expected = client.post("/suggest", json={"title": "Rye", "text": "flat loaf"}).json()
    assert upload(make_pdf("flat loaf", title="Rye")).json() == expected
    assert upload(make_docx("flat loaf", title="Coffee"), title="Rye").json() == expected
    assert upload(b"loaf", title="Rye", text="flat").json() == expected
    assert "may be a scan" in problem(upload(make_pdf("")), 422)
    assert "is not a PDF, Word" in problem(upload(LAKE["image"]), 422)
    assert "more than 1,000,000 characters" in problem(upload(b"a" * 1_000_001), 422)


def test_a_vector_is_taken_in_json_in_a_form_and_in_feedback(connect, problem, tmp_path):
    posts = [{"vector": [1, 0.1], "tags": ["bread"]}, {"vector": [0.1, 1], "tags": ["coffee"]}]
    tagwright.train(posts, "vector-classifier").save(tmp_path / "vectors.model")
    client, post = connect(tmp_path / "vectors.model"), {"vector": [0, 2.5]}
    replies = (
        client.post("/suggest", json=post).json(),
        client.post("/suggest", data=post, files={"image": ("", b"")}).json(),
        *client.post("/suggest-batch", json={"posts": [post]}).json()["results"],
    )
    assert [reply["tags"][0]["tag"] for reply in replies] == ["coffee"] * 3
    assert client.post("/feedback", json=post | {"accepted": ["tea"]}).is_success
    assert read_feedback(tmp_path / "vectors.model")[0]["vector"] == post["vector"]
    for route, more in (("/suggest", {}), ("/feedback", {"accepted": ["tea"]})):
        assert "3 numbers" in problem(client.post(route, json={"vector": [1, 2, 3], **more}), 422)


def test_a_model_of_text_tags_the_start_of_a_recording_and_keeps_nothing(
    connect, problem, speech, cache, monkeypatch
):
    monkeypatch.setattr("tagwright.server.routes._MAX_ANONYMOUS_SPEECH_SECONDS", 1)
    client = connect(anonymous=True)
    reply = client.post("/suggest", files={"audio": ("a.mka", record(ESPRESSO, seconds=2))})
    assert reply.json() == client.post("/suggest", json={"text": SENTENCES[ESPRESSO]}).json()
    connect().post("/suggest", files={"audio": ("a.mka", record(ESPRESSO, seconds=2))})
    assert speech.heard == pytest.approx([1, 2], abs=0.1)
    silent = client.post("/suggest", files={"video": ("a.mkv", record(0, clip=True))})
    assert "no speech was found in the video; send a text" in problem(silent, 422)
    assert "the audio is not a clip" in problem(client.post("/suggest", files={"audio": ("a", b"a")}), 422)
    assert not cache.exists()
