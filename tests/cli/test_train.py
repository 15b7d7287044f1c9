import errno
import gzip
import io
import os
import signal

import pytest

import tagwright
from tagwright.storage import model


@pytest.fixture
def train(examples):
    return ["train", examples / "cooking.jsonl", "--method", "label-tree"]


def test_train_then_suggest_with_the_default_method(cli, examples, tmp_path):
    status, out, err = cli("train", examples / "cooking.jsonl", "-o", tmp_path / "a.model")
    assert (status, out) == (0, "")
    assert "80 posts" in err
    assert "coffee" in cli("suggest", tmp_path / "a.model", "My espresso is bitter", "-k", 2).out


def test_the_same_data_and_seed_give_the_same_bytes(cli, process, train, tmp_path):
    train += ["--set", "leaf_size=4", "--seed"]
    cli(*train, 7, "--threads", 1, "-o", tmp_path / "first")
    process(*train, 7, "--threads", 3, "-o", tmp_path / "again", env=os.environ | {"PYTHONHASHSEED": "1"})
    cli(*train, 8, "-o", tmp_path / "other")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "again").read_bytes()
    first, other = (cli("suggest", tmp_path / name, "flat loaf", "--json") for name in ("first", "other"))
    assert first.json() != other.json()


def test_settings_reach_the_model(cli, train, tmp_path):
    cli(*train, "--set", "trees=2", "-o", tmp_path / "a.model")
    assert cli("info", tmp_path / "a.model", "--json").json()["settings"]["trees"] == 2


def test_reading_options_apply_to_every_file(cli, tmp_path):
    (tmp_path / "a.csv").write_bytes("body,topics\nespresso,café/drinks\n".encode("cp1252"))
    (tmp_path / "b.csv.gz").write_bytes(gzip.compress(b"body,topics\nflat loaf,bread\n"))
    reading = ["--column", "text=body", "--column", "tags=topics", "--tag-separator", "/"]
    files = [tmp_path / "a.csv", tmp_path / "b.csv.gz", "-o", tmp_path / "a.model"]
    cli("train", *files, "--method", "label-tree", *reading, "--encoding", "cp1252")
    hits = cli("suggest", tmp_path / "a.model", "espresso", "--json").json()["tags"]
    assert {hit["tag"] for hit in hits} == {"café", "drinks", "bread"}


def test_messages_about_reading_come_before_the_training_ends(cli, jsonl, tmp_path):
    data = jsonl([{"text": "flat loaf", "tags": ["bread"], "views": 3}])
    lines = cli("train", data, "-o", tmp_path / "a.model").err.splitlines()
    assert "'views'" in lines[0]
    assert lines[-1].startswith("Trained")


def test_untagged_posts_are_counted(cli, jsonl, tmp_path):
    data = jsonl([{"text": "flat loaf", "tags": ["bread"]}, {"text": "hello"}])
    assert "1 of 2 posts without tags" in cli("train", data, "-o", tmp_path / "a.model").err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--method", "label-tre"], "did you mean 'label-tree'?"),
        (["--set", "tres=2"], "did you mean 'trees'?"),
        (["--set", "trees=none"], "trees=none"),
        (["--set", "trees"], "joined by ="),
        (["--threads", "0"], "threads must be"),
        (["--seed", "-1"], "seed must be"),
        (["absent.jsonl"], "absent.jsonl"),
    ],
)
def test_a_mistake_leaves_the_old_model(cli, train, own_model, cooking_model, options, words):
    command = train[:2] if "--method" in options else train
    assert words in cli(*command, "-o", own_model, *options).refusal()
    assert own_model.read_bytes() == cooking_model.read_bytes()


@pytest.mark.parametrize(("name", "words"), [("absent/a.model", "cannot write"), (".", "is a folder")])
def test_a_bad_output_path_is_refused_before_the_data_is_read(cli, tmp_path, name, words):
    assert words in cli("train", "absent.jsonl", "-o", tmp_path / name).refusal()


def test_the_data_is_never_overwritten(cli, jsonl):
    data = jsonl([{"text": "flat loaf", "tags": ["bread"]}])
    assert "would overwrite" in cli("train", data, "-o", data).refusal()
    assert "flat loaf" in data.read_text()


def assert_untouched(own_model, cooking_model):
    assert own_model.read_bytes() == cooking_model.read_bytes()
    assert list(own_model.parent.iterdir()) == [own_model]


def test_ctrl_c_while_saving_leaves_the_old_model(cli, train, own_model, cooking_model, monkeypatch):
    def interrupted(file, record, arrays):
        file.write(b"the first half")
        signal.default_int_handler(signal.SIGINT, None)

    monkeypatch.setattr(model, "write_tensors", interrupted)
    assert cli(*train, "-o", own_model) == (130, "", "")
    assert_untouched(own_model, cooking_model)


def test_a_disk_that_fills_midway_leaves_the_old_model(process, train, own_model, cooking_model):
    resource = pytest.importorskip("resource")
    room = own_model.stat().st_size // 2
    outcome = process(
        *train, "-o", own_model, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    )
    assert f"cannot write {own_model}" in outcome.refusal()
    assert_untouched(own_model, cooking_model)


def test_a_disk_found_full_at_the_end_leaves_the_old_model(cli, train, own_model, cooking_model, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    assert "No space left" in cli(*train, "--seed", 1, "-o", own_model).refusal()
    assert_untouched(own_model, cooking_model)


def test_a_terminal_gets_progress_bars(cli, train, tmp_path, monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    with monkeypatch.context() as patch:
        patch.setenv("TERM", "xterm")
        patch.setattr("sys.stderr", terminal)
        assert cli(*train, "-o", tmp_path / "a.model").out == ""
    assert "Training classifiers" in terminal.getvalue()


def test_train_and_info_give_the_accuracy_to_expect(cli, examples, tmp_path):
    model = tmp_path / "a.model"
    trained = cli("train", examples / "cooking.jsonl", "--with", "one-vs-all", "-o", model)
    about = cli("info", model, "--json").json()
    expected = (
        f"nDCG@5 {about['held_out']['nDCG@5']:.0%}. Measured on {about['held_out']['posts']} of the posts"
    )
    assert expected in trained.err.splitlines()[-1]
    assert f"Measured on {about['held_out']['posts']} of the posts" in cli("info", model).out
    assert about["settings"]["include"] == ["one-vs-all"]


def test_a_vocabulary_alone_is_enough_to_train(cli, jsonl, tmp_path):
    command = ["train", "--vocabulary", jsonl([{"tag": "bread"}, {"tag": "tea"}]), "-o", tmp_path / "a.model"]
    assert cli(*command).status == 0
    assert cli("suggest", tmp_path / "a.model", "green tea", "--json").json()["tags"][0]["tag"] == "tea"
    assert "needs tagged posts" in cli(*command, "--method", "label-tree").refusal()


def test_retraining_inherits_what_untagged_means_and_accepts_another(cli, examples, jsonl, tmp_path):
    model, data = tmp_path / "m.model", [examples / "cooking.jsonl", jsonl([{"text": "my bicycle squeaks"}])]

    def train(*options):
        err = cli("train", *data, "-o", model, "--threads", 1, *options).err
        return cli("info", model, "--json").json()["settings"]["untagged"], "Learning when no tag fits" in err

    assert train("--method", "label-tree", "--untagged", "none") == ("none", True)
    assert train("--from", model) == ("none", True)
    assert train("--from", model, "--untagged", "auto") == ("auto", False)
    assert "auto, unknown or none" in cli("train", *data, "-o", model, "--untagged", "no").refusal()


def test_only_a_model_or_an_empty_file_is_replaced(cli, train, jsonl, own_model):
    corpus = jsonl([{"text": "flat loaf", "tags": ["bread"]}])
    assert "not a tagwright model" in cli("train", "absent.jsonl", "-o", corpus).refusal()
    assert "flat loaf" in corpus.read_text()
    for start in (own_model.read_bytes()[:100], b""):
        own_model.write_bytes(start)
        assert cli(*train, "-o", own_model).status == 0


def test_a_file_of_synonyms_adds_to_a_vocabulary(cli, jsonl, tmp_path):
    data, model = jsonl([{"text": "flat", "tags": ["loaves"]}]), tmp_path / "a.model"
    listed = jsonl([{"tag": "bread", "id": "urn:b"}, {"tag": "tea", "id": "urn:t"}], "tags.jsonl")
    synonyms = jsonl([{"tag": "bread", "aliases": ["loaves"]}], "synonyms.jsonl")
    command = ["train", data, "--method", "mp", "--vocabulary", synonyms, "--vocabulary", listed, "-o"]
    assert cli(*command, model).status == 0
    assert tagwright.load(model).info()["tags"] == 2
    assert cli("suggest", model, "flat", "--json").json()["tags"][0]["id"] == "urn:b"
    assert "overwrite the input" in cli(*command, listed).refusal()


def test_a_vocabulary_with_other_headings_is_told_which_to_use(cli, train, tmp_path):
    (listed := tmp_path / "tags.csv").write_text("GND ID,Preferred term\nurn:1,5G\n")
    refusal = cli(*train, "--vocabulary", listed, "-o", tmp_path / "a.model").refusal()
    assert "names 'tag', and any others 'id' (a URI or code)" in refusal
