import shutil
from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient

import tagwright
from benchmarks.serving import Server
from tagwright.server.app import create_app
from tagwright.server.settings import ServerSettings, name_models
from tests.every_method import with_media
from tests.media import tiny_vision_encoder


@pytest.fixture
def model(cooking_model, tmp_path):
    """A copy of the model that the test may change, with a feedback log of its own."""
    return shutil.copy(cooking_model, tmp_path / "cooking.model")


@pytest.fixture(scope="session")
def other_model(tmp_path_factory):
    posts = [{"text": "flat loaf", "tags": ["Brot"]}, {"text": "sour espresso", "tags": ["Kaffee"]}]
    path = tmp_path_factory.mktemp("models") / "german.model"
    tagwright.train(posts * 5, "label-tree").save(path)
    return path


@pytest.fixture
def connect(model):
    """Make a client of the application in this process. Nothing listens, whatever the `host`.

    The client sends the token, `sesame`, unless it is `anonymous`.
    """
    with ExitStack() as stack:

        def call(*paths, anonymous=False, **settings):
            models = name_models(paths or [model])
            app = create_app(ServerSettings(models, **{"token": "sesame"} | settings), copies=models)
            headers = {} if anonymous else {"Authorization": "Bearer sesame"}
            return stack.enter_context(TestClient(app, "http://127.0.0.1:8000", headers=headers))

        yield call


@pytest.fixture
def client(connect):
    return connect()


@pytest.fixture(scope="session")
def problem():
    """Check that a reply is an error with this status, and return its `detail`."""

    def detail(reply, status):
        assert (reply.status_code, reply.headers["content-type"]) == (status, "application/problem+json")
        assert reply.json().keys() == {"type", "title", "status", "detail"}
        assert reply.json()["status"] == status
        return reply.json()["detail"]

    return detail


@pytest.fixture(scope="module")
def server(cooking_model, tmp_path_factory):
    """A real server process, which the tests of one file share."""
    with Server(shutil.copy(cooking_model, tmp_path_factory.mktemp("served"))) as running:
        yield running


@pytest.fixture(scope="session")
def media_model(tmp_path_factory):
    posts = with_media([{"tags": [tag]} for tag in ("lake", "forest", "city")] * 3)
    path = tmp_path_factory.mktemp("models") / "media.model"
    tagwright.train(posts, settings={"vision_encoder": tiny_vision_encoder()}).save(path)
    return path
