"""What each view of media makes of a file. Importing this imports the decoders."""

from typing import TYPE_CHECKING

import numpy as np

from tagwright.arrays import Array
from tagwright.core.media import MediaFile
from tagwright.features.media import acoustics, colours, crops
from tagwright.features.media.choice import COLOURS, CROPS, PICTURE, SOUND, shape_of
from tagwright.features.media.gathering import Sense
from tagwright.io.media.clips import read_frames
from tagwright.io.media.pictures import read_picture
from tagwright.io.media.sound import read_sound

if TYPE_CHECKING:
    from tagwright.features.media.vision import Vision

_VERSION = 1
"""Of the cached records. It rises when a file would give another."""


def _sound(medium: MediaFile) -> Array | None:
    samples = read_sound(medium, acoustics.RATE)
    return None if samples is None else acoustics.features_of(samples)


def _crops(medium: MediaFile) -> Array:
    return crops.crops_of(read_picture(medium, 2 * crops.SIDE))


def _colours(medium: MediaFile) -> Array:
    return colours.colours_of(np.asarray(read_picture(medium, colours.SIDE).resize((colours.SIDE,) * 2)))


WITHOUT_ENCODER = {
    SOUND: Sense("sounds", _sound, shape_of(SOUND), cache=f"{SOUND}-{_VERSION}"),
    CROPS: Sense("pictures", _crops, shape_of(CROPS), np.uint8),
    COLOURS: Sense("pictures", _colours, shape_of(COLOURS), cache=f"{COLOURS}-{_VERSION}"),
}


def with_encoder(name: str, vision: "Vision") -> Sense:
    def picture(medium: MediaFile) -> Array:
        vectors: Array = vision.encode([read_picture(medium, vision.side)])[0]
        return vectors

    def frames(medium: MediaFile) -> Array | None:
        chosen = read_frames(medium, vision.side)
        return vision.encode(chosen) if chosen else None

    what, extract = ("pictures", picture) if name == PICTURE else ("clips", frames)
    return Sense(what, extract, shape_of(name, vision.width), cache=f"{name}-{_VERSION}-{vision.fingerprint}")
