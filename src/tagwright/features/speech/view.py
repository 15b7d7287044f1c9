"""The view that adds what is said in a post's recording to its text, before the other views read that."""

import logging
from dataclasses import dataclass
from typing import Annotated, Self

from tagwright.arrays import Stored
from tagwright.core.dataset import Dataset
from tagwright.core.extras import has_extra, require_extra
from tagwright.core.media import media_exists
from tagwright.core.posts import RECORDING_FIELDS, TRANSCRIPT, Posts
from tagwright.core.runtime import Runtime
from tagwright.core.strings import Strings
from tagwright.errors import SettingsError
from tagwright.features.base import View, ViewFeatures, ViewSpec, register_view

logger = logging.getLogger(__name__)

DEFAULT_SPEECH_MODEL = "openai/whisper-base"


@register_view
@dataclass(frozen=True)
class SpeechView(View):
    """Names the Whisper model for `transcribe_posts`. It has no features of its own.

    A model has this view if it can make use of words: it has learnt from text, or from a vocabulary alone.
    """

    provides = ()
    prefix = "speech"

    model: Annotated[Strings, Stored("model")]

    @classmethod
    def fit(cls, dataset: Dataset, spec: ViewSpec, runtime: Runtime) -> tuple[Self, ViewFeatures] | None:
        if not spec.speech_model or (len(dataset) and not dataset.posts.has_text()):
            return None
        if spec.speech_model != DEFAULT_SPEECH_MODEL:  # A wrong name must not wait for the first recording.
            _require_libraries()
            from tagwright.features.speech.whisper import load_whisper

            load_whisper(spec.speech_model, runtime.device)
        return cls(Strings.build([spec.speech_model])), {}

    def transform(self, posts: Posts, earlier: ViewFeatures, runtime: Runtime) -> ViewFeatures:
        return {}


def transcribe_posts(posts: Posts, model: str, reads_recordings: bool, runtime: Runtime) -> Posts:
    """Add what is said in each post's audio, or else in its video, to its text. This is done only once.

    Args:
        posts: Any posts. Those without a recording cost nothing.
        model: The Whisper model's name on Hugging Face, or its folder.
        reads_recordings: Whether another view reads the same files, and so reports any problem with them.
        runtime: How to run the work.

    Raises:
        DataError: If a file cannot be read and `runtime.fail_on_unreadable` is set.
        SettingsError: If Whisper cannot be had, and the posts give the model nothing else to go by.
    """
    if posts.has(TRANSCRIPT) or not any(map(posts.has, RECORDING_FIELDS)):
        return posts
    if not (files := list(filter(None, posts.recordings()))):
        return posts
    if reads_recordings and not has_extra("media"):
        return posts
    is_optional = reads_recordings or posts.has_text()
    if is_optional and not any(map(media_exists, files)):  # Texts often come with their clips' URLs.
        if runtime.fail_on_unreadable and not reads_recordings:
            logger.warning(f"Speech is left out: {files[0]!s} is not a file.")
        return posts.with_transcripts([""] * len(posts))
    try:
        _require_libraries()
        from tagwright.features.speech.transcripts import find_transcripts

        transcripts = find_transcripts(posts, model, reads_recordings, runtime)
    except SettingsError as error:
        if not is_optional:
            raise
        logger.warning(f"Speech is left out: {error}.")
        transcripts = [""] * len(posts)
    return posts.with_transcripts(transcripts)


def _require_libraries() -> None:
    require_extra("media", "transcribing speech", "PIL", "av", "silero_vad", "torch", "transformers")
