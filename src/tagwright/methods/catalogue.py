"""The methods and their settings, described as plain data."""

import json
from typing import Any

from tagwright.methods.base import Method, Settings
from tagwright.methods.registry import DEFAULT_METHOD, find_method, method_names


def describe_methods() -> list[dict[str, Any]]:
    return [describe_method(find_method(name)) for name in method_names()]


def describe_method(method: type[Method]) -> dict[str, Any]:
    return {
        "name": method.name,
        "summary": method.summary,
        "default": method.name == DEFAULT_METHOD,
        "needs": [need.what for need in method.needs],
        "settings": describe_settings(method.Settings),
    }


def describe_settings(settings: type[Settings]) -> list[dict[str, Any]]:
    """A method's own come before those that every method has."""
    fields, defaults = settings.model_fields, settings.parse({}).model_dump(mode="json")
    return [
        {"name": name, "default": default, "description": " ".join((fields[name].description or "").split())}
        for name, default in sorted(defaults.items(), key=lambda each: each[0] in Settings.model_fields)
    ]


def as_typed(name: str, value: Any) -> str:
    """A setting as `--set` takes it."""
    if isinstance(value, list):
        value = ",".join(map(str, value))
    return f"{name}={value if isinstance(value, str) else json.dumps(value)}"
