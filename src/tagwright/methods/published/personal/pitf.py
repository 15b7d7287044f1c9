"""Pairwise interaction tensor factorisation (Rendle and Schmidt-Thieme, 2010)."""

from dataclasses import dataclass

from tagwright.methods.base import Card
from tagwright.methods.published.personal.factorisation import DEPARTURES, Factorisation


@dataclass(frozen=True)
class Pitf(Factorisation):
    name = "pitf"
    summary = "Adds how well a tag suits the user to how well it suits the item, each by learnt vectors."
    card = Card(
        "Choose it where many users tag the same items, and only their ids are known. It can suggest a tag "
        "that neither the user nor the item has had. It ignores text and time, and ranks a new item by the "
        "user alone; `auto` uses all of these and is more accurate.",
        "Rendle and Schmidt-Thieme, 2010: Pairwise interaction tensor factorization for personalized tag "
        "recommendation",
        (
            "The term for the user with the item is dropped, since it is the same for every tag.",
            "The logarithm of a tag's count is added, so an unknown user and item get the commonest tags.",
            *DEPARTURES,
        ),
    )
    vectors_a_tag = 2
    learns_biases = False
