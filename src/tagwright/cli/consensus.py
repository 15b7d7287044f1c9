"""`tagwright consensus`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from tagwright.cli import options
from tagwright.cli.output import note, printable, table, write_json, write_lines
from tagwright.cli.progress import progress_bar

if TYPE_CHECKING:
    from tagwright.tools.consensus.agreement import Consensus, UserRow


def consensus(
    data: Annotated[
        list[Path],
        Argument(
            metavar="ANSWERS", help="Files of rows with an item, a user and tags; - reads standard input."
        ),
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="OUT", help="The agreed tags: .jsonl, .csv or .parquet.")
    ],
    method: Annotated[str, Option(metavar="NAME", help="dawid-skene, ml-jmf or majority.")] = "dawid-skene",
    threshold: Annotated[
        float | None, Option(metavar="P", help="The lowest score to keep.  [default: any over 0.5]")
    ] = None,
    users_path: Annotated[
        Path | None, Option("--user-table", metavar="FILE", help="Also write the table of users, as CSV.")
    ] = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
    columns: options.Columns = None,
    tag_separator: options.TagSeparator = None,
    encoding: options.Encoding = None,
    skip_bad_rows: options.SkipBadRows = False,
) -> None:
    """Merge several users' tags for each item, and show how reliable each user is."""
    from tagwright.io.schema import ReadOptions
    from tagwright.tools.consensus import agreement

    agreement.check_consensus_paths(output, users_path, overwrite, data)
    options.refuse_sharing(output, users_path, "--user-table")
    reading = ReadOptions(**options.reading(columns, tag_separator, encoding, skip_bad_rows))
    result = agreement.find_consensus(data, reading, method, threshold, progress_bar)
    users = result.rank_users()
    agreement.write_agreed_tags(output, result, overwrite)
    if users_path:
        agreement.write_user_table(users_path, users, overwrite)
    if as_json:
        write_json([[row._asdict() for row in users]])
    else:
        write_lines(table([users[0]._fields, *map(_cells, users)]))
    note(_summary(result, output))


def _cells(row: "UserRow") -> list[str]:
    figures = (
        "-" if each is None else f"{each:.3f}" for each in (row.reliability, row.precision, row.recall)
    )
    return [printable(row.user), f"{row.answers:,}", *figures]


def _summary(result: "Consensus", output: Path) -> str:
    items, untagged = len(result.answers.items), result.count_untagged()
    remark = f" Items with no agreed tag: {untagged:,}." if untagged else ""
    return f"Wrote the agreed tags of {items:,} item{'s' * (items != 1)} to {output}.{remark}"
