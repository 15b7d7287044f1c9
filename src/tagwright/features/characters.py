"""What each character is to the tokeniser, and the one spelling to which texts are folded."""

import sys
import unicodedata
from collections.abc import Iterable
from itertools import accumulate

import numpy as np

from tagwright.kernels.text import (
    EMOJI,
    HALF_FLAG,
    INVISIBLE,
    LETTER,
    MARK,
    SEPARATOR,
    UNKNOWN,
    UNSPACED,
    Characters,
    fold_characters,
    pack_character,
)

# By range, not by category, so that characters newer than Python's Unicode tables are covered too.
_RANGES = (
    (0x0640, 0x0640, INVISIBLE),  # the Arabic tatweel, which only stretches a word
    (0x200B, 0x200B, SEPARATOR),  # the zero-width space
    (0x2300, 0x23FF, EMOJI),
    (0x2600, 0x27BF, EMOJI),
    (0x2B00, 0x2BFF, EMOJI),
    (0xFE00, 0xFE0F, INVISIBLE),  # variation selectors
    (0x1F1E6, 0x1F1FF, HALF_FLAG),
    (0x1F3FB, 0x1F3FF, INVISIBLE),  # skin tones
    (0x1F000, 0x1FAFF, EMOJI),
    (0x20000, 0x3FFFF, UNSPACED),  # rare Han
    (0xE0100, 0xE01EF, INVISIBLE),  # variation selectors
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

# Filled in as characters are met, since all of Unicode takes seconds. Racing threads write the same values.
_table = np.zeros(sys.maxunicode + 1, np.uint64)


def normalise(text: str) -> str:
    """Without differences of width, ligature or composition."""
    # NFKC alone would spell Java™ as JavaTM.
    return text if text.isascii() else unicodedata.normalize("NFKC", text.replace("™", " "))


def fold_case(character: str) -> str:
    # Unicode's folding leaves the dot of the Turkish İ behind, so that İzmir would differ from izmir.
    return "i" if character == "İ" else character.casefold()


def kind_of(code: int) -> int:
    for first, last, kind in _RANGES:
        if first <= code <= last:
            return kind
    category = unicodedata.category(chr(code))
    if category[0] in "LN":
        unspaced = any(first <= code <= last for first, last in _UNSPACED_SCRIPTS)
        return UNSPACED if unspaced else LETTER
    if category[0] == "M":
        return MARK
    return INVISIBLE if category == "Cf" else SEPARATOR


def fold_texts(texts: Iterable[str]) -> Characters:
    """Normalised, case-folded and without invisible characters."""
    normal = [normalise(text) for text in texts]
    indptr = np.array([0, *accumulate(map(len, normal))], np.int64)
    codes = np.frombuffer("".join(normal).encode("utf-32-le", "surrogatepass"), "<u4")
    characters = fold_characters(indptr, codes, _table)
    if np.count_nonzero(characters.kinds) == len(characters.kinds):
        return characters
    for code in set(characters.codes[characters.kinds == UNKNOWN].tolist()):
        folded = fold_case(chr(code))
        _table[code] = pack_character(kind_of(ord(folded[0])), folded)
    return fold_characters(indptr, codes, _table)
