"""`tagwright tune`."""

import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from tagwright.cli import INTERRUPTED, options
from tagwright.cli.output import note, write_json, write_lines
from tagwright.cli.progress import progress_bar
from tagwright.cli.shell import command_line
from tagwright.core.extras import require_extra

Method = Annotated[str, Option(metavar="NAME", help="One of those that `tagwright methods` lists.")]
Fixed = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Keep a setting at this value. Repeatable.")
]
Seconds = Annotated[float, Option(metavar="SECONDS", help="Stop this long after the command began.")]
Trials = Annotated[int | None, Option(metavar="N", help="Stop sooner, after N trials.")]
Metric = Annotated[str, Option(metavar="NAME@K", help="What to raise: P, R, F1, nDCG or PSP at some k.")]
Seed = Annotated[int, Option(metavar="N", help="Decides the held-out posts, the trials and the models.")]


def tune(
    data: options.DataPaths,
    method: Method = "auto",
    include: options.Include = None,
    settings: Fixed = None,
    budget: Seconds = 300,
    trials: Trials = None,
    metric: Metric = "nDCG@5",
    reveal: options.Reveal = None,
    vocabulary: options.Vocabulary = None,
    as_json: options.Json = False,
    threads: options.Threads = None,
    seed: Seed = 0,
    device: options.Device = None,
    columns: options.Columns = None,
    tag_separator: options.TagSeparator = None,
    encoding: options.Encoding = None,
    skip_bad_rows: options.SkipBadRows = False,
    language: options.Language = None,
) -> None:
    """Search for a method's best settings, and print the command that trains with them."""
    started = time.monotonic()
    require_extra("tune", "tune")
    from tagwright.engine.options import make_runtime
    from tagwright.io.schema import ReadOptions
    from tagwright.methods.registry import find_method
    from tagwright.tools.tune.search import Budget, tune_method
    from tagwright.tools.tune.space import Space

    reading = options.reading(columns, tag_separator, encoding, skip_bad_rows, language)
    search = tune_method(
        data,
        Space.build(find_method(method), include or [], options.pairs("--set", settings)),
        Budget(budget, trials, started),
        metric=metric,
        reveal=reveal,
        vocabulary=vocabulary,
        reading=ReadOptions(**reading),
        runtime=make_runtime(threads, seed, progress_bar, device),
    )
    if search.best:
        given = {"with": include, "set": search.best_settings, "vocabulary": vocabulary}
        command = _train_command(data, method, given | {"seed": seed or None, "device": device} | reading)
        for line in search.summarise():
            note(line)
        if as_json:
            write_json([{"command": command, **search.as_json()}])
        else:
            write_lines([command])
    if search.interrupted:
        raise Exit(INTERRUPTED)


def _train_command(data: list[Path], method: str, given: Mapping[str, Any]) -> str:
    paths = (f"./{path}" if str(path).startswith("-") and str(path) != "-" else str(path) for path in data)
    flags = (word for name, value in given.items() for word in _words(name, value))
    return command_line(["tagwright", "train", *paths, "-o", f"{method}.model", "--method", method, *flags])


def _words(name: str, value: Any) -> Iterator[str]:
    flag = "--column" if name == "columns" else f"--{name.replace('_', '-')}"
    if isinstance(value, dict):
        value = [f"{key}={of_key}" for key, of_key in value.items()]
    if value is True:
        yield flag
    elif value:
        for one in value if isinstance(value, list) else [value]:
            yield from (flag, str(one))
