"""`tagwright info` and `tagwright methods`."""

from collections.abc import Iterator
from typing import Any

import tagwright
from tagwright.cli import options
from tagwright.cli.output import accuracy_line, table, write_json, write_lines


def info(model: options.ModelPath, as_json: options.Json = False) -> None:
    """Check a model file and describe it."""
    from tagwright.methods.catalogue import as_typed

    about = tagwright.load(model).info()
    if as_json:
        write_json([about])
        return
    settings = about.pop("settings")
    sources = settings.pop("sources", {})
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

    if as_json:
        write_json([describe_methods()])
    else:
        write_lines([line for method in describe_methods() for line in _method_lines(method)][:-1])


def _method_lines(method: dict[str, Any]) -> Iterator[str]:
    from tagwright.methods.catalogue import as_typed

    yield f"{method['name']}{' (default)' if method['default'] else ''}: {method['summary']}"
    if method["needs"]:
        yield f"  Needs {'; '.join(method['needs'])}."
    settings = method["settings"]
    yield from table(
        [["", as_typed(each["name"], each["default"]), each["description"]] for each in settings]
    )
    yield ""
