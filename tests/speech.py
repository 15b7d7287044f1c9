"""Recordings with a tone for each sentence, and a stand-in for the voice detector and Whisper."""

import numpy as np

from tagwright.features.speech import detection, transcripts, whisper
from tests.media import encode_recording, solid_colour, tone

SENTENCES = {
    500: "my sourdough loaf will not rise",
    1000: "the espresso tastes sour",
    1500: "is my scoby mouldy",
}
LOAF, ESPRESSO, SCOBY = SENTENCES


def record(hertz, seconds=0.5, clip=False):
    """Return the bytes of a sound or a clip. At 0 hertz it is silent."""
    return encode_recording([solid_colour("red")] * clip, tone(hertz, seconds=seconds))


class StandIn:
    """Takes the place of both models, and lists the windows' lengths in `heard` and its `names`."""

    def __init__(self, monkeypatch):
        self.heard, self.names = [], set()
        monkeypatch.setattr(
            detection, "_find_utterances", lambda block: [(0, len(block))] * bool(block.any())
        )
        monkeypatch.setattr(whisper, "load_whisper", lambda name, device: self.names.add(name) or self)
        monkeypatch.setattr(transcripts, "_recent", {})

    def transcribe(self, samples):
        self.heard.append(len(samples) / 16_000)
        hertz = np.abs(np.fft.rfft(samples)).argmax() * 16_000 / len(samples)
        return SENTENCES[round(hertz / 500) * 500]
