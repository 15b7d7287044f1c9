"""Measure the check of `train --from`: which bad retrainings it refuses, and which good ones.

The old model learns a random draw of a set's posts. The new one learns the same posts as each case changes
them, with another seed. `auto-0.1.0` is `auto` without the record of its posts, as in a file of that release.
The other topics are those of se-physics.
"""

import logging
import time
from argparse import ArgumentParser, Namespace
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from random import Random
from statistics import median

import tagwright
from benchmarks.corpus import Corpus, Post, read_posts
from benchmarks.report import say, table
from tagwright.core.runtime import Runtime
from tagwright.engine.regression import find_regression
from tagwright.io.read import read_posts as read_table
from tagwright.io.schema import ReadOptions
from tagwright.storage.model import Provenance

_SETS = ("se-beer:60", "se-robotics:150", "exports/github-bitcoin-gui:300", "se-cooking:600")


def add_options(command: ArgumentParser) -> None:
    command.add_argument("--set", action="append", help=f"NAME:POSTS (default: {' '.join(_SETS)})")
    command.add_argument("--method", action="append", help="repeatable (default: auto label-tree)")
    command.add_argument("--draws", nargs="+", type=int, default=[0], help="(default: 0)")


def run(options: Namespace) -> Iterator[str]:
    logging.getLogger("tagwright").setLevel(logging.ERROR)
    other_topics = read_posts(Corpus(options.data / "se-physics").file("test"))
    refusals: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    times: dict[tuple[str, str], list[float]] = defaultdict(list)
    for name, draw, method in product(
        options.set or _SETS, options.draws, options.method or ("auto", "label-tree")
    ):
        folder, size = name.split(":")
        corpus, random = Corpus(options.data / folder), Random(draw)
        pool = random.sample(read_posts(corpus.optional("posts") or corpus.file("train")), 2 * int(size))
        posts, later = pool[::2], pool[1::2]
        olds = {
            "good": tagwright.train(posts, method, threads=options.threads).model,
            "bad": tagwright.train(_shuffle(posts, 0.5, random), method, threads=options.threads).model,
        }
        for case, changed in _list_cases(
            posts, later, random.sample(other_topics, len(posts)), random
        ).items():
            data, started = read_table(changed, ReadOptions()), time.perf_counter()
            new = tagwright.train(data, method, seed=draw + 1, threads=options.threads).model
            training_time, old = time.perf_counter() - started, olds["bad" if "repaired" in case else "good"]
            forms = {"auto-0.1.0": replace(old, provenance=Provenance())} if method == "auto" else {}
            for column, model in {method: old, **forms}.items():
                started = time.perf_counter()
                regression = find_regression(model, new, data, Runtime(options.threads))
                times[column, "refused" if regression else "accepted"].append(
                    (time.perf_counter() - started) / training_time
                )
                refusals[case][column].append(bool(regression))
                say(f"{name}, draw {draw}, {column}, {case}: {regression or 'accepted'}")
    yield table(
        [
            {"refused": case, **{column: f"{sum(runs)} of {len(runs)}" for column, runs in columns.items()}}
            for case, columns in refusals.items()
        ]
    )
    yield table(
        [
            {"check": ", ".join(key), "median time, over the training's": f"{median(ratios):.2f}"}
            for key, ratios in sorted(times.items())
        ]
    )


def _list_cases(
    posts: list[Post], later: list[Post], other: list[Post], random: Random
) -> dict[str, list[Post]]:
    by_count = [tag for tag, _ in Counter(tag for post in posts for tag in post["tags"]).most_common()]
    merged = {tag: f"group {rank // 2}" for rank, tag in enumerate(by_count)}
    half = len(posts) // 2
    return {
        "all tags shuffled": _shuffle(posts, 1, random),
        "half the posts' tags shuffled": _shuffle(posts, 0.5, random),
        "half shuffled, with half as many posts again": _shuffle(posts + later[:half], 0.5, random),
        "other posts, all shuffled": _shuffle(later, 1, random),
        "all shuffled, with a footer on each text": _add_footer(_shuffle(posts, 1, random)),
        "tags swapped for ids": _retag(posts, lambda post: [f"id {post['id']}"]),
        "tags swapped for a column of two values": _retag(
            posts, lambda post: ["long" if len(post["title"]) > 45 else "short"]
        ),
        "file cut to a fifth": posts[: len(posts) // 5],
        "the same posts": posts,
        "a footer on each text": _add_footer(posts),
        "other posts": later,
        "twice the posts": posts + later,
        "half the posts replaced by others": posts[half:] + later[:half],
        "as many posts again, on other topics": posts + other,
        "half the posts replaced by other topics": posts[half:] + other[:half],
        "every tag renamed": _retag(posts, lambda post: [f"t{by_count.index(tag)}" for tag in post["tags"]]),
        "all tags merged in pairs, under new names": _retag(
            posts, lambda post: [merged[tag] for tag in post["tags"]]
        ),
        "a new rare tag on every post": _retag(
            posts + later[:half], lambda post: [*post["tags"], f"rare {random.randrange(len(posts))}"]
        ),
        "half-shuffled tags repaired": posts,
    }


def _add_footer(posts: list[Post]) -> list[Post]:
    return [{**post, "text": f"{post.get('text', '')} Posted on the forum."} for post in posts]


def _retag(posts: list[Post], find_tags: Callable[[Post], list[str]]) -> list[Post]:
    return [{**post, "tags": find_tags(post)} for post in posts]


def _shuffle(posts: list[Post], share: float, random: Random) -> list[Post]:
    rows = random.sample(range(len(posts)), round(share * len(posts)))
    sources = dict(zip(rows, sorted(rows), strict=True))
    return [{**post, "tags": posts[sources.get(row, row)]["tags"]} for row, post in enumerate(posts)]
