"""Check `auto`'s scores and expected accuracy on data with untagged or repeated posts."""

import random
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from statistics import mean
from typing import Any

import tagwright
from benchmarks.corpus import Corpus, Post, read_posts
from benchmarks.report import percent, say, table
from tagwright.errors import SettingsError

_POSTS, _TAGS, _UNTAGGED_TEST_POSTS = 3000, 5, 500
_STRIPPED = 0.3
_TEMPLATE = (
    "Before you post, please search the earlier questions. Then say what you have tried so far, what you "
    "expected, and what happened. Thank you for keeping this site tidy.\n\n"
)
_PARTS = ("no-tag-fits", "not-tagged-yet", "repeats")


def add_options(command: ArgumentParser) -> None:
    command.add_argument("--set", default="se-cooking", help="for untagged posts (default: se-cooking)")
    command.add_argument("--small-set", default="se-beer", help="the one to repeat (default: se-beer)")
    command.add_argument("--part", action="append", choices=_PARTS, help="repeatable (default: all)")
    command.add_argument("--seed", type=int, default=0, help="of the changes and the models (default: 0)")


def run(options: Namespace) -> Iterator[str]:
    for part, rows, name in zip(
        _PARTS,
        (_no_tag_fits, _not_tagged_yet, _repeats),
        (options.set, options.set, options.small_set),
        strict=True,
    ):
        if part in (options.part or _PARTS):
            train, test = (read_posts(Corpus(options.data / name).file(each)) for each in ("train", "test"))
            yield f"{name}, {part}:\n\n{table(list(rows(train, test, options)))}"


def _no_tag_fits(train: list[Post], test: list[Post], options: Namespace) -> Iterator[dict[str, str]]:
    """The first posts, cut to their commonest tags."""
    kept = dict(Counter(tag for post in train[:_POSTS] for tag in post["tags"]).most_common(_TAGS))
    train, test = (
        [post | {"tags": [tag for tag in post["tags"] if tag in kept]} for post in posts]
        for posts in (train[:_POSTS], test)
    )
    tagged = [post for post in test if post["tags"]]
    untagged = [post for post in test if not post["tags"]][:_UNTAGGED_TEST_POSTS]
    for name, posts, mode in (
        ("`--untagged unknown`", train, "unknown"),
        ("default", train, "auto"),
        (f"default, {_STRIPPED:.0%} also stripped", _stripped(train, options), "auto"),
    ):
        tagger = _train(posts, options, untagged=mode)
        given = sum(map(bool, _hits(tagger, untagged, threshold=0.5)))
        yield {
            "training": name,
            "posts with none that get a tag": f"{given} of {len(untagged)}",
            "posts with one that get a right tag": percent(
                mean(map(any, _hits(tagger, tagged, threshold=0.5)))
            ),
            **_promises(tagger, test),
        }


def _not_tagged_yet(train: list[Post], test: list[Post], options: Namespace) -> Iterator[dict[str, str]]:
    stripped = _stripped(train, options)
    for name, posts in (
        ("without the stripped posts", [post for post in stripped if post["tags"]]),
        ("with them", stripped),
    ):
        hits = list(chain(*_hits(_train(posts, options), test, threshold=0.5)))
        f1 = 2 * sum(hits) / (len(hits) + sum(len(post["tags"]) for post in test))
        yield {"training": name, "F1 at 0.5": percent(f1)}


def _repeats(train: list[Post], test: list[Post], options: Namespace) -> Iterator[dict[str, str]]:
    draw = random.Random(options.seed)

    def edited(post: Post) -> Post:
        words = post.get("text", "").split() or [""]
        words[draw.randrange(len(words))] = f"edit{draw.randrange(10**6)}"
        return post | {"id": str(draw.random()), "text": " ".join(words)}

    def templated(posts: list[Post]) -> list[Post]:
        return [post | {"text": _TEMPLATE + post.get("text", "")} for post in posts]

    for name, posts, asked in (
        ("once", train, test),
        ("five times", train * 5, test),
        ("five times, each with a word changed", list(map(edited, train * 5)), test),
        ("20 times, each with a word changed", list(map(edited, train * 20)), test),
        ("once, with a template", templated(train), templated(test)),
        ("twice, with a template", templated(train * 2), templated(test)),
    ):
        yield {"training": name, **_promises(_train(posts, options), asked)}


def _stripped(posts: list[Post], options: Namespace) -> list[Post]:
    draw = random.Random(options.seed)
    return [post | {"tags": []} if draw.random() < _STRIPPED else post for post in posts]


def _train(posts: list[Post], options: Namespace, **choices: Any) -> tagwright.Tagger:
    say(f"Training on {len(posts):,} posts")
    return tagwright.train(posts, threads=options.threads, seed=options.seed, **choices)


def _hits(tagger: tagwright.Tagger, posts: list[Post], **cut: Any) -> list[list[bool]]:
    """Whether each suggestion for each post is right."""
    suggested = tagger.suggest_many([post | {"tags": []} for post in posts], **cut)
    return [[each.tag in post["tags"] for each in own] for own, post in zip(suggested, posts, strict=True)]


def _promises(tagger: tagwright.Tagger, test: list[Post]) -> dict[str, str]:
    """The promised and the real P@1 on tagged posts, and what `precision=0.9` gives over all posts."""
    try:
        hits = list(chain(*_hits(tagger, test, precision=0.9)))
        precision = f"{percent(mean(hits))} of {len(hits):,}" if hits else "none"
    except SettingsError:
        hits, precision = [], "refused"
    return {
        "promised P@1": percent(tagger.info()["held_out"]["P@1"]),
        "real P@1": percent(tagger.evaluate([post for post in test if post["tags"]])["P@1"]),
        "`precision=0.9`": precision,
        "its recall": percent(sum(hits) / sum(len(post["tags"]) for post in test)),
    }
