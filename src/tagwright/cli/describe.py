"""`tagwright info` and `tagwright methods`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

import tagwright
from tagwright.cli import options
from tagwright.cli.output import accuracy_line, table, write_json, write_lines

if TYPE_CHECKING:
    from tagwright.methods.base import Method


def info(model: options.ModelPath, as_json: options.Json = False) -> None:
    """Check a model file and describe it."""
    from tagwright.methods.settings import ENCODER_SETTINGS, format_setting

    about = tagwright.load(model).info()
    if as_json:
        write_json([about])
        return
    settings = about.pop("settings")
    sources = settings.pop("sources", {})
    if not settings["encoder"]:
        settings = {key: value for key, value in settings.items() if key not in ENCODER_SETTINGS}
    held_out = about.pop("held_out")
    about["accuracy"] = accuracy_line(held_out) if held_out else "unknown, since no posts were held out"
    about["feedback"] = (
        "unknown" if about["feedback"] is None else f"{about['feedback']:,} rows since training"
    )
    for name, own in {"settings": settings, **sources}.items():
        about[name] = " ".join(format_setting(*setting) for setting in own.items())
    write_lines(table([[key, str(value)] for key, value in about.items()]))


def methods(
    name: Annotated[str | None, Argument(metavar="NAME", help="A method to describe in full.")] = None,
    as_json: options.Json = False,
) -> None:
    """List the methods, or describe one with its settings."""
    from tagwright.methods.registry import describe_method, describe_methods, find_method

    if as_json:
        write_json([describe_methods() if name is None else describe_method(find_method(name))])
    elif name is None:
        write_lines(table([[_title(each), each["summary"]] for each in describe_methods()]))
        write_lines(["", "`tagwright methods NAME` describes one, with its settings."])
    else:
        write_lines(_card_lines(find_method(name)))


def _title(described: dict[str, Any]) -> str:
    return f"{described['name']}{' (default)' if described['default'] else ''}"


def _card_lines(method: "type[Method]") -> Iterator[str]:
    from tagwright.methods.registry import describe_method
    from tagwright.methods.settings import format_setting

    described, card = describe_method(method), method.card
    yield from (f"{_title(described)}: {method.summary}", card.when_to_use)
    if described["needs"]:
        yield f"Needs {'; '.join(described['needs'])}."
    if card.paper:
        yield f"Paper: {card.paper}.{' Departures:' if card.departures else ''}"
    yield from (f"  - {departure}" for departure in card.departures)
    yield from ("", "Settings, for --set:")
    yield from table(
        [
            ["", format_setting(each["name"], each["default"]), each["description"]]
            for each in described["settings"]
        ]
    )
