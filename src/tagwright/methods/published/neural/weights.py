"""Between PyTorch's modules and a model's arrays."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import nn

from tagwright.core.pytorch import Weights, limit_torch_threads

Module = TypeVar("Module", bound=nn.Module)

_generator_lock = threading.RLock()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Dropout and initial weights draw from the process's one generator, which is put back afterwards."""
    with _generator_lock, torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield


def export_weights(module: nn.Module) -> Weights:
    return Weights.of({name: each.cpu().numpy() for name, each in module.state_dict().items()})


def restore_module(build: Callable[[], Module], weights: Weights) -> Module:
    """For suggesting. It works in 64 bits, so that what a batch changes is lost in rounding to 32."""
    with seeded(0):
        module = build()
    for name, values in weights.to_dict().items():
        owner, _, leaf = name.rpartition(".")
        # Tables that were filled from the data have their shape only now.
        getattr(module.get_submodule(owner), leaf).data = torch.tensor(values)
    return module.double().eval().requires_grad_(False)


@contextmanager
def inference() -> Iterator[None]:
    with limit_torch_threads(1), torch.inference_mode():
        yield
