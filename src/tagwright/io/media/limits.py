"""How much of a file is read, and past what it is refused. docs/media.md states the same figures."""

from tagwright.core.media import UnreadableError

PICTURE_PIXELS = 150_000_000
PICTURE_BYTES = 1_000_000_000
FRAME_PIXELS = 36_000_000
"""8K."""
HOURS = 4
XMP_BYTES = 20_000_000


def too_many_pixels(most: int) -> UnreadableError:
    return UnreadableError(f"has more than {most // 10**6} megapixels")
