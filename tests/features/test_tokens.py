import pytest

from tagwright.core.runtime import Runtime
from tagwright.features.tokens import Tokens
from tests.methods.corpus import posts_of


def flags(values):
    return "".join(str(int(value)) for value in values)


@pytest.mark.parametrize(
    ("post", "opens", "stressed"),
    [
        ({"title": "Flat loaf", "text": "It sank. Why? Help"}, "101011", "110000"),
        ({"text": "pick one A) rye B) oat"}, "101000", "001111"),
        ({"text": "vitamin A. Is it safe"}, "10100", "00000"),
        ({}, "", ""),
    ],
)
def test_sentences_titles_and_options(post, opens, stressed):
    words = Tokens().compute(posts_of({"text": "before"}, post), Runtime(1)).take([1])
    assert (flags(words.opens), flags(words.stressed)) == (opens, stressed)


def test_words_keep_their_order_up_to_the_limit():
    first, second = Tokens(most=2).of_texts(["flat LOAF again", "loaf flat"]).hashes.reshape(2, 2).tolist()
    assert first == second[::-1] != second
