"""MkDocs hooks that generate the reference from the code, and add the repository's top pages to the site.

A page asks for a part of the reference with a comment such as `<!-- generated: commands -->`.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File

import tagwright
from tagwright.cli.app import build_command
from tagwright.engine.explain import Explanation
from tagwright.engine.options import InputOptions, SuggestOptions
from tagwright.methods.base import Method
from tagwright.methods.published.neural.preset import Preset
from tagwright.methods.registry import describe_settings, find_method, method_names
from tagwright.methods.settings import Among, Range, Settings, format_setting
from tagwright.server.app import openapi_document
from tagwright.tools.discover.topics import Topic

ROOT = Path(__file__).parents[1]
TAGGER_CALLS = ["suggest", "suggest_many", "iter_results", "evaluate", "learn", "complete", "info", "save"]
"""The public calls. The others serve the command line and the service, and may change."""
SCHEMA_NOTES = {
    "maxLength": "up to {:,} characters",
    "maxItems": "up to {:,} items",
    "minimum": "from {:g}",
    "maximum": "to {:,g}",
    "default": "default `{}`",
}


def on_files(files: Any, config: Any) -> Any:
    for name in ("README.md", "CONTRIBUTING.md", "CHANGELOG.md"):
        text = (ROOT / name).read_text(encoding="utf-8")
        files.append(File.generated(config, name, content=text.replace("](docs/", "](")))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    parts = {"commands": commands, "python": python, "http": http, "methods": methods}
    return re.sub(
        r"^<!-- generated: (\w+) -->$", lambda found: "\n\n".join(parts[found[1]]()), markdown, flags=re.M
    )


def commands() -> Iterator[str]:
    root: Any = build_command()
    for name, command in root.commands.items():
        context = command.make_context(f"tagwright {name}", [], resilient_parsing=True, terminal_width=100)
        yield f"## {name}"
        yield f"```text\n{command.get_help(context)}\n```"


def python() -> Iterator[str]:
    yield "::: tagwright.train"
    yield "::: tagwright.load"
    yield "::: tagwright.discover"
    yield f"::: tagwright.Tagger\n    options: {{members: {TAGGER_CALLS}}}"
    for keys in (InputOptions, SuggestOptions, Explanation, Topic):
        yield f"::: {keys.__module__}.{keys.__name__}\n    options: {{show_root_full_path: false}}"
    yield from (f"::: tagwright.{name}" for name in ("Suggestion", "TagClassifier"))
    yield from (f"::: tagwright.{name}" for name in tagwright.__all__ if name.endswith("Error"))


def http() -> Iterator[str]:
    api, errors = openapi_document(), {}
    yield api["info"]["description"]
    for path, operations in api["paths"].items():
        for verb, route in operations.items():
            yield f"## `{verb.upper()} {path}`"
            yield route["description"]
            rows = [
                [f"`{key['name']}`, in the {key['in']}", type_name(key["schema"]), key.get("description", "")]
                for key in route.get("parameters", [])
            ]
            for label, body in (
                ("body", route.get("requestBody", {})),
                ("reply", route["responses"].get("200", {})),
            ):
                rows += [
                    [label, type_name(form.get("schema", {})), f"As `{media}`."]
                    for media, form in body.get("content", {}).items()
                ]
            yield table(["part", "type", "meaning"], rows)
            errors |= {
                status: reply["description"]
                for status, reply in route["responses"].items()
                if status >= "400"
            }
    yield "## Errors"
    yield table(["status", "cause"], map(list, sorted(errors.items())))
    yield "## Schemas"
    for name, schema in sorted(api["components"]["schemas"].items()):
        yield f"### {name}"
        yield schema["description"]
        rows = [
            [
                f"`{key}`" + " (required)" * (key in schema.get("required", [])),
                type_name(field),
                field.get("description", ""),
            ]
            for key, field in schema["properties"].items()
        ]
        yield table(["field", "type", "meaning"], rows)


def type_name(schema: dict[str, Any]) -> str:
    """Describe a JSON schema in a few words, with its limits and its default."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    words = schema.get("type", "text")
    if "anyOf" in schema:
        words = " or ".join(type_name(choice) for choice in schema["anyOf"] if choice.get("type") != "null")
    elif "items" in schema:
        words = f"list of {type_name(schema['items'])}"
    notes = [
        note.format(schema[key]) for key, note in SCHEMA_NOTES.items() if schema.get(key) not in (None, "")
    ]
    return ", ".join([words, *notes])


def methods() -> Iterator[str]:
    every_method = [find_method(name) for name in method_names()]
    yield table(
        ["method", "needs", "what it is"],
        (
            [
                f"[`{method.name}`](#{method.name})",
                "; ".join(need.description for need in method.needs),
                method.summary,
            ]
            for method in every_method
        ),
    )
    yield "## Settings of every method"
    yield from settings_table(Settings, omit=())
    for method in every_method:
        yield from method_section(method)
    yield "## Settings of every network"
    yield from settings_table(Preset.Settings, omit=Settings.model_fields)


def method_section(method: type[Method]) -> Iterator[str]:
    yield f"## {method.name}"
    yield f"{method.summary} {method.card.when_to_use}"
    if method.card.paper:
        yield f"Paper: {method.card.paper}."
    if method.card.departures:
        yield "Differences from the paper:"
        yield "\n".join(f"- {departure}" for departure in method.card.departures)
    if issubclass(method, Preset):
        shared = describe_settings(Preset.Settings)
        own = [setting for setting in describe_settings(method.Settings) if setting not in shared]
        typed = " ".join(format_setting(setting["name"], setting["default"]) for setting in own)
        preset = f"`{typed}`" if own else "its defaults"
        yield f"It is [the network](#settings-of-every-network) with {preset}."
    else:
        yield from settings_table(method.Settings, omit=Settings.model_fields)


def settings_table(settings: type[Settings], omit: Iterable[str]) -> Iterator[str]:
    ranges = settings.ranges()
    rows = [
        [
            f"`{format_setting(each['name'], each['default'])}`",
            each["description"],
            search_range(ranges.get(each["name"])),
        ]
        for each in describe_settings(settings)
        if each["name"] not in omit
    ]
    if rows:
        yield table(["setting and default", "meaning", "`tune` tries"], rows)


def search_range(values: Range | None) -> str:
    if isinstance(values, Among):
        return ", ".join(format_setting("", value).removeprefix("=") for value in values.values)
    return f"{values.low:g} to {values.high:g}" if values else ""


def table(headings: list[str], rows: Iterable[list[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(
        "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in line) + " |"
        for line in lines
    )
