import gzip

import numpy as np
import pytest
import torch

from tagwright import DataError, SettingsError
from tagwright.core.vocabulary import TagEntry
from tagwright.features.encoders.view import EncoderView
from tagwright.methods.registry import find_method
from tests.encoders import tiny_encoder
from tests.methods.corpus import best_tags
from tests.methods.published.neural.networks import differ, fit_small, fit_untrained, make_batch, post

POSTS = [post("loaf", "bread"), post("leaves", "tea"), post("unlisted", "tea")] * 10
GLOVE = "loaf 1 0 2\nleaves 0 1 -2\nother 5 5 5\n"
FILES = {
    "word2vec.vec": f"3 3\n{GLOVE}".replace("\n", " \n").encode(),
    "windows.txt": GLOVE.replace("\n", "\r\n").encode("utf-8-sig"),
    "tabs.txt": GLOVE.replace(" ", "\t").encode(),
    "phrases.txt": f"loaf tin 9 9 9\n\n{GLOVE.replace('loaf', 'Loaf')}loaf 7 7 7".encode(),
    "cut-word.vec": b"caf\xc3 1 1 1\n" + GLOVE.encode(),
    "packed.txt.gz": gzip.compress(GLOVE.encode()),
}


@pytest.fixture
def glove(tmp_path):
    (tmp_path / "glove.txt").write_text(GLOVE)
    return str(tmp_path / "glove.txt")


def embeddings(model):
    return model.method.network.word_embeddings[
        make_batch(model, {"text": "loaf leaves unlisted"}).word_ids[0, :3]
    ]


def test_frozen_vectors_never_change_and_others_do(glove):
    start = embeddings(fit_untrained("text-cnn", POSTS, word_vectors=glove))
    assert start[2].any()
    assert torch.equal(embeddings(fit_small("text-cnn", POSTS, word_vectors=glove)), start)
    assert differ(embeddings(fit_small("text-cnn", POSTS, word_vectors=glove, freeze_words=False)), start)


@pytest.fixture
def synonyms(tmp_path):
    """Vectors in which the word `s3` is near `w3`, and so on."""
    random = np.random.default_rng(0)
    vectors = random.normal(size=(100, 64))
    rows = {f"w{at}": vector for at, vector in enumerate(vectors)}
    rows |= {f"s{at}": vector + 0.2 * random.normal(size=64) for at, vector in enumerate(vectors)}
    lines = (" ".join([word, *map(str, vector)]) for word, vector in rows.items())
    (tmp_path / "synonyms.txt").write_text("\n".join(lines))
    return str(tmp_path / "synonyms.txt")


@pytest.mark.parametrize("name", ["text-cnn", "trigger-cnn", "position-attention"])
def test_a_tag_that_no_post_has_is_found_by_its_name(name, synonyms):
    posts = [post(f"s{at} s{(at + 1) % 90} s99", f"w{at}", f"w{(at + 1) % 90}") for at in range(90)]
    unused = [f"w{at}" for at in range(90, 96)]
    settings = {"word_width": 64, "width": 64, "rate": 0.002, "passes": 10}
    model = fit_small(name, posts, [*map(TagEntry, unused)], word_vectors=synonyms, **settings)
    assert sum(tag in best_tags(model, {"text": f"{tag} {tag} s99"}, 5) for tag in unused) >= 4


def test_wide_vectors_are_cut_and_a_common_words_is_shortened(synonyms):
    posts = [post(f"w0 w0 w0 w{at}", "a") for at in range(1, 100)]
    model = fit_untrained("text-cnn", posts, word_vectors=synonyms)
    vectors = model.method.network.word_embeddings[make_batch(model, {"text": "w0 w1"}).word_ids[0, :2]]
    assert vectors.shape == (2, 16)
    assert vectors.square().mean(1).sqrt().tolist() == pytest.approx([10 / 397, 10 / 101])


def test_word_vectors_change_only_the_defaults():
    parse = find_method("text-cnn").Settings.parse
    assert parse({}).head == "softmax"
    assert parse({"word_vectors": "any"}).head == "sigmoid"
    assert parse({"word_vectors": "any", "head": "softmax"}).head == "softmax"
    assert parse({"word_vectors": "any", "tag_module": "seq2seq"}).freeze_words


@pytest.mark.parametrize("name", FILES)
def test_every_common_file_layout_gives_the_same_vectors(name, glove, tmp_path):
    (tmp_path / name).write_bytes(FILES[name])
    found, expected = (
        fit_untrained("text-cnn", POSTS, word_vectors=each) for each in (str(tmp_path / name), glove)
    )
    assert torch.equal(embeddings(found), embeddings(expected))


def test_an_encoder_gives_word_vectors_and_is_not_needed_afterwards():
    model = fit_small("text-cnn", POSTS, word_vectors=tiny_encoder(), freeze_words=True)
    assert embeddings(model).shape == (3, 16)
    assert best_tags(model, {"text": "loaf"}, 1) == ["bread"]
    assert model.views.get(EncoderView) is None


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"loaf 1 0\nleaves 0 1 2\n", "line 2: not a vector like those before"),
        (b"loaf 1 nan\n", "line 1"),
        (b"2 3\nloaf \x00\x00\x80\xbf", "give a UTF-8 text file"),
        (b"loaf,1,0\n", "a word and its numbers"),
        (b"laib 1 0\n", "none of the posts' words"),
    ],
)
def test_a_bad_file_is_named(content, message, tmp_path):
    (tmp_path / "bad.txt").write_bytes(content)
    with pytest.raises(DataError, match=f"bad.txt.* {message}"):
        fit_untrained("text-cnn", POSTS, word_vectors=str(tmp_path / "bad.txt"))


def test_a_damaged_archive_is_named(tmp_path):
    packed = gzip.compress(GLOVE.encode())
    (tmp_path / "bad.txt.gz").write_bytes(packed[:10] + b"\xff" * 8 + packed[18:])
    with pytest.raises(DataError, match="is damaged"):
        fit_untrained("text-cnn", POSTS, word_vectors=str(tmp_path / "bad.txt.gz"))


@pytest.mark.parametrize("name", ["vectors/absent.txt", "glove.6B.100d", "~nobody-here/glove.txt"])
def test_an_absent_file_is_not_sought_on_the_hub(name):
    with pytest.raises(SettingsError, match="check the path"):
        fit_untrained("text-cnn", POSTS, word_vectors=name)
