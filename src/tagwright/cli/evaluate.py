"""`tagwright evaluate`."""

from typing import Annotated, Any

from typer import Option

import tagwright
from tagwright.cli import options
from tagwright.cli.output import table, write_json, write_lines
from tagwright.cli.progress import progress_bar
from tagwright.errors import SettingsError


def evaluate(
    model: options.ModelPath,
    data: options.DataPaths,
    k: Annotated[
        list[int] | None,
        Option("-k", metavar="N", help="Judge the best N tags. Repeatable.  [default: 1, 3, 5]"),
    ] = None,
    propensity: Annotated[
        str | None, Option(metavar="A,B", help="How the PS metrics weigh rare tags.  [default: 0.55,1.5]")
    ] = None,
    as_json: options.Json = False,
    threads: options.Threads = None,
    columns: options.Columns = None,
    tag_separator: options.TagSeparator = None,
    encoding: options.Encoding = None,
    skip_bad_rows: options.SkipBadRows = False,
) -> None:
    """Measure a model on tagged posts that it was not trained on."""
    given: dict[str, Any] = options.reading(columns, tag_separator, encoding, skip_bad_rows)
    if k:
        given["k"] = k
    if propensity is not None:
        given["propensity"] = _two_numbers(propensity)
    metrics = tagwright.load(model, threads=threads, progress=progress_bar).evaluate(data, **given)
    if as_json:
        write_json([metrics])
    else:
        write_lines([f"{metrics['posts']:,} posts", *table(_rows(metrics))])


def _two_numbers(propensity: str) -> tuple[float, float]:
    try:
        a, b = map(float, propensity.split(","))
    except ValueError:
        raise SettingsError(f"--propensity takes two numbers, as in 0.55,1.5, not {propensity!r}") from None
    return a, b


def _rows(metrics: dict[str, float]) -> list[list[str]]:
    """A row for each metric and a column for each k."""
    keys = [key.split("@") for key in metrics if "@" in key]
    names, ks = (dict.fromkeys(column) for column in zip(*keys, strict=True))
    heading = ["", *(f"@{k}" for k in ks)]
    return [heading, *([name, *(f"{metrics[f'{name}@{k}']:.4f}" for k in ks)] for name in names)]
