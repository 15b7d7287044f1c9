"""The methods and their settings, described as plain data."""

from typing import Any

from tagwright.methods.protocol import Method
from tagwright.methods.registry import DEFAULT_METHOD, find_method, method_names


def describe_methods() -> list[dict[str, Any]]:
    return [_describe(find_method(name)) for name in method_names()]


def _describe(method: type[Method]) -> dict[str, Any]:
    fields = method.Settings.model_fields
    settings = [
        {"name": name, "default": default, "description": " ".join((fields[name].description or "").split())}
        for name, default in method.Settings().model_dump(mode="json").items()
    ]
    default = method.name == DEFAULT_METHOD
    return {"name": method.name, "summary": method.summary, "default": default, "settings": settings}
