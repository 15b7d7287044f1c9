"""The published networks for text: those that differ in their text encoder, tag module or user module."""

from tagwright.methods.base import Card
from tagwright.methods.published.neural.preset import Preset

_PRETRAINED = {
    "word_width": 128,
    "freeze_words": True,
    "title_weight": 2,
    "head": "sigmoid",
    "dropout": 0.1,
    "patience": 0,
}
_WITH_WORD_VECTORS = (
    "With `word_vectors`, the head is a sigmoid, a title's words weigh more, and each tag's output weights "
    "start from its name."
)


class TextCnn(Preset, reader="cnn", with_word_vectors=_PRETRAINED | {"width": 256}):
    name = "text-cnn"
    summary = "A convolutional network over windows of one, two and three words, with max pooling."
    card = Card(
        "Choose it as the neural baseline. It is the fastest of the networks, and like the others far better "
        "with `word_vectors`.",
        "Kim, 2014: Convolutional neural networks for sentence classification",
        ("Layer normalisation follows the pooling, in place of an activation.", _WITH_WORD_VECTORS),
    )


class TriggerCnn(
    Preset,
    reader="trigger-cnn",
    with_word_vectors=_PRETRAINED | {"word_width": 384, "width": 384, "title_weight": 3, "rate": 0.002},
):
    name = "trigger-cnn"
    summary = "A convolutional network with a second channel that keeps only the most salient words."
    card = Card(
        "Choose it where a few words of a short post decide its tags.",
        "Gong and Zhang, 2016: Hashtag recommendation using attention-based convolutional neural network",
        (
            "The threshold comes from each text's own lowest and highest salience.",
            "A linear layer merges the two channels.",
            _WITH_WORD_VECTORS,
        ),
    )


class Capsule(Preset, reader="capsule", with_word_vectors=_PRETRAINED | {"width": 256}):
    name = "capsule"
    summary = "Attention over the words, then convolutions, then capsules with dynamic routing."
    card = Card(
        "Choose it to compare with the paper.",
        "Lei and others, 2020: Tag recommendation by text classification with attention-based capsule "
        "network",
        (
            "The sizes and the routing are our own: capsules of 8 numbers are routed to 16 capsules of 16 "
            "numbers, in three rounds.",
            "The lower capsules are cut from the pooled convolutions, so every text has the same number.",
            _WITH_WORD_VECTORS,
        ),
    )


class TopicLstm(Preset, reader="topic-lstm", with_word_vectors=_PRETRAINED):
    name = "topic-lstm"
    summary = "An LSTM whose attention over the words is guided by the text's LDA topics."
    card = Card(
        "Choose it where the subject of a post decides which of its words matter.",
        "Li and others, 2016: Hashtag recommendation with topical attention-based LSTM",
        (
            "Gibbs sampling fits 50 topics to the distinct words of each training text. A post's topic "
            "mixture is inferred without sampling.",
            _WITH_WORD_VECTORS,
        ),
    )


class CnnLstm(Preset, reader="cnn-lstm", with_word_vectors=_PRETRAINED | {"words": 64}):
    name = "cnn-lstm"
    summary = "Convolutions over the words, followed by an LSTM in place of pooling."
    card = Card(
        "Choose it for short posts in which the order of distant words matters.",
        "Li and others, 2016: Tweet modeling with LSTM recurrent neural networks for hashtag recommendation",
        (
            "The LSTM's last state is the post's vector.",
            "Its gates are initialised to remember for up to `words` steps.",
            _WITH_WORD_VECTORS,
        ),
    )


class Rcnn(Preset, reader="rcnn", with_word_vectors=_PRETRAINED):
    name = "rcnn"
    summary = "A recurrent network that joins each word with its left and right context, with max pooling."
    card = Card(
        "Choose it where a word's meaning depends on its context.",
        "Lai and others, 2015: Recurrent convolutional neural networks for text classification",
        ("The contexts are the states of two LSTMs, which include the word itself.", _WITH_WORD_VECTORS),
    )


class PositionAttention(Preset, reader="position-attention", with_word_vectors=_PRETRAINED):
    name = "position-attention"
    summary = (
        "A bidirectional LSTM that weighs words by position, and favours a title or a question's options."
    )
    card = Card(
        "Choose it for exam questions, or for posts whose titles say the most. A question's options begin at "
        "an `A.` or `A)` that is followed by a `B.` or `B)`.",
        "Sun and others, 2018: Automatic question tagging with deep neural networks",
        (
            "A word's attention logit is its position's weight times its segment's weight. The dot product "
            "of the two weight vectors would be the same for every word.",
            _WITH_WORD_VECTORS,
        ),
    )


class Han(Preset, reader="han", with_word_vectors=_PRETRAINED):
    name = "han"
    summary = "A hierarchical network that attends to the words of each sentence, and then to the sentences."
    card = Card(
        "Choose it for posts with many sentences, of which only a few matter.",
        "Hassan and others, 2018: Semantic-based tag recommendation in scientific bookmarking systems",
        ("The title counts as a sentence, and a sentence of over 16 words is split.", _WITH_WORD_VECTORS),
    )


class Seq2seq(Preset, reader="bilstm", tag_module="seq2seq"):
    name = "seq2seq"
    summary = "A decoder that emits up to five tags in sequence, and can copy them from the text."
    card = Card(
        "Choose it where a post's tags must fit together. The decoded tags score above 0.5, so "
        "`--threshold 0.5` gives exactly that set.",
        "Tang and others, 2019: An integral tag recommendation model for textual content",
        (
            "The encoder is one bidirectional LSTM. The decoder is one GRU, and emits frequent tags first.",
            "A tag's input is its own embedding plus the mean embedding of its name's words.",
            "Only tags with one-word names can be copied.",
            "The decoded tags, and then the others, are ranked by their probability of being emitted at any "
            "step, over all the beams.",
        ),
    )


class ChainedHierarchy(Preset, tag_module="chained-hierarchy", head="sigmoid"):
    name = "chained-hierarchy"
    summary = "A classifier for each level of the tag hierarchy, chained from the broadest tags down."
    card = Card(
        "Choose it where no tag may outscore its parent. It never suggests a tag that no post has directly. "
        "Each training step scores every tag, whatever `negatives` is.",
        "Gao and others, as a survey of tag recommendation describes them",
        (
            "The formulas are our own. A tag learns from the posts under its parent, and its score is its "
            "probability given the parent, times the parent's score.",
            "A tag with several parents keeps the one that is nearest to a root.",
        ),
    )


class TagGcn(Preset, tag_module="tag-gcn"):
    name = "tag-gcn"
    summary = "A graph network that relates tags by name, hierarchy and co-occurrence, to help the rare ones."
    card = Card(
        "Choose it to compare with the paper; in the benchmarks it does not beat `text-cnn`. Each training "
        "step convolves all the tags, so it suits thousands of tags rather than millions.",
        "Li and others, 2019: Long-tail hashtag recommendation for micro-videos with graph convolutional "
        "network",
        (
            "The vocabulary's hierarchy, if it has one, takes the place of WordNet.",
            "Co-occurrence links each tag to at most 8 others, by their cosine.",
            "A tag's own embedding is added to the output of each of the two layers. They start by averaging "
            "its neighbours, and learn slowly.",
        ),
    )


class LabelAttention(Preset, reader="bilstm", tag_module="label-attention", head="sigmoid", negatives=64):
    name = "label-attention"
    summary = (
        "A bidirectional LSTM in which each tag has its own attention over the words, guided by its name."
    )
    card = Card(
        "Choose it for longer posts, in which each tag depends on different words.",
        "Xiao and others, 2019: Label-specific document representation for multi-label text classification",
        (
            "Each tag is scored from its own representation of the post. The authors' code averages these.",
            "A name's vector is the projected mean of its words' embeddings.",
            "Attention by name takes the mean over the post's words, not the sum.",
            "The output weights learn at three times the rate.",
        ),
    )


class Hyperbolic(Preset, reader="bilstm", tag_module="hyperbolic", head="sigmoid", negatives=64):
    name = "hyperbolic"
    summary = "Embeds the tag hierarchy in hyperbolic space, and scores a tag by its distances to the words."
    card = Card(
        "Choose it to compare with the paper.",
        "Chen and others, 2019: Hyperbolic interaction model for hierarchical multi-label classification",
        (
            "The states of an ordinary LSTM are mapped into a Poincaré ball of 64 dimensions.",
            "The shared MLP gets the sorted distances to the 16 nearest words, not a distance for each "
            "position. It starts as their mean, and a term for the nearest word is added.",
            "After pretraining on the hierarchy, the tags are drawn towards the origin and spread apart.",
        ),
    )


class UserId(Preset, user_module="id"):
    name = "user-id"
    summary = "`text-cnn` with a learnt embedding for each user."
    card = Card(
        "Choose it where users have many posts each.",
        "Nguyen and others, 2017, as a survey of tag recommendation describes them",
    )


class UserNode2vec(Preset, user_module="node2vec"):
    name = "user-node2vec"
    summary = "`text-cnn` with a node2vec embedding of the user, from the graph of users and tags."
    card = Card(
        "Choose it where users have few posts each, but fall into communities.",
        "Maity and others, 2019: DeepTagRec: a content-cum-user based tag recommendation framework for Stack "
        "Overflow",
        (
            "The random walks are unbiased (p = q = 1).",
            "A training post gets the embedding of the other half of its user's posts, so that it cannot see "
            "its own tags.",
        ),
    )


class UserAutoencoder(Preset, user_module="autoencoder"):
    name = "user-autoencoder"
    summary = "`text-cnn` with the code of an autoencoder over the user's past tags."
    card = Card(
        "Choose it where users with the same habits should be treated alike.",
        "Quintanilla and others, 2020: Adversarial learning for personalized tag recommendation",
        (
            "The autoencoder covers the 2,048 most frequent tags.",
            "The paper's adversarial loss is off, unless you set `adversarial`.",
        ),
    )


class UserMemory(Preset, user_module="memory"):
    name = "user-memory"
    summary = (
        "`text-cnn` with a memory of the user's last five posts, which recalls the tags of similar ones."
    )
    card = Card(
        "Choose it where users write several posts in a row on one subject.",
        "Zhang and others, 2019: Hashtag recommendation for photo sharing services",
        ("Past posts are encoded again after each epoch, not in each step.",),
    )


class UserHistoryMlp(Preset, user_module="history-mlp"):
    name = "user-history-mlp"
    summary = "`text-cnn` with an MLP over the mean vectors of the user's past tags and past posts."
    card = Card(
        "Choose it for a user profile that can be learnt from few posts.",
        "Li and others, 2019, as a survey of tag recommendation describes them",
        (
            "Tags and words get skip-gram vectors from the training posts. With `--encoder`, posts get the "
            "encoder's vectors instead.",
        ),
    )


class UserItemTagGcn(
    Preset, user_module="item-tag-gcn", tag_module="user-specific", negatives=128, dropout=0.1
):
    name = "user-item-tag-gcn"
    summary = (
        "A graph network over users, posts and tags, which adapts both the post and the tag to the user."
    )
    card = Card(
        "Choose it where a tag means different things to different users.",
        "Wei and others, 2019: Personalized hashtag recommendation for micro-videos",
        (
            "A user is linked to their last 8 posts, and a tag to 4 of its posts at random. The posts are "
            "encoded again after each epoch.",
            "In both layers the neighbours send their input vectors, so a step need not visit the whole "
            "graph. A layer adds its messages to the node's vector, and does not replace it.",
            "A post's words are encoded by `text-cnn`, to which the user's vector is joined as in `user-id`.",
            "The activations of the post and the tag have a slope of 0.5 below 0, in place of 0.01.",
            "The loss is a sampled softmax. The paper's, `loss=bpr`, orders the best few of thousands of "
            "tags far worse.",
        ),
    )
