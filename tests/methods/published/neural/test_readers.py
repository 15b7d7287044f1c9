"""The mechanism of each way of reading a text."""

import pytest
import torch

from tagwright.methods.published.neural.network import READERS
from tagwright.methods.published.neural.parts.convolutional import route, squash
from tests.methods.corpus import best_tags
from tests.methods.published.neural.networks import batch_of, differ, network_of, read, tagged, untrained

WORDS = "one two three four five six seven eight"
POSTS = [tagged(WORDS, "a"), tagged("red green", "b")]


def solves(name, truth, **settings):
    model = network_of(name, [tagged(*pair) for pair in truth.items()] * 40, **settings)
    return [best_tags(model, {"text": text}, 1)[0] for text in truth] == list(truth.values())


@pytest.mark.parametrize("reader", READERS)
def test_padding_changes_nothing(reader):
    model = untrained("text-cnn", POSTS, reader=reader)
    assert not differ(read(model, "two one").pooled[0], read(model, "two one", 4 * f"{WORDS}. ").pooled[0])


def test_a_cnn_sees_the_order_of_neighbours():
    truth = {"dog bites": "usual", "bites dog": "news"}
    assert solves("text-cnn", truth)
    assert not solves("text-cnn", truth, reader="mean")


def test_an_lstm_after_it_sees_the_order_of_distant_words():
    truth = {"x x dog x x x x man x x": "usual", "x x man x x x x dog x x": "news"}
    assert solves("cnn-lstm", truth, passes=30, words=16)
    assert not solves("text-cnn", truth, passes=30)


def test_only_words_above_the_threshold_trigger():
    model = untrained("trigger-cnn", POSTS)
    network, batch = model.method.network, batch_of(model, {"text": WORDS})
    vectors = network.embeddings[batch.words]
    saliences = network.reader.salience(vectors).tanh()[0, :, 0]
    below = saliences <= 0.8 * saliences.min() + 0.2 * saliences.max()
    weights = network.reader.weights(vectors, batch.mask)[0]
    assert torch.equal(weights == 0, below)
    assert weights[saliences.argmax()] > 0


def test_capsules_are_shorter_than_1_and_routed_to_where_they_agree():
    assert squash(torch.tensor([[30.0, 40.0], [0.3, 0.4]])).norm(dim=1).tolist() == pytest.approx(
        [2500 / 2501, 0.2]
    )
    predictions = torch.tensor([[[[2.0, 0], [2, 0]], [[2, 0], [-2, 0]]]])
    assert (route(predictions, rounds=1)[1] == 0.5).all()
    assert (route(predictions)[1][..., 0] > 0.9).all()


def test_topics_guide_the_attention():
    model = untrained("topic-lstm", POSTS * 20)
    reader, reading = model.method.network.reader, read(model, WORDS)
    topics = reader.topics(batch_of(model, {"text": WORDS}, {"text": "red green"}))
    assert topics.sum(1).tolist() == pytest.approx([1, 1])
    assert differ(*(reader.weights(reading.states, reading.mask, each[None]) for each in topics))


def test_a_middle_word_hears_the_first_and_the_last():
    texts = ("one two three", "red two three", "one two red")
    plain, first, last = read(untrained("rcnn", POSTS), *texts).states[:, 1]
    assert differ(plain, first)
    assert differ(plain, last)


@pytest.mark.parametrize("post", [{"text": "one two A. three B. four"}, {"title": "one", "text": "two"}])
def test_options_and_titles_weigh_more_from_the_start(post, monkeypatch):
    model = untrained("position-attention", POSTS)
    reader, batch = model.method.network.reader, batch_of(model, post)
    plain = batch.mask & ~batch.stressed
    assert reader.weights(batch)[batch.stressed].min() > 2 * reader.weights(batch)[plain].max()
    monkeypatch.setattr(reader, "stress", reader.plain)
    assert reader.weights(batch)[batch.mask].std() < 1e-6


def test_han_weighs_words_within_sentences_and_sentences_within_a_text():
    model, weights = untrained("han", POSTS), []
    reader = model.method.network.reader
    for attention in (reader.word_attention, reader.sentence_attention):
        attention.register_forward_hook(lambda _, given, made: weights.append(made))
    pooled = read(model, "one two. three four five", "one two three. four five").pooled
    of_words, of_sentences = weights
    assert (of_words > 0).sum(1).tolist() == [2, 3, 3, 2]
    assert of_words.sum(1).tolist() + of_sentences.sum(1).tolist() == pytest.approx([1] * 6)
    assert differ(*pooled)
