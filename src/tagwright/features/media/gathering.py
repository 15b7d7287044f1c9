"""Decoding many files, in parallel and each once, into a view."""

import threading
from collections.abc import Callable
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from tagwright.arrays import Array
from tagwright.core.media import MediaFile, SkippedFiles, UnreadableError, hash_media
from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime, encode_with_eta
from tagwright.errors import DataError
from tagwright.features.encoders.cache import VectorCache
from tagwright.features.media.records import Records, Spool

_MOST_RECENT = 16


class Sense(NamedTuple):
    what: str
    """The files, as the user is told of them."""
    extract: Callable[[MediaFile], Array | None]
    """None where a whole file lacks what it looks for, as a silent film does."""
    shape: tuple[int, ...]
    dtype: Any = np.float16
    cache: str = ""
    """Names all that decides a record, beside the file. Empty where records are not worth keeping."""


def gather(
    sense: Sense, posts: Posts, fields: tuple[str, ...], faults: SkippedFiles, runtime: Runtime
) -> Records:
    """Of the first of the `fields` that each post has."""
    chosen = [
        next(((field, medium) for field, medium in zip(fields, own, strict=True) if medium), None)
        for own in zip(*map(posts.media, fields), strict=True)
    ]
    first = {each: row for row, each in reversed(list(enumerate(chosen))) if each}
    spool, places, keys = Spool(sense.shape, sense.dtype), {}, {}

    def guarded(step: Callable[[MediaFile], None]) -> Callable[[tuple[str, MediaFile]], None]:
        def run(file: tuple[str, MediaFile]) -> None:
            field, medium = file
            try:
                step(medium)
            except UnreadableError as problem:
                given = f"the {field}" + f" of post {first[file] + 1}" * (len(posts) > 1)
                name = medium if isinstance(medium, str) else given
                if runtime.fail_on_unreadable:
                    raise DataError(f"{name} {problem}; give another file, or leave it out") from None
                faults.note(name, problem)

        return run

    def recall(medium: MediaFile) -> None:
        keys[medium] = key = hash_media(medium).encode() if sense.cache else b""
        if key and (found := _recent.get((sense.cache, key), cache.find(key))) is not None:
            places[medium] = spool.add(found)

    def extract(medium: MediaFile) -> None:
        if (record := sense.extract(medium)) is not None:
            places[medium] = spool.add(record := record.astype(sense.dtype))
            if key := keys[medium]:
                cache.keep([key], record[None])
                _remember((sense.cache, key), record)

    with closing(
        VectorCache(sense.cache, bool(sense.cache) and runtime.use_cache and len(first) > 1)
    ) as cache:
        files = list(reversed(first))
        runtime.map(guarded(recall), files, f"Finding {sense.what}" if len(files) > 1 else None)
        missing = [file for file in files if file[1] in keys and file[1] not in places]
        encode_with_eta(guarded(extract), missing, runtime, sense.what, len(missing), cache.works())
    if runtime.media_read is not None:
        runtime.media_read.update(places)
    return Records(spool, np.array([places.get(each[1], -1) if each else -1 for each in chosen], np.int64))


# An explanation, and a page whose user types on, ask about one file many times.
_recent: dict[tuple[str, bytes], Array] = {}
_lock = threading.Lock()


def _remember(key: tuple[str, bytes], record: Array) -> None:
    with _lock:
        _recent[key] = record
        if len(_recent) > _MOST_RECENT:
            del _recent[next(iter(_recent))]
