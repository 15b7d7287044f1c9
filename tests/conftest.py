import json
from pathlib import Path

import pytest

import tagwright
from tests.every_method import needs_hierarchy, quick, threads_for, with_media

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session", autouse=True)
def _apart_from_the_users_caches(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture
def cache(tmp_path, monkeypatch) -> Path:
    """An empty one."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "tagwright"


@pytest.fixture(scope="session")
def shared_data() -> Path:
    """The folder of real data sets, which is not part of the repository."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"the real data sets are not at {folder}")
    return folder


@pytest.fixture(scope="session")
def examples() -> Path:
    return ROOT / "examples"


@pytest.fixture(scope="session")
def posts_for_any_method(examples) -> list[dict]:
    posts = map(json.loads, (examples / "cooking.jsonl").read_text().splitlines())
    return [post | {"user": f"user {at % 5}", "lang": "en"} for at, post in enumerate(posts)]


@pytest.fixture(scope="session")
def train_any_method(posts_for_any_method):
    def train(name):
        vocabulary = [{"tag": "sourdough", "parents": ["bread"]}] if needs_hierarchy(name) else None
        options = {"vocabulary": vocabulary, "settings": quick(name), "threads": threads_for(name)}
        return tagwright.train(with_media(posts_for_any_method, name), name, **options)

    return train


@pytest.fixture(scope="session")
def cooking_model(examples, tmp_path_factory) -> Path:
    """A label tree's file, which no test may change."""
    path = tmp_path_factory.mktemp("models") / "cooking.model"
    tagwright.train(examples / "cooking.jsonl", "label-tree").save(path)
    return path


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a file, and return its path."""

    def save(content, name="posts.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def speech(cache, monkeypatch):
    """A stand-in for Whisper, which understands the recordings of `tests.speech.record`."""
    from tests.speech import StandIn

    return StandIn(monkeypatch)
