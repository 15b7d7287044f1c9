"""The pretrained rankers, and what they give a collection that they never saw."""

import gzip
import json
import random
from pathlib import Path

import numpy as np
import pytest

import tagwright
from tagwright.methods import pretrained
from tagwright.methods.auto.prior import PRIOR
from tagwright.methods.auto.ranker import Ranker
from tagwright.methods.auto.settings import AutoSettings
from tests.methods.ranker_columns import feature_names

ROBOTICS = Path(__file__).parents[4] / "shared" / "data" / "se-robotics" / "train.jsonl.gz"


def test_the_pretrained_files_are_small_and_hold_only_numbers_and_the_names_of_features():
    files = list(pretrained.FOLDER.glob("*.npz"))
    assert len(files) == 3
    assert sum(path.stat().st_size for path in files) < 2e6
    for path in files:
        with np.load(path, allow_pickle=False) as arrays:
            assert all(arrays[name].dtype.kind in "biuf" for name in arrays)
            assert all("columns" in name for name in arrays if arrays[name].dtype == np.uint8)


def test_the_prior_reads_only_features_that_the_sources_still_offer():
    columns = {
        name for stage in pretrained.load_pretrained(PRIOR, Ranker).stages for name in stage.column_names
    }
    by_source = [name.split(": ") for name in columns if name.split(": ")[0] in AutoSettings().source_names()]
    assert len(by_source) > 50
    assert [(source, name) for source, name in by_source if name not in feature_names(source)] == []


def test_a_saved_model_keeps_its_own_copy_of_the_prior(tmp_path, monkeypatch):
    tagger = tagwright.train(vocabulary=["bread", "coffee"])
    tagger.save(tmp_path / "a.model")
    monkeypatch.setattr(pretrained, "FOLDER", tmp_path / "gone")
    assert tagwright.load(tmp_path / "a.model").suggest("flat bread") == tagger.suggest("flat bread") != []


def test_an_items_tags_count_even_with_too_few_posts_to_learn_that_they_do(examples):
    posts = [json.loads(line) for line in (examples / "cooking.jsonl").read_text().splitlines()[::8]]
    tagger = tagwright.train([post | {"item": str(at)} for at, post in enumerate(posts)])
    assert all(tagger.suggest(item=str(at))[0].tag in post["tags"] for at, post in enumerate(posts))


@pytest.mark.skipif(not ROBOTICS.exists(), reason="it needs ../shared/data")
def test_more_posts_help_from_the_first_whether_trained_on_or_fed_back():
    posts = [json.loads(line) for line in gzip.decompress(ROBOTICS.read_bytes()).splitlines()]
    random.Random(0).shuffle(posts)
    names, judged = sorted({tag for post in posts for tag in post["tags"]}), posts[-400:]
    learner, n_learnt = tagwright.train(vocabulary=names), 0
    curve = [learner.evaluate(judged)["nDCG@5"]]
    for size in (10, 100):
        for post in posts[n_learnt:size]:
            learner.learn(post, post["tags"])
        n_learnt, trained = size, tagwright.train(posts[:size], vocabulary=names)
        curve.append(trained.evaluate(judged)["nDCG@5"])
        assert learner.evaluate(judged)["nDCG@5"] > curve[-1] - 0.03
    assert 0.5 < curve[0] < curve[1] + 0.01 < curve[2] - 0.02
    # With so few posts, a seed moves the effect of a known tag by about a point.
    others = (tagwright.train(posts[:100], vocabulary=names, seed=seed) for seed in (1, 2))
    revealed = [tagger.evaluate(judged, reveal=1) for tagger in (trained, *others)]
    assert np.mean([each["R@5"] - each["cold R@5"] for each in revealed]) > -0.01
