"""The settings of `auto`, which include those of its sources."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field

from tagwright.errors import SettingsError
from tagwright.methods.auto.roles import GUEST, ROLES, Role
from tagwright.methods.registry import find_method
from tagwright.methods.settings import Range, Settings, suggest_name

_TUNED_SOURCES = ("label-tree", "neighbours")


def _split(names: Any) -> Any:
    return [name.strip() for name in names.split(",") if name.strip()] if isinstance(names, str) else names


def _keys_of(source: str) -> Collection[str]:
    return find_method(source).Settings.model_fields


Names = Annotated[tuple[str, ...], BeforeValidator(_split)]


class AutoSettings(Settings):
    rare_tags: float = Field(
        0, ge=-3, le=3, description="Above 0 it favours rare tags, and scores are no longer probabilities."
    )
    include: Names = Field((), description="Further methods to consult, separated by commas.")
    omit: Names = Field((), description="Sources to do without, separated by commas.")
    sources: dict[str, dict[str, Any]] = Field(
        {}, description="The sources' own settings. Give each as method.key, as in label-tree.trees=3."
    )

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        for key in values.keys() - cls.model_fields.keys():
            if owners := [name for name in ROLES if "." not in key and key in _keys_of(name)]:
                raise SettingsError(f"unknown setting {key!r}; did you mean '{owners[0]}.{key}'?")
        own = super().parse({key: value for key, value in values.items() if "." not in key})
        sources = {name: dict(given) for name, given in own.sources.items()}
        for dotted, value in values.items():
            if "." in dotted:
                name, _, key = dotted.partition(".")
                sources.setdefault(name, {})[key] = value
        settings = own.model_copy(update={"sources": sources})
        settings._check()
        return settings

    @classmethod
    def ranges(cls) -> dict[str, Range]:
        """Those of the sources that matter most."""
        own = {name: find_method(name).Settings.ranges() for name in _TUNED_SOURCES}
        return {f"{name}.{key}": each for name, ranges in own.items() for key, each in ranges.items()}

    def roles(self) -> dict[str, Role]:
        roles = ROLES | {name: ROLES.get(name, GUEST) for name in self.include}
        return {name: role for name, role in roles.items() if name not in self.omit}

    def source_settings(self, name: str) -> Settings:
        values = {**ROLES.get(name, GUEST).settings, **self.sources.get(name, {})}
        try:
            return find_method(name).Settings.parse(values)
        except SettingsError as error:
            raise SettingsError(f"{name}: {error}") from None

    def _check(self) -> None:
        if "auto" in self.include:
            raise SettingsError("auto cannot be a source of itself; leave it out of the methods to include")
        for name in self.include:
            find_method(name)
        available = [*ROLES, *self.include]
        for name in (*self.omit, *self.sources):
            if name not in available:
                raise SettingsError(f"{name!r} is not among auto's sources; {suggest_name(name, available)}")
        for name, given in self.sources.items():
            for key in given.keys() & Settings.model_fields.keys():
                raise SettingsError(f"{key} is for all of auto's sources at once; leave out '{name}.'")
            self.source_settings(name)
