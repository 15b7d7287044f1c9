"""Loads a Whisper model and transcribes windows of speech. Importing this module imports PyTorch.

Decoding is greedy, and each window goes through the model alone. So a transcript depends on no seed, batch or
number of threads, and a mistake in one window cannot spread to the next.
"""

import logging
import re
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import torch

from tagwright.arrays import Floats
from tagwright.core.pytorch import get_device, limit_torch_threads
from tagwright.errors import SettingsError
from tagwright.features.encoders.base import shorten_error
from tagwright.features.media.acoustics import SAMPLE_RATE

logger = logging.getLogger(__name__)

_MAX_NO_SPEECH = 0.6
_MIN_CONFIDENCE = -1.0
"""A window counts only if the mean of its tokens' log-probabilities reaches this."""
_BRIEF_SECONDS, _MIN_CONFIDENCE_IF_BRIEF = 3, -0.7
"""What the detector mistakes for speech, such as a sneeze or a bark, is brief."""
_MAX_REPEATS, _MIN_LOOP_TOKENS = 3, 12
"""The same tokens so many times in a row, and so many in all, show that the decoder is in a loop."""
_SOUND_LABELS = re.compile(r"\[[^\]]*\]?|\([^)]*\)?|（[^）]*）?|\*[^*]*\*|[♪♫\ufffd]")
"""What subtitles put for other sounds than speech, as in "[Music]" or "(dog barks)"."""

_loading_lock = threading.Lock()


class Whisper:
    """A loaded Whisper model, which threads may share.

    Args:
        name: Its name on Hugging Face, or its folder.
        device: Where to run it.
        offline: Whether to use only the files that are on this machine already.
    """

    def __init__(self, name: str, device: torch.device, offline: bool) -> None:
        from transformers import AutoConfig, WhisperForConditionalGeneration, WhisperProcessor
        from transformers.utils.logging import disable_progress_bar

        disable_progress_bar()
        options = {"local_files_only": offline, "trust_remote_code": False}
        if (kind := AutoConfig.from_pretrained(name, **options).model_type) != "whisper":
            raise ValueError(f"it is a {kind} model")
        if not offline:
            logger.warning(f"Downloading {name} from Hugging Face, which is needed only once.")
        self._processor = WhisperProcessor.from_pretrained(name, **options)
        model = WhisperForConditionalGeneration.from_pretrained(
            name, dtype=torch.float32, use_safetensors=True, **options
        )
        self._model, self._device = model.eval().to(device), device
        config = model.generation_config
        self._start, self._end = config.decoder_start_token_id, self._processor.tokenizer.eos_token_id
        self._no_timestamps = config.no_timestamps_token_id
        self._no_speech = self._no_timestamps - 1
        # A model for English alone has neither languages nor tasks.
        self._languages = sorted(config.lang_to_id.values()) if config.is_multilingual else []
        self._task = config.task_to_id["transcribe"] if config.is_multilingual else None

    def transcribe(self, samples: Floats) -> str:
        """Return the words of up to 30 seconds of sound in their own language, or "" if they are in doubt."""
        with limit_torch_threads(1), torch.inference_mode():
            features = self._processor.feature_extractor(
                samples, sampling_rate=SAMPLE_RATE, return_tensors="pt"
            ).input_features
            tokens, confidence = self._decode(self._model.model.encoder(features.to(self._device)))
        is_brief = len(samples) < _BRIEF_SECONDS * SAMPLE_RATE
        if confidence < (_MIN_CONFIDENCE_IF_BRIEF if is_brief else _MIN_CONFIDENCE):
            return ""
        return clean_transcript(self._processor.tokenizer.decode(tokens, clean_up_tokenization_spaces=False))

    def _decode(self, encoded: Any) -> tuple[list[int], float]:
        """Choose the likeliest token again and again. Return the tokens and their mean log-probability.

        The library's `generate` is no use here. It retries with random samples, and bars the labels of
        other sounds, so that the model must make up words for them.
        """
        past = None

        def feed(*tokens: int) -> torch.Tensor:
            nonlocal past
            token_ids = torch.tensor([tokens], device=self._device)
            output = self._model(
                encoder_outputs=encoded, decoder_input_ids=token_ids, cache=past, use_cache=True
            )
            past = output.cache
            logits: torch.Tensor = output.logits[0, -1]
            return logits

        logits = feed(self._start)
        if logits.softmax(0)[self._no_speech] > _MAX_NO_SPEECH:
            return [], 0
        prompt = [self._no_timestamps]
        if self._task is not None:
            prompt = [self._languages[logits[self._languages].argmax()], self._task, *prompt]
        logits, tokens, total = feed(*prompt), list[int](), 0.0
        for _ in range(self._model.config.max_target_positions - len(prompt) - 1):
            # All the special tokens come after the one that ends the text.
            log_probability, token = logits[: self._end + 1].log_softmax(0).max(0)
            if token == self._end:
                break
            tokens.append(int(token))
            total += float(log_probability)
            if n_looped := count_looped_tokens(tokens):
                del tokens[-n_looped:]  # What came before the loop is kept.
                break
            logits = feed(tokens[-1])
        return tokens, total / max(len(tokens), 1)


def clean_transcript(text: str) -> str:
    """Remove the labels of other sounds than speech, and return "" if no word is left."""
    text = " ".join(_SOUND_LABELS.sub(" ", text).split())
    return text if any(map(str.isalnum, text)) else ""


def count_looped_tokens(tokens: list[int]) -> int:
    """Return how many tokens at the end only repeat those before them, or 0 unless that is a loop."""
    for period in range(1, len(tokens) // _MAX_REPEATS + 1):
        n_repeats = max(_MAX_REPEATS, -(-_MIN_LOOP_TOKENS // period))
        if tokens[-n_repeats * period :] == tokens[-period:] * n_repeats:
            return (n_repeats - 1) * period
    return 0


def load_whisper(name: str, device: str) -> Whisper:
    """Return a Whisper model, which is read from its files only once.

    Raises:
        SettingsError: If it cannot be found, or is another kind of model.
    """
    with _loading_lock:
        return _read_whisper(name, get_device(device))


@cache
def _read_whisper(name: str, device: torch.device) -> Whisper:
    is_folder = Path(name).is_dir()
    if not is_folder:
        with suppress(Exception):  # A machine that has the files need not wait for the hub.
            return Whisper(name, device, offline=True)
    try:
        return Whisper(name, device, offline=is_folder)
    except Exception as error:  # Several libraries read its files, each with errors of its own.
        raise SettingsError(
            f"cannot transcribe with {name} ({shorten_error(error)}); train with --set speech_model= and "
            "a Whisper model's folder or its full name on Hugging Face, or with nothing there for no speech"
        ) from None
