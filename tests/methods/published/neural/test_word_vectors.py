import gzip

import pytest
import torch

from tagwright import DataError, SettingsError
from tagwright.features.encoders.view import EncoderView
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
    start = embeddings(fit_untrained("text-cnn", POSTS, word_vectors=glove, freeze_words=True))
    assert (start[0] - start[1]).tolist() == pytest.approx([start[0, 0].item() * 1.5 * n for n in (1, -1, 4)])
    assert start[2].any()
    assert torch.equal(embeddings(fit_small("text-cnn", POSTS, word_vectors=glove, freeze_words=True)), start)
    assert differ(embeddings(fit_small("text-cnn", POSTS, word_vectors=glove)), start)


@pytest.mark.parametrize("name", FILES)
def test_every_common_file_layout_gives_the_same_vectors(name, glove, tmp_path):
    (tmp_path / name).write_bytes(FILES[name])
    found, expected = (
        fit_untrained("text-cnn", POSTS, word_vectors=each) for each in (str(tmp_path / name), glove)
    )
    assert torch.equal(embeddings(found), embeddings(expected))


def test_an_encoder_gives_word_vectors_and_is_not_needed_afterwards():
    model = fit_small("text-cnn", POSTS, word_vectors=tiny_encoder(), freeze_words=True)
    assert embeddings(model).shape == (3, 128)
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
