"""Writes methods.md from the registry. Run `python docs/write_methods.py` after changing a method's card."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

from tagwright.methods.base import Method, Settings
from tagwright.methods.catalogue import as_typed, describe_settings
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.ranges import Among, Range
from tagwright.methods.registry import find_method, method_names

PAGE = Path(__file__).with_name("methods.md")

_OPENING = """\
<!-- Written by docs/write_methods.py from each method's card and settings. Edit those, not this page. -->

# Methods

Choose one with `--method NAME`, or add its evidence to `auto`'s with `--with NAME`. Change a setting with
`--set KEY=VALUE`. [`compare` and `tune`](comparing.md) measure methods on your data, and
[Benchmarks](benchmarks.md#the-published-methods) has their figures on public sets. Every method also has the
settings [`untagged`](auto.md#untagged-posts) and [`denoise`](audit.md#training-despite-wrong-tags), and
those of an [encoder](encoders.md#settings).

Scores lie in [0, 1], but only `auto`'s are probabilities. A method is refused before it starts if the data
lacks what it needs, or if its estimate of its memory exceeds what is free."""


def page() -> str:
    methods = [find_method(name) for name in method_names()]
    rows = [[f"[`{each.name}`](#{each.name})", _needs(each), each.summary] for each in methods]
    blocks = [_OPENING, _table(["method", "needs", "what it is"], rows)]
    blocks += [block for method in methods for block in _section(method)]
    return "\n\n".join([*blocks, "## Settings of every preset", *_settings(NetworkSettings)]) + "\n"


def _section(method: type[Method]) -> Iterator[str]:
    yield f"## {method.name}"
    yield _wrapped(f"{method.summary} {method.card.choose}")
    if method.card.paper:
        yield _wrapped(f"Paper: {method.card.paper}.{' Departures:' if method.card.departures else ''}")
    if method.card.departures:
        yield "\n".join(_wrapped(f"- {departure}", indent="  ") for departure in method.card.departures)
    if issubclass(method.Settings, NetworkSettings):
        shared = describe_settings(NetworkSettings)
        own = [each for each in describe_settings(method.Settings) if each not in shared]
        parts = " ".join(as_typed(each["name"], each["default"]) for each in own)
        yield _wrapped(f"It is [the network](networks.md) with {f'`{parts}`' if own else 'its defaults'}.")
    else:
        yield from _settings(method.Settings)


def _settings(settings: type[Settings]) -> Iterator[str]:
    ranges = settings.ranges()
    if rows := [
        [f"`{as_typed(each['name'], each['default'])}`", each["description"], _span(ranges.get(each["name"]))]
        for each in describe_settings(settings)
        if each["name"] not in Settings.model_fields
    ]:
        yield _table(["setting and default", "meaning", "`tune` tries"], rows)


def _needs(method: type[Method]) -> str:
    return "; ".join(need.what for need in method.needs)


def _span(tried: Range | None) -> str:
    if isinstance(tried, Among):
        return ", ".join(as_typed("", value).removeprefix("=") for value in tried.values)
    return f"{tried.low:g} to {tried.high:g}" if tried else ""


def _table(headings: list[str], rows: list[list[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def _wrapped(text: str, indent: str = "") -> str:
    # A line that began with a formula's minus or plus would be read as a list item.
    glued = text.replace(" - ", "\0- ").replace(" + ", "\0+ ")
    return textwrap.fill(glued, 124, subsequent_indent=indent, break_on_hyphens=False).replace("\0", " ")


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
