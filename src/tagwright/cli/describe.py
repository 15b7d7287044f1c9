"""The commands that describe things: `info` for a model, and `methods` for the methods."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

import tagwright
from tagwright.cli import options
from tagwright.cli.output import format_count, format_table, print_json, print_lines

if TYPE_CHECKING:
    from tagwright.methods.base import Method


def info(model: options.ModelPath, as_json: options.Json = False) -> None:
    """Check a model file for damage, and describe it.

    It prints the method and its settings, any encoder, the numbers of posts and tags, the accuracy to
    expect, and how much feedback has arrived since training.

    \b
      tagwright info site.model
    """
    from tagwright.core.posts import RECORDING_FIELDS
    from tagwright.features.encoders.view import EncoderView
    from tagwright.features.speech.view import DEFAULT_SPEECH_MODEL
    from tagwright.methods.settings import ENCODER_SETTINGS, format_setting

    tagger = tagwright.load(model)
    facts, views = tagger.info(), tagger.model.views
    if view := views.get(EncoderView):
        facts["encoder"] = view.chosen[0] if view.chosen else facts["settings"]["encoder"]
    if as_json:
        print_json([facts])
        return
    settings, held_out, n_rows = facts.pop("settings"), facts.pop("held_out"), facts["feedback"]
    sources = settings.pop("sources", {})
    unused: tuple[str, ...] = () if settings["encoder"] else ENCODER_SETTINGS
    if settings["speech_model"] == DEFAULT_SPEECH_MODEL and {*views.media_fields()}.isdisjoint(
        RECORDING_FIELDS
    ):
        unused += ("speech_model",)
    settings = {key: value for key, value in settings.items() if key not in unused}
    if view:
        facts["encoder"] += f", on the first {view.select('cpu').max_tokens} tokens"
    facts["accuracy"] = format_accuracy(held_out) if held_out else "unknown, since no posts were held out"
    facts["feedback"] = "unknown" if n_rows is None else f"{format_count(n_rows, 'row')} since training"
    for name, values in {"settings": settings, **sources}.items():
        given = (format_setting(key, value) for key, value in values.items() if value not in (None, "", []))
        facts[name] = " ".join(given) or "no settings"
    print_lines(format_table([[key, str(value)] for key, value in facts.items()]))


def methods(
    name: Annotated[str | None, Argument(metavar="NAME", help="A method to describe in full.")] = None,
    as_json: options.Json = False,
) -> None:
    """List the methods, or describe one with its settings.

    A description says when to choose the method, what it needs, and the default of each setting that
    `train --set` can change.

    \b
      tagwright methods
      tagwright methods label-tree
    """
    from tagwright.methods.registry import describe_method, describe_methods, find_method

    if as_json:
        print_json([describe_methods() if name is None else describe_method(find_method(name))])
    elif name is None:
        print_lines(format_table([[_format_name(row), row["summary"]] for row in describe_methods()]))
        print_lines(["", "`tagwright methods NAME` describes one, with its settings."])
    else:
        print_lines(_format_card(find_method(name)))


def format_accuracy(held_out: dict[str, float]) -> str:
    """Put a model's held-out accuracy into a sentence, with a 95% margin for P@1."""
    n_posts = held_out.get("effective_posts", held_out["posts"])
    # Agresti and Coull's interval, which unlike the usual one does not vanish if all or none are right.
    share = (held_out["P@1"] * n_posts + 2) / (n_posts + 4)
    margin = max(200 * math.sqrt(share * (1 - share) / (n_posts + 4)), 1)
    others = ", ".join(f"{key} {value:.0%}" for key, value in held_out.items() if key.endswith("@5"))
    return (
        f"P@1 {held_out['P@1']:.0%} (give or take {margin:.0f}), {others}. "
        f"Measured on {held_out['posts']:,} of the posts, which were held out."
    )


def _format_name(description: dict[str, Any]) -> str:
    return f"{description['name']}{' (default)' if description['default'] else ''}"


def _format_card(method: "type[Method]") -> Iterator[str]:
    from tagwright.methods.registry import describe_method
    from tagwright.methods.settings import format_setting

    description, card = describe_method(method), method.card
    yield from (f"{_format_name(description)}: {method.summary}", card.when_to_use)
    if description["needs"]:
        yield f"Needs {'; '.join(description['needs'])}."
    if card.paper:
        yield f"Paper: {card.paper}.{' Differences from it:' if card.departures else ''}"
    yield from (f"  - {departure}" for departure in card.departures)
    yield from ("", "Settings, for --set:")
    rows = [
        ["", format_setting(setting["name"], setting["default"]), setting["description"]]
        for setting in description["settings"]
    ]
    yield from format_table(rows)
