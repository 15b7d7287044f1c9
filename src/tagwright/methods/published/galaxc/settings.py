"""The settings of `galaxc`."""

from typing import Annotated

from pydantic import Field

from tagwright.methods.published.neural.settings import Dropout, TrainerSettings
from tagwright.methods.settings import Between


class GalaxcSettings(TrainerSettings):
    dropout: Dropout = 0.2
    graph: bool = Field(True, description="Whether a post hears its neighbours.")
    attention: bool = Field(True, description="Whether each tag weighs the hops in its own way.")
    shortlist: Annotated[int, Between(100, 2000, log=True)] = Field(
        500, ge=1, le=100_000, description="How many of the nearest tags are scored."
    )
    refining_passes: int = Field(
        0,
        ge=0,
        le=1000,
        description="Passes of a second phase, which trains the tags against their shortlists.",
    )
    prune: bool = Field(
        False, description="Whether a tag with over 20 posts keeps edges to its 5 nearest only."
    )
