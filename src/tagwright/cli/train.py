"""`tagwright train`."""

import time
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from tagwright.cli import options
from tagwright.cli.output import accuracy_line, note
from tagwright.cli.progress import progress_bar


def train(
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="Where to write the model.")],
    data: Annotated[
        list[Path] | None,
        Argument(
            metavar="DATA",
            help="Tagged posts, such as CSV, xlsx, JSONL or a folder of photos; - reads standard input. "
            "With --vocabulary there may be none.",
        ),
    ] = None,
    source: Annotated[
        Path | None,
        Option(
            "--from",
            metavar="MODEL",
            help="Retrain: add its feedback to DATA, and keep its settings, vocabulary and tag edits.",
        ),
    ] = None,
    method: Annotated[
        str | None, Option(metavar="NAME", help="One of those that `tagwright methods` lists.")
    ] = None,
    include: options.Include = None,
    vocabulary: options.Vocabulary = None,
    encoder: Annotated[
        str | None, Option(metavar="NAME", help="A pretrained encoder: a name on Hugging Face, or a folder.")
    ] = None,
    untagged: Annotated[
        str | None,
        Option(
            metavar="auto|unknown|none",
            help="What a post without tags means: not tagged yet (unknown), or that no tag fits (none). "
            "By default, auto tells from the data.",
        ),
    ] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting of the method. Repeatable.")
    ] = None,
    overwrite: options.Overwrite = False,
    threads: options.Threads = None,
    seed: Annotated[
        int | None, Option(metavar="N", help="The same data and seed give the same model.  [default: 0]")
    ] = None,
    device: options.Device = None,
    cluster: options.Cluster = None,
    columns: options.Columns = None,
    tag_separator: options.TagSeparator = None,
    encoding: options.Encoding = None,
    skip_bad_rows: options.SkipBadRows = False,
    language: options.Language = None,
) -> None:
    """Learn from tagged posts and write a model."""
    from tagwright.training import train_to_file

    started = time.perf_counter()
    chosen: dict[str, Any] = {"method": method, "seed": seed}
    tagger = train_to_file(
        data or None,
        output,
        from_model=source,
        overwrite=overwrite,
        untagged=untagged,
        vocabulary=vocabulary or None,
        include=include,
        encoder=encoder,
        device=device,
        cluster=cluster,
        settings=options.pairs("--set", settings),
        threads=threads,
        progress=progress_bar,
        **{key: value for key, value in chosen.items() if value is not None},
        **options.reading(columns, tag_separator, encoding, skip_bad_rows, language),
    )
    about = tagger.info()
    note(
        f"Trained {about['method']} on {about['posts']:,} posts with {about['tags']:,} tags "
        f"in {time.perf_counter() - started:.1f} s. Wrote {output} ({about['bytes'] / 1e6:.2f} MB)."
    )
    if about["held_out"]:
        note("Accuracy to expect: " + accuracy_line(about["held_out"]))
