"""Measure what feedback adds to accuracy, how soon a new tag is learnt, and what a long log costs."""

import os
import random
import shutil
import subprocess
import sys
import time
from argparse import ArgumentParser, Namespace
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from operator import itemgetter
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory

import numpy as np

import tagwright
from benchmarks.corpus import Corpus, Post, read_posts
from benchmarks.report import duration, percent, ratio, say, table
from tagwright.core.calibration import ReliabilityCurve
from tagwright.core.vocabulary import tag_key

_K = 5
_FIELDS = ("title", "text", "user", "item", "time", "lang", "category")
_time = itemgetter("time")
_NEW_TAGS, _TAUGHT = 40, 3
_TIMED_POSTS, _COLD_RUNS = 500, 5


def add_options(command: ArgumentParser) -> None:
    command.add_argument("--set", default="se-cooking", help="the data set (default: se-cooking)")
    command.add_argument(
        "--only", choices=list(_PARTS), action="append", help="measure just this; repeatable"
    )
    command.add_argument("--posts", type=int, help="use only the oldest so many posts in a replay")
    command.add_argument(
        "--resplit", action="store_true", help="pool train and test, and replay the newest 20%%"
    )
    command.add_argument("--rows", type=int, default=100_000, help="of the long log (default: 100,000)")


def run(options: Namespace) -> Iterator[str]:
    corpus = Corpus(options.data / options.set)
    for name in options.only or _PARTS:
        with TemporaryDirectory() as scratch:
            yield from _PARTS[name](corpus, Path(scratch, "bench.model"), options)


def _train(corpus: Corpus, posts: Path | list[Post], options: Namespace) -> tagwright.Tagger:
    say("Training")
    listed = corpus.optional("labels") if isinstance(posts, Path) else None
    return tagwright.train(posts, vocabulary=listed, threads=options.threads)


def _suggest(tagger: tagwright.Tagger, post: Post) -> list[tagwright.Suggestion]:
    return tagger.suggest(k=_K, **{field: post.get(field) for field in _FIELDS})


def _replay(corpus: Corpus, model: Path, options: Namespace) -> Iterator[str]:
    parts = ("train", "test") if options.resplit else ("test",)
    posts = [post for part in parts for post in read_posts(corpus.file(part)) if post.get("tags")]
    if not (posts := sorted((post for post in posts if post.get("time")), key=_time)[: options.posts]):
        yield f"{options.set}: no replay, since its posts have no times; name another set with --set."
        return
    older = len(posts) * 4 // 5 if options.resplit else 0
    tagger, posts = _train(corpus, posts[:older] or corpus.file("train"), options), posts[older:]
    # A file may list the posts of one date user by user, which would flatter feedback.
    random.Random(0).shuffle(posts)
    posts.sort(key=_time)
    frozen = tagger.suggest_many(posts, _K)
    say("Replaying")
    live = []
    for post in posts:
        live.append(_suggest(tagger, post))
        tagger.learn(post, post["tags"])
    yield f"{options.set}: {len(posts):,} posts in order of time, each post's tags accepted after it."
    yield table([_judged("frozen", posts, frozen), _judged("with feedback", posts, live)])


def _judged(name: str, posts: list[Post], results: list[list[tagwright.Suggestion]]) -> dict[str, str]:
    truths = [set(map(tag_key, post["tags"])) for post in posts]
    hits = [[tag_key(hit.tag) in true for hit in each] for true, each in zip(truths, results, strict=True)]
    gains = 1 / np.log2(np.arange(_K) + 2)
    ndcg = fmean(
        gains[: len(row)] @ row / gains[: len(true)].sum() for row, true in zip(hits, truths, strict=True)
    )
    scores = np.array([hit.score for each in results for hit in each], np.float32)
    error = ReliabilityCurve.from_scores(scores, np.array([hit for row in hits for hit in row])).error()
    return {"model": name, "nDCG@5": percent(ndcg), "ECE@5": percent(error)}


def _new_tags(corpus: Corpus, model: Path, options: Namespace) -> Iterator[str]:
    """Some tags are kept from training, with all their posts. Three posts teach each, and the others ask."""
    posts = read_posts(corpus.file("train"))
    counts = Counter(tag for post in posts for tag in post["tags"])
    middling = sorted(tag for tag, count in counts.items() if 10 <= count <= 40)
    new = set(random.Random(0).sample(middling, min(_NEW_TAGS, len(middling))))
    _train(corpus, [post for post in posts if new.isdisjoint(post["tags"])], options).save(model)
    posts_of = defaultdict(list)
    for post in posts:
        for tag in new.intersection(post["tags"]):
            posts_of[tag].append(post)
    tagger = tagwright.load(model)
    for tag, own in sorted(posts_of.items()):
        for post in own[:_TAUGHT]:
            tagger.learn(post, [each for each in post["tags"] if each == tag or each not in new])
    restarted = tagwright.load(model)
    yield f"{options.set}: {len(new)} tags kept from training, each then accepted on {_TAUGHT} of its posts."
    yield table([_found("at once", tagger, posts_of), _found("after a restart", restarted, posts_of)])


def _found(when: str, tagger: tagwright.Tagger, posts_of: dict[str, list[Post]]) -> dict[str, str]:
    found = [[tag in dict(_suggest(tagger, post)) for post in own[_TAUGHT:]] for tag, own in posts_of.items()]
    return {
        "in the top 5, %": when,
        "of the fourth post": percent(fmean(each[0] for each in found)),
        "of all later posts": percent(fmean(map(fmean, found))),
    }


def _cost(corpus: Corpus, model: Path, options: Namespace) -> Iterator[str]:
    tagger, bare = _train(corpus, corpus.file("train"), options), model.with_name("bare.model")
    say("Filling the log")
    for post in islice(
        cycle(post for post in read_posts(corpus.file("train")) if post["tags"]), options.rows
    ):
        tagger.learn(post, post["tags"])
    tagger.save(model)
    shutil.copy(model, bare)
    posts = read_posts(corpus.file("test"))[:_TIMED_POSTS]
    without, with_log = tagwright.load(bare), tagwright.load(model)
    rows = [
        _timed(
            "a suggestion", posts, lambda post: _suggest(without, post), lambda post: _suggest(with_log, post)
        ),
        _timed("a cold `suggest`", posts[:_COLD_RUNS], lambda _: _cold(bare), lambda _: _cold(model)),
    ]
    yield f"{options.set}: median processor times with no log, and with {options.rows:,} rows."
    yield table(rows)
    learning = median(
        _seconds(lambda post: with_log.learn(post, ["timed"]), post, time.perf_counter) for post in posts
    )
    yield f"`learn` takes {duration(learning)}, with its sync to disk."


def _timed(what: str, posts: list[Post], *calls: Callable[[Post], object]) -> dict[str, str]:
    """The calls take turns, so that noise falls on both."""
    without, with_log = np.median([[_seconds(call, post) for call in calls] for post in posts], axis=0)
    return {
        "time of": what,
        "no log": duration(without),
        "log": duration(with_log),
        "ratio": ratio(with_log, without),
    }


def _processor_time() -> float:
    children = os.times()
    return time.process_time() + children.children_user + children.children_system


def _seconds(
    call: Callable[[Post], object], post: Post, clock: Callable[[], float] = _processor_time
) -> float:
    started = clock()
    call(post)
    return clock() - started


def _cold(model: Path) -> None:
    command = [sys.executable, "-m", "tagwright", "suggest", str(model), "my loaf is flat"]
    subprocess.run(command, check=True, capture_output=True)


_PARTS = {"replay": _replay, "new-tags": _new_tags, "cost": _cost}
