"""A network's parameters, in the form in which a model file holds them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

from tagwright.arrays import Array
from tagwright.data.strings import Strings


class Parameter(NamedTuple):
    values: Array


@dataclass(frozen=True, eq=False)
class Weights:
    names: Strings
    """PyTorch's, so the attributes of a stored module are a part of the model format."""
    parameters: tuple[Parameter, ...]

    @classmethod
    def of(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(Strings.build(arrays), tuple(map(Parameter, arrays.values())))

    def by_name(self) -> dict[str, Array]:
        return {name: each.values for name, each in zip(self.names, self.parameters, strict=True)}
