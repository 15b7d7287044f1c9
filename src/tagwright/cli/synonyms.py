"""`tagwright synonyms`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from tagwright.cli import options
from tagwright.cli.output import note, write_lines
from tagwright.cli.progress import progress_bar


def synonyms(
    data: options.DataPaths,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="OUT", help="A .csv or .jsonl file.  [default: CSV, printed]"),
    ] = None,
    overwrite: options.Overwrite = False,
    threshold: Annotated[float, Option(metavar="P", help="The lowest score to list.")] = 0.1,
    threads: options.Threads = None,
    columns: options.Columns = None,
    tag_separator: options.TagSeparator = None,
    encoding: options.Encoding = None,
    skip_bad_rows: options.SkipBadRows = False,
) -> None:
    """List groups of tags that seem to mean the same, surest first."""
    from tagwright.core.runtime import Runtime, available_threads
    from tagwright.io.schema import ReadOptions
    from tagwright.tools.synonyms.groups import (
        check_synonyms_path,
        find_synonyms,
        format_synonyms_csv,
        write_synonyms,
    )

    runtime = Runtime(available_threads() if threads is None else threads, progress=progress_bar)
    reading = ReadOptions(**options.reading(columns, tag_separator, encoding, skip_bad_rows))
    if output:
        check_synonyms_path(output, overwrite, data)
    groups = find_synonyms(data, reading, threshold, runtime)
    if output:
        write_synonyms(output, groups, bool(encoding), overwrite)
    else:
        write_lines(format_synonyms_csv(groups))
    if groups:
        found = f"{len(groups):,} group{'s' * (len(groups) > 1)}"
        note(f"Found {found}. Delete the wrong ones, then use `train --vocabulary` or `tags MODEL apply`.")
    else:
        note(f"Found no synonyms that score {threshold:g} or more.")
