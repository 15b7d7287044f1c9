"""The settings that every network trains by."""

from typing import Annotated

from pydantic import Field

from tagwright.methods.base import Settings
from tagwright.methods.ranges import Between

_FEWEST_PASSES, _MOST_PASSES = 4, 40

Dropout = Annotated[
    float, Between(0.0, 0.6), Field(ge=0, lt=1, description="The share of units that each step does without.")
]


class Schedule(Settings):
    passes: int | None = Field(
        None, ge=1, le=1000, description="The most visits to each post. By default, more for fewer posts."
    )
    patience: int = Field(
        3, ge=1, description="It stops after so many passes without a gain on held-out posts."
    )
    rate: Annotated[float, Between(3e-4, 2e-2, log=True)] = Field(
        0.005, gt=0, le=1, description="Adam's learning rate, which falls to 0 over the passes."
    )
    batch: int | None = Field(
        None, ge=2, le=65_536, description="How many posts make a step. By default, more for more posts."
    )
    negatives: int = Field(
        2048, ge=1, description="With more tags than this, a step sees its posts' tags and so many others."
    )
    dropout: Dropout = 0.3

    def batch_for(self, posts: int) -> int:
        return self.batch or min(max(posts // 200, 16), 256)

    def passes_for(self, posts: int, visits: int) -> int:
        """By default, about so many `visits` in all."""
        return self.passes or min(max(round(visits / max(posts, 1)), _FEWEST_PASSES), _MOST_PASSES)
