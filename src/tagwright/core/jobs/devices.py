"""Where and how PyTorch works. Importing this imports PyTorch."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from tagwright.errors import SettingsError


@cache
def device_named(name: str) -> torch.device:
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError):
        found = torch.accelerator.current_accelerator(check_available=True)
        remedy = f"use cpu or {found.type}" if found else "it finds no accelerator, so leave --device out"
        raise SettingsError(f"PyTorch cannot use the device {name!r}; {remedy}") from None
    return device


def fast_precision(device: torch.device) -> torch.dtype:
    """16 bits on a CPU that multiplies them itself, which is twice as fast. Others would crawl."""
    native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if native else torch.float32


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """For the calling thread, and those that first use PyTorch meanwhile."""
    before = torch.get_num_threads()
    if before == count:
        yield
        return
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
