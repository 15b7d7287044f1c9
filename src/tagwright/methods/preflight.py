"""Refusing, before training starts, a method that could not finish."""

from tagwright.core.dataset import Dataset
from tagwright.core.jobs.runtime import Runtime
from tagwright.errors import DataError, SettingsError
from tagwright.memory import free_memory
from tagwright.methods.base import Method, Settings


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
