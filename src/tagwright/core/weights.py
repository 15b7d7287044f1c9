"""A network's parameters, in the form in which a model file holds them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

from tagwright.arrays import Array, Stored
from tagwright.core.strings import Strings


class Parameter(NamedTuple):
    values: Annotated[Array, Stored("values")]


@dataclass(frozen=True, eq=False)
class Weights:
    names: Annotated[Strings, Stored("names")]
    """PyTorch's, so the attributes of a stored module are a part of the model format."""
    parameters: Annotated[tuple[Parameter, ...], Stored("parameters")]

    @classmethod
    def of(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(Strings.build(arrays), tuple(map(Parameter, arrays.values())))

    def by_name(self) -> dict[str, Array]:
        return {name: each.values for name, each in zip(self.names, self.parameters, strict=True)}
