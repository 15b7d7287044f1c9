"""A factorisation machine (Rendle, 2010) whose features are the user, the item and the tag.

The model sums a bias for each feature and a dot product for each pair of features. Only the terms that hold
the tag can change a ranking, so only those are kept. Here they are trained by a sampled softmax.
"""

from dataclasses import dataclass

from tagwright.methods.base import Card
from tagwright.methods.published.personal.base import TRAINING_DEPARTURES, Factorisation


@dataclass(frozen=True)
class FactorisationMachine(Factorisation):
    name = "fm"
    summary = "Embeds users, items and tags in one space, and scores a tag by its nearness to user and item."
    card = Card(
        when_to_use="Choose it to compare with published work, or for a smaller model than that of `pitf`. "
        "It reads the same ids, and is less accurate, because one embedding must tie a tag to both users "
        "and items.",
        paper="Rendle, 2010: Factorization machines",
        departures=(
            "Its features are the user, the item and the tag. Terms that cannot change the order of the tags "
            "are dropped. A tag's bias starts at the logarithm of its count.",
            *TRAINING_DEPARTURES,
        ),
    )
    embeddings_per_tag = 1
    learns_biases = True
