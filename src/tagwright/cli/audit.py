"""`tagwright audit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from tagwright.cli import options
from tagwright.cli.notes import release_notes
from tagwright.cli.output import note, write_lines
from tagwright.cli.progress import progress_bar
from tagwright.errors import SettingsError

if TYPE_CHECKING:
    from tagwright.io.readers import ReadOptions
    from tagwright.tools.audit.auditing import Audit

Output = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="Where to write the findings or, with --apply, the copy."),
]
EveryTag = Annotated[bool, Option("--all", help="Score every given tag, and not only the doubtful ones.")]
Report = Annotated[Path | None, Option(metavar="OUT.html", help="Also write an HTML page for reviewing.")]
Apply = Annotated[
    Path | None,
    Option(metavar="FINDINGS", help="Write a copy of DATA with the findings in this file applied."),
]
Include = Annotated[
    list[str] | None, Option("--with", metavar="NAME,...", help="Further methods to hear, such as fpml.")
]
Seed = Annotated[int, Option(metavar="N", help="The same data and seed give the same findings.")]


def audit(
    data: options.DataPaths,
    output: Output = None,
    overwrite: options.Overwrite = False,
    every_tag: EveryTag = False,
    report: Report = None,
    apply: Apply = None,
    include: Include = None,
    threads: options.Threads = None,
    seed: Seed = 0,
    columns: options.Columns = None,
    tag_separator: options.TagSeparator = None,
    encoding: options.Encoding = None,
    skip_bad_rows: options.SkipBadRows = False,
) -> None:
    """Find tags that are probably wrong or missing, and correct a copy of the data."""
    from tagwright.io.readers import ReadOptions

    reading = ReadOptions(**options.reading(columns, tag_separator, encoding, skip_bad_rows))
    if not apply:
        _find(data, reading, output, report, overwrite, every_tag, include or [], threads, seed)
    elif every_tag or report or include:
        raise SettingsError("--all, --report and --with are for making findings; leave them out with --apply")
    elif not output:
        raise SettingsError("--apply writes a corrected copy; name it with -o")
    else:
        _apply(data, reading, apply, output, overwrite)


def _find(
    data: list[Path],
    reading: "ReadOptions",
    output: Path | None,
    report: Path | None,
    overwrite: bool,
    every_tag: bool,
    include: list[str],
    threads: int | None,
    seed: int,
) -> None:
    from tagwright.engine.options import runtime_of
    from tagwright.io.outputs import check_output
    from tagwright.tools.audit.auditing import audit_of
    from tagwright.tools.audit.findings_file import check_findings_path, csv_lines, write_findings
    from tagwright.tools.audit.page import AUDIT_PAGE, write_audit_page

    if output:
        check_findings_path(output, overwrite, data)
    if report:
        check_output(report, AUDIT_PAGE, overwrite=overwrite, inputs=data)
        options.refuse_sharing(output, report, "--report")
    found = audit_of(data, reading, every_tag, include, runtime_of(threads, seed, progress_bar))
    if output:
        write_findings(output, found.findings, overwrite)
    else:
        write_lines(csv_lines(found.findings))
    if report:
        write_audit_page(report, found, [path.name for path in data], overwrite)
    release_notes()
    written = " and ".join(str(path) for path in (output, report) if path)
    note(_summary(found) + (f" Wrote {written}." if written else ""))
    if output and found.findings:
        note(f"Delete the rows that you disagree with, and run this with --apply {output} -o COPY.")


def _summary(found: "Audit") -> str:
    kinds = [finding.kind for finding in found.worth_a_look()]
    return (
        f"Judged {found.given:,} tags on {found.tagged:,} posts: "
        f"{kinds.count('doubtful'):,} doubtful and {kinds.count('missing'):,} missing are worth a look."
    )


def _apply(data: list[Path], reading: "ReadOptions", findings: Path, output: Path, overwrite: bool) -> None:
    from tagwright.tools.audit.applying import apply_findings

    applied = apply_findings(data, findings, output, reading, overwrite)
    release_notes()
    note(
        f"Wrote {output}. Tags removed: {applied.removed:,}; added: {applied.added:,}; "
        f"posts changed: {applied.posts:,}."
    )
    if applied.left_untagged:
        note(f"Posts that now have no tags: {applied.left_untagged:,}.")
