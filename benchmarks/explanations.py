"""Check that the words that an explanation names matter more than other words.

For the best 3 tags of 200 test posts, the named words are deleted and the tag is scored again. As many other
words are deleted for comparison: drawn at random, or the rarest that the model knows. The time is the median
of `Tagger.suggest` with `explain=True`, for one post and its best 5 tags.
"""

import random
import time
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import fmean, median

import tagwright
from benchmarks.corpus import Corpus, Post, documents, read_posts
from benchmarks.report import duration, percent, say, table
from tagwright.features.words import locate_words
from tagwright.methods.registry import DEFAULT_METHOD

_TAGS_A_POST = 3
_POSTS_COUNTED = 10_000
_POSTS_TIMED = 50

Trial = dict[str, float]
"""One tag's score for one post, by which words were deleted."""


def add_options(command: ArgumentParser) -> None:
    command.add_argument("--set", default="se-cooking", help="the data set (default: se-cooking)")
    command.add_argument("--method", default=DEFAULT_METHOD, help=f"(default: {DEFAULT_METHOD})")
    command.add_argument("--model", type=Path, help="a model of that set, to spare the training")
    command.add_argument("--posts", type=int, default=200, help="how many test posts (default: 200)")


def run(options: Namespace) -> Iterator[str]:
    corpus, draw = Corpus(options.data / options.set), random.Random(0)
    if options.model:
        tagger = tagwright.load(options.model, threads=options.threads)
    else:
        say(f"Training {options.method}")
        train, labels = corpus.file("train"), corpus.optional("labels")
        tagger = tagwright.train(train, options.method, vocabulary=labels, threads=options.threads)
    counts = word_counts(read_posts(corpus.file("train"))[-_POSTS_COUNTED:])
    posts = read_posts(corpus.file("test"))
    posts = draw.sample(posts, min(options.posts, len(posts)))
    say("Explaining")
    done = list(trials(tagger, posts, counts, draw))
    yield (
        f"{options.set}, {options.method}: the best {_TAGS_A_POST} tags of {len(posts)} test posts, "
        f"{len(done)} of them explained by words."
    )
    yield table([_row(kind, done) for kind in ("none", "random", "rarest", "named")])
    yield f"An explanation takes {duration(median(_time(tagger, post) for post in posts[:_POSTS_TIMED]))}."


def word_counts(posts: Iterable[Post]) -> Counter[str]:
    """How many of the posts have each word."""
    return Counter(word for post in posts for word in _words(documents([post])[0]))


def trials(
    tagger: tagwright.Tagger, posts: list[Post], counts: Counter[str], draw: random.Random
) -> Iterator[Trial]:
    for post, hits in zip(posts, tagger.suggest_many(posts, _TAGS_A_POST, explain=True), strict=True):
        for hit in hits:
            if named := _words(" ".join(each["word"] for each in hit.explanation["words"])):
                others = sorted(_words(documents([post])[0]) - named)
                # A word that no two training posts have is no feature, and would be too easy a rival.
                rarest = sorted((word for word in others if counts[word] > 1), key=counts.__getitem__)
                deleted = {
                    "none": [],
                    "random": draw.sample(others, min(len(named), len(others))),
                    "rarest": rarest[: len(named)],
                    "named": named,
                }
                variants = [_without(post, set(words)) for words in deleted.values()]
                scored = tagger.suggest_many(variants, only=hit.id or hit.tag)
                yield {kind: alone.score for kind, (alone,) in zip(deleted, scored, strict=True)}


def _time(tagger: tagwright.Tagger, post: Post) -> float:
    start = time.perf_counter()
    tagger.suggest(post.get("text"), title=post.get("title"), explain=True)
    return time.perf_counter() - start


def _words(text: str) -> set[str]:
    return {word.folded for word in locate_words(text)}


def _without(post: Post, words: set[str]) -> Post:
    texts = {field: post.get(field) or "" for field in ("title", "text")}
    for field, text in texts.items():
        for word in reversed(locate_words(text)):
            if word.folded in words:
                texts[field] = f"{texts[field][: word.start]} {texts[field][word.end :]}"
    return post | texts


def _row(kind: str, done: list[Trial]) -> dict[str, str]:
    lower = fmean(trial["named"] < trial[kind] for trial in done)
    return {
        "words deleted": kind,
        "mean score": f"{fmean(trial[kind] for trial in done):.3f}",
        "named words leave less, %": "" if kind == "named" else percent(lower),
    }
