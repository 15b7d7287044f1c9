"""Time the label tree, PECOS and Omikuji on the same TF-IDF matrix.

The matrix is scikit-learn's TF-IDF of title and text, fitted on train. Training includes clustering. Settings
are each library's defaults, except that Omikuji builds one tree. Omikuji's time includes reading its text
file, and it ranks at most 2,000 rows, so its ratio is per row. Tune with --split dev.

The first run installs PECOS and Omikuji in an environment of their own, which needs Python 3.11 or 3.12.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from benchmarks.corpus import Corpus
from benchmarks.matrices import describe, prepare, score
from benchmarks.peers import peers_python
from benchmarks.processes import measure
from benchmarks.report import duration, megabytes, percent, ratio, say, table
from benchmarks.workers.measuring import Figures

PEERS = {"pecos": "peer_pecos.linear", "omikuji": "peer_omikuji.one_tree"}


def add_options(command: ArgumentParser) -> None:
    command.add_argument("--set", default="tib-sid", help="the data set (default: tib-sid)")
    command.add_argument("--split", choices=("test", "dev"), default="test", help="the file to score")
    command.add_argument(
        "--against", nargs="*", choices=PEERS, default=list(PEERS), help="some of the peers, or none"
    )


def run(options: Namespace) -> Iterator[str]:
    folder = prepare(Corpus(options.data / options.set), options.split, options.characters, options.cache)
    python = peers_python(options.peers) if options.against else ""
    say("Running tagwright")
    ours = measure("ours.label_tree", options.threads, folder=folder)
    peers = []
    for name in options.against:
        say(f"Running {name}")
        peers.append(measure(PEERS[name], options.threads, python, folder=folder))
    yield f"{options.set}: {describe(folder)}; scored on {options.split}."
    yield table([library_row(figures, ours, folder) for figures in (ours, *peers)])
    for peer in peers:
        if (step := peer["step"]) > 1:
            same = score(folder, ours["tags"][::step], step)
            yield (
                f"{peer['name']} predicts one row in {step}, and its ratio is per row. On those rows "
                f"tagwright has P@1 {percent(same['P@1'])} and P@5 {percent(same['P@5'])}."
            )


def library_row(figures: Figures, ours: Figures, folder: Path) -> dict[str, str]:
    metrics = score(folder, figures["tags"], figures["step"])
    rows = len(figures["tags"])
    return {
        "library": figures["name"],
        "train": duration(figures["train"]),
        "train / ours": ratio(figures["train"], ours["train"]),
        "rows": f"{rows:,}",
        "top 5": duration(figures["predict"]),
        "top 5 / ours": ratio(figures["predict"] / rows, ours["predict"] / len(ours["tags"])),
        "P@1": percent(metrics["P@1"]),
        "P@5": percent(metrics["P@5"]),
        "peak memory": megabytes(figures["peak"]),
    }
