"""The `train` command."""

import importlib
import platform
import sys
import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tagwright.cli import options
from tagwright.cli.describe import format_accuracy
from tagwright.cli.output import format_count, print_message, progress_bar


def train(
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="Write the model to this file.")],
    data: Annotated[
        list[Path] | None,
        Argument(
            metavar="DATA",
            help="Tagged posts, such as CSV, xlsx, JSONL or a folder of photos. Use - for standard input. "
            "With only --vocabulary, the model suggests tags from their names. With untagged posts and no "
            "vocabulary, it proposes phrases of the post as new tags.",
        ),
    ] = None,
    from_model: Annotated[
        Path | None,
        Option(
            "--from",
            metavar="MODEL",
            help="Retrain: add this model's feedback to DATA, and keep its method, settings, seed, "
            "vocabulary and tag edits. A model keeps no posts, so name all the data again.",
        ),
    ] = None,
    allow_worse: Annotated[
        bool,
        Option("--allow-worse", help="With --from, write the new model even if it is clearly worse."),
    ] = False,
    method: Annotated[
        str | None,
        Option(metavar="NAME", help="Train this method. `tagwright methods` lists them.  [default: auto]"),
    ] = None,
    include: options.Include = None,
    settings: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="KEY=VALUE",
            help="Change a setting of the method, or of a source of auto as in label-tree.trees=3. "
            "`tagwright methods NAME` lists the settings. Repeatable.",
        ),
    ] = None,
    vocabulary: options.Vocabulary = None,
    vocabulary_only: Annotated[
        bool,
        Option(
            "--vocabulary-only",
            help="Never suggest a tag that --vocabulary lacks, whether from the posts or from feedback.",
        ),
    ] = False,
    encoder: Annotated[
        str | None,
        Option(
            metavar="NAME", help="Also use a pretrained encoder: auto, a name on Hugging Face, or a folder."
        ),
    ] = None,
    untagged: Annotated[
        str | None,
        Option(
            metavar="auto|unknown|none",
            help="Say what a post without tags means: it is not tagged yet (unknown), or no tag fits it "
            "(none).  [default: auto, which tells from the data]",
        ),
    ] = None,
    seed: Annotated[
        int | None, Option(metavar="N", help="The same data and seed give the same model.  [default: 0]")
    ] = None,
    overwrite: options.Overwrite = False,
    threads: options.Threads = None,
    device: options.Device = None,
    cluster: options.Cluster = None,
    columns: options.Columns = None,
    tag_separator: options.TagSeparator = None,
    encoding: options.Encoding = None,
    skip_bad_rows: options.SkipBadRows = False,
    language: options.Language = None,
) -> None:
    """Learn from tagged posts, and write a model file.

    With enough posts, the default method holds some out and reports the accuracy to expect. An earlier model
    at the same path stays whole until the new one is written, and passes on its feedback and tag edits.
    With --from, a model that is clearly worse than the old one is not written, and the command fails.

    \b
      tagwright train posts.csv -o site.model
      tagwright train posts.csv --from site.model -o site.model
    """
    from tagwright.memory import stop_keeping_freed_arrays
    from tagwright.training import train_to_file

    started = time.perf_counter()
    if method in (None, "auto"):
        _import_lightgbm_alone()
    elif cluster and not encoder:  # The workers do the work, so this may be a small machine.
        stop_keeping_freed_arrays()
    read_options = options.parse_read_options(columns, tag_separator, encoding, skip_bad_rows, language)
    tagger = train_to_file(
        data or None,
        output,
        from_model=from_model,
        overwrite=overwrite,
        allow_worse=allow_worse,
        method=method,
        include=include,
        settings=options.parse_pairs("--set", settings),
        vocabulary=vocabulary or None,
        vocabulary_only=vocabulary_only or None,
        encoder=encoder,
        untagged=untagged,
        seed=seed,
        threads=threads,
        device=device,
        cluster=cluster,
        progress=progress_bar,
        **options.to_keywords(read_options),
    )
    info = tagger.info()
    posts, tags = format_count(info["posts"], "post"), format_count(info["tags"], "tag")
    trained = f"{info['method']} on {posts} with {tags}"
    print_message(
        f"Trained {'a model of new tags' if tagger.always_proposes_new_tags else trained} "
        f"in {time.perf_counter() - started:.1f} s. Wrote {output} ({info['bytes'] / 1e6:.2f} MB)."
    )
    if info["held_out"]:
        print_message(f"Accuracy to expect: {format_accuracy(info['held_out'])}")


def _import_lightgbm_alone() -> None:
    """Import LightGBM without scikit-learn and pandas, which take it a second, for wrappers that go unused.

    The library cannot do this, since its caller may want those wrappers.
    """
    if platform.machine() == "aarch64":  # There, an old glibc may fail to load scikit-learn after LightGBM.
        return
    hidden = {"sklearn", "pandas"} - sys.modules.keys()
    sys.modules.update(dict.fromkeys(hidden, None))  # type: ignore[arg-type]  # None makes an import fail.
    try:
        importlib.import_module("lightgbm")
    finally:
        for name in hidden:
            del sys.modules[name]
