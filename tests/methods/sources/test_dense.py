"""What vectors add to words. The encoder is the real all-MiniLM-L6-v2, from Hugging Face."""

import pytest

import tagwright
from tagwright.features.encoders.base import EXAMPLE_ENCODER, resolve_encoder

POSTS = [
    {"id": "bread", "text": "My loaf will not rise", "tags": ["bread"]},
    {"id": "coffee", "text": "The espresso tastes sour", "tags": ["coffee"]},
    {"id": "knives", "text": "A dull blade needs honing", "tags": ["knives"]},
]
PARAPHRASES = {"flat baguette dough": "bread", "bitter cappuccino": "coffee", "sharpening cleavers": "knives"}


@pytest.fixture(scope="module")
def encoder():
    try:
        return resolve_encoder("sentence-transformers/all-MiniLM-L6-v2", EXAMPLE_ENCODER)[0]
    except tagwright.SettingsError as error:
        pytest.skip(str(error))


def best(tagger):
    return {text: tagger.suggest(text)[0].tag for text in PARAPHRASES}


@pytest.mark.parametrize("method", ["auto", "dense-neighbours", "dense-classifier", "label-tree"])
def test_a_paraphrase_finds_its_tag(encoder, method):
    assert best(tagwright.train(POSTS, method, encoder=encoder, threads=1)) == PARAPHRASES


def test_names_alone_suffice(encoder, tmp_path):
    vocabulary = [{"tag": tag} for tag in PARAPHRASES.values()]
    tagwright.train(vocabulary=vocabulary, encoder="auto").save(tmp_path / "a.model")
    assert best(tagwright.load(tmp_path / "a.model")) == PARAPHRASES
