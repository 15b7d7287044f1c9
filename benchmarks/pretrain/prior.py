"""Training `auto`'s prior: sources are fitted to many small collections, and it learns from them all."""

import random
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.corpus import Post
from benchmarks.pretrain.collections import Collection, read_collection, to_posts, vary
from benchmarks.pretrain.stages import fit_stage
from tagwright.core.dataset import Dataset
from tagwright.core.runtime import Runtime
from tagwright.features.base import EncoderSpec, ViewSpec
from tagwright.features.encoders.base import tag_texts
from tagwright.features.encoders.view import DENSE, DenseFeatures, EncoderView, TextEncoder
from tagwright.features.text import TFIDF
from tagwright.features.views import fit_views
from tagwright.methods.auto.forest_training import ForestSize
from tagwright.methods.auto.ranker import Ranker, RowFilter
from tagwright.methods.auto.ranker_data import FoldModel, RankerSplit, add_known_tags, degrade
from tagwright.methods.auto.ranker_training import Sample, sample_examples
from tagwright.methods.auto.settings import AutoSettings, select_sources
from tagwright.methods.auto.sources import Sources

_ENCODER = EncoderSpec("sentence-transformers/all-MiniLM-L6-v2", tokens=128)
_N_EPISODES, _N_ENCODED_EPISODES = 60, 24
_N_QUERIES, _MAX_POSTS = 32, 2000
_ENCODED_POSTS = 400
"""Encoding is slow, so the episodes with an encoder draw on this many posts of each collection."""
_SETTINGS = AutoSettings.parse({"omit": "dense-classifier"})
_START = Ranker(slope=0.0, intercept=-4.0)

# Features that would tell the collections or their tags apart are left out, since the trees would learn
# those by heart. So are any whose scale depends on the encoder.
_RANK = ("score", "place", "best", "share of best")
_FEATURES = {
    "collection": ("posts", "tags a post", "uses a tag", "uses"),
    "label-tree": _RANK,
    "softmax": ("score", "share of best"),
    "neighbours": ("score", "sharp", "nearest voter", "nearest"),
    "centroid": ("score", "place", "share of best"),
    "triggers": ("score", "best by value", "mean"),
    "mp": ("score",),
    "name-match": (
        *("score", "trust", "share", "title share", "aligned", "title aligned", "description share"),
        *("near matches", "whole matches", "starts word", "ends word", "length", "inside another"),
    ),
    "word-match": (
        *(*_RANK, "total", "match", "trust", "matched", "right", "precision", "recall", "usual"),
        *("share", "title share", "weakest", "title weakest", "strongest", "title strongest"),
        *("first word", "last word", "count", "most count", "position", "spread", "behind closest"),
        *("words", "letters", "names with word"),
    ),
    "self-training": _RANK,
    "dense-ridge": (
        "place",
        *(
            f"{name} {measure}"
            for name in ("name", "margin", "total")
            for measure in ("z-score", "behind best")
        ),
    ),
    "dense-neighbours": ("votes", "first voter"),
}
_KNOWN_TAG_FEATURES = {
    "collection": ("posts", "tags a post", "uses"),
    "query": ("known tags",),
    "standing": ("chance", "place", "best", "mass", "share of best"),
    "surprise": ("greatest", "total", "sum", "lift", "never with"),
    "co-occurrence": ("score", "most", "lift", "implies", "never with"),
}
_STAGES = (
    (RowFilter(-np.inf), ForestSize(30, 15, 0.25, {"max_delta_step": 3}), _FEATURES),
    (RowFilter(-5.0), ForestSize(200, 31, 0.15, {"extra_trees": True}), _FEATURES),
    (RowFilter(-6.0, for_known_tags=True), ForestSize(60, 15, 0.15), _KNOWN_TAG_FEATURES),
)


def load_encoder(runtime: Runtime) -> TextEncoder:
    views, _ = fit_views(to_posts([{"text": "a", "tags": ["a"]}]), [], ViewSpec((DENSE,), _ENCODER), runtime)
    return views.get(EncoderView).select(runtime.device)


def collect(data: Path, name: str, encoder: TextEncoder, runtime: Runtime) -> RankerSplit:
    """Return the candidates of all of a collection's episodes."""
    collection, split = read_collection(data, name), RankerSplit()
    for number in range(_N_EPISODES + _N_ENCODED_EPISODES):
        chance, own = random.Random(f"{name} {number}"), encoder if number >= _N_EPISODES else None
        _run_episode(vary(collection, chance), own, split, chance, runtime.spawn(number))
    return split


def fit(splits: Mapping[str, RankerSplit], runtime: Runtime) -> Ranker:
    """Fit the prior to the episodes of some collections, by name."""
    ranker = _START
    for row_filter, size, features in _STAGES:
        step = 1 if ranker.stages else 3  # The first stage sees every candidate, and needs fewer posts.
        samples: dict[str, list[Sample]] = {
            name: sample_examples(
                replace(split, intact=split.intact[::step], degraded=split.degraded[::step]),
                ranker,
                row_filter,
                runtime,
            )
            for name, split in splits.items()
        }
        columns = [f"{group}: {name}" for group, names in features.items() for name in names]
        ranker = ranker.with_stages(fit_stage(samples, columns, row_filter, size, runtime))
    return ranker


def _run_episode(
    collection: Collection,
    encoder: TextEncoder | None,
    split: RankerSplit,
    chance: random.Random,
    runtime: Runtime,
) -> None:
    """Fit the sources to a sample of a collection, and add their candidates for other posts to `split`."""
    posts = [post for post in collection.posts if not encoder or post["draw"] < _ENCODED_POSTS]
    if len(posts) < 10:
        return
    queries, tagged, untagged = _draw_posts(posts, chance)
    # A list of tags was made before the queries were written, so it lacks any that only they have.
    asked = {post["draw"] for post in queries}
    listed = {tag for post in collection.posts if post["draw"] not in asked for tag in post["tags"]}
    is_listed = not tagged or chance.random() < 0.6
    entries = [entry for entry in collection.entries if entry.tag in listed and is_listed]

    fields = ("title", "text", "tags")
    background = to_posts(untagged, fields[:2])
    views, train = fit_views(to_posts(tagged, fields), entries, ViewSpec((TFIDF,)), runtime, background)
    held_out = Dataset.encode(to_posts(queries, fields), train.vocabulary, {})
    if encoder:
        dense = replace(
            DenseFeatures.encode(encoder, train.posts, runtime),
            tags=encoder.encode_tags(tag_texts(train.vocabulary), runtime),
            background=encoder.encode_posts(background.sample(200, runtime.random()), runtime),
        )
        train = replace(train, views={**train.views, DENSE: dense})
        held_out = replace(held_out, views={DENSE: DenseFeatures.encode(encoder, held_out.posts, runtime)})
    sources = Sources.fit(select_sources(train, _SETTINGS), _SETTINGS, train, runtime, use_prior=True)
    model, generator = (
        FoldModel(views, sources, np.ones(len(train.vocabulary), np.bool_), runtime),
        runtime.random(),
    )
    split.intact += model.retrieve([held_out])
    split.degraded += model.retrieve(degrade(held_out, generator))
    split.with_known_tags += model.retrieve(add_known_tags(held_out, 1, generator) if tagged else [])


def _draw_posts(posts: list[Post], chance: random.Random) -> tuple[list[Post], list[Post], list[Post]]:
    """Return some queries, from none to a few thousand tagged posts, and sometimes untagged ones."""
    posts = chance.sample(posts, min(len(posts), 2 * _MAX_POSTS))
    n_queries = min(_N_QUERIES, len(posts) // 2)
    queries, posts = posts[:n_queries], posts[n_queries:]
    n_tagged = int(2 * (min(len(posts), _MAX_POSTS) / 1.5) ** chance.random() ** 0.8) * (
        chance.random() > 0.18
    )
    n_untagged = int(20 * 75 ** chance.random() ** 0.5) * (chance.random() < 0.35)
    tagged = posts[:n_tagged] if any(post["tags"] for post in posts[:n_tagged]) else []
    return queries, tagged, posts[n_tagged:][:n_untagged]
