"""The methods to compare, each with a label and settings of its own."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tagwright.engine.training import settings_of
from tagwright.errors import SettingsError
from tagwright.methods.base import Method, Settings, choices
from tagwright.methods.registry import find_method


@dataclass(frozen=True)
class Contender:
    label: str
    method: type[Method]
    settings: Settings
    given: Mapping[str, str]
    """The settings as they were typed."""


def contenders_of(entries: Sequence[str], settings: Mapping[str, str]) -> list[Contender]:
    """From entries such as `mp`, `auto+softmax` or `big=label-tree`, and settings by `LABEL.KEY`."""
    recipes: dict[str, str] = {}
    for entry in entries:
        label, equals, recipe = (part.strip() for part in entry.partition("="))
        if equals and not re.fullmatch(r"[\w+-]+", label):
            raise SettingsError(f"--method {entry}: a label is made of letters, digits, _, + and -")
        if label in recipes:
            raise SettingsError(
                f"--method {label} is given twice; label one of them, as in --method other={recipes[label]}"
            )
        recipes[label] = recipe if equals else label
    methods = {label: find_method(recipe.partition("+")[0]) for label, recipe in recipes.items()}
    given = _by_label(settings, list(recipes))
    return [_contender(label, methods[label], recipes[label], given[label]) for label in recipes]


def _by_label(settings: Mapping[str, str], labels: list[str]) -> dict[str, dict[str, str]]:
    given: dict[str, dict[str, str]] = {label: {} for label in labels}
    for dotted, value in settings.items():
        label, dot, key = dotted.partition(".")
        if not dot:
            raise SettingsError(
                f"--set {dotted} must name its method, as in --set {labels[0]}.{dotted}={value}"
            )
        if label not in given:
            raise SettingsError(f"--set {dotted}: {label!r} is not being compared; {choices(label, labels)}")
        given[label][key] = value
    return given


def _contender(label: str, method: type[Method], recipe: str, given: dict[str, str]) -> Contender:
    guests = recipe.split("+")[1:]
    if guests and "include" not in method.Settings.model_fields:
        raise SettingsError(f"--method {recipe}: only auto takes in other methods, as in auto+{guests[0]}")
    try:
        settings = settings_of(method, guests, given)
    except SettingsError as error:
        raise SettingsError(f"{label}: {error}") from None
    typed = ({"include": ",".join(guests)} if guests and label != recipe else {}) | given
    return Contender(label, method, settings, typed)
