import sys

import numpy as np
import pytest

import tagwright
from tagwright.io.read import read_posts
from tests.every_method import with_media
from tests.media import encode_recording, media_for, tiny_vision_encoder, tone
from tests.methods.corpus import fit, rank, synthetic_posts


def train(posts, method="auto", **settings):
    return tagwright.train(
        posts, method, settings={"vision_encoder": tiny_vision_encoder(), **settings}, threads=1
    )


@pytest.fixture(scope="module")
def mixed():
    """An `auto` model with a ranker. Each training post has only some of the fields that tell its tag."""
    random, posts = np.random.default_rng(0), []
    for number in range(400):
        tag = number % 6
        whole = media_for(f"t{tag}") | {
            "audio": sound_of(tag),
            "text": f"word{tag} {number}",
            "user": f"u{tag}",
        }
        posts.append(
            {field: value for field, value in whole.items() if random.random() < 0.6} | {"tags": [f"t{tag}"]}
        )
    return train(posts)


def sound_of(tag):
    return encode_recording(sound=tone(300 + 500 * tag, seconds=0.1))


@pytest.mark.parametrize("field", ["image", "video", "audio", "text", "user"])
def test_auto_answers_from_any_one_field(mixed, field):
    for tag in range(6):
        whole = media_for(f"t{tag}") | {"audio": sound_of(tag), "text": f"word{tag}", "user": f"u{tag}"}
        assert mixed.suggest(**{field: whole[field]})[0].tag == f"t{tag}"


def test_an_explanation_names_the_posts_that_look_alike(mixed):
    (hit,) = mixed.suggest(image=media_for("t2")["image"], k=1, explain=True)
    assert {post["row"] % 6 for post in hit.explanation["similar_posts"]} == {2}


def test_what_is_learnt_from_pictures_serves_for_clips():
    tagger = train(
        [{"image": media_for(tag)["image"], "tags": [tag]} for tag in "abcd"], "picture-classifier"
    )
    assert [tagger.suggest(video=media_for(tag)["video"])[0].tag for tag in "abcd"] == [*"abcd"]


def test_fewer_landmarks_than_posts_give_nearly_the_exact_scores():
    posts = with_media(synthetic_posts(300, topics=2))
    exact, sampled = (rank(fit("sound-classifier", posts, landmarks=count), posts) for count in (300, 200))
    assert np.array_equal(exact.tags[:, 0], sampled.tags[:, 0])
    assert exact.scores == pytest.approx(sampled.scores, abs=0.02)


def test_a_column_of_addresses_beside_texts_needs_no_encoder(posts_for_any_method, caplog):
    posts = [post | {"image": "https://example.invalid/a.png"} for post in posts_for_any_method]
    tagger = tagwright.train(posts, settings={"vision_encoder": "no such encoder"})
    assert "no image is a file here, such as https://example.invalid/a.png" in caplog.text
    assert tagger.suggest_many(posts[:3]) == tagger.suggest_many(posts_for_any_method[:3])


@pytest.mark.parametrize(
    ("image", "message"), [("gone.png", "no image is a file"), (b"?", "nothing could be read")]
)
def test_unreadable_media_are_an_error_if_there_is_nothing_else(image, message):
    with pytest.raises(tagwright.DataError, match=message):
        train([{"image": image, "tags": ["a"]}])


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(tagwright.DataError, match=r"pip install '\.\[media\]'"):
        train(with_media([{"tags": ["a"]}]))


def test_real_sounds_are_classified(shared_data):
    columns = read_posts(shared_data / "esc10" / "train.jsonl.gz").columns
    rows = [
        {"audio": audio, "tags": tags} for audio, tags in zip(columns["audio"], columns["tags"], strict=True)
    ]
    train_rows, test_rows = (
        [row for row, name in zip(rows, columns["id"], strict=True) if name[0] == fold] for fold in "12"
    )
    assert tagwright.train(train_rows, "sound-classifier").evaluate(test_rows, 1)["P@1"] > 0.65
