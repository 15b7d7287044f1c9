"""The few words of a post that a tag's score rests on, found by deleting words and scoring again.

Words back each other up: where a score is saturated, no single deletion moves it. So each word is also
scored alone, and a shortlist from both trials is deleted cumulatively, the most telling word first.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tagwright.arrays import Array, Floats
from tagwright.engine.probe import Probe
from tagwright.engine.wording import Wording

LEAST_DROP = 0.1
"""In log-odds. Anything smaller is not worth naming."""
_MOST_NAMED = 5
_SHORTLIST = 12
_ENOUGH = 0.8
"""Of the drop that the most words give, the share that fewer must give to be named in their place."""
_SPENT = 0.02
"""Below this share of a score, what is left to lower is noise, and filler words would be named for it."""

_MOST_TRIED_ALONE = 2048
_CHARACTERS_SCORED = 1 << 21
"""What all the single deletions may add up to, since each is a copy of the post."""
_FEWEST_DELETED, _MOST_DELETED = 16, 256


class KeyWords(NamedTuple):
    drops: dict[str, float]
    """What deleting each of them by itself does."""
    score_without: float


def key_words(probe: Probe, wording: Wording) -> Iterator[KeyWords]:
    """For each of the probe's tags."""
    words, alone = _promising(probe, wording)
    drops = probe.drops(probe.scores_after([wording.without([word]) for word in words]))
    for place in range(len(probe.tags)):
        own = drops[:, place]
        standing = np.minimum(_places(np.lexsort((-alone[:, place], -own))), _places_by(alone[:, place]))
        shortlist = [at for at in standing.argsort(kind="stable")[:_SHORTLIST] if own[at] >= 0]
        yield _together(probe.narrowed(place), wording, {words[at]: float(own[at]) for at in shortlist})


def _promising(probe: Probe, wording: Wording) -> tuple[list[str], Floats]:
    """As many words as there is time to delete, with their (words, tags) scores alone."""
    words = wording.words[:_MOST_TRIED_ALONE]
    alone = probe.scores_after([wording.alone(word) for word in words])
    room = np.clip(_CHARACTERS_SCORED // max(wording.characters, 1), _FEWEST_DELETED, _MOST_DELETED)
    kept = _places_by(alone).min(axis=1).argsort(kind="stable")[:room]
    return [words[at] for at in kept], alone[kept]


def _together(probe: Probe, wording: Wording, shortlist: dict[str, float]) -> KeyWords:
    chosen: list[str] = []
    scores = [probe.scores[0]]
    for _ in range(min(_MOST_NAMED, len(shortlist))):
        left = [word for word in shortlist if word not in chosen]
        after = probe.scores_after([wording.without([*chosen, word]) for word in left])[:, 0]
        chosen.append(left[after.argmin()])
        scores.append(after.min())
    drops = probe.drops(np.maximum(np.array(scores), _SPENT * scores[0]))
    count = int(np.argmax(drops >= _ENOUGH * drops.max())) if drops.max() >= LEAST_DROP else 0
    return KeyWords(
        {wording.spelling(word): shortlist[word] for word in chosen[:count]}, float(scores[count])
    )


def _places_by(values: Array) -> Array:
    """Each row's place in its column, the highest value first."""
    return _places((-values).argsort(axis=0, kind="stable"))


def _places(order: Array) -> Array:
    return order.argsort(axis=0)
