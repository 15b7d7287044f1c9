"""Refusing, before training starts, a method that could not finish."""

from pathlib import Path

import psutil

from tagwright.data.dataset import Dataset
from tagwright.errors import DataError, SettingsError
from tagwright.jobs.runtime import Runtime
from tagwright.methods.protocol import Method, Settings

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def check_needs(method: type[Method], dataset: Dataset, settings: Settings) -> None:
    if need := method.unmet_need(dataset, settings):
        raise DataError(f"{method.name} needs {need.what}, which this data lacks; {need.remedy}")


def check_fit(method: type[Method], dataset: Dataset, settings: Settings, runtime: Runtime) -> None:
    check_needs(method, dataset, settings)
    footprint, free = method.footprint(dataset, settings, runtime), free_memory()
    if footprint and footprint.bytes > free:
        raise SettingsError(
            f"{method.name} would need about {footprint.bytes / 1e9:,.1f} GB of memory for this data, "
            f"but {free / 1e9:,.1f} GB is free; {footprint.remedy}"
        )


def free_memory() -> int:
    """In bytes. psutil sees the whole machine, of which a container may have only a part."""
    free = psutil.virtual_memory().available
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()) != "max":
        return min(free, max(0, int(limit) - psutil.Process().memory_info().rss))
    return free
