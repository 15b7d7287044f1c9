"""`tagwright inspect`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from tagwright.cli import options
from tagwright.cli.inspection_text import inspection_lines
from tagwright.cli.output import write_json, write_lines


def inspect(
    data: options.DataPaths,
    test: Annotated[
        Path | None, Option(metavar="FILE", help="Test posts, to look for among the others.")
    ] = None,
    vocabulary: options.Vocabulary = None,
    as_json: options.Json = False,
    columns: options.Columns = None,
    tag_separator: options.TagSeparator = None,
    encoding: options.Encoding = None,
    language: options.Language = None,
) -> None:
    """Show how posts are read, what they hold and what may be wrong."""
    from tagwright.io.schema import ReadOptions
    from tagwright.tools.inspect import inspect_posts

    logging.getLogger("tagwright").setLevel(logging.ERROR)  # The readers' notes are a part of the report.
    reading = ReadOptions(**options.reading(columns, tag_separator, encoding, language=language))
    report = inspect_posts(data, reading, test, vocabulary)
    if as_json:
        write_json([report])
    else:
        write_lines(inspection_lines(report))
