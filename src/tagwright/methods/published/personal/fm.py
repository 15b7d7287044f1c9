"""A factorisation machine on the user, the item and the tag (Rendle, 2010)."""

from dataclasses import dataclass

from tagwright.methods.base import Card
from tagwright.methods.published.personal.factorisation import DEPARTURES, Factorisation


@dataclass(frozen=True)
class FactorisationMachine(Factorisation):
    name = "fm"
    summary = "Users, items and tags have vectors in one space, and a tag scores by its nearness to both."
    card = Card(
        "Choose it to compare with published work, or for a smaller model than that of `pitf`. It reads the "
        "same ids, and is less accurate, because one vector must tie a tag to both users and items.",
        "Rendle, 2010: Factorization machines",
        (
            "Its features are the user, the item and the tag. Terms that cannot change the order of the tags "
            "are dropped. A tag's bias starts at the logarithm of its count.",
            *DEPARTURES,
        ),
    )
    vectors_a_tag = 1
    learns_biases = True
