"""Decodes clips and sound with FFmpeg: some frames or seconds from all through a file, or all its sound.

FFmpeg gets an open file with no name, and may open nothing else. So a file cannot make it read another file
or fetch a URL.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any, BinaryIO, NoReturn

import av
import numpy as np
from PIL import Image

from tagwright.arrays import Floats
from tagwright.core.media import N_SEGMENTS, MediaFile, UnreadableError, open_media

MAX_HOURS = 4
MAX_FRAME_PIXELS = 36_000_000
"""This is enough for 8K."""

_EXCERPT_SECONDS = 8
_MIN_SEEK_SECONDS = 3
"""Over a shorter distance, decoding on is cheaper than seeking."""
_MAX_SKIPPED_FRAMES = 300
"""This bounds the work on the way to a wanted frame, where key frames are far apart."""
_FFMPEG_OPTIONS = {
    # These leave out playlists, concatenations and picture sequences, whose purpose is to name other files.
    "format_whitelist": "aac,aiff,amr,asf,avi,caf,flac,flv,gif,matroska,mov,mp3,mpeg,mpegts,ogg,w64,wav",
    "protocol_whitelist": "none",
    "max_pixels": str(MAX_FRAME_PIXELS),
}


def read_frames(media: MediaFile, side: int) -> list[Image.Image] | None:
    """Decode one upright frame from each of a clip's `N_SEGMENTS`, squeezed to `side` by `side` pixels.

    The last is repeated if the file is cut short. Return None if it has only sound.

    Raises:
        UnreadableError: If the file is missing, damaged, too large or in an unknown format.
    """
    with _open_stream(media, "video") as stream:
        if not stream:
            return None
        pictures = [
            frame.to_image(width=side, height=side, interpolation="BILINEAR").rotate(frame.rotation)
            for frame in _sample_frames(stream)
        ]
    if not pictures:
        raise UnreadableError("has no frame that can be decoded")
    return pictures + pictures[-1:] * (N_SEGMENTS - len(pictures))


def read_sound(media: MediaFile, rate: int) -> Floats | None:
    """Decode all of a short sound, or the start of each segment of a long one.

    Return one channel of `rate` samples a second, or None if the file has no sound.

    Raises:
        UnreadableError: If the file is missing, damaged, too long or in an unknown format.
    """
    with _open_stream(media, "audio") as stream:
        if not stream:
            return None
        if stream.seconds <= N_SEGMENTS * _EXCERPT_SECONDS:
            samples = _read_samples(stream.decode(), N_SEGMENTS * _EXCERPT_SECONDS, rate)
        else:
            starts = np.arange(N_SEGMENTS) * stream.seconds / N_SEGMENTS
            excerpts = [_read_samples(stream.decode(start), _EXCERPT_SECONDS, rate) for start in starts]
            samples = np.concatenate(excerpts)
    if not len(samples):
        raise UnreadableError("has no sound that can be decoded")
    return np.nan_to_num(samples).clip(-4, 4)


def measure_sound(media: MediaFile) -> float:
    """Return the length of a file's sound in seconds, or 0 if it has none. It raises as `read_sound` does."""
    with _open_stream(media, "audio") as stream:
        return stream.seconds if stream else 0


def stream_sound(media: MediaFile, rate: int, block_size: int, max_seconds: int | None) -> Iterator[Floats]:
    """Decode a sound from its start, in one channel, and yield it in blocks of about `block_size` samples.

    Damaged parts are passed over. It raises as `read_sound` does.
    """
    n_left = rate * (max_seconds or 3600 * MAX_HOURS)  # A file may be longer than it says.
    parts, n_buffered = list[Floats](), 0
    with _open_stream(media, "audio") as stream, suppress(av.FFmpegError):
        for frame in _resample(stream.decode_undamaged(), rate) if stream else ():
            parts.append(part := np.nan_to_num(frame.to_ndarray().mean(0)[:n_left]).clip(-1, 1))
            n_buffered += len(part)
            if not (n_left := n_left - len(part)):
                break
            if n_buffered >= block_size:
                yield np.concatenate(parts)
                parts, n_buffered = [], 0
    if n_buffered:
        yield np.concatenate(parts)


@dataclass(frozen=True)
class _Stream:
    """One track of an open file, with the time at which it starts and its length, in seconds."""

    container: Any
    track: Any
    start: float
    seconds: float

    def decode(self, seek_seconds: float | None = None) -> Iterator[Any]:
        """Yield frames from the present position, or from the last key frame before a time."""
        if seek_seconds is not None:
            self.container.seek(round((self.start + seek_seconds) / self.track.time_base), stream=self.track)
        yield from self.container.decode(self.track)

    def decode_undamaged(self) -> Iterator[Any]:
        """Yield frames from the present position, and go on after a packet that cannot be decoded."""
        for packet in self.container.demux(self.track):
            with suppress(av.FFmpegError):
                yield from packet.decode()


def _sample_frames(stream: _Stream) -> Iterator[Any]:
    """Yield a frame from each segment, for as long as the file can be decoded."""
    step, frames, frame = stream.seconds / N_SEGMENTS, stream.decode(), None
    for segment in range(N_SEGMENTS):
        # Any frame from a quarter into the segment will do, so that a key frame often does.
        earliest = stream.start + (segment + 0.25) * step
        try:
            if step > _MIN_SEEK_SECONDS:
                frames = stream.decode((segment + 0.75) * step)
            if frame is None or (frame.time or 0) < earliest:
                frame = _skip_to(frames, earliest) or frame
        except av.FFmpegError:
            return
        if frame:
            yield frame


def _skip_to(frames: Iterator[Any], time: float) -> Any:
    """Return the first frame at or after a time, or else the last one that was reached."""
    frame = None
    for frame in islice(frames, _MAX_SKIPPED_FRAMES):
        if frame.time is None or frame.time >= time:
            break
    return frame


def _read_samples(frames: Iterator[Any], seconds: int, rate: int) -> Floats:
    """Return up to `seconds` of sound in one channel, or as much as can be decoded."""
    parts, n_wanted = [np.empty(0, np.float32)], seconds * rate
    with suppress(av.FFmpegError):
        for frame in _resample(frames, rate):
            # FFmpeg's own mix would make the same sound louder in stereo.
            parts.append(frame.to_ndarray().mean(0)[:n_wanted])
            if not (n_wanted := n_wanted - len(parts[-1])):
                break
    return np.concatenate(parts)


def _resample(frames: Iterator[Any], rate: int) -> Iterator[Any]:
    # A recording of a broadcast may change its rate or its channels midway.
    for _, group in groupby(frames, lambda frame: (frame.rate, frame.layout.name, frame.format.name)):
        resampler = av.AudioResampler("fltp", rate=rate)
        for frame in group:
            yield from resampler.resample(frame)
        yield from resampler.resample(None)


@contextmanager
def _open_stream(media: MediaFile, kind: str) -> Iterator[_Stream | None]:
    """Yield a file's first "video" or "audio" track, if it has one. An album's cover is not a video."""
    with open_media(media) as file:
        with _open_container(file) as container:
            cover = av.stream.Disposition.attached_pic
            tracks = [track for track in container.streams if track.type == kind]
            track = next((track for track in tracks if not track.disposition & cover), None)
            if track is None:
                yield None
                return
            index, (start, seconds) = track.index, _measure_track(container, track)
        with _open_container(file) as container:  # Measuring may have read to the end.
            track = container.streams[index]
            track.codec_context.thread_count = 1
            track.codec_context.options = {"max_pixels": _FFMPEG_OPTIONS["max_pixels"]}
            yield _Stream(container, track, start, seconds)


def _measure_track(container: Any, track: Any) -> tuple[float, float]:
    """Return a track's start and length in seconds, after checking it against the limits."""
    codec, max_seconds = track.codec_context, 3600 * MAX_HOURS
    if codec is None:
        raise UnreadableError(f"has {track.type} in a codec that is not known")
    if track.type == "video" and codec.width * codec.height > MAX_FRAME_PIXELS:
        raise UnreadableError(f"has more than {MAX_FRAME_PIXELS // 10**6} megapixels")
    start = float((track.start_time or 0) * track.time_base)
    seconds = float((track.duration or 0) * track.time_base) or (container.duration or 0) / av.time_base
    if seconds <= 0:  # A recording made by a browser does not state its length.
        for packet in container.demux(track):
            seconds = max(seconds, float((packet.pts or 0) * track.time_base) - start)
            if seconds > max_seconds:
                break
    if seconds > max_seconds:
        raise UnreadableError(f"is longer than {MAX_HOURS} hours")
    return start, seconds


def _open_container(file: BinaryIO) -> Any:
    file.seek(0)
    source: Any = _NamelessFile(file)
    try:
        return av.open(source, "r", options=_FFMPEG_OPTIONS, metadata_errors="replace", io_open=_refuse_open)
    except av.FFmpegError:
        raise UnreadableError("is not a clip or a sound in a known format, or is cut short") from None


class _NamelessFile:
    """Hides a file's name, whose suffix FFmpeg would take as a hint, and its folder as home to more files."""

    def __init__(self, file: BinaryIO) -> None:
        self.read, self.tell, self._file = file.read, file.tell, file

    def seek(self, offset: int, whence: int = 0) -> int:
        try:
            return self._file.seek(offset, whence)
        except (OSError, ValueError, OverflowError):  # PyAV would print these, and raise them later.
            return -1


def _refuse_open(*_: Any) -> NoReturn:
    raise UnreadableError("names another file, which is never opened")
