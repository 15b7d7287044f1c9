"""`tagwright evaluate`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import tagwright
from tagwright.cli import options
from tagwright.cli.output import note, table, write_json, write_lines
from tagwright.cli.progress import progress_bar


def evaluate(
    model: options.ModelPath,
    data: options.DataPaths,
    k: options.Ks = None,
    reveal: options.Reveal = None,
    seed: Annotated[int, Option(metavar="N", help="Decides which tags --reveal draws.")] = 0,
    report: Annotated[
        Path | None, Option(metavar="OUT.html", help="Also write a page of charts, worst tags and errors.")
    ] = None,
    overwrite: options.Overwrite = False,
    propensity: options.Propensity = None,
    as_json: options.Json = False,
    threads: options.Threads = None,
    device: options.Device = None,
    columns: options.Columns = None,
    tag_separator: options.TagSeparator = None,
    encoding: options.Encoding = None,
    skip_bad_rows: options.SkipBadRows = False,
) -> None:
    """Measure a model on tagged posts that it was not trained on."""
    from tagwright.engine.evaluate import UNTAGGED_THRESHOLD, tabulate_metrics

    given: dict[str, Any] = options.reading(columns, tag_separator, encoding, skip_bad_rows)
    if k:
        given["k"] = options.ks(k)
    if propensity is not None:
        given["propensity"] = options.propensity(propensity)
    if report:
        from tagwright.io.outputs import check_output
        from tagwright.tools.report.evaluation import EVALUATION_PAGE, write_evaluation_report

        check_output(report, EVALUATION_PAGE, overwrite=overwrite, inputs=[model, *data])
    tagger = tagwright.load(model, threads=threads, device=device, progress=progress_bar)
    evaluation = tagger.evaluate_in_detail(data, reveal=reveal, seed=seed, **given)
    if report:
        write_evaluation_report(report, evaluation, model.name, [path.name for path in data], overwrite)
        note(f"Wrote {report}.")
    metrics = evaluation.metrics()
    if as_json:
        write_json([metrics])
    else:
        write_lines([f"{metrics['posts']:,} posts", *table(tabulate_metrics(metrics))])
        if untagged := metrics.get("untagged"):
            share = f"{metrics['untagged given a tag']:.1%} of {untagged:,} untagged posts"
            write_lines([f"{share} got a tag with a score of {UNTAGGED_THRESHOLD} or more."])
