"""Pairwise interaction tensor factorisation (PITF; Rendle and Schmidt-Thieme, 2010).

A tag has one embedding for users and another for items, and scores the sum of the two dot products. The paper
trains them by Bayesian personalised ranking (BPR). Here the loss is a sampled softmax, and the logarithm of a
tag's count is a fixed bias.
"""

from dataclasses import dataclass

from tagwright.core.dataset import Dataset
from tagwright.methods.aggregates import has_shared_items
from tagwright.methods.base import Card, Role
from tagwright.methods.published.personal.base import TRAINING_DEPARTURES, Factorisation

_MAX_TAGS_IN_AUTO = 20_000
"""It scores every tag, which with more would slow `auto` down."""


def _suits_auto(dataset: Dataset) -> bool:
    posts = dataset.posts
    return has_shared_items(posts) and any(posts.strings("user")) and dataset.tags.width <= _MAX_TAGS_IN_AUTO


@dataclass(frozen=True)
class Pitf(Factorisation):
    name = "pitf"
    summary = "Adds how well a tag suits the user to how well it suits the item, each by learnt embeddings."
    card = Card(
        when_to_use="Choose it where many users tag the same items, and only their ids are known. It can "
        "suggest a tag that neither the user nor the item has had. It ignores text and time, and ranks a new "
        "item by the user alone; `auto` uses all of these and is more accurate.",
        paper="Rendle and Schmidt-Thieme, 2010: Pairwise interaction tensor factorization for personalized "
        "tag recommendation",
        departures=(
            "The term for the user with the item is dropped, since it is the same for every tag.",
            "The logarithm of a tag's count is added, so an unknown user and item get the commonest tags.",
            *TRAINING_DEPARTURES,
        ),
    )
    role = Role(n_candidates=25, weight=0.4, settings={"passes": 5}, suits=_suits_auto)
    embeddings_per_tag = 2
    learns_biases = False
