"""tagwright."""

import json
import statistics
import time
from pathlib import Path
from typing import Any

import numpy as np

import tagwright
from benchmarks.corpus import read_posts
from benchmarks.workers.measuring import Figures, peak_memory, timed
from benchmarks.workers.public import latency, noting_compilation
from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.features.text import TFIDF
from tagwright.features.views import Views

_MEDIA_SAMPLE = 40


@noting_compilation
def label_tree(folder: str, threads: int) -> Figures:
    from scipy import sparse

    classifier = tagwright.TagClassifier(method="label-tree", threads=threads)
    # Loads the kernels from their cache. There are enough tags to need clustering.
    tiny = sparse.eye_array(2000, dtype=np.float32, format="csr")
    classifier.fit(tiny, tiny).top_k(tiny)
    x, y = sparse.load_npz(Path(folder, "X.npz")), sparse.load_npz(Path(folder, "Y.npz"))
    _, training = timed(classifier.fit, x, y)
    peak = peak_memory()
    (tags, _), predicting = timed(classifier.top_k, sparse.load_npz(Path(folder, "queries.npz")), k=5)
    return {
        "name": f"tagwright {tagwright.__version__}",
        "train": training,
        "peak": peak,
        "predict": predicting,
        "step": 1,
        "tags": tags.tolist(),
    }


@noting_compilation
def text_features(train: str, test: str, threads: int) -> Figures:
    runtime, posts = Runtime(threads), _texts(train)
    tiny = posts.take([0])
    Views.fit(tiny, [TFIDF], runtime)[0].compute(tiny, runtime)  # Loads the kernels from their cache.
    (views, matrices), fitting = timed(Views.fit, posts, [TFIDF], runtime)
    peak, matrix = peak_memory(), matrices[TFIDF]
    _, applying = timed(views.compute, _texts(test), runtime)
    return {
        "name": f"tagwright {tagwright.__version__}",
        "threads": threads,
        "fit": fitting,
        "peak": peak,
        "apply": applying,
        "columns": matrix.width,
        "density": len(matrix.indices) / matrix.height,
    }


def evaluate(model: str, test: str, threads: int) -> Figures:
    tagger = tagwright.load(model, threads=threads)
    metrics = tagger.evaluate(test, k=[1, 5])
    revealed = tagger.evaluate(test, k=5, reveal=1)
    return metrics | {"warm": latency(tagger, test), "lift": revealed["R@5"] - revealed["cold R@5"]}


def evaluate_stored(model: str, test: str, threads: int) -> Figures:
    tagger, opening = timed(tagwright.load, model, threads=threads)
    return {"open": opening, "warm": latency(tagger, test), **tagger.evaluate(test, k=1)}


def evaluate_media(model: str, test: str, threads: int, field: str = "") -> Figures:
    """With a `field`, also the latency of posts that have it alone. Those are decoded and encoded anew."""
    tagger = tagwright.load(model, threads=threads)
    figures: Figures = tagger.evaluate(test, k=[1, 5])
    if field:
        posts = [json.loads(line) for line in Path(test).read_text().splitlines()[:_MEDIA_SAMPLE]]
        figures["warm"] = statistics.median(
            timed(tagger.suggest, **{field: post[field]})[1] for post in posts
        )
    return figures


def picture_vectors(folder: str, threads: int) -> Figures:
    from tagwright.features.base import ViewSpec
    from tagwright.features.media.base import PICTURE
    from tagwright.features.media.view import MediaView
    from tagwright.features.views import fit_views
    from tagwright.io.media.pictures import read_picture

    files = sorted(map(str, Path(folder).iterdir()))
    runtime, posts = Runtime(threads, use_cache=False), Posts(len(files), {"image": files})
    views, _ = fit_views(posts.take([0]), [], ViewSpec((PICTURE,)), runtime)
    _, seconds = timed(views.compute, posts, runtime)
    vision, decoding, encoding = views.get(MediaView).encoder.load(runtime.device), [], []
    for file in files[:_MEDIA_SAMPLE]:
        picture, spent = timed(read_picture, file, vision.side)
        decoding.append(spent)
        encoding.append(timed(vision.encode, [picture])[1])
    medians = {"decode": statistics.median(decoding), "encode": statistics.median(encoding)}
    return medians | {"all": seconds, "peak": peak_memory()}


@noting_compilation
def cold_and_warm(files: list[str], test: str, method: str, **options: Any) -> Figures:
    started = time.process_time()
    tagger, training = timed(tagwright.train, files, method, **options)
    figures = {"train": training, "processor": time.process_time() - started, "peak": peak_memory()}
    size = tagger.info()["settings"].get("shortlist")  # GalaXC ranks its shortlist and no more.
    figures |= tagger.evaluate(test, k=[1, 5, size] if size else [1, 5])
    revealed = tagger.evaluate(test, k=5, reveal=0.5)
    figures |= {"cold R@5": revealed["cold R@5"], "warm R@5": revealed["R@5"]}
    return figures | ({"shortlist's recall": figures[f"R@{size}"]} if size else {})


@noting_compilation
def command(words: list[str], threads: int) -> Figures:
    from tagwright.cli.app import run

    status, seconds = timed(run, [*words, f"--threads={threads}"])
    if status:
        raise SystemExit(status)
    return {"time": seconds, "peak": peak_memory()}


def _texts(path: str) -> Posts:
    posts = read_posts(path)
    return Posts(len(posts), {name: [post.get(name) or "" for post in posts] for name in ("title", "text")})
