"""A few frames, from all through a clip."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import av
from PIL import Image

from tagwright.core.media import N_SEGMENTS, MediaFile, UnreadableError
from tagwright.io.media.streams import Stream, stream_of

_SECONDS_WORTH_SEEKING = 3
_MOST_PASSED = 300
"""Frames on the way to one that is wanted. It bounds the work where key frames are far apart."""


def read_frames(medium: MediaFile, side: int) -> list[Image.Image] | None:
    """Upright squares, one from each segment. None for a file with sound alone."""
    with stream_of(medium, "video") as stream:
        if not stream:
            return None
        frames = [_square(frame, side) for frame in _chosen(stream)]
    if not frames:
        raise UnreadableError("has no frame that can be decoded")
    return frames + frames[-1:] * (N_SEGMENTS - len(frames))


def _chosen(stream: Stream) -> Iterator[Any]:
    """Fewer where the file is cut short."""
    step, frames, frame = stream.seconds / N_SEGMENTS, stream.frames(), None
    for segment in range(N_SEGMENTS):
        # Any frame from a quarter into the segment will do, so that a key frame often does.
        earliest = stream.start + (segment + 0.25) * step
        try:
            if step > _SECONDS_WORTH_SEEKING:
                frames = stream.frames((segment + 0.75) * step)
            if frame is None or (frame.time or 0) < earliest:
                frame = _first_from(frames, earliest) or frame
        except av.FFmpegError:
            return
        if frame:
            yield frame


def _first_from(frames: Iterator[Any], time: float) -> Any:
    frame = None
    for frame in islice(frames, _MOST_PASSED):
        if frame.time is None or frame.time >= time:
            break
    return frame


def _square(frame: Any, side: int) -> Image.Image:
    picture: Image.Image = frame.to_image(width=side, height=side, interpolation="BILINEAR")
    return picture.rotate(frame.rotation)
