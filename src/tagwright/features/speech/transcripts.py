"""Transcribes the posts' recordings, and caches each transcript by the file's contents.

Importing this module imports the decoders. PyTorch waits until there is a file that the cache lacks.
"""

import logging
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from tagwright.core.cache import DiskCache, make_key
from tagwright.core.media import MediaFile, SkippedFiles, UnreadableError, hash_media, stat_media
from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.errors import DataError
from tagwright.features.media.acoustics import SAMPLE_RATE
from tagwright.io.media.recordings import measure_sound, stream_sound

logger = logging.getLogger(__name__)

_CACHE_VERSION = 1
"""Raise this whenever a change gives a file another transcript."""
_BLOCK_SIZE = 300 * SAMPLE_RATE
"""So much of a recording is in memory at once."""
_MIN_ANNOUNCED_MINUTES = 5
_MAX_RECENT = 16

# A service has no disk cache, and a page whose user types on sends it one file many times.
_recent: dict[str, str] = {}
_recent_lock = threading.Lock()


def find_transcripts(posts: Posts, model: str, reads_recordings: bool, runtime: Runtime) -> list[str]:
    """Return each post's transcript, or "" if it has none. The arguments are as in `transcribe_posts`."""
    files = posts.recordings()
    rows = {media: row for row, media in enumerate(files) if media}
    cache, skipped = DiskCache("transcripts", enabled=runtime.use_cache), SkippedFiles()
    recipe = _CACHE_VERSION, _identify_model(model), runtime.max_speech_seconds
    transcripts: dict[MediaFile, str] = {}
    keys: dict[MediaFile, str] = {}
    seconds: dict[MediaFile, float] = {}

    def look_up(media: MediaFile) -> None:
        keys[media] = key = make_key(recipe, hash_media(media))
        if (recent := _recent.get(key)) is not None:
            transcripts[media] = recent
        elif (cached := cache.get(key)) is not None:
            transcripts[media] = cached.decode()
        elif length := measure_sound(media):
            seconds[media] = min(length, runtime.max_speech_seconds or length)

    def transcribe(media: MediaFile) -> None:
        # Threads that have no file of their own share the windows of the others.
        shared = replace(runtime, threads=max(runtime.threads // len(seconds), 1))
        transcripts[media] = transcript = _transcribe_file(media, model, shared)
        cache.set(keys[media], transcript.encode())
        _remember(keys[media], transcript)

    def run_or_skip(step: Callable[[MediaFile], None], media: MediaFile) -> None:
        try:
            step(media)
        except UnreadableError as problem:
            field = "audio" if posts.media("audio")[rows[media]] else "video"
            unnamed = f"the {field}" + f" of post {rows[media] + 1}" * (len(posts) > 1)
            name = media if isinstance(media, str) else unnamed
            if runtime.fail_on_unreadable:
                raise DataError(f"{name} {problem}; give another file, or leave it out") from None
            if not reads_recordings:
                skipped.add(name, problem)

    runtime.map(partial(run_or_skip, look_up), list(rows))
    if (minutes := sum(seconds.values()) / 60) >= _MIN_ANNOUNCED_MINUTES and runtime.use_cache:
        resumes = " An interrupted run resumes." * (len(seconds) > 1 and cache.is_writable)
        logger.warning(f"Transcribing any speech in {minutes:,.0f} minutes of sound.{resumes}")
    longest_first = sorted(seconds, key=seconds.__getitem__, reverse=True)
    runtime.map(partial(run_or_skip, transcribe), longest_first, "Transcribing" if seconds else None)
    skipped.log_summary("Going on without")
    return [transcripts.get(media, "") for media in files]


def _transcribe_file(media: MediaFile, model: str, runtime: Runtime) -> str:
    from tagwright.features.speech.detection import find_speech
    from tagwright.features.speech.whisper import load_whisper

    windows = find_speech(stream_sound(media, SAMPLE_RATE, _BLOCK_SIZE, runtime.max_speech_seconds))
    texts = runtime.stream(lambda window: load_whisper(model, runtime.device).transcribe(window), windows)
    return " ".join(filter(None, texts))


def _identify_model(model: str) -> object:
    """Return what tells one model from another without loading it: its name, and a folder's weights."""
    return model, [stat_media(str(path)) for path in sorted(Path(model).glob("*.safetensors"))]


def _remember(key: str, transcript: str) -> None:
    with _recent_lock:
        _recent[key] = transcript
        if len(_recent) > _MAX_RECENT:
            del _recent[next(iter(_recent))]
