"""What each character is to the tokeniser, and the one spelling to which texts are folded."""

import sys
import unicodedata

import numpy as np

from tagwright.kernels import words
from tagwright.kernels.words import Codes, Kinds

# By range, not by category, so that characters newer than Python's Unicode tables are covered too.
_RANGES = (
    (0x0640, 0x0640, words.INVISIBLE),  # the Arabic tatweel, which only stretches a word
    (0x200B, 0x200B, words.SEPARATOR),  # the zero-width space
    (0x2300, 0x23FF, words.EMOJI),
    (0x2600, 0x27BF, words.EMOJI),
    (0x2B00, 0x2BFF, words.EMOJI),
    (0xFE00, 0xFE0F, words.INVISIBLE),  # variation selectors
    (0x1F1E6, 0x1F1FF, words.HALF_FLAG),
    (0x1F3FB, 0x1F3FF, words.INVISIBLE),  # skin tones
    (0x1F000, 0x1FAFF, words.EMOJI),
    (0x20000, 0x3FFFF, words.UNSPACED),  # rare Han
    (0xE0100, 0xE01EF, words.INVISIBLE),  # variation selectors
)

_UNSPACED_SCRIPTS = (
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1100, 0x11FF),  # Hangul letters
    (0x1780, 0x17FF),  # Khmer
    (0x1950, 0x19DF),  # Tai Le, New Tai Lue
    (0x1A20, 0x1AAF),  # Tai Tham
    (0x3000, 0xA4CF),  # kana, Bopomofo, Han, Yi
    (0xA980, 0xA9FF),  # Javanese, Myanmar
    (0xAA60, 0xAADF),  # Myanmar, Tai Viet
    (0xAC00, 0xD7FF),  # Hangul: it has spaces, but joins particles and compounds to a word
    (0xF900, 0xFAFF),  # Han
    (0x1AFF0, 0x1B16F),  # kana
)

# Filled in as characters are met, since all of Unicode takes a second. Racing threads write the same values.
_kinds = np.full(sys.maxunicode + 1, words.UNKNOWN, np.uint8)


def fold(text: str) -> str:
    """Without differences of case, width, ligature or composition."""
    if text.isascii():
        return text.lower()
    # NFKC would spell Java™ as javatm, and case folding leaves the dot of the Turkish İ as a mark.
    return unicodedata.normalize("NFKC", text.replace("™", " ")).casefold().replace("i\u0307", "i")


def kind_of(code: int) -> int:
    for first, last, kind in _RANGES:
        if first <= code <= last:
            return kind
    category = unicodedata.category(chr(code))
    if category[0] in "LN":
        unspaced = any(first <= code <= last for first, last in _UNSPACED_SCRIPTS)
        return words.UNSPACED if unspaced else words.LETTER
    if category[0] == "M":
        return words.MARK
    return words.INVISIBLE if category == "Cf" else words.SEPARATOR


def kinds_of(codes: Codes) -> Kinds:
    kinds = _kinds.take(codes)
    if kinds.all():
        return kinds
    for code in set(codes[kinds == words.UNKNOWN].tolist()):
        _kinds[code] = kind_of(code)
    return _kinds.take(codes)
