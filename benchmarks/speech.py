"""Measure tagging by what is said, and count the words that are made up for sounds without speech.

tags   `auto` learns from se-cooking's texts, and is asked with test posts as text and as synthetic speech
words  silence, noise, synthetic music and the test clips of esc10, none of which has speech

The voice is Piper's en_US-ljspeech-medium, which needs `pip install piper-tts`. It is clean and even, so
people in a room will be harder to transcribe. The recordings are kept in --recordings.
"""

import json
import random
import time
import wave
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import tagwright
from benchmarks import ROOT, BenchmarkError
from benchmarks.corpus import Corpus, read_posts
from benchmarks.report import duration, percent, say, table
from benchmarks.workers.curve import quietly
from tagwright.core.cache import make_key
from tagwright.io.markup import strip_html

_VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
_RATE, _SECONDS, _N_DRAWS = 16_000, 20, 10
_METRICS = ("nDCG@5", "P@1")


def _tags(options: Namespace) -> Iterator[str]:
    corpus = Corpus(options.data / "se-cooking")
    posts = random.Random(0).sample(read_posts(corpus.file("test")), options.posts)
    written = [{key: post[key] for key in ("title", "text", "tags")} for post in posts]
    texts = [f"{post['title']}\n{strip_html(post['text'])}" for post in posts]
    say("Speaking the posts")
    paths = [_speak(text, options.recordings, options.threads) for text in texts]
    say("Training")
    with quietly():
        tagger = tagwright.train(corpus.training(), settings=_settings(options), threads=options.threads)
    queries = {
        "title and text, as written": written,
        "the same words as one text": [
            {"text": text, "tags": post["tags"]} for text, post in zip(texts, posts, strict=True)
        ],
        "the same words in a synthetic voice": [
            {"audio": path, "tags": post["tags"]} for path, post in zip(paths, posts, strict=True)
        ],
    }
    rows, results = [], []
    for name, asked in queries.items():
        say(f"Evaluating {name}")
        started = time.process_time()
        with quietly():
            results.append(result := tagger.evaluate(asked))
        rows.append(
            {
                "query": name,
                **{metric: percent(result[metric]) for metric in _METRICS},
                "share of the text's nDCG@5": percent(result["nDCG@5"] / results[0]["nDCG@5"]),
                "CPU time": duration(time.process_time() - started),
            }
        )
    minutes = sum(map(_measure_seconds, paths)) / 60
    yield f"{len(posts)} test posts of se-cooking, in {minutes:.0f} minutes. Cached work is not timed."
    yield table(rows)


def _words(options: Namespace) -> Iterator[str]:
    from tagwright.io.media.recordings import read_sound

    esc10 = Corpus(options.data / "esc10")
    sounds = {
        make.__name__.removeprefix("make_"): [
            _write_wave(options.recordings / f"{make.__name__}-{draw}.wav", make(draw))
            for draw in range(_N_DRAWS)
        ]
        for make in (make_silence, make_noise, make_music)
    }
    sounds["esc10"] = [esc10.folder / post["audio"] for post in read_posts(esc10.file("test"))]
    joined = np.concatenate([read_sound(str(path), _RATE) for path in sounds["esc10"]])
    sounds["esc10, end to end"] = [_write_wave(options.recordings / "esc10.wav", joined)]
    with quietly():
        tagger = tagwright.train(vocabulary=["bread"], settings=_settings(options), threads=options.threads)
    rows = []
    for name, paths in sounds.items():
        say(f"Transcribing {name}")
        transcripts = list(filter(None, (tagger.transcribe({"audio": path}, strict=True) for path in paths)))
        rows.append(
            {
                "sound": name,
                "clips": str(len(paths)),
                "with words": str(len(transcripts)),
                "words": str(sum(len(transcript.split()) for transcript in transcripts)),
                "such as": json.dumps(transcripts[0][:40], ensure_ascii=False) if transcripts else "",
            }
        )
    yield f"Words that are made up. The synthetic clips last {_SECONDS} seconds, and those of esc10 five."
    yield table(rows)


PARTS = {"tags": _tags, "words": _words}


def add_options(command: ArgumentParser) -> None:
    command.add_argument("--part", action="append", choices=PARTS, help="repeatable (default: all)")
    command.add_argument("--posts", type=int, default=100, help="how many test posts (default: 100)")
    command.add_argument("--speech-model", help="a Whisper model (default: tagwright's)")
    command.add_argument(
        "--recordings", type=Path, default=ROOT / "build/speech", help="(default: build/speech)"
    )


def run(options: Namespace) -> Iterator[str]:
    options.recordings.mkdir(parents=True, exist_ok=True)
    for part in options.part or PARTS:
        yield from PARTS[part](options)


def make_silence(draw: int) -> np.ndarray:
    """Digital silence in the first draw, and then ever more of a quiet room's hiss and mains hum."""
    hum = np.sin(2 * np.pi * 50 * np.arange(_SECONDS * _RATE) / _RATE)
    return draw * 2e-4 * (hum + np.random.default_rng(draw).normal(size=len(hum)))


def make_noise(draw: int) -> np.ndarray:
    """White, pink or brown noise, which swells and fades in every other draw."""
    random, n_samples = np.random.default_rng(draw), _SECONDS * _RATE
    spectrum = np.fft.rfft(random.normal(size=n_samples))
    noise = np.fft.irfft(spectrum / np.maximum(np.arange(len(spectrum)), 20 * _SECONDS) ** (draw % 3 / 2))
    noise *= 1 + draw % 2 * np.sin(2 * np.pi * random.uniform(0.5, 5) * np.arange(n_samples) / _RATE)
    return random.uniform(0.1, 0.9) * noise / np.abs(noise).max()


def make_music(draw: int) -> np.ndarray:
    """A tune with vibrato over chords, a bass and a drum, in a random key, tempo and timbre."""
    random = np.random.default_rng(draw)
    times = np.arange(int(_RATE * 30 / random.uniform(70, 160))) / _RATE
    key, partials = random.uniform(160, 330), random.uniform(0.2, 1, 8) / np.arange(1, 9)

    def play(degree: int, decay: float, vibrato: float = 0) -> np.ndarray:
        hertz = key * 2 ** (degree // 7 + (0, 2, 4, 5, 7, 9, 11)[degree % 7] / 12)
        phases = 2 * np.pi * hertz * times + vibrato * np.sin(2 * np.pi * 5.5 * times)
        tone = sum(gain * np.sin(number * phases) for number, gain in enumerate(partials, 1))
        return tone * np.exp(-decay * times) * np.minimum(100 * times, 1)

    beats = []
    for beat in range(_SECONDS * _RATE // len(times) + 1):
        root = (0, 4, 5, 3)[beat // 8 % 4]
        chord = sum(play(root + step, 6) for step in (-7, 0, 2, 4)) / 3
        drum = beat % 2 * random.normal(size=len(times)) * np.exp(-30 * times)
        beats.append(play(random.integers(10), draw % 4, vibrato=1) + chord + drum / 2)
    music = np.concatenate(beats)[: _SECONDS * _RATE]
    return 0.8 * music / np.abs(music).max()


def _settings(options: Namespace) -> dict[str, str]:
    return {"speech_model": options.speech_model} if options.speech_model else {}


def _speak(text: str, folder: Path, threads: int) -> Path:
    if not (path := folder / f"{make_key(_VOICE, text)}.wav").is_file():
        voice = _load_voice(threads)
        from piper import SynthesisConfig

        steady = SynthesisConfig(noise_scale=0, noise_w_scale=0)  # Its noise cannot be seeded.
        sentences = [chunk.audio_float_array for chunk in voice.synthesize(text, steady)]
        _write_wave(path, np.concatenate(sentences), voice.config.sample_rate)
    return path


@cache
def _load_voice(threads: int) -> Any:
    if not find_spec("piper"):
        raise BenchmarkError("the synthetic voice needs Piper; run: pip install piper-tts")
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession, SessionOptions
    from piper import PiperConfig, PiperVoice

    repository, name = _VOICE
    config = json.loads(Path(hf_hub_download(repository, f"{name}.json")).read_bytes())
    (options := SessionOptions()).intra_op_num_threads = threads
    session = InferenceSession(hf_hub_download(repository, name), options)
    return PiperVoice(session=session, config=PiperConfig.from_dict(config))


def _write_wave(path: Path, samples: np.ndarray, rate: int = _RATE) -> Path:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes((32767 * samples.clip(-1, 1)).astype("<i2").tobytes())
    return path


def _measure_seconds(path: Path) -> float:
    with wave.open(str(path)) as file:
        return file.getnframes() / file.getframerate()
