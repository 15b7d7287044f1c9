"""Measure each source of `auto` alone, and what `auto` loses without it.

`auto` is also trained with a second seed, which shows how much of a difference is chance.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

import tagwright
from benchmarks.corpus import Corpus
from benchmarks.report import percent, say, table

_DEFAULT_SETS = ("tib-sid", "se-cooking", "debtags", "lastfm")


def add_options(command: ArgumentParser) -> None:
    command.add_argument(
        "--set", action="append", help=f"a data set; repeatable (default: {', '.join(_DEFAULT_SETS)})"
    )


def run(options: Namespace) -> Iterator[str]:
    columns = {name: _column(Corpus(options.data / name), options) for name in options.set or _DEFAULT_SETS}
    rows = dict.fromkeys(row for column in sorted(columns.values(), key=len, reverse=True) for row in column)
    yield "nDCG@5 on test: what auto loses without a source, and in brackets the source alone."
    yield table(
        [{"source": row, **{name: each.get(row, "") for name, each in columns.items()}} for row in rows]
    )


def _column(corpus: Corpus, options: Namespace) -> dict[str, str]:
    def trained(method: str, **arguments: Any) -> tagwright.Tagger:
        say(f"Training {method} on {corpus.folder.name} {arguments or ''}")
        vocabulary = corpus.optional("labels")
        return tagwright.train(
            corpus.training(), method, vocabulary=vocabulary, threads=options.threads, **arguments
        )

    def ndcg(tagger: tagwright.Tagger) -> float:
        return tagger.evaluate(test, k=5)["nDCG@5"]

    test, whole = corpus.file("test"), trained("auto")
    full = ndcg(whole)
    column = {"auto": percent(full), "auto, another seed": percent(ndcg(trained("auto", seed=1)))}
    for source in whole.info()["settings"]["sources"]:
        loss = full - ndcg(trained("auto", settings={"omit": source}))
        column[source] = f"{percent(loss)} ({100 * ndcg(trained(source)):.1f})"
    return column
