"""`tagwright info` and `tagwright methods`."""

from collections.abc import Iterator
from typing import Any

import tagwright
from tagwright.cli import options
from tagwright.cli.output import accuracy_line, table, write_json, write_lines


def info(model: options.ModelPath, as_json: options.Json = False) -> None:
    """Check a model file and describe it."""
    from tagwright.methods.catalogue import as_typed
    from tagwright.methods.protocol import ENCODER_SETTINGS

    about = tagwright.load(model).info()
    if as_json:
        write_json([about])
        return
    settings = about.pop("settings")
    sources = settings.pop("sources", {})
    if not settings["encoder"]:
        settings = {key: value for key, value in settings.items() if key not in ENCODER_SETTINGS}
    held_out = about.pop("held_out")
    about["accuracy"] = (
        accuracy_line(held_out, settings["denoise"]) if held_out else "unknown, since no posts were held out"
    )
    about["feedback"] = (
        "unknown" if about["feedback"] is None else f"{about['feedback']:,} rows since training"
    )
    for name, own in {"settings": settings, **sources}.items():
        about[name] = " ".join(as_typed(*setting) for setting in own.items())
    write_lines(table([[key, str(value)] for key, value in about.items()]))


def methods(as_json: options.Json = False) -> None:
    """List the methods and their settings."""
    from tagwright.methods.catalogue import describe_methods
    from tagwright.methods.protocol import Settings

    described = describe_methods()
    if as_json:
        write_json([described])
        return
    shared = len(Settings.model_fields)
    for method in described:
        write_lines(list(_method_lines(method, method["settings"][:-shared])))
    write_lines(["Every method also has:", *_setting_lines(described[0]["settings"][-shared:])])


def _method_lines(method: dict[str, Any], settings: list[dict[str, Any]]) -> Iterator[str]:
    yield f"{method['name']}{' (default)' if method['default'] else ''}: {method['summary']}"
    if method["needs"]:
        yield f"  Needs {'; '.join(method['needs'])}."
    yield from _setting_lines(settings)
    yield ""


def _setting_lines(settings: list[dict[str, Any]]) -> list[str]:
    from tagwright.methods.catalogue import as_typed

    return table([["", as_typed(each["name"], each["default"]), each["description"]] for each in settings])
