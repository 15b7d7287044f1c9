"""Measure accuracy, training time, size and latency, from raw text.

`tagwright.train` learns from train and dev, with the set's vocabulary, and `Tagger.evaluate` scores test.
Training time includes reading and saving. The known tag's lift is R@5 of a post's other tags when one is
known, less that when the model is not told of it. A warm suggestion is the median over 500 evenly spaced
test posts, and a cold one the median of 7 runs of `tagwright suggest`.
"""

import sysconfig
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from benchmarks.corpus import Corpus, read_posts
from benchmarks.matrices import prepare
from benchmarks.peers import peers_python
from benchmarks.processes import measure, wall_time
from benchmarks.report import duration, megabytes, percent, ratio, say, table
from benchmarks.workers.measuring import Figures
from tagwright.methods.registry import DEFAULT_METHOD

_DEFAULT_SETS = ("tib-sid", "se-cooking")
_COMMAND = Path(sysconfig.get_path("scripts"), "tagwright")


def add_options(command: ArgumentParser) -> None:
    command.add_argument(
        "--set", action="append", help=f"a data set; repeatable (default: {' and '.join(_DEFAULT_SETS)})"
    )
    command.add_argument("--method", default=DEFAULT_METHOD, help=f"(default: {DEFAULT_METHOD})")
    command.add_argument("--encoder", help="a pretrained encoder; vectors that are cached are not timed")
    command.add_argument("--static", action="store_true", help="use the encoder's static form")
    command.add_argument("--against-bonsai", action="store_true", help="also time Omikuji's 3-tree Bonsai")


def run(options: Namespace) -> Iterator[str]:
    names = options.set or _DEFAULT_SETS
    corpora = {name: Corpus(options.data / name) for name in names}
    for corpus in corpora.values():  # A mistyped name is refused before anything is trained.
        corpus.file("train")
        corpus.file("test")
    ours = {name: _run_ours(corpus, options) for name, corpus in corpora.items()}
    yield f"{options.method}, from raw text; scored on test."
    yield table([_row(name, figures) for name, figures in ours.items()])
    yield f"`tagwright --help` takes {duration(wall_time([_COMMAND, '--help'], options.threads))}."
    if options.against_bonsai:
        yield table([_bonsai_row(name, corpora[name], ours[name], options) for name in corpora])


def _run_ours(corpus: Corpus, options: Namespace) -> Figures:
    say(f"Running tagwright on {corpus.folder.name}")
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch, "bench.model")
        trained = measure(
            "public.train",
            options.threads,
            files=corpus.training(),
            vocabulary=corpus.optional("labels"),
            method=options.method,
            settings={"encoder": options.encoder or "", "static": options.static},
            model=model,
        )
        tested = measure("ours.evaluate", options.threads, model=model, test=corpus.file("test"))
        post = read_posts(corpus.file("test"))[0]
        query = [f"--title={post.get('title') or ''}", "--", post.get("text") or ""]
        cold = wall_time([_COMMAND, "suggest", model, *query], options.threads)
        return trained | tested | {"cold": cold, "size": model.stat().st_size}


def _row(name: str, figures: Figures) -> dict[str, str]:
    return {
        "set": name,
        **{metric: percent(figures[metric]) for metric in ("nDCG@5", "P@1", "PSP@5")},
        "ECE@5": f"{figures['ECE@5']:.3f}",
        "known tag's lift": percent(figures["lift"]),
        "train": duration(figures["train"]),
        "peak memory": megabytes(figures["peak"]),
        "model": megabytes(figures["size"]),
        "warm suggestion": duration(figures["warm"]),
        "cold suggestion": duration(figures["cold"]),
    }


def _bonsai_row(name: str, corpus: Corpus, ours: Figures, options: Namespace) -> dict[str, str]:
    folder = prepare(corpus, "test", options.characters, options.cache)
    python = peers_python(options.peers)
    say(f"Running Bonsai on {name}")
    bonsai = measure("peer_omikuji.bonsai", options.threads, python, folder=folder)
    return {
        "set": name,
        "library": bonsai["name"],
        "train": duration(bonsai["train"]),
        "train / ours": ratio(bonsai["train"], ours["train"]),
        "peak memory": megabytes(bonsai["peak"]),
    }
