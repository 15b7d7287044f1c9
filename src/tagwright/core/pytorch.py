"""What encoders and networks share: stored weights, the choice of device and precision, and batching.

PyTorch is imported only by the functions that use it, so a model that holds `Weights` loads without it.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Annotated, NamedTuple, Self

import numpy as np

from tagwright.arrays import Array, Offsets, Stored
from tagwright.core.cache import make_key
from tagwright.core.strings import Strings
from tagwright.errors import SettingsError

if TYPE_CHECKING:
    import torch

_BATCHES_PER_BUCKET = 16


class Parameter(NamedTuple):
    """One array of `Weights`. It is a record because `to_arrays` stores tuples of records only."""

    values: Annotated[Array, Stored("values")]


@dataclass(frozen=True, eq=False)
class Weights:
    """A network's state dict, as a model file holds it.

    The names are PyTorch's, so the attribute names of a stored module are part of the file format.
    """

    names: Annotated[Strings, Stored("names")]
    parameters: Annotated[tuple[Parameter, ...], Stored("parameters")]

    @classmethod
    def from_dict(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(Strings.build(arrays), tuple(map(Parameter, arrays.values())))

    def to_dict(self) -> dict[str, Array]:
        return {name: parameter.values for name, parameter in zip(self.names, self.parameters, strict=True)}


@cache
def get_device(name: str) -> "torch.device":
    """Return the device with a name such as "cuda", or raise a `SettingsError` if it does not work."""
    import torch

    try:
        device = torch.device(name)
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError):
        found = torch.accelerator.current_accelerator(check_available=True)
        remedy = f"use cpu or {found.type}" if found else "it finds no accelerator, so leave --device out"
        raise SettingsError(f"PyTorch cannot use the device {name!r}; {remedy}") from None
    return device


def fastest_dtype(device: "torch.device") -> "torch.dtype":
    """Return bfloat16 for a CPU that multiplies it natively, and float32 for any other device."""
    import torch

    is_native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if is_native else torch.float32


@contextmanager
def limit_torch_threads(n_threads: int) -> Iterator[None]:
    """Set PyTorch's number of threads for the calling thread, and for any that first use it in the block."""
    import torch

    before = torch.get_num_threads()
    if before == n_threads:
        yield
        return
    torch.set_num_threads(n_threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def hash_weights(model: "torch.nn.Module") -> str:
    """Hash a pretrained model's weights, except the pooler's, which is unused and may start at random."""
    weights = sorted(model.state_dict().items())
    return make_key(*(values.numpy() for name, values in weights if "pooler" not in name))


def bucket_by_length(order: Offsets, lengths: Offsets, batch_size: int) -> Offsets:
    """Sort shuffled rows by length within buckets of a few batches, so that a batch needs little padding.

    `order` holds the shuffled row numbers, and `lengths` the length of every row's sequence.
    """
    buckets = np.arange(len(order)) // (batch_size * _BATCHES_PER_BUCKET)
    return order[np.lexsort((lengths[order], buckets))]
