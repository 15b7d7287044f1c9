"""The `inspect` command, and the layout of its report for a terminal."""

import logging
import math
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Annotated, Any

from typer import Option

from tagwright.cli import options
from tagwright.cli.output import format_count, format_table, print_json, print_lines

_MAX_SKIPPED_ROWS = 10
_MAX_EXAMPLES = 5
_MAX_EXAMPLE_MEMBERS = 3
_MAX_NAME_CHARACTERS = 40
_BAR_WIDTH = 24

JsonObject = dict[str, Any]


def inspect(
    data: options.DataPaths,
    test: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="Check these test posts for copies of DATA's, and for tags that it lacks."
        ),
    ] = None,
    vocabulary: options.Vocabulary = None,
    as_json: Annotated[
        bool, Option("--json", help="Print JSON, with every skipped row and up to 1,000 examples a warning.")
    ] = False,
    columns: options.Columns = None,
    tag_separator: options.TagSeparator = None,
    encoding: options.Encoding = None,
    language: options.Language = None,
) -> None:
    """Show how posts are read, what they hold and what may be wrong.

    It prints each file's format and columns, the rows that were skipped, counts and tag frequencies. It warns
    of duplicate posts and ids, missing media, and tags that look like variants or typos of one another. It
    writes no file, and a warning does not change the exit status.

    \b
      tagwright inspect posts.csv
      tagwright inspect train.csv --test test.csv
    """
    from tagwright.tools.inspect import inspect_posts

    logging.getLogger("tagwright").setLevel(logging.ERROR)  # The report includes the readers' messages.
    read_options = options.parse_read_options(columns, tag_separator, encoding, language=language)
    report = inspect_posts(data, read_options, test, vocabulary)
    if as_json:
        print_json([report])
    else:
        print_lines(_format_report(report))


def _format_report(report: JsonObject) -> Iterator[str]:
    from tagwright.core.posts import MEDIA_FIELDS, missing_tags_hint

    files = report["files"] + (report["test"]["files"] if report["test"] else [])
    for file in files:
        yield from _format_file(file)
    yield from ("", *format_table(list(_count_rows(report))))
    if report["curve"]:
        yield from ("", *_format_frequency_curve(report["curve"]))
    elif report["posts"]:
        has_media = any(map(report["fields"].get, MEDIA_FIELDS))
        yield from ("", f"No post has tags; {missing_tags_hint(has_media)}.")
    yield from ("", "Warnings" if report["warnings"] else "No warnings.")
    file_labels = _label_files([file["name"] for file in files])
    for warning in report["warnings"]:
        yield from _format_warning(warning, file_labels)


def _format_file(file: JsonObject) -> Iterator[str]:
    delimiter = file["delimiter"] and f"cells separated by {file['delimiter']!r}"
    facts = [file["format"], file["gzipped"] and "gzipped", file["encoding"], delimiter]
    yield f"{file['name']}: {', '.join(filter(None, facts))}"
    fields = [field if field == name else f"{field} from {name!r}" for field, name in file["columns"].items()]
    rows = [
        ["read", format_count(file["rows"], "post")],
        ["columns", ", ".join(fields)],
        *([field, separator] for field, separator in file["separators"].items()),
        *(["note", note] for note in file["notes"]),
    ]
    for row in file["skipped"][:_MAX_SKIPPED_ROWS]:
        place = row["id"] if file["unit"] == "file" else f"{file['unit']} {row['line']}"
        rows.append(["skipped", f"{place}: {row['reason']}"])
    if n_more := len(file["skipped"][_MAX_SKIPPED_ROWS:]):
        rows.append(["skipped", f"and {n_more:,} more, which --json lists"])
    yield from (f"  {line}" for line in format_table([row for row in rows if row[1]]))


def _count_rows(report: JsonObject) -> Iterator[list[str]]:
    yield ["posts", f"{report['posts']:,} ({report['untagged']:,} untagged)"]
    yield ["tags", f"{report['tags']:,} ({report['tags_used_once']:,} used once)"]
    yield from ([name, f"{report[name]:,}"] for name in ("users", "items", "features") if report[name])
    distributions = {
        "tags per post": report["tags_per_post"],
        "characters per post": report["text_length"],
        "features per post": report["features_per_post"],
    }
    template = "mean {mean:,.2f}, median {median:,g}, from {min:,} to {max:,}"
    yield from ([name, template.format_map(summary)] for name, summary in distributions.items() if summary)
    if time := report["time"]:
        yield ["time", f"{time['first'][:10]} to {time['last'][:10]}"]
    if report["fields"]:
        n_missing = {name: report["posts"] - count for name, count in report["fields"].items()}
        yield ["fields", ", ".join(f"{name} ({n:,} without)" if n else name for name, n in n_missing.items())]
    if vocabulary := report["vocabulary"]:
        yield ["vocabulary", "{tags:,} tags, of which {used:,} are used".format_map(vocabulary)]
    if test := report["test"]:
        yield ["test", "{posts:,} posts with {tags:,} tags".format_map(test)]


def _format_frequency_curve(points: list[JsonObject]) -> list[str]:
    """Draw a bar for each rank. Both axes are logarithmic, so a power law makes a straight edge."""
    scale = _BAR_WIDTH / math.log1p(points[0]["posts"])
    rows = [
        [
            f"{point['rank']:>9,}",
            f"{point['posts']:>9,}",
            "#" * max(1, round(scale * math.log1p(point["posts"]))),
            f"{point['share']:>11.0%}",
            _shorten(point["tag"]),
        ]
        for point in points
    ]
    return format_table([[" tag rank", "    posts", "(log scale)", "uses so far", "tag"], *rows])


def _format_warning(warning: JsonObject, file_labels: dict[str, str]) -> Iterator[str]:
    yield f"  {warning['message']}: {warning['count']:,}"
    for example in warning["examples"][:_MAX_EXAMPLES]:
        members = [_format_member(member, file_labels) for member in example[:_MAX_EXAMPLE_MEMBERS]]
        yield f"    {', '.join(members)}{', ...' if len(example) > _MAX_EXAMPLE_MEMBERS else ''}"
    if len(warning["examples"]) > _MAX_EXAMPLES:
        yield "    ..."


def _format_member(member: JsonObject, file_labels: dict[str, str]) -> str:
    """Name one of the tags or posts in a warning's example."""
    if "tag" in member:
        return f"{_shorten(member['tag'])} ({member['posts']:,})"
    place = f"{file_labels[member['file']]} post {member['post']}".lstrip()
    return f"{place} (id {_shorten(member['id'])})" if member["id"] else place


def _label_files(paths: list[str]) -> dict[str, str]:
    """Return the shortest labels that tell the files apart: nothing, their names or their whole paths."""
    names = {path: PurePath(path).name if len(paths) > 1 else "" for path in paths}
    return names if len(set(names.values())) == len(names) else {path: path for path in paths}


def _shorten(name: str) -> str:
    return name if len(name) <= _MAX_NAME_CHARACTERS else f"{name[:_MAX_NAME_CHARACTERS]}..."
