"""Training the feedback ranker: many models get streams of feedback, and it learns from them all."""

import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from benchmarks.corpus import Post
from benchmarks.pretrain.collections import Collection, read_collection, to_posts, vary
from benchmarks.pretrain.folksonomy import simulate_folksonomy
from benchmarks.pretrain.stages import fit_stage
from tagwright.core.runtime import Runtime
from tagwright.core.vocabulary import TagEntry
from tagwright.features.base import ViewSpec
from tagwright.features.text import TFIDF
from tagwright.features.views import fit_views
from tagwright.feedback.evidence import Evidence
from tagwright.feedback.overlay import Overlay
from tagwright.feedback.snapshot import Snapshot
from tagwright.feedback.vocabulary import EditedVocabulary
from tagwright.feedback.votes import build_table
from tagwright.feedback.window import Window
from tagwright.methods.auto.auto import Auto
from tagwright.methods.auto.forest_training import ForestSize
from tagwright.methods.auto.ranker import Ranker, RowFilter, Stage
from tagwright.methods.auto.ranker_data import Examples
from tagwright.methods.auto.ranker_training import Sample
from tagwright.methods.auto.settings import AutoSettings, select_sources
from tagwright.methods.auto.sources import Sources
from tagwright.storage.feedback_rows import Feedback
from tagwright.storage.model import Model

_N_SMALL, _N_LESSONS, _N_SERIES, _N_SMALL_FOLKSONOMIES = 18, 3, 2, 3
_MAX_SMALL_POSTS, _MAX_LARGE_POSTS, _MAX_ROWS = 1000, 12_000, 3000
_WRONG_RATE = 0.15
"""The share of the unlikely wrong candidates that are kept. They are weighted up to match."""
# More of these can only raise a tag, or only lower it. That keeps the trees sensible on unfamiliar data.
_RISING = {
    *("ridge", "ridge with share", "ridge over share", "centroid", "votes", "sharp", "nearest voter"),
    *("best trigger", "triggers", "named", "right mentions", "trust"),
    *("uses", "share", "overall share", "trend", "recent trend"),
    *(f"{field} {name}" for field in ("user", "item") for name in ("last few", "surprise")),
}
_FALLING = {"first voter", "wrong mentions"}
_SETTINGS = AutoSettings.parse({})


def collect(data: Path, name: str, runtime: Runtime) -> list[Sample]:
    """Return the examples of all of a collection's episodes."""
    collection, samples = read_collection(data, name), []
    episodes = [_grow_small_model] * _N_SMALL + [_teach_new_tags] * _N_LESSONS
    episodes += [_follow_large_model, _follow_folksonomy] + [_follow_series] * _N_SERIES
    episodes += [_grow_folksonomy] * _N_SMALL_FOLKSONOMIES
    for number, episode in enumerate(episodes):
        samples += episode(collection, random.Random(f"{name} {number}"), runtime)
    return samples


def fit(samples: Mapping[str, list[Sample]], runtime: Runtime) -> Stage:
    """Fit the ranker to the episodes of some collections, by name."""
    columns = sorted({column for own in samples.values() for columns, _ in own for column in columns})
    directions = [(column in _RISING) - (column in _FALLING) for column in columns]
    size = ForestSize(350, 31, 0.15, {"max_delta_step": 3, "monotone_constraints": directions})
    return fit_stage(samples, columns, RowFilter(-np.inf), size, runtime)


def _grow_small_model(collection: Collection, chance: random.Random, runtime: Runtime) -> Iterator[Sample]:
    """A model of few posts or none gets anything from one row of feedback to thousands."""
    collection = vary(collection, chance)
    posts = [post for post in collection.posts if post["tags"]]
    n_posts = int(5 * (min(len(posts) / 2, _MAX_SMALL_POSTS) / 5) ** chance.random()) * (
        chance.random() > 0.4
    )
    posts = _draw_stream(posts, n_posts + _MAX_ROWS // 2, chance)
    model = _train(
        posts[:n_posts], collection.entries if not n_posts or chance.random() < 0.5 else [], runtime
    )
    checks = {int((len(posts) - n_posts - 1) ** chance.random() ** 0.6) for _ in range(10)}
    return _replay(model, posts[n_posts:], sorted(checks), 10, runtime)


def _follow_large_model(collection: Collection, chance: random.Random, runtime: Runtime) -> Iterator[Sample]:
    """A model of most of a collection gets the rest as feedback."""
    posts = [post for post in collection.posts if post["tags"]]
    return _follow(_draw_stream(posts, _MAX_LARGE_POSTS + _MAX_ROWS, chance), 8, chance, runtime)


def _follow_folksonomy(collection: Collection, chance: random.Random, runtime: Runtime) -> Iterator[Sample]:
    """The same with many users. In some streams their habits never change, so feedback is no news."""
    posts = simulate_folksonomy(collection.posts, int(1500 * 6 ** chance.random()), chance)
    return _follow(chance.sample(posts, len(posts)) if chance.random() < 0.3 else posts, 2, chance, runtime)


def _grow_folksonomy(collection: Collection, chance: random.Random, runtime: Runtime) -> Iterator[Sample]:
    """A model of a few plain posts gets feedback from users who tag the same few items."""
    tagged = [post for post in collection.posts if post["tags"]]
    posts = simulate_folksonomy(tagged, int(40 * 10 ** chance.random()), chance)
    posts = [post | {"user": ""} for post in posts] if chance.random() < 0.5 else posts
    first = [post | {"user": ""} for post in chance.sample(tagged, int(10 * 10 ** chance.random()))]
    checks = {int((len(posts) - 1) ** chance.random() ** 0.6) for _ in range(15)}
    return _replay(_train(first, [], runtime), posts, sorted(checks), 5, runtime)


def _follow(posts: list[Post], n_queries: int, chance: random.Random, runtime: Runtime) -> Iterator[Sample]:
    n_posts = max(len(posts) - _MAX_ROWS, int(len(posts) * chance.uniform(0.5, 0.8)))
    checks = {int((len(posts) - n_posts - 1) ** chance.random() ** 0.3) for _ in range(250)}
    model = _train(posts[:n_posts], [], runtime, is_whole=True)
    return _replay(model, posts[n_posts:], sorted(checks), n_queries, runtime)


def _teach_new_tags(collection: Collection, chance: random.Random, runtime: Runtime) -> Iterator[Sample]:
    """Someone teaches a model a new tag with a few posts, and a few of the next ones are about it."""
    posts = [post for post in vary(collection, chance).posts if post["tags"]]
    posts = chance.sample(posts, min(len(posts), 5 * _MAX_SMALL_POSTS))
    counts = Counter(tag for post in posts for tag in post["tags"])
    middling = sorted(tag for tag, count in counts.items() if 6 <= count <= 0.04 * len(posts))
    new = chance.sample(middling, min(len(middling), 10))
    others = [post for post in posts if {*new}.isdisjoint(post["tags"])]
    if len(others) < 60:
        return
    n_posts = int(20 * (min(len(others) / 2, _MAX_SMALL_POSTS) / 20) ** chance.random())
    model = _train(others[:n_posts], [], runtime)
    for tag in new:
        about = [post for post in posts if tag in post["tags"]]
        rows = about[2 : 2 + chance.randint(1, 4)]
        rows = [post | {"tags": [tag]} for post in rows] if chance.random() < 0.6 else rows
        stream = [post | {"user": ""} for post in (*rows, *about[:2], *chance.sample(others[n_posts:], 28))]
        yield from _replay(model, stream, [len(rows)], 30, runtime)


def _follow_series(collection: Collection, chance: random.Random, runtime: Runtime) -> Iterator[Sample]:
    """Someone's first rows of feedback are all on one topic, and the next posts are on any."""
    collection = vary(collection, chance)
    posts = [post for post in collection.posts if post["tags"]]
    posts = [post | {"user": ""} for post in chance.sample(posts, min(len(posts), 2 * _MAX_SMALL_POSTS))]
    if len(posts) < 150:
        return
    model = _train(posts[: chance.choice([0, 0, 5, 20])], collection.entries, runtime)
    for _ in range(5):
        queries = chance.sample(posts[20:70], 10)
        tag = chance.choice(chance.choice(posts[70:])["tags"])
        rows = [post for post in posts[70:] if tag in post["tags"]][: int(2 * 10 ** chance.random())]
        rows = [post | {"tags": [tag]} for post in rows] if chance.random() < 0.4 else rows
        yield from _replay(model, [*rows, *queries], [len(rows)], len(queries), runtime)


def _draw_stream(posts: list[Post], size: int, chance: random.Random) -> list[Post]:
    """Return some posts, mostly in their own order if they have users, whose habits change over time."""
    if any(post.get("user") for post in posts) and chance.random() < 0.8:
        return posts[chance.randrange(max(len(posts) - size, 1)) :][:size]
    return chance.sample(posts, min(len(posts), size))


def _train(posts: list[Post], entries: list[TagEntry], runtime: Runtime, is_whole: bool = False) -> Model:
    """Train `auto`, or only its sources and prior, which is far quicker and on few posts much the same."""
    views, dataset = fit_views(to_posts(posts), entries, ViewSpec((TFIDF,)), runtime)
    if is_whole:
        method = Auto.fit(dataset, _SETTINGS, runtime)
    else:
        sources = Sources.fit(select_sources(dataset, _SETTINGS), _SETTINGS, dataset, runtime, use_prior=True)
        method = Auto(_SETTINGS, sources, Ranker(), None)
    return Model(dataset.vocabulary, views, method, dataset.tags.column_counts(), len(posts), 0)


def _replay(
    model: Model, stream: list[Post], checks: Sequence[int], n_queries: int, runtime: Runtime
) -> Iterator[Sample]:
    """After each of these numbers of rows of feedback, describe the candidates of the stream's next posts."""
    rows = dict(enumerate(map(_to_feedback, stream[: checks[-1]])))
    vocabulary = EditedVocabulary.from_edits(model.vocabulary, ())
    vocabulary = vocabulary.with_tags([tag for row in rows.values() for tag in row.accepted])
    whole, generator = Window.from_rows(rows, vocabulary, model), runtime.random()
    for n_rows in checks:
        window = whole.filter(whole.numbers < n_rows).add_name_rows(vocabulary, model)
        overlay = Overlay.create(model, vocabulary, window)
        queries = Snapshot(model, overlay).encode(to_posts(stream[n_rows : n_rows + n_queries]), runtime)
        evidence = Evidence.collect(overlay.rank_by_model(queries.as_queries(), runtime), overlay.index)
        pairs, features = evidence.describe_candidates()
        names, table, logits = build_table(features)
        labels = pairs.found_in(queries.tags)
        is_likely = labels | (features["score"] > 0.02) | (features["votes"] > 0.05)
        kept = is_likely | (generator.random(len(labels)) < _WRONG_RATE)
        weights = np.where(is_likely, 1, 1 / _WRONG_RATE).astype(np.float32)
        yield names, Examples(table[:, kept], labels[kept], weights[kept], logits[kept])


def _to_feedback(post: Post) -> Feedback:
    fields = {field: post.get(field) or "" for field in ("title", "text", "user", "item")}
    return Feedback(fields | {"accepted": post["tags"], "rejected": []}, fields["user"], fields["item"], 0)
