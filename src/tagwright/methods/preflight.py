"""Refusing, before training starts, a method that could not finish."""

import psutil

from tagwright.data.dataset import Dataset
from tagwright.errors import DataError, SettingsError
from tagwright.jobs.runtime import Runtime
from tagwright.methods.protocol import Method, Settings


def check_fit(method: type[Method], dataset: Dataset, settings: Settings, runtime: Runtime) -> None:
    if need := method.unmet_need(dataset):
        raise DataError(f"{method.name} needs {need.what}, which this data lacks; {need.remedy}")
    footprint, free = method.footprint(dataset, settings, runtime), psutil.virtual_memory().available
    if footprint and footprint.bytes > free:
        raise SettingsError(
            f"{method.name} would need about {footprint.bytes / 1e9:,.1f} GB of memory for this data, "
            f"but {free / 1e9:,.1f} GB is free; {footprint.remedy}"
        )
