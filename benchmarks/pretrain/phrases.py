"""Build the ranker of new tags, `phrases.npz`.

It learns from the tags of the collections in `_COLLECTIONS`, at several sizes and with and without titles.
None of those has keyphrases as scientific papers do, so it also learns from `keyphrases.jsonl`: 144
abstracts of arxiv and tib-sid, each by its id, with keyphrases that a language model chose.
"""

import gzip
import json
import random
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import lightgbm
import numpy as np

from benchmarks.corpus import Corpus, Post
from benchmarks.report import say
from tagwright.core.posts import Posts
from tagwright.core.strings import Strings
from tagwright.core.vocabulary import TagEntry, Vocabulary
from tagwright.features.phrases.candidates import Phrases
from tagwright.features.phrases.counts import PhraseCounts
from tagwright.features.phrases.variants import variant_key
from tagwright.methods.auto.forest_training import export_forest
from tagwright.methods.new_tags.existing import TagUsage, TagVariants
from tagwright.methods.new_tags.features import Features, describe_phrases
from tagwright.methods.new_tags.ranker import (
    LONG_SHARE,
    RANKER_NAME,
    Forest,
    PhraseRanker,
    describe_usage,
    estimate_long_share,
)
from tagwright.methods.pretrained import save_pretrained

_COLLECTIONS = (
    *(f"small/{name}" for name in ("ml-projects", "movies", "open-data", "selfhosted", "talks")),
    *(f"small/se-{name}" for name in ("coffee", "matheducators", "quantum")),
    "se-beer",
    "se-physics",
    "tib-sid",
)
_FIXED_LISTS = ("small/movies", "small/open-data", "small/selfhosted")
"""Their tags come from a list. Nobody would ask them for new tags, so they do not teach how often one is."""
_MAX_POSTS_READ = 30_000
_POSTS_PER_TASK = 250
_TAGGED_SIZES = (3, 10, 30, 100, 300, 1000, 3000, 10_000)
_WRONG_PER_RIGHT = 12
_PARAMETERS = {
    "objective": "binary",
    "learning_rate": 0.06,
    "max_bin": 63,
    "min_sum_hessian_in_leaf": 10,
    "lambda_l2": 30,
    "max_delta_step": 2,
    "use_missing": False,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}
_USAGE_DIRECTIONS = {"novelty": 1, "tags": -1, "unused tags": -1, "tagged posts with it": -1}


class Task(NamedTuple):
    """The phrases of some tagged posts, as a model of their collection would see them.

    Attributes:
        labels: Whether each phrase is a tag of its post.
        others: Other posts of the collection, whose tags may be the model's.
    """

    phrases: Phrases
    counts: PhraseCounts
    features: Features
    labels: Any
    others: list[Post]


class Examples(NamedTuple):
    features: Features
    labels: Any
    weights: Any


def build(data: Path, folder: Path, threads: int) -> None:
    """Learn the ranker from the data sets under `data`, and write it in `folder`."""
    generator = np.random.default_rng(0)
    say("Finding phrases")
    tasks = [
        task._replace(others=[]) if name in _FIXED_LISTS else task
        for name in _COLLECTIONS
        for task in _list_tag_tasks(data, name)
    ]
    tasks += _list_keyphrase_tasks(data)

    say("Learning to rank phrases")
    examples = [_sample_by_text(task, generator) for task in tasks]
    by_text = _fit(examples, 500, num_leaves=20, feature_fraction=0.3, num_threads=threads)
    examples = [each for task in tasks for each in _sample_by_usage(task, by_text, generator)]
    directions = [_USAGE_DIRECTIONS.get(name, 0) for name in examples[0].features]
    by_usage = _fit(examples, 100, num_leaves=8, monotone_constraints=directions, num_threads=threads)
    save_pretrained(PhraseRanker(by_text, by_usage), RANKER_NAME, folder)


def _list_tag_tasks(data: Path, name: str) -> Iterator[Task]:
    posts = _read_posts(data, name)
    if name == "tib-sid":  # Its tags are German, even on English records.
        posts = [post for post in posts if post["lang"] == "de"]
    size = min(len(posts) // 3, _POSTS_PER_TASK)
    first, second, third = (posts[start : start + size] for start in range(0, 3 * size, size))
    second[::2] = map(_without_title, second[::2])
    third[::8] = map(_without_title, third[::8])
    yield _make_task(first, posts[:3000], posts[size:])
    yield _make_task(second, posts[2 * size :][:200], first + posts[2 * size :])
    yield _make_task(third[::2], [], first)
    # Most models that want new tags have few posts. Each of these sees others.
    for start in range(0, min(len(posts) - 60, 3 * _POSTS_PER_TASK), _POSTS_PER_TASK):
        few, others = posts[start : start + 30], posts[start + 30 :]
        yield _make_task(others[: _POSTS_PER_TASK - 30], few, few + others[_POSTS_PER_TASK:][:70])


def _list_keyphrase_tasks(data: Path) -> Iterator[Task]:
    with Path(__file__).with_name("keyphrases.jsonl").open(encoding="utf-8") as lines:
        rows = list(map(json.loads, lines))
    for name in ("small/arxiv", "tib-sid"):
        tags_by_id = {row["id"]: row["tags"] for row in rows if row["set"] == Path(name).name}
        posts = _read_posts(data, name)
        labelled = [post | {"tags": tags_by_id[post["id"]]} for post in posts if post["id"] in tags_by_id]
        similar = [post for post in posts if post.get("kind", "Article") == "Article"][:700]
        half, untitled = len(labelled) // 2, list(map(_without_title, labelled + similar[:300]))
        yield _make_task(labelled, labelled + similar, [])
        yield _make_task(labelled[:half], similar[300:500], labelled[half:])
        yield _make_task(labelled[half:], similar[300:500], labelled[:half])
        yield _make_task(labelled, [], [])
        yield _make_task(untitled[: len(labelled)], untitled, [])


def _read_posts(data: Path, name: str) -> list[Post]:
    with gzip.open(Corpus(data / name).file("train"), "rb") as lines:
        posts = list(map(json.loads, islice(lines, _MAX_POSTS_READ)))
    random.Random(0).shuffle(posts)
    return posts


def _without_title(post: Post) -> Post:
    return post | {"title": "", "text": f"{post.get('title') or ''} {post.get('text') or ''}"}


def _make_task(posts: list[Post], collection: list[Post], others: list[Post]) -> Task:
    def to_table(posts: list[Post]) -> Posts:
        return Posts(len(posts), {key: [post.get(key) or "" for post in posts] for key in ("title", "text")})

    counts = PhraseCounts.count(to_table(collection))
    phrases = counts.find_phrases(to_table(posts))
    true_keys = [set(map(variant_key, post["tags"])) for post in posts]
    labels = np.array([key in true_keys[row] for key, row in zip(phrases.keys, phrases.rows, strict=True)])
    return Task(phrases, counts, describe_phrases(phrases, counts), labels, others)


def _sample_by_text(task: Task, generator: np.random.Generator) -> Examples:
    """Take every right phrase, and a weighted sample of the wrong ones."""
    labels = task.labels
    rates = np.where(labels, 1, min(1, max(_WRONG_PER_RIGHT * labels.sum(), 1500) / len(labels)))
    # With noise, the trees cannot tell the collections apart by this, and they forgive a poor estimate.
    long_share = np.mean(task.features["words"][labels] > 1) + generator.normal(0, 0.12, len(labels))
    return _sample(task.features | {LONG_SHARE: long_share}, labels, rates, generator)


def _sample_by_usage(task: Task, by_text: Forest, generator: np.random.Generator) -> Iterator[Examples]:
    """For each vocabulary that the task's model might have, sample the phrases that it lacks."""
    logits = None
    for vocabulary, usage in _list_vocabularies(task.others):
        if logits is None or usage.n_posts <= 30:  # With more posts, the estimate hardly changes.
            long_share = estimate_long_share(task.phrases, task.counts, usage)
            logits = by_text.predict(task.features | {LONG_SHARE: long_share})
        rates = np.where(task.labels, 1, (10 * np.exp(logits)).clip(0.005, 1))
        rates[TagVariants.build(vocabulary.names).find_in(task.phrases)] = 0
        yield _sample(describe_usage(task.features, logits, usage), task.labels, rates, generator)


def _list_vocabularies(posts: list[Post]) -> Iterator[tuple[Vocabulary, TagUsage]]:
    """Yield the tags of more and more posts, and at some sizes the same tags as a list with no posts."""
    for size in (size for size in _TAGGED_SIZES if size <= len(posts)):
        tag_lists = [post["tags"] for post in posts[:size]]
        vocabulary = Vocabulary.build(tag_lists)
        yield vocabulary, TagUsage.measure(vocabulary, vocabulary.encode(tag_lists).column_counts(), size)
        if size in (10, 100, 1000):
            listed = Vocabulary.build([], map(TagEntry, vocabulary.names))
            yield listed, TagUsage.measure(listed, np.zeros(len(listed), np.int64), 0)


def _sample(features: Features, labels: Any, rates: Any, generator: np.random.Generator) -> Examples:
    rows = np.flatnonzero(generator.random(len(rates)) < rates)
    return Examples({name: column[rows] for name, column in features.items()}, labels[rows], 1 / rates[rows])


def _fit(parts: list[Examples], n_trees: int, **parameters: Any) -> Forest:
    """Grow a forest. If the examples have the feature "logit", the forest corrects that."""
    columns = {name: np.concatenate([part.features[name] for part in parts]) for name in parts[0].features}
    labels, weights = (np.concatenate(field) for field in list(zip(*parts, strict=True))[1:])
    table = np.array(list(columns.values()), np.float32).T
    examples = lightgbm.Dataset(table, labels, weight=weights, init_score=columns.get("logit"))
    booster = lightgbm.train(_PARAMETERS | parameters, examples, n_trees)
    return Forest(Strings.build(columns), export_forest(booster))
