"""tagwright through its documented calls alone, so that any release can be measured."""

import os
import statistics
import tempfile
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

from numba.core import event

import tagwright
from benchmarks.corpus import read_posts
from benchmarks.workers.measuring import Figures, peak_memory, timed

_LATENCY_SAMPLE, _EXPLAINED_SAMPLE = 500, 20


def noting_compilation(task: Callable[..., Figures]) -> Callable[..., Figures]:
    @wraps(task)
    def noted(**arguments: Any) -> Figures:
        with event.install_recorder("numba:compile") as recorder:
            return task(**arguments) | {"compiled": bool(recorder.buffer)}

    return noted


@noting_compilation
def train(files: list[str], method: str, model: str, **options: Any) -> Figures:
    _, training = timed(lambda: tagwright.train(files, method, **options).save(model))
    return {"train": training, "peak": peak_memory()}


def train_uncached(**arguments: Any) -> Figures:
    """With no vectors in the disk cache. Models that were downloaded stay where they are."""
    usual = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    os.environ.setdefault("HF_HOME", str(Path(usual, "huggingface")))
    with tempfile.TemporaryDirectory() as os.environ["XDG_CACHE_HOME"]:
        return train(**arguments)


def accuracy(files: list[str], test: str, **options: Any) -> Figures:
    return tagwright.train(files, **options).evaluate(test, k=[1, 5])


def evaluate(model: str, test: str, threads: int) -> Figures:
    return tagwright.load(model, threads=threads).evaluate(test, k=5)


def suggest(model: str, test: str, threads: int, explain: bool) -> Figures:
    tagger = tagwright.load(model, threads=threads)
    figures = {"warm": latency(tagger, test)}
    return figures | (
        {"explanation": latency(tagger, test, _EXPLAINED_SAMPLE, explain=True)} if explain else {}
    )


def latency(tagger: tagwright.Tagger, test: str, n_posts: int = _LATENCY_SAMPLE, **options: Any) -> float:
    posts = read_posts(test)
    return statistics.median(
        timed(tagger.suggest, post.get("text"), title=post.get("title"), user=post.get("user"), **options)[1]
        for post in posts[:: -(-len(posts) // n_posts)]
    )
