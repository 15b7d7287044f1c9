"""The views of media by name, and the vision encoder."""

from tagwright.core.media import N_SEGMENTS
from tagwright.features.media import acoustics, colours, crops

DEFAULT_ENCODER = "facebook/dinov2-small"
GRID = 3
"""A picture has so many regions across and down."""

PICTURE = "picture"
"""(1 + regions, width): the vision encoder's vectors of the `image`."""
FRAMES = "frames"
"""(segments, 1 + regions, width): the same of the `video`."""
SOUND = "sound"
"""The acoustics of the `audio`, or else of the video's soundtrack."""
CROPS = "crops"
COLOURS = "colours"

FIELDS = {
    PICTURE: ("image",),
    FRAMES: ("video",),
    SOUND: ("audio", "video"),
    CROPS: ("image",),
    COLOURS: ("image",),
}
SEEN = (PICTURE, FRAMES)
"""These need the encoder. A model that has learnt from one can answer from the other."""


def shape_of(view: str, vision_width: int = 0) -> tuple[int, ...]:
    """Of one post's record."""
    seen = (1 + GRID * GRID, vision_width)
    others = {SOUND: (acoustics.WIDTH,), CROPS: crops.SHAPE, COLOURS: (colours.WIDTH,)}
    return {PICTURE: seen, FRAMES: (N_SEGMENTS, *seen), **others}[view]
