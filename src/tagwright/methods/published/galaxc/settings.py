"""GalaXC's settings."""

from typing import Annotated

from pydantic import Field

from tagwright.methods.settings import Between
from tagwright.methods.trainer.settings import Dropout, TrainerSettings

_MAX_EPOCHS = 4

WIDTH = 256
COSINE_SCALE = 14
"""The factor that turns the cosine of a post and a tag into a logit."""


class GalaxcSettings(TrainerSettings):
    passes: int | None = Field(
        None,
        ge=1,
        le=1000,
        description="The maximum number of epochs of the network. By default it is 1 to 4, and higher for "
        "fewer posts.",
    )
    negatives: int = Field(512, ge=1, description=TrainerSettings.model_fields["negatives"].description)
    dropout: Dropout = 0.2
    token_passes: Annotated[int, Between(2, 12)] = Field(
        4, ge=0, le=1000, description="The epochs in which the token vectors are learnt, before the network."
    )
    names: bool = Field(True, description="Whether a tag's vector includes the subwords of its name.")
    graph: bool = Field(True, description="Whether a post aggregates its neighbours in the graph.")
    attention: bool = Field(True, description="Whether each tag learns its own weights for the hops.")
    hints: bool = Field(True, description="Whether each known tag adds a learnt vector to every hop.")
    votes: bool = Field(
        True, description="Whether the nearest posts, and the posts of any known tags, vote for their tags."
    )
    overlap: bool = Field(
        True, description="Whether a tag's score allows for what it has in common with the known tags."
    )
    shortlist: Annotated[int, Between(100, 2000, log=True)] = Field(
        500, ge=1, le=100_000, description="The number of tags that are scored for a post."
    )
    refining_passes: int = Field(
        1,
        ge=0,
        le=1000,
        description="The epochs of a second training phase, whose negatives are each post's nearest tags.",
    )
    prune: bool = Field(
        False, description="Whether a tag with over 20 posts keeps edges only to the 5 nearest."
    )

    def n_epochs(self, n_posts: int, example_budget: int) -> int:
        return self.passes or min(max(round(example_budget / max(n_posts, 1)), 1), _MAX_EPOCHS)
