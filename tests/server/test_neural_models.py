import pytest

import tagwright
from tests.encoders import tiny_encoder
from tests.every_method import quick


def read_files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["auto", "galaxc", "user-memory"])
def test_a_model_with_an_encoder_is_served_and_no_query_reaches_the_disk(
    name, posts_for_any_method, connect, cache, tmp_path
):
    tagger = tagwright.train(
        posts_for_any_method, name, encoder=tiny_encoder(), settings=quick(name), threads=1
    )
    tagger.save(tmp_path / "a.model")
    before, client = read_files(cache), connect(tmp_path / "a.model")
    posts = [{"text": "My sourdough loaf is flat", "user": "user 1"}, {"text": "Sour espresso"}]
    results = client.post("/suggest-batch", json={"posts": posts}).json()["results"]
    explained = client.post("/suggest", json=posts[0] | {"explain": True}).json()
    assert read_files(cache) == before
    expected = [[hit.tag for hit in hits] for hits in tagger.suggest_many(posts)]
    served = [[hit["tag"] for hit in result["tags"]] for result in (*results, explained)]
    assert served == [*expected, expected[0]]
    assert read_files(cache) != before  # The same posts are cached outside the server.
