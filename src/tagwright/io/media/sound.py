"""Sound at any rate and in any number of channels, as one channel at a given rate."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

import av
import numpy as np

from tagwright.arrays import Floats
from tagwright.core.media import N_SEGMENTS, MediaFile, UnreadableError
from tagwright.io.media.streams import stream_of

_EXCERPT = 8
"""The most seconds that are heard of a segment."""


def read_sound(medium: MediaFile, rate: int) -> Floats | None:
    """All of a short one, and else the start of each segment. None for a silent film."""
    with stream_of(medium, "audio") as stream:
        if not stream:
            return None
        if stream.seconds <= N_SEGMENTS * _EXCERPT:
            samples = _heard(stream.frames(), N_SEGMENTS * _EXCERPT, rate)
        else:
            starts = np.arange(N_SEGMENTS) * stream.seconds / N_SEGMENTS
            samples = np.concatenate([_heard(stream.frames(start), _EXCERPT, rate) for start in starts])
    if not len(samples):
        raise UnreadableError("has no sound that can be decoded")
    return np.nan_to_num(samples).clip(-4, 4)


def _heard(frames: Iterator[Any], seconds: int, rate: int) -> Floats:
    """As much as can be decoded."""
    parts, wanted = [np.empty(0, np.float32)], seconds * rate
    with suppress(av.FFmpegError):
        for part in _resampled(frames, rate):
            parts.append(part[:wanted])
            if (wanted := wanted - len(part)) <= 0:
                break
    return np.concatenate(parts)


def _resampled(frames: Iterator[Any], rate: int) -> Iterator[Floats]:
    """A recording of a broadcast may change its rate or its channels midway."""
    for _, alike in groupby(frames, lambda frame: (frame.rate, frame.layout.name, frame.format.name)):
        resampler = av.AudioResampler("fltp", rate=rate)
        for frame in alike:
            yield from map(_one_channel, resampler.resample(frame))
        yield from map(_one_channel, resampler.resample(None))


def _one_channel(frame: Any) -> Floats:
    """FFmpeg's own mix would make the same sound louder in stereo."""
    samples: Floats = frame.to_ndarray().mean(0)
    return samples
