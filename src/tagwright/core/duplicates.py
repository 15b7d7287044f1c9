"""Finds exact duplicates among posts, by a hash of their content. See also `features.near_duplicates`."""

import io
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from xxhash import xxh3_64, xxh3_64_intdigest

from tagwright.arrays import Hashes
from tagwright.core.media import MediaFile, UnreadableError, open_media
from tagwright.core.parts import split_posts
from tagwright.core.posts import MEDIA_FIELDS, TRANSCRIPT, VECTOR, Posts
from tagwright.core.runtime import Runtime
from tagwright.kernels.sparse import Csr

Keys = Sequence[Hashable]
"""A key for each post, which its duplicates share. A key that is 0 or empty matches no other."""

CONTENT_HASH = "content hash"
"""The column that keeps `content_hashes` with the posts, so that they are computed only once."""

_MEDIA_HASH = "media hash"
_SAMPLE_BYTES = 1 << 16


def content_hashes(posts: Posts) -> Hashes:
    """Hash each post's content, so that exact duplicates get the same number in any file and any process.

    The content is the ready features, or else the title and text (whatever their case and spacing) and the
    bytes of the media. Many users may tag one item, so a post with an item is also told apart by that item
    and its user. Ids, times, tags and transcripts do not count.

    Returns:
        (posts,). A 64-bit hash for each post, or 0 for a post with no content, which duplicates nothing.
    """
    if posts.has(CONTENT_HASH):
        return np.asarray(posts.columns[CONTENT_HASH], np.uint64)
    if posts.features is None:
        return _hash_posts(posts.with_column(_MEDIA_HASH, media_hashes(posts)))
    return np.fromiter(
        (_hash_features(posts.features, row) for row in range(len(posts))), np.uint64, len(posts)
    )


def add_content_hashes(posts: Posts, runtime: Runtime) -> Posts:
    """Return the posts with the column `CONTENT_HASH`. Texts on a cluster are hashed there."""
    if posts.has(CONTENT_HASH) or posts.features is not None:
        return posts
    with_media = posts.with_column(_MEDIA_HASH, media_hashes(posts))
    # The job holds the interpreter lock, so more threads would only wait for it.
    parts = split_posts(with_media, replace(runtime, threads=1), ("user", "item", TRANSCRIPT, _MEDIA_HASH))
    return posts.with_column(CONTENT_HASH, np.concatenate(list(parts.map(_hash_posts))))


def media_hashes(posts: Posts) -> Hashes:
    """Hash each post's media by their bytes, whatever their names. A post with none gets 0.

    A vector counts only if it is all that a post has, since two embeddings of one text seldom agree exactly.
    """
    hashes, hash_file = np.zeros(len(posts), np.uint64), cache(_hash_file)
    for field in filter(posts.has, MEDIA_FIELDS):
        hashes += np.fromiter(map(hash_file, posts.media(field)), np.uint64, len(posts))
    if posts.has(VECTOR):
        columns = map(posts.strings, (VECTOR, "item", "title", "text"))
        for row, (vector, *content) in enumerate(zip(*columns, strict=True)):
            if vector and not (hashes[row] or any(content)):
                hashes[row] = xxh3_64_intdigest(vector.encode())
    return hashes


def content_keys(posts: Posts) -> Keys:
    """Return `content_hashes` as the list that `group_duplicates` and `find_overlap` take."""
    keys: list[int] = content_hashes(posts).tolist()
    return keys


def describe_content(posts: Posts) -> str:
    """Name what `content_hashes` compares for these posts, for use in a message."""
    if posts.features is not None:
        return "features"
    if not any(posts.strings("item")):
        return "content" if posts.has_media() or any(posts.strings(VECTOR)) else "text"
    return "user and item" if any(posts.strings("user")) else "item"


def group_duplicates(keys: Keys) -> list[list[int]]:
    """Return the rows of each key that several posts have, the largest group first."""
    rows_by_key = defaultdict(list)
    for row, key in enumerate(keys):
        if key:
            rows_by_key[key].append(row)
    return sorted((rows for rows in rows_by_key.values() if len(rows) > 1), key=len, reverse=True)


def find_overlap(keys: Keys, others: Keys) -> list[tuple[int, int]]:
    """Pair each row whose key is also among `others` with a row of theirs that has it."""
    other_rows = {key: row for row, key in enumerate(others) if key}
    return [(row, other_rows[key]) for row, key in enumerate(keys) if key in other_rows]


def _hash_posts(posts: Posts) -> Hashes:
    texts = map(str.removesuffix, posts.strings("text"), posts.strings(TRANSCRIPT))
    columns = *map(posts.strings, ("user", "item", "title")), texts, posts.columns[_MEDIA_HASH].tolist()
    return np.fromiter(map(_hash_post, *columns), np.uint64, len(posts))


def _hash_post(user: str, item: str, title: str, text: str, media_hash: int) -> int:
    words = f"{title} {text}".casefold().strip()
    if not words.isprintable() or "  " in words:  # No white space is printable but the plain space.
        words = " ".join(words.split())
    if not (words or item or media_hash):
        return 0
    content = f"{user if item else ''}\0{item}\0{media_hash}\0{words}"
    return xxh3_64_intdigest(content.encode("utf-8", "surrogatepass"))


def _hash_file(media: MediaFile) -> int:
    """Hash the file's size, start, middle and end, so that a long film costs no more than a photo."""
    if not media:
        return 0
    try:
        with open_media(media) as file:
            size = file.seek(0, io.SEEK_END)
            digest = xxh3_64(seed=size)
            for start in (0, size // 2 - _SAMPLE_BYTES // 2, size - _SAMPLE_BYTES):
                file.seek(max(start, 0))
                digest.update(file.read(_SAMPLE_BYTES))
    except UnreadableError:
        return 0
    return digest.intdigest()


def _hash_features(features: Csr, row: int) -> int:
    entries = slice(*features.indptr[row : row + 2])
    data = features.indices[entries].tobytes() + features.values[entries].tobytes()
    return xxh3_64_intdigest(data) if data else 0
