"""A stream of a video or sound file, opened so that the file can name no other, and no address."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO, NoReturn

import av

from tagwright.core.media import MediaFile, UnreadableError, open_media
from tagwright.io.media import limits

_OPTIONS = {
    # Without playlists, concatenations and picture sequences, whose purpose is to name other files.
    "format_whitelist": "aac,aiff,amr,asf,avi,caf,flac,flv,gif,matroska,mov,mp3,mpeg,mpegts,ogg,w64,wav",
    "protocol_whitelist": "none",
    "max_pixels": str(limits.FRAME_PIXELS),
}


@dataclass(frozen=True)
class Stream:
    container: Any
    own: Any
    start: float
    seconds: float

    def frames(self, seconds: float | None = None) -> Iterator[Any]:
        """From where it was opened, or from the key frame before so many seconds."""
        if seconds is not None:
            self.container.seek(round((self.start + seconds) / self.own.time_base), stream=self.own)
        yield from self.container.decode(self.own)


@contextmanager
def stream_of(medium: MediaFile, kind: str) -> Iterator[Stream | None]:
    """The first of the `kind`, "video" or "audio", if there is one. An album's cover is no video."""
    with open_media(medium) as file:
        with _container(file) as container:
            cover = av.stream.Disposition.attached_pic
            streams = [each for each in container.streams if each.type == kind]
            own = next((each for each in streams if not each.disposition & cover), None)
            if own is None:
                yield None
                return
            index, span = own.index, _span(container, own)
        with _container(file) as container:  # Again, since finding the span may have read to the end.
            own = container.streams[index]
            own.codec_context.thread_count = 1
            own.codec_context.options = {"max_pixels": _OPTIONS["max_pixels"]}
            yield Stream(container, own, *span)


class _Nameless:
    """FFmpeg would take a name's suffix as a hint, and its folder as the place of further files."""

    def __init__(self, file: BinaryIO) -> None:
        self.read, self.tell, self._file = file.read, file.tell, file

    def seek(self, offset: int, whence: int = 0) -> int:
        try:
            return self._file.seek(offset, whence)
        except (OSError, ValueError, OverflowError):  # PyAV would print these, and raise them later.
            return -1


def _container(file: BinaryIO) -> Any:
    file.seek(0)
    source: Any = _Nameless(file)
    try:
        return av.open(source, "r", options=_OPTIONS, metadata_errors="replace", io_open=_refuse)
    except av.FFmpegError:
        raise UnreadableError("is not a clip or a sound in a known format, or is cut short") from None


def _refuse(*_: Any) -> NoReturn:
    raise UnreadableError("names another file, which is never opened")


def _span(container: Any, stream: Any) -> tuple[float, float]:
    """The start and the length, in seconds."""
    codec, most = stream.codec_context, 3600 * limits.HOURS
    if codec is None:
        raise UnreadableError(f"has {stream.type} in a codec that is not known")
    if stream.type == "video" and codec.width * codec.height > limits.FRAME_PIXELS:
        raise limits.too_many_pixels(limits.FRAME_PIXELS)
    start = float((stream.start_time or 0) * stream.time_base)
    seconds = float((stream.duration or 0) * stream.time_base) or (container.duration or 0) / av.time_base
    if seconds <= 0:  # What a browser records does not say.
        for packet in container.demux(stream):
            seconds = max(seconds, float((packet.pts or 0) * stream.time_base) - start)
            if seconds > most:
                break
    if seconds > most:
        raise UnreadableError(f"is longer than {limits.HOURS} hours")
    return start, seconds
