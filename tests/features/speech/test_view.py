"""Recordings through the public calls, with a stand-in for Whisper."""

import json
from pathlib import Path

import pytest

import tagwright
from tagwright.core import extras
from tagwright.features.speech import transcripts
from tagwright.tools.review.cards import explain_choices, make_card
from tagwright.training import retrain
from tests.media import encode_recording, solid_colour
from tests.reviews import open_review
from tests.speech import ESPRESSO, LOAF, SCOBY, SENTENCES, record

SAMPLES = Path(__file__).parents[2] / "storage" / "samples"


@pytest.fixture
def tagger(cooking_model, speech):
    return tagwright.load(cooking_model, threads=2).copy_in_memory()


@pytest.fixture
def talks(tmp_path):
    (folder := tmp_path / "talks").mkdir()
    for name, hertz in {"a.mka": LOAF, "b.mkv": ESPRESSO, "c.mka": 0}.items():
        (folder / name).write_bytes(record(hertz, clip=name.endswith("v")))
    return folder


def test_a_recording_gets_the_tags_and_the_reasons_of_its_words(tagger):
    expected = tagger.suggest(SENTENCES[LOAF], explain=True)
    assert tagger.suggest(video=record(LOAF, clip=True)) == expected
    one = tagger.suggest(audio=record(LOAF), video=record(ESPRESSO), explain=True)
    (many,) = tagger.suggest_many([{"audio": record(LOAF)}], explain=True)
    assert one == many == expected
    assert one[0].explanation == many[0].explanation == expected[0].explanation
    assert one[0].explanation["words"]


def test_the_words_are_added_to_the_text_once(tagger):
    both = tagger.suggest(f"a cake\n{SENTENCES[ESPRESSO]}", title="Help", new_tags=True, k=20)
    post = {"title": "Help", "text": "a cake", "audio": record(ESPRESSO)}
    assert tagger.suggest(**post, new_tags=True, k=20) == both
    assert tagger.suggest_many([post], new_tags=True, k=20) == [both]


def test_evaluation_scores_what_is_said(tagger):
    tags = {LOAF: "sourdough", ESPRESSO: "coffee"}
    spoken = tagger.evaluate([{"audio": record(hertz), "tags": [tag]} for hertz, tag in tags.items()])
    assert spoken == tagger.evaluate(
        [{"text": SENTENCES[hertz], "tags": [tag]} for hertz, tag in tags.items()]
    )


def test_silence_is_no_text_and_loads_no_whisper(tagger, speech, caplog):
    assert tagger.suggest(audio=record(0)) == tagger.suggest("")
    assert tagger.suggest(video=encode_recording([solid_colour("red")])) == tagger.suggest("")
    assert caplog.text.count("No speech was found") == 2
    assert not speech.names


def test_a_file_is_transcribed_once_for_each_model(tagger, speech, tmp_path):
    (path := tmp_path / "a.mka").write_bytes(record(LOAF))
    first = tagger.suggest(audio=path)
    transcripts._recent.clear()
    assert tagger.suggest_many([{"audio": path.read_bytes()}]) == [first]
    assert len(speech.heard) == 1
    other = tagwright.train(vocabulary=["sourdough"], settings={"speech_model": "my/whisper"})
    assert other.suggest(audio=path) == other.suggest(SENTENCES[LOAF])
    assert (len(speech.heard), speech.names) == (2, {"openai/whisper-base", "my/whisper"})


def test_a_broken_file_is_an_error_alone_and_a_warning_among_others(tagger, caplog):
    with pytest.raises(tagwright.DataError, match="the audio is not a clip"):
        tagger.suggest(audio=b"words")
    results = tagger.suggest_many([{"audio": b"words"}, {"audio": record(ESPRESSO)}], k=1)
    assert results[1][0].tag == "coffee"
    assert "the audio of post 1 is not a clip" in caplog.text


def test_without_the_extra_a_text_is_still_tagged(tagger, monkeypatch, caplog):
    monkeypatch.setattr(extras, "find_spec", lambda name: name != "silero_vad")
    with pytest.raises(tagwright.SettingsError, match=r"speech needs the media extra.*'\.\[media\]'"):
        tagger.suggest(audio=record(LOAF))
    expected = tagger.suggest("sour espresso")
    assert tagger.suggest_many([{"text": "sour espresso", "video": "https://example.invalid/a"}]) == [
        expected
    ]
    assert not caplog.text
    assert tagger.suggest("sour espresso", audio=record(LOAF)) == expected
    assert "Speech is left out" in caplog.text


@pytest.mark.parametrize("method", ["auto", "label-tree", "name-match"])
def test_tagged_recordings_teach_their_words(speech, method, tmp_path):
    tags = {LOAF: "loaf", ESPRESSO: "espresso", SCOBY: "scoby"}
    posts = [{"audio": record(hertz, n / 10), "tags": [tags[hertz]]} for hertz in tags for n in (1, 2, 3)]
    tagwright.train(posts, method, threads=2).save(tmp_path / "a.model")
    tagger = tagwright.load(tmp_path / "a.model")
    assert [tagger.suggest(SENTENCES[hertz])[0].tag for hertz in tags] == list(tags.values())
    assert tagger.suggest(audio=record(SCOBY))[0].tag == "scoby"
    assert tagger.evaluate(posts)["trained on"] == 9


def test_a_model_that_has_no_use_for_words_transcribes_nothing(speech, examples):
    off = tagwright.train(examples / "new-posts.jsonl", "label-tree", settings={"speech_model": ""})
    silent = tagwright.train([{"audio": record(0, n / 10), "tags": [f"t{n}"]} for n in (1, 2)])
    for tagger in (off, silent, tagwright.train([{"audio": record(LOAF), "tags": ["a"]}], "mp")):
        tagger.suggest(audio=record(LOAF))
    assert not speech.heard


def test_a_released_model_transcribes_nothing(speech):
    released = tagwright.load(SAMPLES / "v1" / "auto.model")
    assert released.suggest("a loaf", audio=record(SCOBY)) == released.suggest("a loaf")
    assert not speech.heard


def test_feedback_on_a_recording_counts_for_its_words(tagger, speech):
    tagger.learn({"audio": record(SCOBY)}, ["kombucha"])
    assert tagger.suggest(SENTENCES[SCOBY])[0].tag == "kombucha"
    assert tagger.suggest(audio=record(SCOBY, seconds=1))[0].tag == "kombucha"


@pytest.mark.parametrize("field", ["audio", "audio_path", "transcript"])
def test_that_feedback_is_learnt_by_retraining_without_the_recording(speech, examples, tmp_path, field):
    (recording := tmp_path / "a.mka").write_bytes(record(SCOBY))
    tagger = tagwright.train(examples / "cooking.jsonl", "label-tree")
    tagger.save(path := tmp_path / "a.model")
    tagger.learn({field: SENTENCES[SCOBY] if field == "transcript" else recording}, ["kombucha"])
    recording.unlink()
    assert retrain(path, path, examples / "cooking.jsonl").suggest(SENTENCES[SCOBY])[0].tag == "kombucha"


def test_a_wrong_model_is_refused_in_training(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(tagwright.SettingsError, match=r"it is a bert model.*--set speech_model="):
        tagwright.train(vocabulary=["bread"], settings={"speech_model": str(tmp_path)})


def test_apply_tags_only_the_recordings_with_speech(tagger, speech, talks):
    changes = tagwright.apply(talks, tagger, threshold=0, k=1, write=True)
    assert [(change.id, change.added[0].tag) for change in changes] == [
        ("a.mka", tagger.suggest(SENTENCES[LOAF])[0].tag),
        ("b.mkv", "coffee"),
    ]
    assert changes.notes == [("c.mka", "it gives the model nothing to go by")]
    assert (len(speech.heard), len(list(talks.glob("*.xmp")))) == (2, 2)


def test_review_shows_the_transcript_and_its_telling_words(cooking_model, speech, talks):
    review = open_review(talks, cooking_model)
    card = make_card(review, 1)
    assert (card["text"], card["first"]) == (SENTENCES[ESPRESSO], "coffee")
    assert "espresso" in dict(explain_choices(review, 1, ["coffee"])["words"])["coffee"]
