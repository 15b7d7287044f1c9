"""Which posts are exact repeats of each other. `features/near_copies.py` adds those that differ a little."""

import io
from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cache

import numpy as np
from xxhash import xxh3_64, xxh3_64_intdigest

from tagwright.arrays import Hashes
from tagwright.core.media import Medium, Unreadable, opened
from tagwright.core.posts import MEDIA_FIELDS, Posts
from tagwright.kernels.sparse import Csr

Keys = Sequence[Hashable]
"""One for each post. An empty key is like no other."""

_SAMPLED_BYTES = 1 << 16


def content_hashes(posts: Posts) -> Hashes:
    """Hash each post's content, so that exact repeats get the same number in any file and any process.

    The content is the ready features, or else the title and text (whatever their case and spacing) and the
    bytes of the media. Many users may tag one item, so a post with an item is also told apart by that item
    and its user. Ids, times and tags do not count.

    Returns:
        A 64-bit hash for each post, or 0 for a post with no content, which is a repeat of nothing.
    """
    if posts.features is not None:
        hashes = (_feature_hash(posts.features, row) for row in range(len(posts)))
    else:
        columns = map(posts.strings, ("user", "item", "title", "text"))
        hashes = (_post_hash(*post) for post in zip(*columns, media_hashes(posts).tolist(), strict=True))
    return np.fromiter(hashes, np.uint64, len(posts))


def media_hashes(posts: Posts) -> Hashes:
    """Hash the bytes of each post's media, whatever the files' names. A post with no readable file gets 0."""
    hashes, file_hash = np.zeros(len(posts), np.uint64), cache(_file_hash)
    for field in filter(posts.has, MEDIA_FIELDS):
        hashes += np.fromiter(map(file_hash, posts.media(field)), np.uint64, len(posts))
    return hashes


def content_keys(posts: Posts) -> Keys:
    """Return `content_hashes` as the list that `repeated` and `shared` take."""
    keys: list[int] = content_hashes(posts).tolist()
    return keys


def content_name(posts: Posts) -> str:
    """What `content_keys` compares, in words."""
    if posts.features is not None:
        return "features"
    if not any(posts.strings("item")):
        return "content" if posts.has_media() else "text"
    return "user and item" if any(posts.strings("user")) else "item"


def repeated(keys: Keys) -> list[list[int]]:
    """The rows of each key that several posts have, the most repeated first."""
    rows_of = defaultdict(list)
    for row, key in enumerate(keys):
        if key:
            rows_of[key].append(row)
    return sorted((rows for rows in rows_of.values() if len(rows) > 1), key=len, reverse=True)


def shared(keys: Keys, others: Keys) -> list[tuple[int, int]]:
    """Each row whose key is among the others, with a row of theirs that has it."""
    row_of = {key: row for row, key in enumerate(others) if key}
    return [(row, row_of[key]) for row, key in enumerate(keys) if key in row_of]


def _post_hash(user: str, item: str, title: str, text: str, media: int) -> int:
    words = " ".join(f"{title} {text}".casefold().split())
    if not (words or item or media):
        return 0
    content = f"{user if item else ''}\0{item}\0{media}\0{words}"
    return xxh3_64_intdigest(content.encode("utf-8", "surrogatepass"))


def _file_hash(medium: Medium) -> int:
    """Hash the file's size, start, middle and end, so that a long film costs no more than a photo."""
    if not medium:
        return 0
    try:
        with opened(medium) as file:
            size = file.seek(0, io.SEEK_END)
            digest = xxh3_64(seed=size)
            for start in (0, size // 2 - _SAMPLED_BYTES // 2, size - _SAMPLED_BYTES):
                file.seek(max(start, 0))
                digest.update(file.read(_SAMPLED_BYTES))
    except Unreadable:
        return 0
    return digest.intdigest()


def _feature_hash(features: Csr, row: int) -> int:
    cells = slice(*features.indptr[row : row + 2])
    data = features.indices[cells].tobytes() + features.values[cells].tobytes()
    return xxh3_64_intdigest(data) if data else 0
