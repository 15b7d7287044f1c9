"""The settings of the trainer. Parsing them does not import PyTorch."""

from typing import Annotated

from pydantic import Field

from tagwright.methods.settings import Between, Settings

_MIN_EPOCHS, _MAX_EPOCHS = 4, 40

Dropout = Annotated[
    float,
    Between(0.0, 0.6),
    Field(ge=0, lt=1, description="The share of units that dropout turns off in each training step."),
]


class DescentSettings(Settings):
    """The settings of every network that is trained by gradient descent."""

    passes: int | None = Field(
        None,
        ge=1,
        le=1000,
        description="The number of epochs, unless training stops early. By default it is 4 to 40, "
        "and higher for fewer posts.",
    )
    rate: Annotated[float, Between(3e-4, 2e-2, log=True)] = Field(
        0.005,
        gt=0,
        le=1,
        description="Adam's peak learning rate. It warms up briefly, and then falls linearly to 0.",
    )
    batch: int | None = Field(
        None,
        ge=2,
        le=65_536,
        description="The number of posts in a batch. By default it is 16 to 256, and higher for more posts.",
    )
    negatives: int = Field(
        2048,
        ge=1,
        description="The number of tags that a training step samples as negatives, if there are more.",
    )
    dropout: Dropout = 0.3

    def batch_size(self, n_posts: int) -> int:
        return self.batch or min(max(n_posts // 200, 16), 256)

    def n_epochs(self, n_posts: int, example_budget: int) -> int:
        """Return `passes`, or else the number of epochs that shows about `example_budget` posts in all."""
        return self.passes or min(max(round(example_budget / max(n_posts, 1)), _MIN_EPOCHS), _MAX_EPOCHS)


class TrainerSettings(DescentSettings):
    """The settings of every method that is trained by `Trainer`."""

    patience: int = Field(
        3, ge=1, description="Training stops after this many epochs without a gain on the validation posts."
    )
