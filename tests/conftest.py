import json
from pathlib import Path

import pytest

import tagwright

ROOT = Path(__file__).resolve().parent.parent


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
def cooking_model(examples, tmp_path_factory) -> Path:
    """A label tree's file, which no test may change."""
    path = tmp_path_factory.mktemp("models") / "cooking.model"
    tagwright.train(examples / "cooking.jsonl", "label-tree").save(path)
    return path
