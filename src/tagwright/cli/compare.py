"""`tagwright compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from tagwright.cli import options
from tagwright.cli.notes import release_notes
from tagwright.cli.output import note, table, write_json, write_lines
from tagwright.cli.progress import progress_bar

if TYPE_CHECKING:
    from tagwright.tools.compare.comparison import Comparison

Methods = Annotated[
    list[str],
    Option(
        "--method",
        metavar="[LABEL=]NAME,...",
        help="The methods; auto+NAME is auto with a further source. The first is the baseline.",
    ),
]
Settings = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="METHOD.KEY=VALUE",
        help="A setting of the method with this name or label. Repeatable.",
    ),
]
Test = Annotated[
    list[Path] | None,
    Option(
        metavar="DATA",
        help="Test on these posts; tstSplit.txt with trSplit.txt gives all splits. Repeatable.",
    ),
]
Folds = Annotated[int | None, Option(metavar="N", help="Cross-validate on N random parts.")]
Metric = Annotated[
    str | None,
    Option(metavar="NAME@K", help="The metric to plot and to list first.  [default: nDCG at the largest k]"),
]
Timeout = Annotated[
    float | None, Option(metavar="SECONDS", help="Give up on a method that takes longer on one split.")
]
Cache = Annotated[
    Path | None,
    Option(metavar="FOLDER", help="Where finished runs are kept.  [default: ~/.cache/tagwright]"),
]
Output = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="Also write every metric as a .csv, .md or .tex table."),
]
Report = Annotated[Path | None, Option(metavar="OUT.html", help="Also write a page of charts and tables.")]
Seed = Annotated[int, Option(metavar="N", help="Decides the splits, the models and what --reveal draws.")]


def compare(
    data: options.DataPaths,
    methods: Methods,
    settings: Settings = None,
    test: Test = None,
    folds: Folds = None,
    vocabulary: options.Vocabulary = None,
    k: options.Ks = None,
    metric: Metric = None,
    reveal: options.Reveal = None,
    propensity: options.Propensity = None,
    timeout: Timeout = None,
    cache: Cache = None,
    output: Output = None,
    report: Report = None,
    overwrite: options.Overwrite = False,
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
    """Train and measure several methods on the same splits."""
    from tagwright.engine.options import make_runtime
    from tagwright.io.schema import ReadOptions
    from tagwright.tools.compare.comparison import compare_methods
    from tagwright.tools.compare.runs import Conditions, parse_methods
    from tagwright.tools.compare.splits import read_splits
    from tagwright.tools.compare.tables import check_table_path, write_table

    runtime = make_runtime(threads, seed, progress_bar, device)
    rarity = None if propensity is None else options.propensity(propensity)
    conditions = Conditions.parse(
        runtime, ks=options.ks(k or []), metric=metric, reveal=reveal, propensity=rarity, timeout=timeout
    )
    configs = parse_methods(options.listed(methods), options.pairs("--set", settings))
    inputs = [*data, *(test or ()), *(vocabulary or ())]
    if output:
        check_table_path(output, overwrite, inputs)
        options.refuse_sharing(output, report, "--report")
    if report:
        from tagwright.io.outputs import check_output
        from tagwright.tools.report.comparison import COMPARISON_PAGE, write_comparison_report

        check_output(report, COMPARISON_PAGE, overwrite=overwrite, inputs=inputs)
    reading = ReadOptions(**options.reading(columns, tag_separator, encoding, skip_bad_rows, language))
    splits = read_splits(data, test or (), folds, vocabulary, reading, runtime)
    release_notes()
    try:
        comparison = compare_methods(configs, splits, conditions, cache, progress_bar)
    except KeyboardInterrupt:
        note("Interrupted. The same command goes on from the runs that have finished.")
        raise
    if as_json:
        write_json([comparison.as_json()])
    comparison.check_any_finished()
    if not as_json:
        write_lines(_lines(comparison))
    if output:
        write_table(output, comparison, overwrite)
        note(f"Wrote {output}.")
    if report:
        write_comparison_report(report, comparison, [path.name for path in (*data, *(test or ()))], overwrite)
        note(f"Wrote {report}.")


def _lines(comparison: "Comparison") -> list[str]:
    from tagwright.tools.compare import tables

    lines = [tables.describe_splits(comparison), "", *table(tables.tabulate_accuracy(comparison))]
    lines += ["", *table(tables.tabulate_costs(comparison))]
    if len(comparison.finished) > 1:
        lines += ["", *table(tables.tabulate_differences(comparison))]
        lines.append("In points, with 95% paired bootstrap intervals; * marks one that leaves out 0.")
    if remarks := tables.list_remarks(comparison):
        lines += ["", *(f"{label}: {remark}" for label, remark in remarks)]
    return lines
