"""Finds the speech in a sound with Silero's voice activity detector. Importing this module imports PyTorch.

Whisper makes up words for silence and music, so it is given only what the detector takes for speech.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from tagwright.arrays import Floats
from tagwright.core.pytorch import limit_torch_threads
from tagwright.features.media.acoustics import SAMPLE_RATE

with limit_torch_threads(1):  # The import sets PyTorch to one thread, and this sets it back.
    import silero_vad

WINDOW_SECONDS = 30
"""Whisper reads this much at a time, and takes as long for less."""

_MIN_PAUSE_MS = 300
_MARGIN_MS = 200

# A detector has a state, so no two threads may use one at once.
_idle_detectors: list[Any] = []


def find_speech(blocks: Iterable[Floats]) -> Iterator[Floats]:
    """Yield the speech in consecutive blocks of sound, in windows that end at a pause where there is one."""
    window = np.empty(0, np.float32)
    for block in blocks:
        for start, end in _find_utterances(block):
            if len(window) and len(window) + end - start > WINDOW_SECONDS * SAMPLE_RATE:
                yield window
                window = window[:0]
            window = np.concatenate([window, block[start:end]])
    if len(window):
        yield window


def _find_utterances(samples: Floats) -> list[tuple[int, int]]:
    with _borrow_detector() as detector, limit_torch_threads(1):
        spans = silero_vad.get_speech_timestamps(
            torch.from_numpy(samples),
            detector,
            max_speech_duration_s=WINDOW_SECONDS,
            min_silence_duration_ms=_MIN_PAUSE_MS,
            speech_pad_ms=_MARGIN_MS,
        )
    return [(span["start"], span["end"]) for span in spans]


@contextmanager
def _borrow_detector() -> Iterator[Any]:
    try:
        detector = _idle_detectors.pop()
    except IndexError:
        detector = silero_vad.load_silero_vad()
    yield detector
    _idle_detectors.append(detector)
