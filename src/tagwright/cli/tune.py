"""`tagwright tune`."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from tagwright.cli import INTERRUPTED, options
from tagwright.cli.notes import release_notes
from tagwright.cli.output import note, write_json, write_lines
from tagwright.cli.progress import progress_bar
from tagwright.cli.shell import command_line
from tagwright.core.extras import require
from tagwright.errors import SettingsError

if TYPE_CHECKING:
    from tagwright.tools.tune.search import Search

Method = Annotated[str, Option(metavar="NAME", help="One of those that `tagwright methods` lists.")]
Fixed = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Keep a setting at this value. Repeatable.")
]
Budget = Annotated[float, Option(metavar="SECONDS", help="Stop this long after the command began.")]
Trials = Annotated[int | None, Option(metavar="N", help="Stop sooner, after N trials.")]
Metric = Annotated[str, Option(metavar="NAME@K", help="What to raise: P, R, F1, nDCG or PSP at some k.")]
Seed = Annotated[int, Option(metavar="N", help="Decides the held-out posts, the trials and the models.")]


def tune(
    data: options.DataPaths,
    method: Method = "auto",
    include: options.Include = None,
    settings: Fixed = None,
    budget: Budget = 300,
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
    deadline = time.monotonic() + budget
    _check(budget, trials)
    from tagwright.core.metrics import bootstrap
    from tagwright.engine.options import runtime_of
    from tagwright.engine.truth import checked_reveal
    from tagwright.io.readers import ReadOptions
    from tagwright.methods.registry import find_method
    from tagwright.tools.tune import verdict
    from tagwright.tools.tune.preparing import prepare_search
    from tagwright.tools.tune.space import Space

    runtime = runtime_of(threads, seed, progress_bar, device)
    space = Space.of(find_method(method), include or [], options.pairs("--set", settings))
    reading = options.reading(columns, tag_separator, encoding, skip_bad_rows, language)
    goal, amount = bootstrap.Metric.parse(metric), checked_reveal(reveal)
    search = prepare_search(data, vocabulary, ReadOptions(**reading), space, goal, amount, runtime)
    release_notes()
    interrupted = _run(search, deadline, trials)
    if search.best:
        given = {"with": include, "set": {**space.fixed, **search.best.changes}, "vocabulary": vocabulary}
        command = _train_command(data, method, given | {"seed": seed or None, "device": device} | reading)
        for line in verdict.verdict(search, search.best):
            note(line)
        if as_json:
            write_json([{"command": command, **verdict.as_json(search, search.best)}])
        else:
            write_lines([command])
    if interrupted:
        raise Exit(INTERRUPTED)
    if not search.best:
        raise SettingsError(verdict.why_none_finished(search, budget))


def _check(budget: float, trials: int | None) -> None:
    require("tune", "tune")
    if not 0 < budget < math.inf:
        raise SettingsError(f"--budget takes seconds above 0, not {budget:g}")
    if trials is not None and not 0 < trials < 2**31:
        raise SettingsError(f"--trials takes a number from 1 up, not {trials}")


def _run(search: "Search", deadline: float, most: int | None) -> bool:
    """Whether Ctrl-C ended it."""
    from tagwright.tools.tune.verdict import trial_line

    try:
        with closing(search.run(deadline)) as trials, progress_bar("Tuning", None):
            for trial in islice(trials, most):
                if trial is search.best or trial.failure:
                    note(trial_line(search, trial))
    except KeyboardInterrupt:
        return True
    return False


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
