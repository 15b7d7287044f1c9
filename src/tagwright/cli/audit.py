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
    from tagwright.io.schema import ReadOptions
    from tagwright.tools.audit.findings import Audit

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
    from tagwright.io.schema import ReadOptions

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
    from tagwright.engine.options import make_runtime
    from tagwright.tools.audit.detection import audit_posts
    from tagwright.tools.audit.findings import format_findings

    options.refuse_sharing(output, report, "--report")
    runtime = make_runtime(threads, seed, progress_bar)
    found = audit_posts(
        data, reading, runtime, output, report, all_tags=every_tag, include=include, overwrite=overwrite
    )
    if not output:
        write_lines(format_findings(found.findings))
    release_notes()
    written = " and ".join(str(path) for path in (output, report) if path)
    note(_summary(found) + (f" Wrote {written}." if written else ""))
    if output and found.findings:
        note(f"Delete the rows that you disagree with, and run this with --apply {output} -o COPY.")


def _summary(found: "Audit") -> str:
    kinds = [finding.kind for finding in found.likely_findings()]
    return (
        f"Judged {found.n_tags:,} tags on {found.n_tagged_posts:,} posts: "
        f"{kinds.count('doubtful'):,} doubtful and {kinds.count('missing'):,} missing are worth a look."
    )


def _apply(data: list[Path], reading: "ReadOptions", findings: Path, output: Path, overwrite: bool) -> None:
    from tagwright.tools.audit.corrections import apply_findings

    applied = apply_findings(data, findings, output, reading, overwrite)
    release_notes()
    note(
        f"Wrote {output}. Tags removed: {applied.n_removed:,}; added: {applied.n_added:,}; "
        f"posts changed: {applied.n_posts:,}."
    )
    if applied.n_left_untagged:
        note(f"Posts that now have no tags: {applied.n_left_untagged:,}.")
