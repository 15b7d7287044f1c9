"""Decodes media files and extracts their features. Importing this module imports the decoders.

A job decodes and encodes one file, so only as many are in memory as there are threads. Features are cached by
the file's contents, never by its name.
"""

import threading
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tagwright.arrays import Array
from tagwright.core.cache import DiskCache
from tagwright.core.media import MediaFile, SkippedFiles, UnreadableError, hash_media
from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime, encode_with_eta
from tagwright.errors import DataError
from tagwright.features.media.acoustics import SAMPLE_RATE, extract_sound_features
from tagwright.features.media.base import (
    COLOURS,
    CROPS,
    PICTURE,
    SOUND,
    ArrayStore,
    MediaFeatures,
    feature_shape,
)
from tagwright.features.media.pictures import COLOUR_SIDE, CROP_SIDE, extract_colours, extract_crops
from tagwright.io.media.pictures import read_picture
from tagwright.io.media.recordings import read_frames, read_sound

if TYPE_CHECKING:
    from tagwright.features.media.vision import VisionModel

_CACHE_VERSION = 1
"""Raise this whenever a change gives a file other features."""
_MAX_RECENT = 16

# The latest features stay in memory, because an explanation, or a page whose user types on, asks about one
# file many times.
_recent: dict[tuple[str, str], Array] = {}
_recent_lock = threading.Lock()

_FieldAndFile = tuple[str, MediaFile]


class Modality(NamedTuple):
    """How one view turns a file into features.

    Attributes:
        noun: What the files are called on the progress bar.
        extract: Returns a file's features, or None if it lacks this modality, as a silent film lacks sound.
        shape: The shape of those features.
        dtype: The type in which they are kept.
        namespace: Names all that decides the features besides the file, or is "" if they are not cached.
    """

    noun: str
    extract: Callable[[MediaFile], Array | None]
    shape: tuple[int, ...]
    dtype: Any = np.float16
    namespace: str = ""


def extract_features(
    modality: Modality, posts: Posts, fields: tuple[str, ...], skipped: SkippedFiles, runtime: Runtime
) -> MediaFeatures:
    """Extract one modality's features from the posts' files, in parallel and once for each file.

    A post gives the first of the `fields` that it has. Files that cannot be read are added to `skipped`.

    Raises:
        DataError: If a file cannot be read and `runtime.fail_on_unreadable` is set.
    """
    post_files = [
        next(((field, media) for field, media in zip(fields, values, strict=True) if media), None)
        for values in zip(*map(posts.media, fields), strict=True)
    ]
    first_rows: dict[_FieldAndFile, int] = {}
    for row, file in enumerate(post_files):
        if file:
            first_rows.setdefault(file, row)
    use_cache = bool(modality.namespace) and runtime.use_cache and len(first_rows) > 1
    cache = DiskCache(modality.namespace, enabled=use_cache)
    store = ArrayStore(modality.shape, modality.dtype)
    keys: dict[MediaFile, str] = {}
    slots: dict[MediaFile, int] = {}

    def look_up(media: MediaFile) -> None:
        keys[media] = key = hash_media(media) if modality.namespace else ""
        if (recent := _recent.get((modality.namespace, key))) is not None:
            slots[media] = store.add(recent)
        elif (cached := cache.get(key)) is not None:
            slots[media] = store.add(np.frombuffer(cached, modality.dtype))

    def extract(media: MediaFile) -> None:
        if (features := modality.extract(media)) is not None:
            slots[media] = store.add(features := features.astype(modality.dtype))
            if key := keys[media]:
                cache.set(key, features.tobytes())
                _remember((modality.namespace, key), features)

    def run_or_skip(step: Callable[[MediaFile], None], file: _FieldAndFile) -> None:
        field, media = file
        try:
            step(media)
        except UnreadableError as problem:
            unnamed = f"the {field}" + f" of post {first_rows[file] + 1}" * (len(posts) > 1)
            name = media if isinstance(media, str) else unnamed
            if runtime.fail_on_unreadable:
                raise DataError(f"{name} {problem}; give another file, or leave it out") from None
            skipped.add(name, problem)

    files = list(first_rows)
    runtime.map(partial(run_or_skip, look_up), files, f"Finding {modality.noun}" if len(files) > 1 else None)
    missing = [(field, media) for field, media in files if media in keys and media not in slots]
    encode_with_eta(
        partial(run_or_skip, extract), missing, runtime, modality.noun, len(missing), cache.is_writable
    )
    post_slots = [slots.get(file[1], -1) if file else -1 for file in post_files]
    return MediaFeatures(store, np.array(post_slots, np.int64))


def vision_modality(name: str, model: "VisionModel") -> Modality:
    """Return the modality of one of the `VISION_VIEWS`."""

    def encode_picture(media: MediaFile) -> Array:
        vectors: Array = model.encode([read_picture(media, model.side)])[0]
        return vectors

    def encode_frames(media: MediaFile) -> Array | None:
        frames = read_frames(media, model.side)
        return model.encode(frames) if frames else None

    noun, extract = ("pictures", encode_picture) if name == PICTURE else ("clips", encode_frames)
    namespace = f"{name} {_CACHE_VERSION} {model.fingerprint}"
    return Modality(noun, extract, feature_shape(name, model.dimensions), namespace=namespace)


def _extract_sound(media: MediaFile) -> Array | None:
    samples = read_sound(media, SAMPLE_RATE)
    return None if samples is None else extract_sound_features(samples)


def _extract_crops(media: MediaFile) -> Array:
    return extract_crops(read_picture(media, 2 * CROP_SIDE))


def _extract_colours(media: MediaFile) -> Array:
    return extract_colours(np.asarray(read_picture(media, COLOUR_SIDE).resize((COLOUR_SIDE, COLOUR_SIDE))))


MODALITIES = {
    SOUND: Modality("sounds", _extract_sound, feature_shape(SOUND), namespace=f"{SOUND} {_CACHE_VERSION}"),
    CROPS: Modality("pictures", _extract_crops, feature_shape(CROPS), np.uint8),
    COLOURS: Modality(
        "pictures", _extract_colours, feature_shape(COLOURS), namespace=f"{COLOURS} {_CACHE_VERSION}"
    ),
}
"""The modalities that need no encoder."""


def _remember(key: tuple[str, str], features: Array) -> None:
    with _recent_lock:
        _recent[key] = features
        if len(_recent) > _MAX_RECENT:
            del _recent[next(iter(_recent))]
