"""Describes a sound by its mel spectrum, how that varies, and its rhythm and texture.

No pretrained model is needed. The features tell rain from a dog, but do not understand speech.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tagwright.arrays import Array, Floats
from tagwright.core.media import N_SEGMENTS

SAMPLE_RATE = 16_000

_FRAME_SAMPLES = 512
_HOP_SAMPLES = 160
_N_BANDS = 64
_POWER_FLOOR = 1e-5
"""This share of the loudest frame's power is added everywhere, so digital silence looks like any other."""
_QUANTILES = (0.1, 0.5, 0.9, 0.99)
_LAGS = (1, 4, 16)
_RHYTHM_FRAMES = 128
_TEXTURE_FRAMES = 32
# Modulation spectra are summed over ranges. These are the ranges' starts, in cycles per window.
_RHYTHM_RATES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48)
_TEXTURE_RATES = (0, 1, 2, 3, 5, 8, 12)
_TEXTURE_RIPPLES = (0, 1, 2, 4, 6, 9, 13, 18, 24)

N_GLOBAL_FEATURES = 431
N_SEGMENT_FEATURES = 2 * _N_BANDS
N_SOUND_FEATURES = N_GLOBAL_FEATURES + N_SEGMENTS * N_SEGMENT_FEATURES


def extract_sound_features(samples: Floats) -> Floats:
    """Describe a sound, whatever its volume.

    Args:
        samples: One channel at `SAMPLE_RATE`.

    Returns:
        (`N_SOUND_FEATURES`,). The features of the whole sound, and then those of each segment.
    """
    power = _mel_spectrogram(samples) + 1e-20
    power /= power.sum(1).max()
    levels, loudness = np.log(power + _POWER_FLOOR), np.sqrt(power.sum(1))
    coarse = _sum_bands(levels, 16) / 4
    changes = [_time_average(np.abs(coarse[lag:] - coarse[:-lag]), loudness[lag:]) for lag in _LAGS]
    peaks = _time_average(_sum_bands(np.abs(np.diff(levels, 2, append=levels[:, -2:])), 8), loudness)
    ripples = _time_average(np.abs(np.fft.rfft(levels)[:, 1:]), loudness)
    parts = [
        _mean_and_deviation(levels),
        np.quantile(coarse, _QUANTILES, axis=0),
        np.log(np.concatenate([*changes, peaks, ripples]) + 0.01),
        np.log1p(_rhythm(np.log(_sum_bands(power + _POWER_FLOOR, 8)), loudness)),
        np.log1p(_texture(levels, loudness)),
        *map(_mean_and_deviation, np.array_split(levels, N_SEGMENTS)),
    ]
    return np.concatenate(parts, axis=None, dtype=np.float32)


def _mel_spectrogram(samples: Floats) -> Array:
    """Return the (frames, bands) power. It avoids BLAS, whose sums change with its number of threads."""
    min_samples = _FRAME_SAMPLES + _RHYTHM_FRAMES * _HOP_SAMPLES
    padded = np.pad(samples - samples.mean(), (0, max(min_samples - len(samples), 0)))
    window = np.hanning(_FRAME_SAMPLES).astype(np.float32)
    frames = sliding_window_view(padded, _FRAME_SAMPLES)[::_HOP_SAMPLES] * window
    power: Array = np.einsum("ft,bt->fb", np.abs(np.fft.rfft(frames)) ** 2, _mel_filters())
    return power


@cache
def _mel_filters() -> Floats:
    """Return (bands, frequencies) triangles that are evenly spaced in mels."""
    edges = 700 * np.expm1(np.linspace(0, np.log1p(SAMPLE_RATE / 2 / 700), _N_BANDS + 2))
    hertz = np.fft.rfftfreq(_FRAME_SAMPLES, 1 / SAMPLE_RATE)
    return np.array([np.interp(hertz, edges[i : i + 3], [0, 1, 0]) for i in range(_N_BANDS)], np.float32)


def _rhythm(levels: Array, loudness: Array) -> Array:
    """Return (bands, rates): how much each band swells and fades at each rate."""
    windows, weights = _split_windows(levels, loudness, _RHYTHM_FRAMES)
    spectra = np.fft.rfft((windows - windows.mean(2, keepdims=True)) * np.hanning(_RHYTHM_FRAMES))
    return np.add.reduceat(_time_average(np.abs(spectra) ** 2, weights), _RHYTHM_RATES, axis=1)


def _texture(levels: Array, loudness: Array) -> Array:
    """Return (ripples, rates): the spectrum of the spectrogram, with rising and falling sweeps as one."""
    patches, weights = _split_windows(levels - levels.mean(0), loudness, _TEXTURE_FRAMES)
    spectra = np.fft.rfft2(patches * np.outer(np.hanning(_N_BANDS), np.hanning(_TEXTURE_FRAMES)))
    power = _time_average(np.abs(spectra) ** 2, weights)
    folded = (power + power[::-1])[: _N_BANDS // 2]
    return np.add.reduceat(np.add.reduceat(folded, _TEXTURE_RIPPLES), _TEXTURE_RATES, axis=1)


def _split_windows(levels: Array, loudness: Array, n_frames: int) -> tuple[Array, Array]:
    """Return (windows, bands, frames) windows that overlap by three quarters, and the loudness of each."""
    windows = sliding_window_view(levels, n_frames, axis=0)[:: n_frames // 4]
    return windows, sliding_window_view(loudness, n_frames, axis=0)[:: n_frames // 4].sum(1)


def _time_average(values: Array, loudness: Array) -> Array:
    """Average over the first axis, weighted by loudness so that pauses count for little."""
    mean: Array = np.average(values, axis=0, weights=loudness)
    return mean


def _mean_and_deviation(levels: Array) -> Array:
    return np.concatenate([levels.mean(0), levels.std(0)])


def _sum_bands(bands: Array, n_groups: int) -> Array:
    sums: Array = bands.reshape(len(bands), n_groups, -1).sum(2)
    return sums
