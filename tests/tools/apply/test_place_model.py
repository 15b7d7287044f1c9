import json
from pathlib import Path
from unittest.mock import Mock

import tagwright
from tagwright.io.read import read_posts
from tagwright.io.schema import ReadOptions
from tagwright.tools.apply import place_model


def test_a_guarded_run_keeps_the_better_model_and_trains_on_bad_posts_once(
    examples, cache, monkeypatch, caplog
):
    train = Mock(side_effect=lambda posts, **options: tagwright.train(posts, "label-tree", **options))
    monkeypatch.setattr(place_model, "train", train)
    good = list(map(json.loads, (examples / "cooking.jsonl").read_text().splitlines()))
    bad = [post | {"tags": good[at * at % 79]["tags"]} for at, post in enumerate(good)]

    def find(posts, **options):
        caplog.clear()
        table = read_posts(posts, ReadOptions())
        tagger = place_model.find_model(Path("notes"), table, None, ReadOptions(), **options)
        return tagger.suggest("My espresso tastes sour")

    first = find(good[:70], guarded=True)
    grown = find(good, guarded=True)
    assert grown != first
    for _ in range(2):
        assert find(bad, guarded=True) == grown
        (warning,) = caplog.messages
        assert "% before, " in warning
        assert "--allow-worse" in warning
    assert find(good, guarded=True) == grown
    assert train.call_count == 3

    replaced = find(bad)
    assert replaced != grown
    assert find(bad, guarded=True) == replaced
    assert [path.suffix for path in (cache / "places").iterdir()] == [".model"]
