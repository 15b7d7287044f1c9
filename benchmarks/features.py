"""Time tagwright's text features and scikit-learn's TfidfVectorizer on the same texts.

Both are fitted on train and applied to test, with the texts in memory. TfidfVectorizer uses one thread, so
tagwright is timed on one thread too.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from benchmarks.corpus import Corpus
from benchmarks.processes import measure
from benchmarks.report import duration, megabytes, ratio, say, table
from benchmarks.workers.measuring import Figures


def add_options(command: ArgumentParser) -> None:
    command.add_argument("--set", default="tib-sid", help="the data set (default: tib-sid)")


def run(options: Namespace) -> Iterator[str]:
    corpus = Corpus(options.data / options.set)
    train, test = corpus.file("train"), corpus.file("test")
    say("Running tagwright")
    # On one thread too, since TfidfVectorizer can use no more.
    counts = sorted({options.threads, 1}, reverse=True)
    ours = [measure("ours.text_features", threads, train=train, test=test) for threads in counts]
    say("Running scikit-learn")
    theirs = measure("peer_sklearn.text_features", 1, train=train, test=test, characters=options.characters)
    yield f"{options.set}: fitted on train, applied to test."
    yield table([_row(figures, ours[0]) for figures in (*ours, theirs)])


def _row(figures: Figures, ours: Figures) -> dict[str, str]:
    return {
        "library": figures["name"],
        "threads": str(figures["threads"]),
        "fit": duration(figures["fit"]),
        "fit / ours": ratio(figures["fit"], ours["fit"]),
        "apply": duration(figures["apply"]),
        "apply / ours": ratio(figures["apply"], ours["apply"]),
        "columns": f"{figures['columns']:,}",
        "non-zeros a row": f"{figures['density']:.0f}",
        "peak memory": megabytes(figures["peak"]),
    }
