"""`tagwright train`."""

import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import tagwright
from tagwright.cli import options
from tagwright.cli.output import accuracy_line, note
from tagwright.cli.progress import progress_bar


def train(
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="Where to write the model.")],
    data: Annotated[
        list[Path] | None,
        Argument(
            metavar="DATA",
            help="Files of tagged posts, such as CSV, xlsx or JSONL; - reads standard input. "
            "With --vocabulary there may be none.",
        ),
    ] = None,
    method: Annotated[
        str | None, Option(metavar="NAME", help="One of those that `tagwright methods` lists.")
    ] = None,
    include: Annotated[
        list[str] | None,
        Option("--with", metavar="NAME,...", help="Further methods whose evidence auto is to weigh."),
    ] = None,
    vocabulary: Annotated[
        Path | None, Option(metavar="FILE", help="The tags' ids, aliases and texts.")
    ] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting of the method. Repeatable.")
    ] = None,
    threads: options.Threads = None,
    seed: Annotated[int, Option(metavar="N", help="The same data and seed give the same model.")] = 0,
    columns: options.Columns = None,
    tag_separator: options.TagSeparator = None,
    encoding: options.Encoding = None,
    skip_bad_rows: options.SkipBadRows = False,
    language: options.Language = None,
) -> None:
    """Learn from tagged posts and write a model."""
    from tagwright.methods.registry import DEFAULT_METHOD
    from tagwright.storage.model import check_model_path

    started = time.perf_counter()
    options.refuse_overwriting(output, [*(data or ()), vocabulary])
    check_model_path(output)
    tagger = tagwright.train(
        data or None,
        DEFAULT_METHOD if method is None else method,
        vocabulary=vocabulary,
        include=include,
        settings=options.pairs("--set", settings),
        threads=threads,
        seed=seed,
        progress=progress_bar,
        **options.reading(columns, tag_separator, encoding, skip_bad_rows, language),
    )
    tagger.save(output)
    about = tagger.info()
    note(
        f"Trained {about['method']} on {about['posts']:,} posts with {about['tags']:,} tags "
        f"in {time.perf_counter() - started:.1f} s. Wrote {output} ({about['bytes'] / 1e6:.2f} MB)."
    )
    if about["held_out"]:
        note(f"Accuracy to expect: {accuracy_line(about['held_out'])}.")
