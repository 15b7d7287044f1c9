"""The `tune` command."""

import os
import shlex
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from tagwright.cli import EXIT_INTERRUPTED, options
from tagwright.cli.output import escape_controls, print_json, print_lines, print_message, progress_bar
from tagwright.core.extras import require_extra


def tune(
    data: options.DataPaths,
    method: Annotated[
        str, Option(metavar="NAME", help="Tune this method. For auto, that means its main sources.")
    ] = "auto",
    include: options.Include = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Keep a setting at this value. Repeatable."),
    ] = None,
    budget: Annotated[float, Option(metavar="SECONDS", help="Stop this long after the command began.")] = 300,
    trials: Annotated[
        int | None,
        Option(metavar="N", help="Stop sooner, after N trials. The same seed then gives the same search."),
    ] = None,
    metric: Annotated[
        str, Option(metavar="NAME@K", help="Maximise this metric: P, R, F1, nDCG or PSP at some k.")
    ] = "nDCG@5",
    reveal: options.Reveal = None,
    vocabulary: options.Vocabulary = None,
    seed: Annotated[int, Option(metavar="N", help="Seed the held-out posts, the trials and the models.")] = 0,
    as_json: options.Json = False,
    threads: options.Threads = None,
    device: options.Device = None,
    columns: options.Columns = None,
    tag_separator: options.TagSeparator = None,
    encoding: options.Encoding = None,
    skip_bad_rows: options.SkipBadRows = False,
    language: options.Language = None,
) -> None:
    """Search for a method's best settings.

    It prints the `train` command for them, and writes no file. Give it training posts only: it holds some
    out, chooses on two thirds of those, and measures the gain over the defaults on the rest. Only accuracy
    counts, so the best settings may be slower. Ctrl-C prints the best so far. It needs the extra `tune`.

    \b
      tagwright tune posts.csv --method label-tree --budget 60
    """
    started = time.monotonic()
    require_extra("tune", "tune")
    from tagwright.engine.options import make_runtime
    from tagwright.methods.registry import find_method
    from tagwright.tools.tune.search import Budget, tune_method
    from tagwright.tools.tune.space import SearchSpace

    read_options = options.parse_read_options(columns, tag_separator, encoding, skip_bad_rows, language)
    search = tune_method(
        data,
        SearchSpace.build(find_method(method), include or [], options.parse_pairs("--set", settings)),
        Budget(budget, trials, started),
        metric=metric,
        reveal=reveal,
        vocabulary=vocabulary,
        reading=read_options,
        runtime=make_runtime(threads, seed, progress_bar, device),
    )
    if search.best:
        train_options: dict[str, Any] = {"with": include, "set": search.best_settings}
        train_options |= {"vocabulary": vocabulary, "seed": seed or None, "device": device}
        train_options |= options.to_keywords(read_options)
        command = _format_train_command(data, method, train_options)
        for line in search.summarise():
            print_message(line)
        if as_json:
            print_json([{"command": command, **search.to_json()}])
        else:
            print_lines([command])
    if search.interrupted:
        raise Exit(EXIT_INTERRUPTED)


def quote_for_shell(argument: str) -> str:
    """Quote an argument so that it can be printed, copied into a shell and read back unchanged."""
    if escape_controls(argument) == argument:
        return shlex.quote(argument)
    # A tab or the like cannot be copied from a terminal, so it is written as an octal escape.
    escaped = (
        chr(byte) if chr(byte).isalnum() and byte < 128 else f"\\{byte:03o}" for byte in os.fsencode(argument)
    )
    return f"$'{''.join(escaped)}'"


def _format_train_command(data: list[Path], method: str, train_options: Mapping[str, Any]) -> str:
    paths = (f"./{path}" if path.startswith("-") and path != "-" else path for path in map(str, data))
    flags = (argument for name, value in train_options.items() for argument in _to_arguments(name, value))
    arguments = ["tagwright", "train", *paths, "-o", f"{method}.model", "--method", method, *flags]
    return " ".join(map(quote_for_shell, arguments))


def _to_arguments(name: str, value: Any) -> Iterator[str]:
    """Yield the command-line arguments that give an option this value."""
    flag = "--column" if name == "columns" else f"--{name.replace('_', '-')}"
    if isinstance(value, dict):
        value = [f"{key}={item}" for key, item in value.items()]
    if value is True:
        yield flag
    elif value:
        for item in value if isinstance(value, list) else [value]:
            yield from (flag, str(item))
