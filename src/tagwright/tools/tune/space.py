"""The settings that are searched. Values are spelled for `--set`, so what is tried is what is printed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from tagwright.engine.training import settings_of
from tagwright.errors import SettingsError
from tagwright.methods.auto.settings import AutoSettings
from tagwright.methods.base import Method, Settings
from tagwright.methods.ranges import Among, Range


@dataclass(frozen=True)
class Space:
    method: type[Method]
    include: list[str]
    fixed: Mapping[str, str]
    ranges: Mapping[str, Range]

    @classmethod
    def of(cls, method: type[Method], include: list[str], fixed: Mapping[str, str]) -> Self:
        settings = settings_of(method, include, fixed)
        if not (ranges := method.Settings.ranges()):
            raise SettingsError(
                f"{method.name} has no settings to tune; train it as it is, "
                "or weigh it against other methods with `tagwright compare`"
            )
        free = {key: values for key, values in ranges.items() if key not in fixed and _owner(settings, key)}
        if not free:
            raise SettingsError(f"--set leaves nothing to tune; leave out one of {', '.join(ranges)}")
        return cls(method, include, fixed, free)

    def settings(self, changes: Mapping[str, str]) -> Settings:
        return settings_of(self.method, self.include, {**self.fixed, **changes})

    def distributions(self) -> dict[str, BaseDistribution]:
        return {key: _distribution(values) for key, values in self.ranges.items()}

    def changes(self, point: Mapping[str, Any]) -> dict[str, str]:
        """Where a point that Optuna chose differs from the defaults."""
        defaults = self._defaults()
        rounded = {key: _rounded(value) for key, value in point.items()}
        return {
            key: _spelled(value)
            for key, value in rounded.items()
            if _spelled(value) != _spelled(defaults[key])
        }

    def default_point(self) -> dict[str, Any]:
        """As far as the defaults lie within the ranges."""
        point = {}
        for key, value in self._defaults().items():
            values = self.ranges[key]
            if isinstance(values, Among):
                if _spelled(value) in map(_spelled, values.values):
                    point[key] = _spelled(value)
            elif value is not None and values.low <= value <= values.high:
                point[key] = value
        return point

    def _defaults(self) -> dict[str, Any]:
        settings = self.settings({})
        return {key: getattr(_owner(settings, key), key.rpartition(".")[2]) for key in self.ranges}


def _owner(settings: Settings, key: str) -> Settings | None:
    """The settings that hold the key: None for a source that `auto` is to do without."""
    source, dot, _ = key.partition(".")
    if not (dot and isinstance(settings, AutoSettings)):
        return settings
    return settings.of_source(source) if source in settings.roles() else None


def _distribution(values: Range) -> BaseDistribution:
    if isinstance(values, Among):
        return CategoricalDistribution(list(map(_spelled, values.values)))
    if isinstance(values.low, int) and isinstance(values.high, int):
        return IntDistribution(values.low, values.high, log=values.log)
    return FloatDistribution(values.low, values.high, log=values.log)


def _rounded(value: Any) -> Any:
    return float(f"{value:.3g}") if isinstance(value, float) else value


def _spelled(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(_spelled, value))
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
