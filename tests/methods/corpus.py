"""Synthetic posts whose tags can be learnt from every field, and the shortest way to fit a method on them."""

from dataclasses import replace

import numpy as np

from tagwright.core.dataset import Dataset
from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.core.vocabulary import TagEntry
from tagwright.features.views import fit_views
from tagwright.methods.fitting import plan_views
from tagwright.methods.registry import find_method
from tagwright.storage.model import Model

LETTERS = np.array(list("abcdefghijklmnopqrstuvwxyz"))
WORDS = ["".join(letters) for letters in np.random.default_rng(0).choice(LETTERS, (3000, 7))]
TAGS_PER_TOPIC = 5


def synthetic_posts(count, topics=30, seed=0):
    """Return posts that each have two tags of one topic.

    Each tag has ten words of its own, the first being its name. Users, items and categories keep to a topic.
    """
    random = np.random.default_rng(seed)
    columns = {name: [] for name in ("id", "title", "text", "tags", "user", "item", "time", "category")}
    for number in range(count):
        topic = int(topics * random.random() ** 2)
        tags = topic * TAGS_PER_TOPIC + random.choice(TAGS_PER_TOPIC, 2, False, [0.4, 0.3, 0.15, 0.1, 0.05])
        own = [WORDS[10 * tag + word] for tag in tags for word in random.choice(10, 4)]
        words = random.permutation(own + [WORDS[word] for word in random.integers(2000, 3000, 8)])
        columns["id"].append(f"{seed}-{number}")
        columns["title"].append(" ".join(words[:5]))
        columns["text"].append(" ".join(words[5:]))
        columns["tags"].append(tuple(WORDS[10 * tag] for tag in tags))
        columns["user"].append(f"user {topic}.{random.integers(3)}")
        columns["item"].append(f"item {tags[0]}")
        columns["category"].append(f"category {topic // 2}")
        columns["time"].append(1e9 + 3600.0 * (seed * 10_000 + number))
    return Posts(count, columns)


def hierarchy_of(posts):
    """Return vocabulary entries that make each topic's first tag the parent of its others."""
    numbers = sorted({WORDS.index(tag) // 10 for tags in set(posts.tag_lists()) for tag in tags})
    return [
        TagEntry(WORDS[10 * tag], parents=(WORDS[10 * first],))
        for tag in numbers
        if (first := tag - tag % TAGS_PER_TOPIC) != tag and first in numbers
    ]


def with_columns(posts, **columns):
    return replace(posts, columns={**posts.columns, **columns})


def with_first_tag_known(posts):
    """Return the posts with their first tag known, and the others left to find."""
    tag_lists = posts.tag_lists()
    return with_columns(posts, known=[tags[:1] for tags in tag_lists], tags=[tags[1:] for tags in tag_lists])


def tagged(*tags, **fields):
    return {"tags": tags, **fields}


def posts_of(*records):
    return Posts.concatenate([Posts(1, {name: [record[name]] for name in record}) for record in records])


def fit(name, posts, *, entries=(), threads=2, seed=0, **settings):
    method, runtime = find_method(name), Runtime(threads, seed)
    parsed = method.Settings.parse(settings)
    views, dataset = fit_views(posts, list(entries), plan_views(method, parsed), runtime)
    fitted = method.fit(dataset, parsed, runtime)
    return Model(dataset.vocabulary, views, fitted, dataset.tags.column_counts(), len(posts), seed)


def encode(model, posts):
    return Dataset.encode(posts, model.vocabulary, model.views.compute(posts, Runtime(1)))


def rank(model, posts, k=5, threads=2):
    return model.method.rank(encode(model, posts).as_queries(), k, Runtime(threads))


def best_tags(model, record, k=5):
    return [model.vocabulary.name(tag) for tag in rank(model, posts_of(record), k).tags[0] if tag >= 0]
