"""Measure `auto` and the networks on pictures, video and sound.

auto      learns from all that the posts have, and is asked with one medium alone
names     corel5k from its tags' names, with 0 to 100 tagged photos, as a mean of three draws
fields    `auto` on openclipart, with picture, text and user, and with each alone
encoders  vision encoders under `picture-classifier`, in five folds of 600 posts of corel5k
permlp    the CNN-PerMLP paper's comparison and protocol on openclipart, with a plot of F1@1 to F1@10
"""

import json
import random
import subprocess
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import tagwright
from benchmarks import ROOT, BenchmarkError
from benchmarks.comparing import Entry, compare, gain
from benchmarks.corpus import Corpus, Post, read_posts
from benchmarks.processes import measure
from benchmarks.report import duration, megabytes, percent, say, table
from benchmarks.workers.curve import quietly

_MEDIA = ("image", "video", "audio")
_FIELDS = {
    "picture, text and user": ("image", "title", "text", "user", "time"),
    "picture": ("image",),
    "text": ("title", "text"),
    "user": ("user",),
}
_ENCODERS = (
    "facebook/dinov2-small",
    "google/siglip-base-patch16-224",
    "microsoft/resnet-50",
    "microsoft/resnet-18",
)
_SLICE = 600
_FEW_PHOTOS, _DRAWS = (0, 10, 30, 100), (0, 1, 2)
_PAPERS_METHODS = "mp-u mp pitf fm bp-mll pairwise-cnn ch-permlp cm-permlp cnn-permlp"
_PAPERS_PROTOCOL = "--top-tags=100 --max-habit=0.5 --core=user=10,tag=10 --per-user --test-size=0.2"
"""The paper's filters for NUS-WIDE, with its test share for Flickr: two posts a user are too few here."""
_BACKBONE = "microsoft/resnet-18"


def _auto(options: Namespace, scratch: Path) -> Iterator[str]:
    rows = []
    for name, asked in (("corel5k", "image"), ("ucf101-mini", "video"), ("esc10", "audio")):
        say(f"Running auto on {name}")
        corpus, model = Corpus(options.data / name), scratch / "bench.model"
        trained = measure(
            "public.train",
            options.threads,
            files=corpus.training(),
            method="auto",
            model=model,
            settings={"speech_model": ""},
        )
        test = _written(_posts(corpus, "test", (asked,)), scratch / "test.jsonl")
        tested = measure("ours.evaluate_media", options.threads, model=model, test=test, field=asked)
        rows.append(
            {
                "set": name,
                "query": f"`{asked}` alone",
                **{metric: percent(tested[metric]) for metric in ("nDCG@5", "P@1", "PSP@5")},
                "train": duration(trained["train"]),
                "peak memory": megabytes(trained["peak"]),
                "model": megabytes(model.stat().st_size),
                "warm suggestion": duration(tested["warm"]),
            }
        )
    yield "auto, scored on test. Vectors that are cached are not timed."
    yield table(rows)


def _names(options: Namespace, _: Path) -> Iterator[str]:
    corpus, rows = Corpus(options.data / "corel5k"), []
    train, test = (_posts(corpus, part, ("image",)) for part in ("train", "test"))
    names = sorted({tag for post in train for tag in post["tags"]})
    draws = [list(train) for _ in _DRAWS]
    for draw, posts in zip(_DRAWS, draws, strict=True):
        random.Random(draw).shuffle(posts)
    for size in _FEW_PHOTOS:
        say(f"Running on the names of corel5k and {size} photos")
        row = {"tagged photos": str(size)}
        for method in ("auto", "picture-names"):
            results = []
            for posts in draws if size else draws[:1]:
                with quietly():
                    tagger = tagwright.train(
                        posts[:size] or None, method, vocabulary=names, threads=options.threads
                    )
                    results.append(tagger.evaluate(test, 5))
            for metric in ("nDCG@5", "ECE@5"):
                mean = np.mean([result[metric] for result in results])
                row[f"{metric}, `{method}`"] = f"{mean:.3f}" if metric == "ECE@5" else percent(mean)
        rows.append(row)
    yield f"corel5k, scored on test, with the names of its {len(names)} tags as the vocabulary."
    yield table(rows)


def _fields(options: Namespace, scratch: Path) -> Iterator[str]:
    corpus, rows = Corpus(options.data / "openclipart"), []
    seen = set(map(_twin_key, read_posts(corpus.file("train"))))
    new = [_twin_key(post) not in seen for post in read_posts(corpus.file("test"))]
    for name, fields in _FIELDS.items():
        say(f"Running auto on openclipart with {name}")
        train = _written(_posts(corpus, "train", fields), scratch / "train.jsonl")
        posts, model = _posts(corpus, "test", fields), scratch / "bench.model"
        measure("public.train", options.threads, files=[train], method="auto", model=model)
        row = {"learns from and is asked with": name}
        lone = [post for post, is_new in zip(posts, new, strict=True) if is_new]
        for part, some in ((f"all {len(posts)}", posts), (f"{len(lone)} without a twin", lone)):
            test = _written(some, scratch / "test.jsonl")
            tested = measure("ours.evaluate_media", options.threads, model=model, test=test)
            row |= {f"{metric}, {part}": percent(tested[metric]) for metric in ("nDCG@5", "P@1")}
        rows.append(row)
    yield "openclipart, scored on test. A twin is a training post with the same user, title and tags."
    yield table(rows)


def _encoders(options: Namespace, scratch: Path) -> Iterator[str]:
    entries = [
        Entry(name.split("/")[1], "picture-classifier", f"vision_encoder={name}") for name in _ENCODERS
    ]
    posts = random.Random(0).sample(_posts(Corpus(options.data / "corel5k"), "train", ("image",)), _SLICE)
    results = compare([_written(posts, scratch / "slice.jsonl"), "--folds=5"], entries, options.threads)
    yield f"picture-classifier, in 5 folds of {_SLICE:,} training posts of corel5k. A gain is in nDCG@5."
    yield table(
        [
            {
                "encoder": f"`{name}`",
                "nDCG@5": percent(result["metrics"]["nDCG@5"]),
                "gain": gain(result, "nDCG@5"),
                "one post": duration(result["latency_seconds"]),
            }
            for name, result in zip(_ENCODERS, results, strict=True)
        ]
    )


def _permlp(options: Namespace, scratch: Path) -> Iterator[str]:
    corpus = Corpus(options.data / "openclipart")
    command = [sys.executable, "-m", "tagwright", "split", corpus.file("train"), corpus.file("test")]
    if subprocess.run([*command, "-o", scratch, *_PAPERS_PROTOCOL.split()], stdout=sys.stderr).returncode:
        raise BenchmarkError(f"tagwright split failed on {corpus.folder}")
    options.report.parent.mkdir(parents=True, exist_ok=True)
    arguments = [scratch / "train.jsonl", "--test", scratch / "test.jsonl", "-k1,2,3,4,5,6,7,8,9,10"]
    arguments += ["--column=item=image", "--column=image=image", "--metric=F1@5"]
    entries = [Entry(name, name) for name in _PAPERS_METHODS.split()]
    entries.append(Entry("pretrained", "cnn-permlp", f"picture_reader=encoder vision_encoder={_BACKBONE}"))
    results = compare([*arguments, "--report", options.report], entries, options.threads)
    # These runs are cached, so only the baseline changes.
    colours_first = sorted(entries, key=lambda entry: entry.label != "cm-permlp")
    over_colours = {result["label"]: result for result in compare(arguments, colours_first, options.threads)}
    yield f"openclipart, split with {_PAPERS_PROTOCOL}. A gain is in F1@5. The plot is in {options.report}."
    yield table(
        [
            {
                "method": f"`{entry.method} {entry.settings}".strip() + "`",
                **{f"F1@{k}": percent(result["metrics"][f"F1@{k}"]) for k in (1, 3, 5, 10)},
                "gain over `mp-u`": gain(result, "F1@5"),
                "gain over `cm-permlp`": gain(over_colours[entry.label], "F1@5"),
                "train": duration(result["train_seconds"]),
            }
            for entry, result in zip(entries, results, strict=True)
        ]
    )


PARTS = {"auto": _auto, "names": _names, "fields": _fields, "encoders": _encoders, "permlp": _permlp}


def add_options(command: ArgumentParser) -> None:
    command.add_argument("--part", action="append", choices=PARTS, help="repeatable (default: all)")
    command.add_argument(
        "--report", type=Path, default=ROOT / "build/permlp.html", help="(default: build/permlp.html)"
    )


def run(options: Namespace) -> Iterator[str]:
    for part in options.part or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            yield from PARTS[part](options, Path(scratch))


def _posts(corpus: Corpus, part: str, fields: tuple[str, ...]) -> list[Post]:
    """With only these fields beside their tags, and with full paths."""
    return [
        {
            field: str(corpus.folder / value) if field in _MEDIA else value
            for field, value in post.items()
            if field in (*fields, "tags")
        }
        for post in read_posts(corpus.file(part))
    ]


def _twin_key(post: Post) -> tuple[object, ...]:
    return post.get("user"), post.get("title"), frozenset(post["tags"])


def _written(posts: list[Post], path: Path) -> Path:
    path.write_text("".join(json.dumps(post) + "\n" for post in posts))
    return path
