import asyncio

import pytest

import tagwright
from tagwright.server.batching import Batcher
from tagwright.tagger import suggest_together

POSTS = [
    {"text": "My sourdough <b>loaf</b> is flat", "known": ["bread"]},
    {"title": "Sour espresso", "user": "u7", "time": "2024-01-31"},
    {"text": ""},
]


@pytest.fixture
def suggest_at_once(cooking_model, monkeypatch):
    """Return a tagger, and a call that gives simultaneous requests' results and their batches' sizes."""
    tagger, sizes = tagwright.load(cooking_model), []
    monkeypatch.setattr(
        "tagwright.server.batching.suggest_together",
        lambda own, posts, **options: sizes.append(len(posts)) or suggest_together(own, posts, **options),
    )

    async def send(*requests):
        batcher = Batcher()
        calls = (batcher.suggest(tagger, post, options) for post, options in requests)
        return await asyncio.gather(*calls, return_exceptions=True)

    return tagger, lambda *requests: (asyncio.run(send(*requests)), sizes)


def test_requests_with_the_same_options_share_a_batch_and_get_their_own_tags(suggest_at_once):
    tagger, send = suggest_at_once
    requests = [*((post, {"k": 3}) for post in POSTS), (POSTS[0], {"k": 3, "exclude": ["sourdough"]})]
    assert send(*requests) == ([tagger.suggest(**post, **options) for post, options in requests], [3])


def test_a_faulty_post_fails_alone(suggest_at_once):
    tagger, send = suggest_at_once
    (good, bad), _ = send((POSTS[0], {}), ({"time": "soon"}, {}))
    assert good == tagger.suggest(**POSTS[0])
    assert isinstance(bad, tagwright.DataError)


def test_a_request_that_is_read_while_another_is_parsed_joins_its_batch(cooking_model, monkeypatch):
    tagger, batcher = tagwright.load(cooking_model), Batcher()
    monkeypatch.setattr("tagwright.server.batching.suggest_together", lambda _, posts: [len(posts)] * 9)

    async def send_after(n_turns):
        for _ in range(n_turns):
            await asyncio.sleep(0)
        return await batcher.suggest(tagger, POSTS[0], {})

    async def send():
        return await asyncio.gather(*map(send_after, (0, 1, 5)))

    assert asyncio.run(send()) == [2, 2, tagger.suggest(**POSTS[0])]
