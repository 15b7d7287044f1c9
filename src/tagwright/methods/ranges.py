"""The values of a setting that are worth trying, which `tagwright tune` searches.

Annotate the setting with one: `cost: Annotated[float, Between(0.1, 10, log=True)] = Field(...)`.
"""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Between:
    """Both ends included. Whole numbers if both ends are `int`."""

    low: float
    high: float
    log: bool = False


@dataclass(frozen=True)
class Among:
    values: tuple[Any, ...]


Range = Between | Among
