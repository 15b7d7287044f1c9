"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from tagwright.errors import SettingsError

ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A file that `tagwright train` wrote.")]
DataPaths = Annotated[
    list[Path],
    Argument(
        metavar="DATA",
        help="Files or folders of tagged posts, such as CSV, xlsx or JSONL; - reads standard input.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace an existing file even if it may hold data or someone's edits.")
]
Threads = Annotated[int | None, Option(metavar="N", help="How many threads to use.  [default: all cores]")]
Device = Annotated[
    str | None,
    Option(metavar="D", help="Where an encoder runs and networks train, such as cuda.  [default: cpu]"),
]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="A Dask scheduler, whose workers are to share the work.")
]
Columns = Annotated[
    list[str] | None,
    Option(
        "--column", metavar="FIELD=NAME", help="Read a field from this column, as in text=body. Repeatable."
    ),
]
TagSeparator = Annotated[str | None, Option(metavar="S", help="What separates the tags within one cell.")]
Encoding = Annotated[str | None, Option(metavar="E", help="The data's encoding, if not UTF-8 or UTF-16.")]
SkipBadRows = Annotated[
    bool, Option("--skip-bad-rows", help="Go on past rows that cannot be read, and count them.")
]
Language = Annotated[
    str | None, Option(metavar="L", help="Name the vocabulary's tags in this language, such as en.")
]
Vocabulary = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="The tags' ids, aliases and texts. Repeatable: the files are merged."),
]
Include = Annotated[
    list[str] | None,
    Option("--with", metavar="NAME,...", help="Further methods whose evidence auto is to weigh."),
]
Ks = Annotated[
    list[str] | None, Option("-k", metavar="N,...", help="Judge the best N tags.  [default: 1,3,5]")
]
Reveal = Annotated[
    float | None,
    Option(metavar="SHARE", help="Make this share of each post's tags known or, from 1 up, that many."),
]
Propensity = Annotated[
    str | None, Option(metavar="A,B", help="How the PS metrics weigh rare tags.  [default: 0.55,1.5]")
]


def listed(given: list[str] | None) -> list[str]:
    """The values of an option that may be repeated or, since no value has a comma, joined by commas."""
    return [value.strip() for joined in given or () for value in joined.split(",")]


def ks(given: list[str]) -> list[int]:
    try:
        return list(map(int, listed(given)))
    except ValueError:
        raise SettingsError(f"-k takes whole numbers, as in 1,3,5, not {','.join(given)!r}") from None


def propensity(given: str) -> tuple[float, float]:
    try:
        a, b = map(float, given.split(","))
    except ValueError:
        raise SettingsError(f"--propensity takes two numbers, as in 0.55,1.5, not {given!r}") from None
    return a, b


def pairs(option: str, given: list[str] | None) -> dict[str, str]:
    """From repeated `KEY=VALUE`s."""
    parsed: dict[str, str] = {}
    for pair in given or ():
        key, equals, value = pair.partition("=")
        if not key or not equals:
            raise SettingsError(f"{option} takes two parts joined by =, not {pair!r}")
        if parsed.setdefault(key.strip(), value) != value:
            raise SettingsError(f"{option} gives {key.strip()} two values; keep one")
    return parsed


def reading(
    columns: list[str] | None,
    tag_separator: str | None,
    encoding: str | None,
    skip_bad_rows: bool = False,
    language: str | None = None,
) -> dict[str, Any]:
    given = {
        "columns": pairs("--column", columns),
        "tag_separator": tag_separator,
        "encoding": encoding,
        "skip_bad_rows": skip_bad_rows,
    }
    return given if language is None else given | {"language": language}


def refuse_sharing(output: Path | None, other: Path | None, option: str) -> None:
    if output and other and output.resolve() == other.resolve():
        raise SettingsError(f"-o and {option} both name {output}; give each its own file")
