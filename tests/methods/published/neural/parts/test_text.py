"""Each text encoder has the mechanism that sets it apart."""

import pytest
import torch

from tagwright.methods.published.neural.parts.base import part_names
from tagwright.methods.published.neural.parts.text import route_by_agreement, squash
from tests.methods.corpus import best_tags
from tests.methods.published.neural.networks import (
    differ,
    encode_texts,
    fit_small,
    fit_untrained,
    make_batch,
    post,
)

WORDS = "one two three four five six seven eight"
POSTS = [post(WORDS, "a"), post("red green", "b")]


def learns(name, truth, **settings):
    model = fit_small(name, [post(*pair) for pair in truth.items()] * 40, **settings)
    return [best_tags(model, {"text": text}, 1)[0] for text in truth] == list(truth.values())


@pytest.mark.parametrize("reader", part_names("reader")[1:])
def test_padding_changes_nothing(reader):
    model = fit_untrained("text-cnn", POSTS, reader=reader)
    assert not differ(
        encode_texts(model, "two one").pooled[0], encode_texts(model, "two one", 4 * f"{WORDS}. ").pooled[0]
    )


def test_a_cnn_learns_the_order_of_adjacent_words_and_a_mean_does_not():
    truth = {"dog bites": "usual", "bites dog": "news"}
    assert learns("text-cnn", truth)
    assert not learns("text-cnn", truth, reader="mean")


def test_a_cnn_lstm_learns_the_order_of_distant_words_and_a_cnn_does_not():
    truth = {"x x dog x x x x man x x": "usual", "x x man x x x x dog x x": "news"}
    assert learns("cnn-lstm", truth, passes=30, words=16)
    assert not learns("text-cnn", truth, passes=30)


def test_only_words_above_the_threshold_trigger():
    model = fit_untrained("trigger-cnn", POSTS)
    network, batch = model.method.network, make_batch(model, {"text": WORDS})
    vectors = network.word_embeddings[batch.word_ids]
    saliences = network.text_encoder.salience(vectors).tanh()[0, :, 0]
    below = saliences <= 0.8 * saliences.min() + 0.2 * saliences.max()
    weights = network.text_encoder.trigger_weights(vectors, batch.mask)[0]
    assert torch.equal(weights == 0, below)
    assert weights[saliences.argmax()] > 0


def test_capsules_are_shorter_than_1_and_routed_to_where_they_agree():
    assert squash(torch.tensor([[30.0, 40.0], [0.3, 0.4]])).norm(dim=1).tolist() == pytest.approx(
        [2500 / 2501, 0.2]
    )
    predictions = torch.tensor([[[[2.0, 0], [2, 0]], [[2, 0], [-2, 0]]]])
    assert (route_by_agreement(predictions, n_rounds=1)[1] == 0.5).all()
    assert (route_by_agreement(predictions)[1][..., 0] > 0.9).all()


def test_an_rcnn_state_depends_on_the_words_on_both_sides():
    texts = ("one two three", "red two three", "one two red")
    plain, first, last = encode_texts(fit_untrained("rcnn", POSTS), *texts).states[:, 1]
    assert differ(plain, first)
    assert differ(plain, last)


@pytest.mark.parametrize("query", [{"text": "one two A. three B. four"}, {"title": "one", "text": "two"}])
def test_options_and_titles_weigh_more_from_the_start(query, monkeypatch):
    model = fit_untrained("position-attention", POSTS)
    encoder, batch = model.method.network.text_encoder, make_batch(model, query)
    plain = batch.mask & ~batch.emphasis
    assert (
        encoder.attention_weights(batch)[batch.emphasis].min()
        > 2 * encoder.attention_weights(batch)[plain].max()
    )
    monkeypatch.setattr(encoder, "EMPHASIS", 1.0)
    assert encoder.attention_weights(batch)[batch.mask].std() < 1e-6


def test_han_weighs_words_within_sentences_and_sentences_within_a_text():
    model, weights = fit_untrained("han", POSTS), []
    encoder = model.method.network.text_encoder
    for attention in (encoder.word_attention, encoder.sentence_attention):
        attention.register_forward_hook(lambda _, inputs, output: weights.append(output))
    pooled = encode_texts(model, "one two. three four five", "one two three. four five").pooled
    word_weights, sentence_weights = weights
    assert (word_weights > 0).sum(1).tolist() == [2, 3, 3, 2]
    assert word_weights.sum(1).tolist() + sentence_weights.sum(1).tolist() == pytest.approx([1] * 6)
    assert differ(*pooled)


def test_han_splits_a_long_sentence():
    model, weights = fit_untrained("han", POSTS), []
    attention = model.method.network.text_encoder.word_attention
    attention.register_forward_hook(lambda _, inputs, output: weights.append(output))
    encode_texts(model, "one " * 20)
    assert (weights[0] > 0).sum(1).tolist() == [16, 4]


def test_a_posts_topics_guide_the_attention_over_its_words():
    model = fit_untrained("topic-lstm", POSTS * 20)
    encoder = model.method.network.text_encoder
    topics = encoder.infer_topics(make_batch(model, {"text": WORDS}, {"text": "red green"}))
    assert topics.sum(1).tolist() == pytest.approx([1, 1])
    assert differ(*topics)
    before = encode_texts(model, WORDS)
    encoder.word_given_topic = encoder.word_given_topic.roll(1, dims=1)
    after = encode_texts(model, WORDS)
    assert not differ(before.states, after.states)
    assert differ(before.pooled, after.pooled)


def test_a_title_weighs_more_only_if_asked():
    for weight in (1, 2):
        model = fit_untrained("text-cnn", POSTS, title_weight=weight)
        batch = make_batch(model, {"title": "one", "text": "two"}, {"text": "one two"})
        assert differ(*model.method.network.encode_content(batch).pooled) == (weight == 2)
