import pytest

import tagwright
from tests.encoders import tiny_encoder
from tests.every_method import quick


@pytest.mark.parametrize("name", ["auto", "galaxc", "user-memory"])
def test_a_model_with_an_encoder_is_served_and_no_query_reaches_the_disk(
    name, posts_for_any_method, connect, cache, tmp_path
):
    tagger = tagwright.train(
        posts_for_any_method, name, encoder=tiny_encoder(), settings=quick(name), threads=1
    )
    tagger.save(tmp_path / "a.model")
    (kept,) = (cache / "vectors").glob("*.sqlite")
    before, client = kept.read_bytes(), connect(tmp_path / "a.model")
    posts = [{"text": "My sourdough loaf is flat", "user": "user 1"}, {"text": "Sour espresso"}]
    results = client.post("/suggest-batch", json={"posts": posts}).json()["results"]
    explained = client.post("/suggest", json=posts[0] | {"explain": True}).json()
    assert kept.read_bytes() == before
    expected = [[hit.tag for hit in hits] for hits in tagger.suggest_many(posts)]
    assert [[hit["tag"] for hit in each["tags"]] for each in (*results, explained)] == [
        *expected,
        expected[0],
    ]
