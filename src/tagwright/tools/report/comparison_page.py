"""A comparison, put into its template."""

from pathlib import Path

from tagwright.tools.compare import tables
from tagwright.tools.compare.summary import Comparison
from tagwright.tools.report.comparison_charts import depth_chart, difference_chart, time_chart
from tagwright.tools.report.page import page_kind, template, write_page

COMPARISON_PAGE = page_kind("comparison")

_KS_FOR_A_CURVE = 4


def write_comparison(path: Path, comparison: Comparison, data_names: list[str], overwrite: bool) -> None:
    results, metric, ks = comparison.finished, comparison.metric, comparison.conditions.ks
    page = template("comparison.html").render(
        data_names=data_names,
        description=tables.description(comparison),
        conditions=comparison.conditions,
        metric=str(metric),
        several_splits=len(comparison.splits.folds) > 1,
        accuracy=tables.accuracy_grid(comparison),
        costs=tables.cost_grid(comparison),
        differences=tables.difference_grid(comparison),
        remarks=tables.remarks(comparison),
        training_chart=time_chart(results, metric, "train_seconds", "training, s"),
        latency_chart=time_chart(results, metric, "latency_seconds", "one post, ms", unit=1e-3),
        depth_chart=depth_chart(results, metric, ks) if len(ks) >= _KS_FOR_A_CURVE else None,
        difference_chart=difference_chart(results, metric) if len(results) > 1 else None,
    )
    write_page(path, page, COMPARISON_PAGE, overwrite)
