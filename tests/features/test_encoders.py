import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import tagwright
from tagwright import SettingsError
from tagwright.core.runtime import Runtime
from tagwright.features.base import EncoderSpec, ViewSpec
from tagwright.features.encoders import defaults
from tagwright.features.encoders.base import EXAMPLE_ENCODER, post_texts, resolve_encoder
from tagwright.features.encoders.onnx_encoder import OnnxSession, _threaded_sessions
from tagwright.features.encoders.static import sum_tokens
from tagwright.features.encoders.view import EncoderView
from tagwright.features.views import fit_views
from tagwright.kernels.quantised import QuantisedVectors
from tagwright.methods.settings import stat_files
from tagwright.methods.sources.whitening import fit_whitening
from tagwright.methods.trainer.trainer import ValidationSplit
from tagwright.training import retrain
from tests.encoders import tiny_encoder, write_encoder
from tests.methods.corpus import encode, fit, posts_of, rank, synthetic_posts

POSTS = posts_of(
    {"title": "Flat loaf", "text": "It will not rise", "tags": ("bread",)},
    {"text": "sour espresso " * 100, "tags": ("food-safety",)},
    {"tags": ("bread",)},
)
MANY = synthetic_posts(400, topics=10)


def fit_dense(posts, folder, threads=1, **options):
    plan = ViewSpec(("dense",), EncoderSpec(str(folder), **options))
    return fit_views(posts, [], plan, Runtime(threads))[1].views["dense"]


@pytest.fixture
def encoded(monkeypatch):
    """The texts that have gone through a transformer, but for those that test it."""
    texts, encode = [], OnnxSession._encode_sequences

    def spy(self, sequences, prompt, runtime, noun):
        with monkeypatch.context() as patch:
            run = self._run
            patch.setattr(self, "_run", lambda *given: texts.extend([given[1]] * bool(noun)) or run(*given))
            return encode(self, sequences, prompt, runtime, noun)

    monkeypatch.setattr(OnnxSession, "_encode_sequences", spy)
    return texts


@pytest.mark.parametrize("pooling", ["mean", "cls", "max"])
def test_the_pooling_and_the_prefixes_are_those_of_its_files(pooling, tmp_path):
    from sentence_transformers import SentenceTransformer

    prompts = {"query": "query: ", "document": "passage: "}
    folder = write_encoder(tmp_path, "flat loaf bread sour espresso", 32, pooling=pooling, prompts=prompts)
    dense, theirs = fit_dense(POSTS, folder), SentenceTransformer(folder, device="cpu")
    posts = theirs.encode_query(post_texts(POSTS)[:2], normalize_embeddings=True)
    tags = theirs.encode_document(["bread", "food safety"], normalize_embeddings=True)
    assert dense.posts[:2] == pytest.approx(posts, abs=0.01)
    assert dense.tags == pytest.approx(tags, abs=0.01)
    assert not dense.posts[2].any()


@pytest.mark.parametrize(
    ("name", "prompts", "given", "expected"),
    [
        ("e5-small-v2", None, None, "query: "),
        ("multilingual-e5-base", None, None, "query: "),
        ("e5-small-v2", None, "", ""),
        ("e5-small-v2", {"query": "bread "}, None, "bread "),
        ("multilingual-e5-large-instruct", None, None, ""),
        ("other", {"query": "bread "}, "sour: ", "sour: "),
    ],
)
def test_a_post_is_read_after_the_given_prefix_or_that_of_e5(name, prompts, given, expected, tmp_path):
    from sentence_transformers import SentenceTransformer

    folder = write_encoder(tmp_path / name, "query: flat loaf bread sour espresso", 32, prompts=prompts)
    theirs = SentenceTransformer(folder, device="cpu")
    vector = theirs.encode(post_texts(POSTS)[0], prompt=expected, normalize_embeddings=True)
    assert fit_dense(POSTS, folder, prefix=given).posts[0] == pytest.approx(vector, abs=0.01)


@pytest.mark.parametrize("settings", [{}, {"encoder_prefix": ""}, {"finetune": True}])
def test_a_stored_model_keeps_the_prefix_that_it_was_trained_with(settings, examples, tmp_path):
    folder = write_encoder(tmp_path / "e5-base", "query: flat loaf bread sour espresso", 32)
    trained = tagwright.train(examples / "cooking.jsonl", "dense-names", encoder=folder, settings=settings)
    expected = dict(trained.suggest("flat loaf"))
    trained.save(tmp_path / "model")
    assert dict(tagwright.load(tmp_path / "model").suggest("flat loaf")) == pytest.approx(expected, abs=1e-4)


def test_a_static_encoder_refuses_a_prefix(examples):
    settings = {"static": True, "encoder_prefix": "query: "}
    with pytest.raises(SettingsError, match="reads no prefix"):
        tagwright.train(examples / "cooking.jsonl", encoder=tiny_encoder(), settings=settings)


def test_an_interrupted_run_resumes_and_says_so_beforehand(cache, encoded, monkeypatch, caplog):
    monkeypatch.setattr("tagwright.core.runtime.MIN_ETA_SECONDS", 0)
    encode = OnnxSession._encode_batch
    with monkeypatch.context() as patch:
        patch.setattr(
            OnnxSession, "_encode_batch", lambda *given: encode(*given) if len(encoded) < 200 else 1 / 0
        )
        with pytest.raises(ZeroDivisionError):
            fit_dense(MANY, tiny_encoder())
    assert "Encoding 400 posts will take about" in caplog.text
    done = len(encoded)
    encoded.clear()
    resumed = fit_dense(MANY, tiny_encoder())
    assert len(encoded) == len(MANY) - done + len(resumed.tags)
    shutil.rmtree(cache)
    assert np.array_equal(fit_dense(MANY, tiny_encoder(), threads=2).posts, resumed.posts)


def test_a_lone_text_uses_threads_for_the_same_bits_and_a_fork_inherits_none():
    dense = fit_dense(POSTS, tiny_encoder())
    for _ in range(2):
        assert np.array_equal(dense.encoder.encode_posts(POSTS.take([1]), Runtime(2))[0], dense.posts[1])
    assert dense.encoder.load() in _threaded_sessions
    subprocess.run(["true"], preexec_fn=lambda: None, check=True)  # That makes it fork.
    assert not _threaded_sessions


def test_threads_that_had_to_wait_are_left_out_for_a_while(monkeypatch):
    encoder = fit_dense(POSTS, tiny_encoder()).encoder
    monkeypatch.setattr("time.thread_time", lambda: 0.0)
    used = []
    for _ in range(20):
        encoder.encode_posts(POSTS.take([0]), Runtime(2))
        used.append(_threaded_sessions.pop(encoder.load(), None) is not None)
    assert np.flatnonzero(used).tolist() == [1, 18]


def test_a_token_beyond_the_table_is_left_out_of_a_sum():
    encoder = fit_dense(POSTS, tiny_encoder()).encoder
    short = QuantisedVectors(encoder.table.codes[:1], encoder.table.scales[:1])
    assert not sum_tokens(["loaf"], encoder.load().tokenizer, short, 8, Runtime(1)).any()


def test_a_fold_is_whitened_if_the_whole_set_is(monkeypatch):
    dense = fit_dense(POSTS, tiny_encoder())
    monkeypatch.setattr("tagwright.methods.sources.whitening._MIN_POSTS", dense.n_training_posts)
    assert fit_whitening(dense.take([0, 1]))[0]


def test_token_sums_read_on_where_the_encoder_stops():
    posts = posts_of(*({"text": "loaf " * 10 + tag, "tags": (tag,)} for tag in ("espresso", "knife")))
    for method, tells_apart in ("dense-classifier", False), ("dense-tokens", True):
        model = fit(method, posts, encoder=tiny_encoder(), encoder_tokens=8, width=8)
        assert (rank(model, posts).tags[:, 0].tolist() == [0, 1]) == tells_apart


def test_the_cache_goes_by_content_and_not_by_names(cache, encoded, tmp_path):
    first = fit_dense(POSTS, write_encoder(tmp_path / "a", "flat loaf", 16))
    encoded.clear()
    fit_dense(POSTS.take([1, 0]), shutil.copytree(tmp_path / "a", tmp_path / "b"))
    assert not encoded
    other = fit_dense(POSTS, write_encoder(tmp_path / "a", "flat loaf", 16, seed=1))
    assert not np.allclose(other.posts, first.posts, atol=0.1)


def test_the_cache_holds_no_text(cache):
    fit_dense(POSTS, tiny_encoder())
    contents = [path.read_bytes() for path in cache.rglob("*") if path.is_file()]
    assert contents
    assert not any(b"loaf" in each for each in contents)


def test_a_single_text_does_not_touch_the_cache(cache):
    encoder = fit_dense(POSTS, tiny_encoder()).encoder
    shutil.rmtree(cache)
    assert encoder.encode_posts(POSTS.take([0]), Runtime(1)).any()
    assert not cache.exists()


def test_a_vector_does_not_depend_on_its_batch():
    dense, runtime = fit_dense(MANY.take(range(40)), tiny_encoder()), Runtime(1, use_cache=False)
    assert np.array_equal(dense.encoder.encode_posts(MANY.take([7]), runtime)[0], dense.posts[7])


@pytest.mark.parametrize(
    ("n_posts", "length", "expected"),
    [
        (1000, 600, 512),
        (4000, 200, 128),
        (20_000, 120, 48),
        (20_000, 600, 128),
        (200_000, 600, 64),
        (10**6, 99, 32),
    ],
)
def test_fewer_tokens_are_read_of_a_larger_corpus(n_posts, length, expected):
    def tokenise(texts, prompt, limit):
        return [range(min(length, limit))] * len(texts)

    encoder = SimpleNamespace(max_tokens=512, post_prompt="", tokenise=tokenise)
    assert defaults.choose_token_limit(encoder, ["a"] * n_posts) == expected


def test_no_more_tokens_are_read_than_the_encoder_can():
    assert fit_dense(POSTS, tiny_encoder()).encoder.max_tokens == 64
    assert fit_dense(POSTS, tiny_encoder(), tokens=8000).encoder.max_tokens == 64


def test_auto_takes_a_multilingual_encoder_unless_posts_and_tags_are_english(examples, monkeypatch):
    posts = [json.loads(line) for line in (examples / "cooking.jsonl").read_text().splitlines()]
    english, tags = [post["text"] for post in posts], sorted({tag for post in posts for tag in post["tags"]})
    german = ["Mein Brot geht nicht auf, obwohl der Sauerteig über Nacht an einem warmen Ort stand."] * 20
    assert defaults.choose_encoder(english, tags) == defaults.choose_encoder([], tags) == EXAMPLE_ENCODER
    assert defaults.choose_encoder(english + german, tags) == defaults.MULTILINGUAL_ENCODER
    monkeypatch.setattr(defaults, "MULTILINGUAL_ENCODER", tiny_encoder())
    posts = [post | {"tags": ["Lebensmittelsicherheit", "Kochen und Backen"]} for post in posts]
    assert tagwright.train(posts, "dense-names", encoder="auto").info()["settings"]["encoder"] == "auto"


def test_nothing_needs_pytorch_and_suggesting_needs_no_files(examples, cache, tmp_path):
    folder = shutil.copytree(tiny_encoder(), tmp_path / "encoder")
    script = """if True:
        import sys, tagwright
        data, folder = sys.argv[1:]
        for method, static in ("dense-classifier", False), ("dense-neighbours", True):
            tagger = tagwright.train(data, method, encoder=folder, settings={"static": static}, threads=1)
            tagger.save(f"{folder}-{static}.model")
            print(tagger.suggest("flat sourdough loaf")[0].score)
        tagger = tagwright.train(data, encoder=folder, threads=1)
        assert tagger.suggest("loaf") and "dense-neighbours" in tagger.info()["settings"]["sources"]
        assert sys.modules.keys().isdisjoint({"torch", "transformers", "sentence_transformers"})
    """
    scores = subprocess.check_output([sys.executable, "-c", script, examples / "cooking.jsonl", folder])
    shutil.rmtree(folder)
    shutil.rmtree(cache)
    for static, score in zip((False, True), scores.split(), strict=True):
        assert tagwright.load(f"{folder}-{static}.model").suggest("flat sourdough loaf")[0].score == float(
            score
        )


def test_fine_tuning_brings_posts_near_their_tags(monkeypatch):
    monkeypatch.setattr("tagwright.methods.sources.whitening._MIN_POSTS", 10**9)  # It gains much the same.
    train, queries = synthetic_posts(3000, topics=4), synthetic_posts(200, topics=4, seed=1)
    plain, tuned = (
        fit("dense-names", train, threads=1, encoder=tiny_encoder(), finetune=each) for each in (False, True)
    )
    before, after = (
        rank(each, queries).found_in(encode(each, queries).tags).sum() for each in (plain, tuned)
    )
    assert after > 1.1 * before


def test_auto_is_not_validated_on_posts_that_the_encoder_has_learnt():
    posts = [
        {"text": text, "tags": tags} for text, tags in zip(post_texts(MANY), MANY.tag_lists(), strict=True)
    ]
    tagger = tagwright.train(posts, encoder=tiny_encoder(), settings={"finetune": True}, threads=1)
    assert 0 < tagger.info()["held_out"]["posts"] <= len(posts) / 2


def test_no_network_is_validated_on_posts_that_the_encoder_has_learnt():
    plan, runtime = ViewSpec(("dense",), EncoderSpec(tiny_encoder(), finetune=True)), Runtime(1)
    dataset = fit_views(synthetic_posts(600, topics=4), [], plan, runtime)[1]
    held = ValidationSplit.from_dataset(dataset, runtime).validation
    assert len(held)
    assert not dataset.views["dense"].finetuned_on[held].any()


def test_a_method_that_counts_features_leaves_the_encoder_out(caplog):
    assert fit("triggers", POSTS, encoder=tiny_encoder()).views.get(EncoderView) is None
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
def test_limits_in_the_encoders_files_are_followed(file, content, width, tmp_path):
    folder = write_encoder(tmp_path, "flat loaf", 16)
    (tmp_path / file).write_text(json.dumps(content))
    assert np.linalg.norm(fit_dense(POSTS, folder).posts[1, :width]) == pytest.approx(1, abs=0.01)


def test_a_folder_whose_weights_have_other_names_is_refused(tmp_path):
    folder, file = write_encoder(tmp_path, "flat loaf", 16), tmp_path / "model.safetensors"
    save_file({f"other.{name}": values for name, values in load_file(file).items()}, file)
    with pytest.raises(SettingsError, match="lack some of its weights"):
        fit_dense(POSTS, folder)


def test_a_folder_without_its_tokeniser_or_its_pooling_is_refused(tmp_path):
    folder, modules = write_encoder(tmp_path, "flat loaf", 16), tmp_path / "modules.json"
    for path in [*tmp_path.glob("tokenizer*"), *tmp_path.glob("vocab*")]:
        path.unlink()
    with pytest.raises(SettingsError, match="has no tokeniser"):
        fit_dense(POSTS, folder)
    write_encoder(tmp_path, "flat loaf", 16)
    modules.write_text(json.dumps(json.loads(modules.read_text())[:1]))
    with pytest.raises(SettingsError, match="cannot use"):
        fit_dense(POSTS, folder)


def test_a_moved_pytorch_encoder_is_found_and_a_changed_one_is_refused(examples, tmp_path, monkeypatch):
    folder, model = write_encoder(tmp_path / "a" / "encoder", "flat loaf", 16), tmp_path / "a.model"
    monkeypatch.setattr("tagwright.features.encoders.opening.OpenedEncoder.onnx", None)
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
def test_wrong_settings_name_the_remedy(examples, settings, words):
    with pytest.raises(SettingsError, match=words):
        tagwright.train(examples / "cooking.jsonl", settings=settings)


@pytest.mark.parametrize(
    ("options", "module", "extra"),
    [
        ({"encoder": "x"}, "onnxruntime", "encoders"),
        ({"encoder": "x", "settings": {"finetune": True}}, "sentence_transformers", "neural"),
        ({"method": "galaxc"}, "usearch", "neural"),
        ({"include": ["han"]}, "usearch", "neural"),
    ],
)
def test_a_missing_extra_is_named(examples, options, module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(SettingsError, match=rf"pip install '\.\[{extra}\]'"):
        tagwright.train(examples / "cooking.jsonl", **options)


def test_a_download_is_announced_until_the_weights_are_there(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda name, file: tmp_path / file)
    assert resolve_encoder("some/encoder", "") == ("some/encoder", tmp_path.name)
    (tmp_path / "model.safetensors").touch()
    resolve_encoder("some/encoder", "")
    (note,) = caplog.messages
    assert note.startswith("Downloading the encoder some/encoder")
