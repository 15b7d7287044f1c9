"""The names and shapes of the features of media, and the container that keeps them on disk."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np

from tagwright.arrays import Array, Floats, Mask, Offsets, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.media import N_SEGMENTS
from tagwright.core.posts import VECTOR
from tagwright.features.media.acoustics import N_SOUND_FEATURES
from tagwright.features.media.pictures import CROPS_SHAPE, N_COLOUR_FEATURES
from tagwright.memory import SpillFile

DEFAULT_VISION_ENCODER = "facebook/dinov2-small"
DEFAULT_IMAGE_TEXT_ENCODER = "google/siglip-base-patch16-224"
MAX_PICTURES_FOR_NAMES = 2000
"""With more tagged pictures the tags' names add little, and the quicker vision encoder is the default."""
MAX_TAGS_UNASKED = 5000
"""The most tags that are encoded unless the user asks for it. So many take a core half an hour."""
GRID = 3
"""A picture has this many regions across and down."""

PICTURE = "picture"
"""The vision encoder's vectors of the image: one for the whole, and one for each region."""
FRAMES = "frames"
"""The same vectors for one frame from each segment of the video."""
SOUND = "sound"
"""The acoustic features of the audio, or else of the video's soundtrack."""
CROPS = "crops"
"""The pixels of three small squares of the image."""
COLOURS = "colours"
"""The colour histogram and the colour moments of the image."""
TAG_VECTORS = "tag vectors"
"""The `TagVectors` of an image-text model, which is then the vision encoder too."""

VIEW_FIELDS = {
    PICTURE: ("image",),
    FRAMES: ("video",),
    SOUND: ("audio", "video"),
    CROPS: ("image",),
    COLOURS: ("image",),
}
"""The fields that each view reads. It takes the first of them that a post has."""
OPTIONAL_VIEWS = (*VIEW_FIELDS, VECTOR)
"""The views that are `MediaFeatures`, and that a batch lacks if none of its posts has the field."""
VISION_VIEWS = (PICTURE, FRAMES)
"""The views that need the vision encoder. A model that has learnt from one can answer from the other."""
VISION_FIELDS = ("image", "video")

_CHUNK_BYTES = 1 << 23


def feature_shape(view: str, vision_dimensions: int = 0) -> tuple[int, ...]:
    """Return the shape of one post's features in a view, given the size of the vision encoder's vectors."""
    picture = (1 + GRID * GRID, vision_dimensions)
    shapes = {
        PICTURE: picture,
        FRAMES: (N_SEGMENTS, *picture),
        SOUND: (N_SOUND_FEATURES,),
        CROPS: CROPS_SHAPE,
        COLOURS: (N_COLOUR_FEATURES,),
    }
    return shapes[view]


def has_readable_media(dataset: Dataset) -> Mask:
    """Return, for each post, whether any of the dataset's views got features from its media or vector."""
    found = np.zeros(len(dataset), np.bool_)
    for name in dataset.views.keys() & OPTIONAL_VIEWS:
        found |= dataset.views[name].present
    return found


class TagVectors(NamedTuple):
    """What an image-text model makes of the tags' names. It is the same for any posts."""

    vectors: Annotated[Floats, Stored("vectors")]
    """(dimensions, tags). A picture's unit vector times these is each tag's logit, less an empty name's."""
    surprisals: Annotated[Floats, Stored("surprisals")]
    """(tags,). How rare each name is in the language, as roughly minus the log of its frequency."""

    def take(self, rows: Any) -> "TagVectors":
        return self

    def slice(self, rows: range) -> "TagVectors":
        return self


class ArrayStore:
    """Arrays of one shape and type in a temporary file, each in a numbered slot."""

    def __init__(self, shape: tuple[int, ...], dtype: Any, contents: bytes = b"") -> None:
        self.shape, self.dtype = shape, np.dtype(dtype)
        self.slot_bytes: int = math.prod(shape) * self.dtype.itemsize
        self._file = SpillFile()
        self._file.append(contents)

    def __reduce__(self) -> tuple[Any, ...]:
        """Send the arrays themselves to another process, which cannot open the file."""
        return ArrayStore, (self.shape, self.dtype, self._file.read(0, self._file.n_bytes))

    def add(self, array: Array) -> int:
        """Store an array, and return its slot."""
        return self._file.append(array.astype(self.dtype, copy=False).tobytes()) // self.slot_bytes

    def read(self, slots: Offsets) -> Array:
        """Return (slots, *shape), with zeros for the slot -1."""
        arrays = np.zeros((len(slots), *self.shape), self.dtype)
        for row in np.flatnonzero(slots >= 0).tolist():
            self._file.read_into(arrays[row], int(slots[row]) * self.slot_bytes)
        return arrays


@dataclass(frozen=True)
class MediaFeatures:
    """One view of some posts' media: an array of a fixed shape for each post that has a readable file.

    Attributes:
        store: The arrays. Posts with the same file share one.
        slots: (posts,). Each post's slot in the store, or -1 if it has none.
    """

    store: ArrayStore
    slots: Offsets

    @classmethod
    def empty(cls, n_posts: int, shape: tuple[int, ...]) -> "MediaFeatures":
        return cls(ArrayStore(shape, np.float16), np.full(n_posts, -1))

    @property
    def present(self) -> Mask:
        """Whether each post has features."""
        return self.slots >= 0

    def take(self, rows: Any) -> "MediaFeatures":
        return MediaFeatures(self.store, self.slots[np.asarray(rows, np.int64)])

    def slice(self, rows: range) -> "MediaFeatures":
        return MediaFeatures(self.store, self.slots[rows.start : rows.stop])

    def read(self, rows: Offsets) -> Array:
        """Return (rows, *shape), with zeros for a post that has no features."""
        return self.store.read(self.slots[rows])

    def chunks(self) -> Iterator[Array]:
        """Yield the features of all the posts, in one or more chunks of a few megabytes."""
        step = _CHUNK_BYTES // self.store.slot_bytes + 1
        for start in range(0, max(len(self.slots), 1), step):
            yield self.store.read(self.slots[start : start + step])

    def map_chunks(self, function: Callable[[Floats], Floats]) -> Floats:
        """Apply a function to each chunk of (rows, *shape) features, and join its results."""
        return np.concatenate([function(chunk.astype(np.float32)) for chunk in self.chunks()])
