from pathlib import Path

import pytest

import tagwright
from tagwright.features.speech.whisper import clean_transcript, count_looped_tokens, load_whisper

SPOKEN = Path(__file__).with_name("sourdough.opus")
"""Piper's synthetic voice en_US-ljspeech-medium says "My sourdough bread will not rise in the oven." """


def test_a_spoken_sentence_is_tagged_by_its_words():
    try:
        load_whisper("openai/whisper-tiny", "cpu")
    except tagwright.SettingsError as error:
        pytest.skip(f"Whisper cannot be had: {error}")
    tagger = tagwright.train(vocabulary=["coffee", "bread"], settings={"speech_model": "openai/whisper-tiny"})
    assert tagger.suggest(audio=SPOKEN)[0].tag == "bread"
    assert "bread will not rise in the oven" in tagger.transcribe({"audio": SPOKEN})


@pytest.mark.parametrize(
    ("tokens", "n_looped"),
    [([9, *[1] * 12], 11), ([9, *[1, 2, 3, 4, 5] * 3], 10), ([1] * 4, 0), ([1, 2, 3, 4, 5, 6, 7] * 2, 0)],
)
def test_a_loop_is_told_from_a_word_that_is_said_again(tokens, n_looped):
    assert count_looped_tokens(tokens) == n_looped


@pytest.mark.parametrize(
    ("text", "words"),
    [(" [MUSIC] Hello (dog barks) there ♪", "Hello there"), (" *sneezes* ...", ""), ("（音楽）パン", "パン")],
)
def test_the_labels_of_other_sounds_are_not_words(text, words):
    assert clean_transcript(text) == words
