"""Held-out posts changed into the other queries that people send, so that the ranker has seen their like."""

from dataclasses import replace
from typing import Any

import numpy as np

from tagwright.data.dataset import Dataset
from tagwright.data.posts import Posts
from tagwright.kernels.sparse import Csr

_WITH_KNOWN_TAGS = 0.25
_WITH_FEWER_FIELDS = 0.15
_GIBBERISH = 0.02
_CONTEXT = ("user", "item", "time", "lang", "category")
_LETTERS = np.array(list("abcdefghijklmnopqrstuvwxyz     "))


def variations(held: Dataset, random: np.random.Generator) -> list[Dataset]:
    """Copies of some of the posts, each with the tags that are left to find. Their views are out of date."""

    def some(share: float, rows: Any) -> Dataset:
        return held.take(np.sort(random.permutation(rows)[: int(np.ceil(share * len(held)))]))

    everyone, several_tags = np.arange(len(held)), np.flatnonzero(held.tags.lengths() > 1)
    varied = [
        _with_known_tags(some(_WITH_KNOWN_TAGS * 0.8, several_tags), random),
        _with_known_tags(_with_fewer_fields(some(_WITH_KNOWN_TAGS * 0.2, several_tags), random), random),
    ]
    if any(map(held.posts.has, ("title", "text", *_CONTEXT))):
        varied.append(_with_fewer_fields(some(_WITH_FEWER_FIELDS, everyone), random))
    if held.posts.has_text():
        varied.append(_gibberish(some(_GIBBERISH, everyone), random))
    return [each for each in varied if len(each)]


def _with_known_tags(posts: Dataset, random: np.random.Generator) -> Dataset:
    """Most often one tag is known, and at least one never is."""
    tags, rows = posts.tags, posts.tags.row_of_entries()
    counts = np.where(random.random(len(posts)) < 0.5, 1, random.integers(1, tags.lengths()))
    revealed = np.lexsort((random.random(len(rows)), rows)) - tags.indptr[rows] < counts[rows]
    return replace(posts, tags=tags.where(~revealed), known=tags.where(revealed))


def _with_fewer_fields(posts: Dataset, random: np.random.Generator) -> Dataset:
    old, columns = posts.posts, {}
    bare = random.random(len(old)) < 0.4
    for field in filter(old.has, _CONTEXT):
        dropped, absent = bare | (random.random(len(old)) < 0.4), np.nan if field == "time" else ""
        columns[field] = [
            absent if drop else value for value, drop in zip(old.columns[field], dropped, strict=True)
        ]
    if old.has_text():
        ways = random.integers(5, size=len(old))
        texts = list(map(_retyped, old.strings("title"), old.strings("text"), ways))
        columns["title"], columns["text"] = map(list, zip(*texts, strict=True))
    return replace(posts, posts=Posts(len(old), columns, old.features))


def _retyped(title: str, text: str, way: int) -> tuple[str, str]:
    """A title and a text, as they arrive from a single box or from an unfinished form."""
    short = title or text[:80]
    return [(title, text), ("", f"{title} {text}".strip()), ("", text or title), ("", short), (short, "")][
        way
    ]


def _gibberish(posts: Dataset, random: np.random.Generator) -> Dataset:
    lengths = np.exp(random.uniform(1.5, 5.5, len(posts))).astype(int)
    texts = ["".join(random.choice(_LETTERS, length)) for length in lengths]
    titles = [text[:40] if random.random() < 0.3 else "" for text in texts]
    columns = {
        "title": titles,
        "text": [text[len(title) :] for title, text in zip(titles, texts, strict=True)],
    }
    nothing = Csr.empty(len(posts), posts.tags.width)
    return replace(posts, posts=Posts(len(posts), columns), tags=nothing, known=nothing)
