import numpy as np
import torch

from benchmarks.speech import make_music, make_noise, make_silence
from tagwright.features.speech import detection


def test_silence_noise_and_music_hold_no_speech():
    n_threads = torch.get_num_threads()
    sounds = [make(1)[:32_000].astype(np.float32) for make in (make_silence, make_noise, make_music)]
    assert not list(detection.find_speech(sounds))
    assert torch.get_num_threads() == n_threads


def test_utterances_are_packed_whole_and_in_order_into_windows(monkeypatch):
    spans = [(0, 12), (20, 32), (40, 52)]
    monkeypatch.setattr(detection, "SAMPLE_RATE", 1)
    monkeypatch.setattr(detection, "_find_utterances", lambda block: spans)
    windows = list(detection.find_speech(np.arange(120, dtype=np.float32).reshape(2, 60)))
    assert [(window[0], window[12], len(window)) for window in windows] == [
        (0, 20, 24),
        (40, 60, 24),
        (80, 100, 24),
    ]
