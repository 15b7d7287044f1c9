"""Compare each neural preset with the same network without its tag or user module."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any, NamedTuple

from benchmarks.comparing import Entry, compare, gain
from benchmarks.corpus import Corpus
from benchmarks.report import duration, percent, say, table
from tagwright.features.encoders.base import EXAMPLE_ENCODER


class Group(NamedTuple):
    data: str
    baseline: Entry
    presets: str
    settings: str = ""
    """For every preset, but not for the baseline."""


def _plain(name: str) -> Entry:
    return Entry(name, name)


def _cnn_with(settings: str) -> Entry:
    return Entry("baseline", "text-cnn", settings)


_READERS = "text-cnn trigger-cnn capsule topic-lstm cnn-lstm rcnn position-attention han"
PARTS = {
    "text": [Group("se-cooking", _plain("mp"), _READERS)],
    "vectors": [Group("se-cooking", _plain("mp"), _READERS, f"word_vectors={EXAMPLE_ENCODER}")],
    "exam": [Group("baidu-exam", _plain("mp"), "position-attention")],
    "tags": [
        Group("debtags", _plain("text-cnn"), "tag-gcn chained-hierarchy"),
        Group("debtags", _cnn_with("reader=bilstm"), "seq2seq"),
        Group("debtags", _cnn_with("reader=bilstm head=sigmoid negatives=64"), "label-attention hyperbolic"),
    ],
    "users": [
        Group(
            "lastfm",
            _plain("text-cnn"),
            "user-id user-node2vec user-autoencoder user-memory user-history-mlp",
        ),
    ],
    "user-graph": [
        Group("lastfm", _plain("user-id"), "user-item-tag-gcn"),
        Group("lastfm", Entry("baseline", "user-item-tag-gcn", "user_module=id"), "user-item-tag-gcn"),
    ],
    "pictures": [Group("corel5k", _plain("mp"), "image-cnn image-autoencoder resnet-adversarial")],
    "captions": [Group("openclipart", _plain("mp"), "concat alternating-coattention parallel-coattention")],
    "clips": [Group("ucf101-mini", _plain("video-concat"), "video-transformer parallel-lstm mp")],
}


def add_options(command: ArgumentParser) -> None:
    command.add_argument("--part", action="append", choices=PARTS, help="repeatable (default: all)")
    command.add_argument("--only", action="append", metavar="PRESET", help="repeatable (default: all)")


def run(options: Namespace) -> Iterator[str]:
    rows = []
    for group in (group for part in options.part or PARTS for group in PARTS[part]):
        if not (names := [name for name in group.presets.split() if name in (options.only or [name])]):
            continue
        say(f"Training {' '.join(names)} on {group.data}")
        corpus = Corpus(options.data / group.data)
        entries = [group.baseline, *(Entry(name, name, group.settings) for name in names)]
        data = [corpus.file("train"), "--test", corpus.file("test")]
        if vocabulary := corpus.optional("labels"):
            data += ["--vocabulary", vocabulary]
        results = compare(data, entries, options.threads)
        rows += [_row(group.data, *pair) for pair in zip(entries, results, strict=True)]
    yield "Scored on test. A gain is over the last row above that has none, with its 95% interval."
    yield table(rows)


def _row(data: str, entry: Entry, result: dict[str, Any]) -> dict[str, str]:
    return {
        "method": f"`{entry.method} {entry.settings}".strip() + "`",
        "set": data,
        **{metric: percent(result["metrics"][metric]) for metric in ("nDCG@5", "P@1", "PSP@5")},
        **{f"gain in {metric}": gain(result, metric) for metric in ("nDCG@5", "PSP@5")},
        "train": duration(result["train_seconds"]),
        "one post": duration(result["latency_seconds"]),
    }
