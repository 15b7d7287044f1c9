"""The published networks that use how tags bear on each other, or what they mean."""

from tagwright.methods.base import Card
from tagwright.methods.published.neural.preset import Preset


class Seq2seq(Preset, reader="bilstm", tag_module="seq2seq"):
    name = "seq2seq"
    summary = (
        "Decodes up to five tags one by one, each knowing those before it, and may copy them from the text."
    )
    card = Card(
        "Choose it where a post's tags must fit together. The decoded tags score above a half, so "
        "`--threshold 0.5` gives exactly that set.",
        "Tang and others, 2019: An integral tag recommendation model for textual content",
        (
            "One layer of LSTMs reads, and one GRU decodes, the commonest tag first.",
            "A tag's input is a vector of its own plus those of its name's words. Only one-word names are "
            "copied.",
            "The other tags follow, by their chances along the best sequence.",
        ),
    )


class ChainedHierarchy(Preset, tag_module="chained-hierarchy", head="sigmoid"):
    name = "chained-hierarchy"
    summary = "A network for each level of the hierarchy, chained from the broadest tags down."
    card = Card(
        "Choose it where no tag may outscore its parent. A tag that no post has itself is never suggested. "
        "Each step sees every tag, whatever `negatives` is.",
        "Gao and others, as a survey of tag recommendation describes them",
        (
            "The formulas are our completion. A tag learns from the posts under its parent, and its score "
            "is its chance times the parent's score.",
            "Of several parents, the one nearest to a root counts.",
        ),
    )


class TagGcn(Preset, tag_module="tag-gcn"):
    name = "tag-gcn"
    summary = "Tag vectors from a graph of names, hierarchy and co-occurrence, so that rare tags borrow."
    card = Card(
        "Choose it for rare tags with well-used relatives. Each step convolves all tags, so it suits "
        "thousands.",
        "Li and others, 2019: Long-tail hashtag recommendation for micro-videos with graph convolutional "
        "network",
        (
            "The vocabulary's parents, if any, stand in for WordNet. Co-occurrence links a tag to 8 others.",
            "A tag's own vector is added to the output of the two layers.",
        ),
    )


class LabelAttention(Preset, reader="bilstm", tag_module="label-attention", head="sigmoid", negatives=64):
    name = "label-attention"
    summary = "Each tag reads the post in its own way, guided by its name."
    card = Card(
        "Choose it for longer posts, in which each tag rests on other words.",
        "Xiao and others, 2019: Label-specific document representation for multi-label text classification",
        (
            "Each tag is scored from its own mix, where the authors' code averages over the tags.",
            "A name's vector is the mean of its words', projected. Its sum over words is divided by their "
            "number.",
        ),
    )


class Hyperbolic(Preset, reader="bilstm", tag_module="hyperbolic", head="sigmoid", negatives=64):
    name = "hyperbolic"
    summary = (
        "Scores a tag by its distances to the words in hyperbolic space, where the hierarchy has placed it."
    )
    card = Card(
        "Choose it to compare with the paper.",
        "Chen and others, 2019: Hyperbolic interaction model for hierarchical multi-label classification",
        (
            "An ordinary LSTM's states are mapped into a ball of 32 dimensions.",
            "The shared network sees the 16 nearest words, in that order, and not every word by its place.",
        ),
    )
