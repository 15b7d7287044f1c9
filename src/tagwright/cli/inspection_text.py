"""An inspection, laid out for a terminal."""

import math
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from tagwright.cli.output import table

Values = dict[str, Any]

_SKIPPED_SHOWN = 10
_EXAMPLES_SHOWN = 5
_MEMBERS_SHOWN = 3
_BAR = 24
_LONGEST_NAME = 40


def inspection_lines(report: Values) -> Iterator[str]:
    files = report["files"] + (report["test"]["files"] if report["test"] else [])
    for file in files:
        yield from _file(file)
    yield ""
    yield from table(list(_counts(report)))
    if report["curve"]:
        yield ""
        yield from _curve(report["curve"])
    elif report["posts"]:
        from tagwright.core.posts import (
            MEDIA_FIELDS,
            missing_tags_hint,  # Here, so that help stays quick.
        )

        of_media = any(map(report["fields"].get, MEDIA_FIELDS))
        yield from ["", f"No post has tags; {missing_tags_hint(of_media)}."]
    yield from ["", "Warnings" if report["warnings"] else "No warnings."]
    for warning in report["warnings"]:
        yield from _warning(warning, _file_names([file["name"] for file in files]))


def _file(file: Values) -> Iterator[str]:
    delimiter = file["delimiter"] and f"cells separated by {file['delimiter']!r}"
    facts = [file["format"], file["gzipped"] and "gzipped", file["encoding"], delimiter]
    yield f"{file['name']}: {', '.join(filter(None, facts))}"
    read = [field if field == name else f"{field} from {name!r}" for field, name in file["columns"].items()]
    rows = [
        ["read", f"{file['rows']:,} post{'s' * (file['rows'] != 1)}"],
        ["columns", ", ".join(read)],
        *([field, how] for field, how in file["separators"].items()),
        *(["note", note] for note in file["notes"]),
        *(["skipped", f"{_place(file, row)}: {row['reason']}"] for row in file["skipped"][:_SKIPPED_SHOWN]),
        ["skipped", _more(len(file["skipped"]) - _SKIPPED_SHOWN)],
    ]
    yield from (f"  {line}" for line in table([row for row in rows if row[1]]))


def _place(file: Values, row: Values) -> str:
    return str(row["id"]) if file["unit"] == "file" else f"{file['unit']} {row['line']}"


def _counts(report: Values) -> Iterator[list[str]]:
    yield ["posts", f"{report['posts']:,} ({report['untagged']:,} untagged)"]
    yield ["tags", f"{report['tags']:,} ({report['tags_used_once']:,} used once)"]
    yield from ([name, f"{report[name]:,}"] for name in ("users", "items", "features") if report[name])
    spreads = {
        "tags a post": report["tags_per_post"],
        "characters a post": report["text_length"],
        "features a post": report["features_per_post"],
    }
    words = "mean {mean:,.2f}, median {median:,g}, from {min:,} to {max:,}"
    yield from ([name, words.format_map(spread)] for name, spread in spreads.items() if spread)
    if time := report["time"]:
        yield ["time", f"{time['first'][:10]} to {time['last'][:10]}"]
    if fields := report["fields"]:
        gaps = {name: report["posts"] - count for name, count in fields.items()}
        yield [
            "fields",
            ", ".join(f"{name} ({gap:,} without)" if gap else name for name, gap in gaps.items()),
        ]
    if vocabulary := report["vocabulary"]:
        yield ["vocabulary", "{tags:,} tags, of which {used:,} are used".format_map(vocabulary)]
    if test := report["test"]:
        yield ["test", "{posts:,} posts with {tags:,} tags".format_map(test)]


def _curve(points: list[Values]) -> list[str]:
    """Both axes are logarithmic, so a power law is a straight edge."""
    scale = _BAR / math.log1p(points[0]["posts"])
    rows = [
        [
            f"{point['rank']:>9,}",
            f"{point['posts']:>9,}",
            "#" * max(1, round(scale * math.log1p(point["posts"]))),
            f"{point['share']:>11.0%}",
            _short(point["tag"]),
        ]
        for point in points
    ]
    return table([[" tag rank", "    posts", "(log scale)", "uses so far", "tag"], *rows])


def _warning(warning: Values, names: dict[str, str]) -> Iterator[str]:
    yield f"  {warning['message']}: {warning['count']:,}"
    for example in warning["examples"][:_EXAMPLES_SHOWN]:
        members = [_member(member, names) for member in example[:_MEMBERS_SHOWN]]
        yield f"    {', '.join(members)}{', ...' * (len(example) > _MEMBERS_SHOWN)}"
    if len(warning["examples"]) > _EXAMPLES_SHOWN:
        yield "    ..."


def _member(member: Values, names: dict[str, str]) -> str:
    if "tag" in member:
        return f"{_short(member['tag'])} ({member['posts']:,})"
    place = f"{names[member['file']]} post {member['post']}".lstrip()
    return f"{place} (id {_short(member['id'])})" if member["id"] else place


def _file_names(paths: list[str]) -> dict[str, str]:
    """As little as tells the files apart."""
    names = {path: PurePath(path).name if len(paths) > 1 else "" for path in paths}
    return names if len(set(names.values())) == len(names) else {path: path for path in paths}


def _more(count: int) -> str:
    return f"and {count:,} more, which --json lists" if count > 0 else ""


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}..."
