"""The published networks that differ in how they read a text."""

from tagwright.methods.base import Card
from tagwright.methods.published.neural.preset import Preset


class TextCnn(Preset, reader="cnn"):
    name = "text-cnn"
    summary = "Convolutions over one, two and three words, each pooled by its maximum."
    card = Card(
        "Choose it as the neural baseline: it is the quickest of the networks.",
        "Kim, 2014: Convolutional neural networks for sentence classification",
        ("Layer normalisation follows the pooling, in place of an activation.",),
    )


class TriggerCnn(Preset, reader="trigger-cnn"):
    name = "trigger-cnn"
    summary = "A convolutional network, beside a channel of only the words that stand out."
    card = Card(
        "Choose it where a few words of a short post decide its tags.",
        "Gong and Zhang, 2016: Hashtag recommendation using attention-based convolutional neural network",
        (
            "The threshold comes from each text's own lowest and highest score. A linear layer merges the "
            "channels.",
        ),
    )


class Capsule(Preset, reader="capsule"):
    name = "capsule"
    summary = "Attention over words, convolutions, and capsules that are routed by agreement."
    card = Card(
        "Choose it to compare with the paper.",
        "Lei and others, 2020: Tag recommendation by text classification with attention-based capsule "
        "network",
        (
            "The sizes and the routing are our completion: capsules of 8 numbers go to 16 of 16 in three "
            "rounds.",
            "The lower capsules are cut from the pooled convolutions, so their number is the same for any "
            "text.",
        ),
    )


class TopicLstm(Preset, reader="topic-lstm"):
    name = "topic-lstm"
    summary = "An LSTM whose attention is guided by the text's topics."
    card = Card(
        "Choose it where the subject of a post decides which of its words matter.",
        "Li and others, 2016: Hashtag recommendation with topical attention-based LSTM",
        (
            "50 topics are sampled from the training texts' distinct words. A post's mix is found without "
            "sampling.",
        ),
    )


class CnnLstm(Preset, reader="cnn-lstm"):
    name = "cnn-lstm"
    summary = "Convolutions, and then an LSTM in place of pooling."
    card = Card(
        "Choose it for short posts in which the order of distant words matters.",
        "Li and others, 2016: Tweet modeling with LSTM recurrent neural networks for hashtag recommendation",
        ("The post is the last state, and the gates start out remembering for up to `words` steps.",),
    )


class Rcnn(Preset, reader="rcnn"):
    name = "rcnn"
    summary = "Each word beside what comes before and after it, pooled by the maximum."
    card = Card(
        "Choose it where a word's meaning depends on its context.",
        "Lai and others, 2015: Recurrent convolutional neural networks for text classification",
        ("The contexts are the states of two LSTMs, which take in the word itself too.",),
    )


class PositionAttention(Preset, reader="position-attention"):
    name = "position-attention"
    summary = "A bidirectional LSTM that weighs words by their place, and a title or options double."
    card = Card(
        "Choose it for exam questions, or for posts whose titles say the most. A question's options begin at "
        "an `A.` or `A)` that a `B.` or `B)` follows.",
        "Sun and others, 2018: Automatic question tagging with deep neural networks",
        (
            "A word's logit is its place's weight times its segment's, since their dot product is the same "
            "for all.",
        ),
    )


class Han(Preset, reader="han"):
    name = "han"
    summary = "Attention over the words of each sentence, and then over the sentences."
    card = Card(
        "Choose it for posts of many sentences, of which few matter.",
        "Hassan and others, 2018: Semantic-based tag recommendation in scientific bookmarking systems",
        ("The title is a sentence. A sentence of over 16 words is read as several.",),
    )
