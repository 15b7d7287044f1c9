"""`tagwright evaluate`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import tagwright
from tagwright.cli import options
from tagwright.cli.output import note, table, write_json, write_lines
from tagwright.cli.progress import progress_bar
from tagwright.errors import SettingsError


def evaluate(
    model: options.ModelPath,
    data: options.DataPaths,
    k: Annotated[
        list[int] | None,
        Option("-k", metavar="N", help="Judge the best N tags. Repeatable.  [default: 1, 3, 5]"),
    ] = None,
    reveal: Annotated[
        float | None,
        Option(metavar="SHARE", help="Make this share of each post's tags known or, from 1 up, that many."),
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Decides which tags --reveal draws.")] = 0,
    report: Annotated[
        Path | None, Option(metavar="OUT.html", help="Also write a page of charts, worst tags and errors.")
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
    from tagwright.tagger.evaluation import as_grid
    from tagwright.tagger.tagger import evaluation_of

    given: dict[str, Any] = options.reading(columns, tag_separator, encoding, skip_bad_rows)
    if k:
        given["k"] = k
    if propensity is not None:
        given["propensity"] = _two_numbers(propensity)
    if report:
        from tagwright.studies.report.page import check_report_path, write_report

        options.refuse_overwriting(report, [model, *data], "--report")
        check_report_path(report)
    tagger = tagwright.load(model, threads=threads, progress=progress_bar)
    evaluation = evaluation_of(tagger, data, reveal=reveal, seed=seed, **given)
    if report:
        write_report(report, evaluation, model.name, [path.name for path in data])
        note(f"Wrote {report}.")
    metrics = evaluation.metrics()
    if as_json:
        write_json([metrics])
    else:
        write_lines([f"{metrics['posts']:,} posts", *table(as_grid(metrics))])


def _two_numbers(propensity: str) -> tuple[float, float]:
    try:
        a, b = map(float, propensity.split(","))
    except ValueError:
        raise SettingsError(f"--propensity takes two numbers, as in 0.55,1.5, not {propensity!r}") from None
    return a, b
