"""Which posts are the same post."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from xxhash import xxh3_128_digest

from tagwright.data.media.files import Medium, is_there
from tagwright.data.posts import MEDIA_FIELDS, Posts
from tagwright.kernels.sparse import Csr

Keys = Sequence[Hashable]
"""One for each post. An empty key is like no other."""


def content_keys(posts: Posts) -> Keys:
    """Many users may tag one item, so a post with an item is told by that and its user, not by its text."""
    if posts.features is not None:
        return [_feature_key(posts.features, row) for row in range(len(posts))]
    columns = map(posts.strings, ("user", "item", "title", "text", *MEDIA_FIELDS))
    return [
        (user, item) if item else _with_files(_text_key(title, text), media)
        for user, item, title, text, *media in zip(*columns, strict=True)
    ]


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


def _with_files(text: bytes, media: Sequence[Medium]) -> Hashable:
    """Many posts of a site may have one stock picture. An address is never evidence, so it is no content."""
    files = [medium for medium in media if medium and is_there(medium)]
    return (text, *files) if files else text


def _text_key(title: str, text: str) -> bytes:
    words = " ".join(f"{title} {text}".casefold().split())
    return xxh3_128_digest(words.encode("utf-8", "surrogatepass")) if words else b""


def _feature_key(features: Csr, row: int) -> bytes:
    cells = slice(*features.indptr[row : row + 2])
    data = features.indices[cells].tobytes() + features.values[cells].tobytes()
    return xxh3_128_digest(data) if data else b""
