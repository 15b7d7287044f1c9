"""The findings, put into the template and written to a file."""

import re
from pathlib import Path

import jinja2

from tagwright.core.metrics.calibration import BINS, Reliability
from tagwright.engine.evaluation import Evaluation, as_grid
from tagwright.io.outputs import Kind, open_output
from tagwright.tools.report import charts
from tagwright.tools.report.findings import Tallies, by_threshold
from tagwright.tools.report.samples import sample_errors

_OPENING = b'<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
_ENDING = b"</body>\n</html>"
_ADDED_BY_A_PERSON = re.compile(rb"<!--|<input [^>\"]*(\"[^\"]*\"[^>\"]*)*\bchecked")


def page_kind(subject: str) -> Kind:
    """The kind of report whose page is headed "tagwright `subject`"."""
    heading = f'<main>\n<header>\n<span class="kicker">tagwright {subject}</span>\n'.encode()

    def recognises(path: Path) -> bool:
        # A browser or an HTML editor spells the opening otherwise when it saves a page.
        with path.open("rb") as file:
            if file.read(len(_OPENING)) != _OPENING:
                return False
            page = file.read().rstrip()
        return heading in page and page.endswith(_ENDING) and not _ADDED_BY_A_PERSON.search(page)

    return Kind(f"an unedited {subject} report", "report.html", recognises, checksummed=True)


EVALUATION_PAGE = page_kind("evaluation")


def write_report(
    path: Path, evaluation: Evaluation, model_name: str, data_names: list[str], overwrite: bool = False
) -> None:
    write_page(path, _render(evaluation, model_name, data_names), EVALUATION_PAGE, overwrite)


def write_page(path: Path, page: str, kind: Kind, overwrite: bool) -> None:
    with open_output(path, kind, overwrite=overwrite) as file:
        file.write(page.encode("utf-8", "replace"))  # Half of a surrogate pair has no UTF-8.


def _render(evaluation: Evaluation, model_name: str, data_names: list[str]) -> str:
    k, metrics = evaluation.ks[-1], evaluation.metrics()
    tallies, reliability = Tallies.of(evaluation, k), Reliability.of(*evaluation.pooled(k))
    bands = tallies.by_frequency()
    return template("report.html").render(
        model=evaluation.model,
        model_name=model_name,
        data_names=data_names,
        ks=evaluation.ks,
        k=k,
        metrics=metrics,
        grid=as_grid(metrics),
        tallies=tallies,
        bands=bands,
        cuts=by_threshold(evaluation, k, 10),
        reliability=reliability,
        bins=BINS,
        samples=sample_errors(evaluation, k),
        frequency_chart=charts.frequency_chart(bands),
        coverage_chart=charts.coverage_chart(by_threshold(evaluation, k, 100)),
        calibration_chart=charts.calibration_chart(reliability),
    )


def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = lambda share: "–" if share is None else f"{share:.1%}"
    environment.filters["number"] = "{:,}".format
    return environment.get_template(name)
