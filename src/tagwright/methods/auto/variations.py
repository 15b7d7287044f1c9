"""Held-out posts changed into the other queries that people send, so that the ranker has seen their like."""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from tagwright.arrays import Array
from tagwright.core.dataset import Dataset, split_known_tags
from tagwright.core.posts import Posts
from tagwright.features.media.base import SOUND, VIEW_FIELDS, VISION_VIEWS
from tagwright.kernels.sparse import Csr

_WITH_FEWER_FIELDS = 0.15
_WITH_FEWER_MEDIA = 0.25
_GIBBERISH = 0.02
_CONTEXT = ("user", "item", "time", "lang", "category")
_LETTERS = np.array(list("abcdefghijklmnopqrstuvwxyz     "))


def with_less_to_go_by(held: Dataset, random: np.random.Generator) -> list[Dataset]:
    """Copies of some of the posts, with fields left out or with gibberish. Their views are out of date."""
    varied = []
    if any(map(held.posts.has, ("title", "text", *_CONTEXT))):
        varied.append(_with_fewer_fields(_some(held, _WITH_FEWER_FIELDS, random), random))
    if held.posts.has_text():
        varied.append(_gibberish(_some(held, _GIBBERISH, random), random))
    if len(having := np.flatnonzero(_has_media(held))):
        varied += _with_other_media(held.take(having), random)
    return varied


def with_known_tags(held: Dataset, share: float, random: np.random.Generator) -> list[Dataset]:
    """Copies of a share of the posts, each with some tags known and the others left to find."""
    several = _some(held.take(np.flatnonzero(held.tags.lengths() > 1)), share, random)
    varied = [several, _with_fewer_fields(_some(several, _WITH_FEWER_FIELDS, random), random)]
    return [_revealed(each, random) for each in varied if len(each)]


def _with_other_media(posts: Dataset, random: np.random.Generator) -> Iterator[Dataset]:
    """A new photo seldom has a caption, whatever the training posts had. And a post may come without it."""
    if posts.posts.has_text():
        wordless = replace(posts, posts=posts.posts.without("title", "text"))
        yield _with_fewer_fields(wordless, random) if any(map(posts.posts.has, _CONTEXT)) else wordless
    if posts.posts.has_text() or any(map(posts.posts.has, _CONTEXT)):
        yield _without(_some(posts, _WITH_FEWER_MEDIA, random), VIEW_FIELDS)
    if SOUND in posts.views and not posts.views.keys().isdisjoint(VISION_VIEWS):
        yield from (
            _without(_some(posts, _WITH_FEWER_MEDIA, random), names) for names in (VISION_VIEWS, [SOUND])
        )


def _has_media(posts: Dataset) -> Array:
    return np.asarray(np.any([posts.views[name].present for name in VIEW_FIELDS if name in posts.views], 0))


def _without(posts: Dataset, views: Collection[str]) -> Dataset:
    return replace(posts, views={name: view for name, view in posts.views.items() if name not in views})


def _some(posts: Dataset, share: float, random: np.random.Generator) -> Dataset:
    return posts.take(np.sort(random.permutation(len(posts))[: math.ceil(share * len(posts))]))


def _revealed(posts: Dataset, random: np.random.Generator) -> Dataset:
    """Most often one tag is known, and at least one never is."""
    counts = np.where(random.random(len(posts)) < 0.5, 1, random.integers(1, posts.tags.lengths()))
    known, hidden = split_known_tags(posts.tags, counts, random)
    return replace(posts, tags=hidden, known=known)


def _with_fewer_fields(posts: Dataset, random: np.random.Generator) -> Dataset:
    old, columns = posts.posts, {}
    bare = random.random(len(old)) < 0.4
    for field in filter(old.has, _CONTEXT):
        dropped, absent = bare | (random.random(len(old)) < 0.4), np.nan if field == "time" else ""
        columns[field] = [
            absent if drop else value for value, drop in zip(old.columns[field], dropped, strict=True)
        ]
    if old.has_text():
        ways = random.integers(np.where(bare | (not columns), 5, 6))  # The last way would leave nothing.
        texts = list(map(_retyped, old.strings("title"), old.strings("text"), ways))
        columns["title"], columns["text"] = map(list, zip(*texts, strict=True))
    return replace(posts, posts=Posts(len(old), columns, old.features))


def _retyped(title: str, text: str, way: int) -> tuple[str, str]:
    """A title and a text, as they arrive from a single box or from an unfinished form."""
    short, both = title or text[:80], f"{title} {text}".strip()
    return [(title, text), ("", both), ("", text or title), ("", short), (short, ""), ("", "")][way]


def _gibberish(posts: Dataset, random: np.random.Generator) -> Dataset:
    lengths = np.exp(random.uniform(1.5, 5.5, len(posts))).astype(int)
    texts = ["".join(random.choice(_LETTERS, length)) for length in lengths]
    titles = [text[:40] if random.random() < 0.3 else "" for text in texts]
    columns = {
        "title": titles,
        "text": [text[len(title) :] for title, text in zip(titles, texts, strict=True)],
    }
    nothing = Csr.empty(len(posts), posts.tags.width)
    return Dataset(
        Posts(len(posts), columns), posts.vocabulary, nothing, nothing, _without(posts, VIEW_FIELDS).views
    )
