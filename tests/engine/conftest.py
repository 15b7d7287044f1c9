import json
import random
import shutil

import pytest

import tagwright


@pytest.fixture(scope="session")
def tagger(cooking_model):
    return tagwright.load(cooking_model)


@pytest.fixture
def posts(examples):
    return list(map(json.loads, (examples / "cooking.jsonl").read_text().splitlines()))


def invented(count, seed):
    """A topic shows in the words, most of the time; a partner goes with one flavour; a user has a habit."""
    draw = random.Random(seed)
    for number in range(count):
        topic, flavour, user = draw.randrange(8), draw.randrange(6), draw.randrange(10)
        words = [f"filler{draw.randrange(50)}" for _ in range(8)]
        words += [f"cue{topic if draw.random() < 0.8 else draw.randrange(8)}"]
        tags = [f"topic-{topic}", f"flavour-{flavour}", f"partner-{flavour}", f"habit-{user}"]
        yield {"id": f"p{number}", "text": " ".join(words), "user": f"u{user}", "tags": tags}


@pytest.fixture(scope="session")
def auto():
    """With enough posts for a ranker."""
    return tagwright.train(invented(1200, seed=0), "auto")


@pytest.fixture
def unseen():
    return list(invented(400, seed=1))


@pytest.fixture
def path(cooking_model, tmp_path):
    """A model that the test may teach."""
    return shutil.copy(cooking_model, tmp_path / "own.model")


@pytest.fixture
def learner(path):
    return tagwright.load(path)
