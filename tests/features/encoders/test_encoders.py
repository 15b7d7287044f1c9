import json
import shutil
import sqlite3
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import tagwright
from tagwright import SettingsError
from tagwright.core.runtime import Runtime
from tagwright.engine.retraining import retrain
from tagwright.features.encoders import fitting, transformer
from tagwright.features.encoders.choice import EncoderChoice
from tagwright.features.encoders.texts import post_texts
from tagwright.features.encoders.transformer import Transformer
from tagwright.features.views import Plan, training_set
from tagwright.methods.published.neural.trainer import Split
from tagwright.methods.settings import stat_files
from tests.encoders import tiny_encoder, write_encoder
from tests.methods.corpus import encode, fit, posts_of, rank, synthetic_posts

POSTS = posts_of(
    {"title": "Flat loaf", "text": "It will not rise", "tags": ("bread",)},
    {"text": "sour espresso " * 100, "tags": ("food-safety",)},
    {"tags": ("bread",)},
)
MANY = synthetic_posts(400, topics=10)


def dense_of(posts, folder, threads=1, **choice):
    plan = Plan(("dense",), EncoderChoice(str(folder), **choice))
    return training_set(posts, [], plan, Runtime(threads))[1].views["dense"]


@pytest.fixture
def encoded(monkeypatch):
    """The sizes of the batches that have gone through a transformer."""
    sizes, forward = [], Transformer.forward
    monkeypatch.setattr(
        Transformer, "forward", lambda self, ids, *rest: sizes.append(len(ids)) or forward(self, ids, *rest)
    )
    return sizes


@pytest.mark.parametrize("pooling", ["mean", "cls", "max"])
def test_the_pooling_and_the_prefixes_are_those_of_its_files(pooling, tmp_path):
    from sentence_transformers import SentenceTransformer

    prompts = {"query": "query: ", "document": "passage: "}
    folder = write_encoder(tmp_path, "flat loaf bread sour espresso", 32, pooling=pooling, prompts=prompts)
    dense, theirs = dense_of(POSTS, folder), SentenceTransformer(folder, device="cpu")
    posts = theirs.encode_query(post_texts(POSTS)[:2], normalize_embeddings=True)
    tags = theirs.encode_document(["bread", "food safety"], normalize_embeddings=True)
    assert dense.posts[:2] == pytest.approx(posts, abs=0.01)
    assert dense.tags == pytest.approx(tags, abs=0.01)
    assert not dense.posts[2].any()


def test_an_interrupted_run_resumes_and_says_so_beforehand(cache, encoded, monkeypatch, caplog):
    monkeypatch.setattr("tagwright.core.runtime.MIN_ETA_SECONDS", 0)
    monkeypatch.setitem(transformer._TOKENS_PER_BATCH, "cpu", 100)
    forward = Transformer.forward
    with monkeypatch.context() as patch:
        patch.setattr(Transformer, "forward", lambda *given: forward(*given) if len(encoded) < 30 else 1 / 0)
        with pytest.raises(ZeroDivisionError):
            dense_of(MANY, tiny_encoder())
    assert "Encoding 400 posts will take about" in caplog.text
    done = sum(encoded) - 1  # One was the signature.
    encoded.clear()
    resumed = dense_of(MANY, tiny_encoder())
    assert sum(encoded) == 1 + len(MANY) - done + len(resumed.tags)
    shutil.rmtree(cache)
    assert np.array_equal(dense_of(MANY, tiny_encoder(), threads=2).posts, resumed.posts)


def test_the_cache_goes_by_content_and_not_by_names(cache, encoded, tmp_path):
    first = dense_of(POSTS, write_encoder(tmp_path / "a", "flat loaf", 16))
    encoded.clear()
    dense_of(POSTS.take([1, 0]), shutil.copytree(tmp_path / "a", tmp_path / "b"))
    assert sum(encoded) == 1
    other = dense_of(POSTS, write_encoder(tmp_path / "a", "flat loaf", 16, seed=1))
    assert not np.allclose(other.posts, first.posts, atol=0.1)


def test_a_damaged_cache_costs_only_time(cache, caplog):
    expected = dense_of(POSTS, tiny_encoder()).posts
    (path,) = (cache / "vectors").glob("*.sqlite")
    assert b"loaf" not in path.read_bytes()
    assert sqlite3.connect(path).execute("SELECT count(*) FROM vectors").fetchone() == (4,)
    path.write_bytes(b"not a database" * 100)
    assert np.array_equal(dense_of(POSTS, tiny_encoder()).posts, expected)
    assert "Vectors are not cached" in caplog.text


def test_more_posts_are_read_less_far(monkeypatch):
    assert dense_of(POSTS, tiny_encoder()).encoder.tokens == 64
    monkeypatch.setattr(fitting, "_TOKENS_IN_ALL", 50)
    assert dense_of(POSTS, tiny_encoder()).encoder.tokens == 32
    assert dense_of(POSTS, tiny_encoder(), tokens=8000).encoder.tokens == 64


def test_the_static_form_needs_neither_the_encoder_nor_pytorch(examples, tmp_path):
    folder = shutil.copytree(tiny_encoder(), tmp_path / "encoder")
    tagger = tagwright.train(examples / "cooking.jsonl", encoder=folder, settings={"static": True}, threads=1)
    assert {"dense-names", "dense-neighbours", "dense-classifier"} <= set(
        tagger.info()["settings"]["sources"]
    )
    tagger.save(tmp_path / "a.model")
    shutil.rmtree(folder)
    script = (
        "import sys, tagwright; sys.modules['torch'] = None;"
        "print(tagwright.load(sys.argv[1]).suggest('flat sourdough loaf')[0].tag)"
    )
    found = subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.model"], text=True)
    assert found.strip() == tagger.suggest("flat sourdough loaf")[0].tag


def test_fine_tuning_brings_posts_near_their_tags():
    train, queries = synthetic_posts(3000, topics=4), synthetic_posts(200, topics=4, seed=1)
    plain, tuned = (
        fit("dense-names", train, threads=1, encoder=tiny_encoder(), finetune=each) for each in (False, True)
    )
    before, after = (
        rank(each, queries).found_in(encode(each, queries).tags).sum() for each in (plain, tuned)
    )
    assert after > 1.1 * before


def test_auto_is_not_examined_on_posts_that_the_encoder_has_learnt():
    posts = [
        {"text": text, "tags": tags} for text, tags in zip(post_texts(MANY), MANY.tag_lists(), strict=True)
    ]
    tagger = tagwright.train(posts, encoder=tiny_encoder(), settings={"finetune": True}, threads=1)
    assert 0 < tagger.info()["held_out"]["posts"] <= len(posts) / 2


def test_no_network_stops_by_posts_that_the_encoder_has_learnt():
    plan, runtime = Plan(("dense",), EncoderChoice(tiny_encoder(), finetune=True)), Runtime(1)
    dataset = training_set(synthetic_posts(600, topics=4), [], plan, runtime)[1]
    held = Split.of(dataset, runtime).validation
    assert len(held)
    assert not dataset.views["dense"].taught[held].any()


def test_a_method_that_counts_features_leaves_the_encoder_out(caplog):
    assert fit("triggers", POSTS, encoder=tiny_encoder()).views.pretrained is None
    assert "The encoder is left out" in caplog.text


def test_retraining_finds_a_relative_folder_from_elsewhere_and_can_drop_it(examples, tmp_path, monkeypatch):
    write_encoder(tmp_path / "encoder", "flat loaf", 16)
    data, model = examples / "cooking.jsonl", tmp_path / "a.model"
    monkeypatch.chdir(tmp_path)
    tagger = tagwright.train(data, "label-tree", encoder="encoder", settings={"static": True})
    tagger.save(model)
    monkeypatch.chdir(examples)
    assert retrain(model, model, data).suggest("flat loaf") == tagger.suggest("flat loaf")
    assert not retrain(model, model, data, encoder="").info()["settings"]["static"]


def test_a_changed_folder_has_other_stamps(tmp_path):
    settings = {"sources": {"han": {"word_vectors": write_encoder(tmp_path, "flat loaf", 16)}}}
    before = list(stat_files(settings))
    (tmp_path / "1_Pooling" / "config.json").write_text("{}")
    assert list(stat_files(settings)) != before


@pytest.mark.parametrize(
    ("file", "content", "width"),
    [
        ("sentence_bert_config.json", {"max_seq_length": 512}, 16),
        ("config_sentence_transformers.json", {"truncate_dim": 8}, 8),
    ],
)
def test_unusual_files(file, content, width, tmp_path):
    folder = write_encoder(tmp_path, "flat loaf", 16)
    (tmp_path / file).write_text(json.dumps(content))
    assert np.linalg.norm(dense_of(POSTS, folder).posts[1, :width]) == pytest.approx(1, abs=0.01)


def test_a_folder_whose_weights_have_other_names_is_refused(tmp_path):
    folder, file = write_encoder(tmp_path, "flat loaf", 16), tmp_path / "model.safetensors"
    save_file({f"other.{name}": values for name, values in load_file(file).items()}, file)
    with pytest.raises(SettingsError, match="lack some of its weights"):
        dense_of(POSTS, folder)


def test_a_folder_without_its_tokeniser_or_its_pooling_is_refused(tmp_path):
    folder, modules = write_encoder(tmp_path, "flat loaf", 16), tmp_path / "modules.json"
    for path in [*tmp_path.glob("tokenizer*"), *tmp_path.glob("vocab*")]:
        path.unlink()
    with pytest.raises(SettingsError, match="has no tokeniser"):
        dense_of(POSTS, folder)
    write_encoder(tmp_path, "flat loaf", 16)
    modules.write_text(json.dumps(json.loads(modules.read_text())[:1]))
    with pytest.raises(SettingsError, match="cannot use"):
        dense_of(POSTS, folder)


def test_a_moved_or_changed_encoder(examples, tmp_path, monkeypatch):
    folder, model = write_encoder(tmp_path / "a" / "encoder", "flat loaf", 16), tmp_path / "a.model"
    tagger = tagwright.train(examples / "cooking.jsonl", "dense-neighbours", encoder=folder)
    tagger.save(model)
    moved = shutil.move(folder, tmp_path)
    with pytest.raises(SettingsError, match="is not there; put it back"):
        tagwright.load(model).suggest("flat loaf")
    monkeypatch.chdir(tmp_path)
    assert tagwright.load(model).suggest("flat loaf") == tagger.suggest("flat loaf")
    write_encoder(tmp_path / moved, "flat loaf", 16, seed=1)
    with pytest.raises(SettingsError, match="has changed since"):
        tagwright.load(model).suggest("flat loaf")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"static": True}, "name one with --encoder"),
        ({"encoder": "x", "static": True, "finetune": True}, "no layers to tune"),
        ({"encoder": "x", "denoise": True, "finetune": True}, "cannot judge"),
        ({"encoder": "~nobody-here/models/encoder"}, "neither a folder nor"),
        ({"encoder": "/no/such/folder"}, "neither a folder nor"),
        ({"encoder": "."}, "cannot use .* as an encoder"),
        ({"label-tree.encoder": "x"}, "for all of auto's sources"),
    ],
)
def test_mistakes(examples, settings, words):
    with pytest.raises(SettingsError, match=words):
        tagwright.train(examples / "cooking.jsonl", settings=settings)


@pytest.mark.parametrize("options", [{"encoder": "x"}, {"method": "galaxc"}, {"include": ["han"]}], ids=str)
def test_a_missing_extra_is_named(examples, options, monkeypatch):
    monkeypatch.setitem(sys.modules, "usearch", None)
    with pytest.raises(SettingsError, match=r"pip install '\.\[neural\]'"):
        tagwright.train(examples / "cooking.jsonl", **options)
