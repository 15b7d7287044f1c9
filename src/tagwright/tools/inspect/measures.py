"""Counts and distributions, as plain values for JSON."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tagwright.core.posts import FIELDS, Posts
from tagwright.core.vocabulary import Vocabulary
from tagwright.io.post_files import iso_time
from tagwright.kernels.sparse import Csr
from tagwright.tools.counts import distinct


def uses_of(tags: Csr) -> Any:
    """How many posts have each tag."""
    return np.bincount(tags.indices, minlength=tags.width)


def measures_of(posts: Posts, vocabulary: Vocabulary, tags: Csr) -> dict[str, Any]:
    uses, lengths, times = uses_of(tags), tags.lengths(), posts.times()
    times = times[~np.isnan(times)]
    characters = [
        len(title) + len(text) for title, text in zip(*map(posts.strings, ("title", "text")), strict=True)
    ]
    present = {name: sum(map(bool, posts.columns[name])) for name in FIELDS if posts.has(name)}
    return {
        "posts": len(posts),
        "untagged": int((lengths == 0).sum()),
        "tags": int((uses > 0).sum()),
        "tags_used_once": int((uses == 1).sum()),
        "tags_per_post": _spread(lengths[lengths > 0]),
        "users": distinct(posts, "user"),
        "items": distinct(posts, "item"),
        "time": {"first": iso_time(times.min()), "last": iso_time(times.max())} if len(times) else None,
        "fields": present | ({"time": len(times)} if posts.has("time") else {}),
        "text_length": _spread(list(filter(None, characters))),
        "features": None if posts.features is None else posts.features.width,
        "features_per_post": None if posts.features is None else _spread(posts.features.lengths()),
        "curve": _curve(vocabulary, uses),
    }


def coverage_of(vocabulary: Vocabulary, tags: Csr) -> dict[str, int]:
    used = uses_of(tags) > 0
    return {"tags": vocabulary.n_listed, "used": int(used[: vocabulary.n_listed].sum())}


def _spread(values: ArrayLike) -> dict[str, float] | None:
    array = np.asarray(values)
    if not array.size:
        return None
    return {
        "min": int(array.min()),
        "median": float(np.median(array)),
        "mean": float(array.mean()),
        "max": int(array.max()),
    }


def _curve(vocabulary: Vocabulary, uses: Any) -> list[dict[str, Any]]:
    """The tags of rank 1, 2, 5, 10, 20 and so on, and the last. `share` is of all uses, up to that rank."""
    order = np.argsort(-uses, kind="stable")[: np.count_nonzero(uses)]
    so_far = np.cumsum(uses[order])
    steps = (step * 10**power for power in range(10) for step in (1, 2, 5))
    ranks = [rank for rank in steps if rank < len(order)] + [len(order)] * bool(len(order))
    return [
        {
            "rank": rank,
            "tag": vocabulary.name(int(order[rank - 1])),
            "posts": int(uses[order[rank - 1]]),
            "share": float(so_far[rank - 1] / so_far[-1]),
        }
        for rank in ranks
    ]
