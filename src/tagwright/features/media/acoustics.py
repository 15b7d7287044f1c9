"""A sound as numbers: its spectrum, how that varies, and at which rates. No pretrained model is needed."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tagwright.arrays import Array, Floats
from tagwright.core.media import N_SEGMENTS

RATE = 16_000

_WINDOW, _HOP, _BANDS = 512, 160, 64
_FLOOR = 1e-5
"""As a share of the loudest frame's power. It makes digital silence look like any other."""
_SHARES = (0.1, 0.5, 0.9, 0.99)
_LAGS = (1, 4, 16)
_BEAT, _PATCH = 128, 32
"""Frames in a window of the rhythm, and in a patch of the texture."""
# Where each range of a spectrum starts, in cycles a window.
_BEAT_RATES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48)
_PATCH_RATES, _PATCH_RIPPLES = (0, 1, 2, 3, 5, 8, 12), (0, 1, 2, 4, 6, 9, 13, 18, 24)

SEGMENT_WIDTH = 2 * _BANDS
WHOLE_WIDTH = 431
WIDTH = WHOLE_WIDTH + N_SEGMENTS * SEGMENT_WIDTH


def features_of(samples: Floats) -> Floats:
    """Those of the whole, and then those of each segment. Loudness makes no difference to them."""
    power = _mel_power(samples) + 1e-20
    power /= power.sum(1).max()
    levels, loudness = np.log(power + _FLOOR), np.sqrt(power.sum(1))
    coarse = _grouped(levels, 16) / 4
    changes = [_mean(np.abs(coarse[lag:] - coarse[:-lag]), loudness[lag:]) for lag in _LAGS]
    peaks = _mean(_grouped(np.abs(np.diff(levels, 2, append=levels[:, -2:])), 8), loudness)
    ripples = _mean(np.abs(np.fft.rfft(levels)[:, 1:]), loudness)
    parts = [
        _spread(levels),
        np.quantile(coarse, _SHARES, axis=0),
        np.log(np.concatenate([*changes, peaks, ripples]) + 0.01),
        np.log1p(_rhythm(np.log(_grouped(power + _FLOOR, 8)), loudness)),
        np.log1p(_texture(levels, loudness)),
        *map(_spread, np.array_split(levels, N_SEGMENTS)),
    ]
    return np.concatenate(parts, axis=None, dtype=np.float32)


def _spread(levels: Array) -> Array:
    return np.concatenate([levels.mean(0), levels.std(0)])


def _rhythm(levels: Array, loudness: Array) -> Array:
    """(bands, rates): how much each band swells and fades at each rate."""
    windows, weights = _windows(levels, loudness, _BEAT)
    spectra = np.fft.rfft((windows - windows.mean(2, keepdims=True)) * np.hanning(_BEAT))
    return np.add.reduceat(_mean(np.abs(spectra) ** 2, weights), _BEAT_RATES, axis=1)


def _texture(levels: Array, loudness: Array) -> Array:
    """(ripples, rates): the spectrum of the spectrogram, with rising and falling sweeps as one."""
    patches, weights = _windows(levels - levels.mean(0), loudness, _PATCH)
    spectra = np.fft.rfft2(patches * np.outer(np.hanning(_BANDS), np.hanning(_PATCH)))
    power = _mean(np.abs(spectra) ** 2, weights)
    folded = (power + power[::-1])[: _BANDS // 2]
    return np.add.reduceat(np.add.reduceat(folded, _PATCH_RIPPLES), _PATCH_RATES, axis=1)


def _windows(levels: Array, loudness: Array, frames: int) -> tuple[Array, Array]:
    """(windows, bands, frames), each a quarter on from the last, and their loudness."""
    cut, heard = (sliding_window_view(each, frames, axis=0)[:: frames // 4] for each in (levels, loudness))
    return cut, heard.sum(1)


def _mean(values: Array, loudness: Array) -> Array:
    """Over time, in which pauses count for little."""
    mean: Array = np.average(values, axis=0, weights=loudness)
    return mean


def _grouped(bands: Array, groups: int) -> Array:
    sums: Array = bands.reshape(len(bands), groups, -1).sum(2)
    return sums


def _mel_power(samples: Floats) -> Array:
    """(frames, bands). Not by BLAS, whose sums change with its threads."""
    padded = np.pad(samples - samples.mean(), (0, max(_WINDOW + _BEAT * _HOP - len(samples), 0)))
    frames = sliding_window_view(padded, _WINDOW)[::_HOP] * np.hanning(_WINDOW).astype(np.float32)
    power: Array = np.einsum("ft,bt->fb", np.abs(np.fft.rfft(frames)) ** 2, _mel_filters())
    return power


@cache
def _mel_filters() -> Floats:
    """(bands, frequencies): triangles, evenly spaced in mels."""
    edges = 700 * np.expm1(np.linspace(0, np.log1p(RATE / 2 / 700), _BANDS + 2))
    hertz = np.fft.rfftfreq(_WINDOW, 1 / RATE)
    return np.array([np.interp(hertz, edges[at : at + 3], [0, 1, 0]) for at in range(_BANDS)], np.float32)
