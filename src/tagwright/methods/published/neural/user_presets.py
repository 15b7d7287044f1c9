"""The published networks that know who is tagging."""

from tagwright.methods.base import Card
from tagwright.methods.published.neural.preset import Preset


class UserId(Preset, user_module="id"):
    name = "user-id"
    summary = "A learnt vector for each user joins the post's."
    card = Card(
        "Choose it where users have many posts each.",
        "Nguyen and others, 2017, as a survey of tag recommendation describes them",
    )


class UserNode2vec(Preset, user_module="node2vec"):
    name = "user-node2vec"
    summary = "The user's place in the graph of users and tags joins the post's vector."
    card = Card(
        "Choose it where users have few posts each, but fall into communities.",
        "Maity and others, 2019: DeepTagRec: a content-cum-user based tag recommendation framework for Stack "
        "Overflow",
        (
            "Walks have no bias (p = q = 1).",
            "A training post gets the node of the other half of its user's posts, or it would see its own "
            "tags.",
        ),
    )


class UserAutoencoder(Preset, user_module="autoencoder"):
    name = "user-autoencoder"
    summary = "The code of an autoencoder over the user's past tags joins the post's vector."
    card = Card(
        "Choose it where users with the same habits should be treated alike.",
        "Quintanilla and others, 2020: Adversarial learning for personalized tag recommendation",
        ("It sees the 2,048 commonest tags. The paper's adversarial loss is no part of it.",),
    )


class UserMemory(Preset, user_module="memory"):
    name = "user-memory"
    summary = "Recalls the tags of those of the user's last five posts that resemble this one."
    card = Card(
        "Choose it where users post in runs on one subject.",
        "Zhang and others, 2019: Hashtag recommendation for photo sharing services",
        ("Past posts are read anew after each pass, not in each step.",),
    )


class UserHistoryMlp(Preset, user_module="history-mlp"):
    name = "user-history-mlp"
    summary = "The means of the user's past tags and past posts pass through a small network."
    card = Card(
        "Choose it for a summary of each user that needs few posts to learn.",
        "Li and others, 2019, as a survey of tag recommendation describes them",
        (
            "Tags and words get skip-gram vectors from the training posts. With `--encoder`, posts get its "
            "vectors.",
        ),
    )


class UserItemTagGcn(
    Preset, user_module="item-tag-gcn", tag_module="user-specific", loss="bpr", negatives=128
):
    name = "user-item-tag-gcn"
    summary = (
        "Users and tags hear their posts and each other; both post and tag are then seen as the user would."
    )
    card = Card(
        "Choose it where a tag means different things to different users.",
        "Wei and others, 2019: Personalized hashtag recommendation for micro-videos",
        (
            "A user hears their last 8 posts, and a tag 4 of its posts at random, which are read anew after "
            "each pass.",
            "In both rounds, neighbours speak with their first vectors, so a step need not visit the whole "
            "graph.",
        ),
    )
