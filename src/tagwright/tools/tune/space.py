"""The search space: which settings are tuned, and over what ranges.

Values are kept as the strings that `--set` takes, so that what is tried is exactly what is printed.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from tagwright.engine.train import parse_settings
from tagwright.errors import SettingsError
from tagwright.methods.auto.settings import AutoSettings
from tagwright.methods.base import Method
from tagwright.methods.settings import Among, Range, Settings


@dataclass(frozen=True)
class SearchSpace:
    """A method, the settings that the user fixed, and the ranges of the others."""

    method: type[Method]
    include: list[str]
    fixed: Mapping[str, str]
    ranges: Mapping[str, Range]

    @classmethod
    def build(cls, method: type[Method], include: list[str], fixed: Mapping[str, str]) -> Self:
        """Take the ranges that the method declares, less those that are fixed or belong to an unused source.

        `include` holds further sources for `auto`, as `--with` gives them.
        """
        settings = parse_settings(method, include, fixed)
        if not (ranges := method.Settings.ranges()):
            raise SettingsError(
                f"{method.name} has no settings to tune; train it as it is, "
                "or weigh it against other methods with `tagwright compare`"
            )
        free = {key: ranges[key] for key in ranges if key not in fixed and _find_owner(settings, key)}
        if not free:
            raise SettingsError(f"--set leaves nothing to tune; leave out one of {', '.join(ranges)}")
        return cls(method, include, fixed, free)

    @cached_property
    def distributions(self) -> dict[str, BaseDistribution]:
        return {key: _to_distribution(values) for key, values in self.ranges.items()}

    def make_settings(self, changes: Mapping[str, str]) -> Settings:
        return parse_settings(self.method, self.include, {**self.fixed, **changes})

    def find_changes(self, params: Mapping[str, Any]) -> dict[str, str]:
        """Round Optuna's parameters to three digits, and return those that differ from the defaults."""
        values = {key: _format_value(_round_value(value)) for key, value in params.items()}
        return {key: value for key, value in values.items() if value != _format_value(self._defaults[key])}

    def get_default_params(self) -> dict[str, Any]:
        """Return the defaults as Optuna's parameters, without any that lie outside their ranges."""
        params = {}
        for key, value in self._defaults.items():
            values = self.ranges[key]
            if isinstance(values, Among):
                if _format_value(value) in map(_format_value, values.values):
                    params[key] = _format_value(value)
            elif value is not None and values.low <= value <= values.high:
                params[key] = value
        return params

    @cached_property
    def _defaults(self) -> dict[str, Any]:
        settings = self.make_settings({})
        return {key: getattr(_find_owner(settings, key), key.rpartition(".")[2]) for key in self.ranges}


def _find_owner(settings: Settings, key: str) -> Settings | None:
    """Return the settings that hold the key, or None if it belongs to a source that `auto` omits."""
    source, dot, _ = key.partition(".")
    if not (dot and isinstance(settings, AutoSettings)):
        return settings
    return settings.source_settings(source) if source in settings.source_names() else None


def _to_distribution(values: Range) -> BaseDistribution:
    if isinstance(values, Among):
        return CategoricalDistribution(list(map(_format_value, values.values)))
    if isinstance(values.low, int) and isinstance(values.high, int):
        return IntDistribution(values.low, values.high, log=values.log)
    return FloatDistribution(values.low, values.high, log=values.log)


def _round_value(value: Any) -> Any:
    return float(f"{value:.3g}") if isinstance(value, float) else value


def _format_value(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(_format_value, value))
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
