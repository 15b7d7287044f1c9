"""Splits posts into words as they were written, each with its class and the punctuation before it.

Unlike the terms of `features/text.py`, these must read well as tags, so `real-time` and `node.js` stay whole.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tagwright.arrays import Ids, Mask
from tagwright.core.folding import Folding, fold_variants
from tagwright.core.posts import Posts
from tagwright.core.strings import KeyIndex
from tagwright.features import function_words
from tagwright.features.function_words import CONTENT, ENGLISH, OTHER, guess_language, list_stop_words
from tagwright.features.phrases.segmentation import count_characters, segment_run
from tagwright.features.phrases.variants import is_plural, variant_key
from tagwright.features.text import classify_character
from tagwright.kernels.text import INVISIBLE, LETTER, MARK, UNSPACED

MAX_CHARACTERS = 12_000
"""Only so much of a title or a text is read."""

JOINED, SPACE, COMMA, BRACKET, SENTENCE = range(5)
"""What stands before a word. A phrase continues only across the first two."""
LOWER, CAPITALISED, MIXED_CASE = range(3)
PLAIN, PLURAL, NOUN, GERUND, ADJECTIVE, PARTICIPLE, VERB, ADVERB = range(8)
"""What the ending of an English word suggests."""

_ENDINGS = {
    ADVERB: re.compile(r"...ly$"),
    PARTICIPLE: re.compile(r"..[^e]ed$"),
    GERUND: re.compile(r"...ing$"),
    VERB: re.compile(r"...(?:i[sz]es?|if(?:y|ies)|ates?)$"),
    NOUN: re.compile(r"..(?:ions?|ments?|ness|it(?:y|ies)|[ae]nces?|isms?|ics|ogy|ures?|[eo]rs?)$"),
    ADJECTIVE: re.compile(r"..(?:al|ic|ive|ous|[ai]ble|ful|less|ary|[ae]nt|est|lar|ish|[^aeiour]y)$"),
}
_NOT_PROSE = re.compile(
    r"(?:https?://|www\.)[!-~]+|(?<![\w.+-])[\w.+-]+@[\w-]+\.[\w.]+|\\[a-zA-Z]+|&#?\w+;|\$(?![\d\s])[^$\n]{1,200}\$"
)
# This matches the letters of `_CharacterKinds`: a word, katakana, function characters, or an unspaced run.
_WORD = re.compile(r"a[am]*(?:[-'._]a[am]*)*(?:\+\+|(?<!aa)#)?|k[km]*|f[fm]*|(?:p?um*){1,60}")
_UNSPACED_CHARACTER = re.compile(r"p?um*")
_ELISION = re.compile(r"(?:[cdjlmnst]|qu|[dn]ell|[ds]?[au]ll|un)'(?=\w\w\w)", re.IGNORECASE)
_KOREAN_PARTICLES = ("에서", "으로", "에게", *"은는이가을를에의와과")
_KOREAN_PARTICLE = re.compile(f"(?<=[가-힣]{{2}})(?:{'|'.join(_KOREAN_PARTICLES)})$")
_SENTENCE_END = re.compile(r"[.!?:;\n。！？；：।؟]")
_CHINESE_PARTICLES = "的了是在和与與及或也都就吗嗎呢吧我你他她它这這那很把被"
_MAX_WORD_LENGTH = 40


class Tokens(NamedTuple):
    """The words of some posts, end to end, with each title before its text. An array has an entry for each.

    Attributes:
        folding: The rules by which the keys were made.
        languages: The language of each post.
        spellings: As they were written.
        keys: Their `variant_key`.
        rows: The post that a word is in.
        in_title: Whether it is in the title.
        gaps: What stands before it, such as `COMMA`.
        classes: Such as `CONTENT` or `DETERMINER`.
        cases: Such as `CAPITALISED`.
        endings: Such as `PLURAL`.
        is_common: Whether it is on its language's stop list, which is longer than that of function words.
        lengths: In letters. A Han character counts as three.
        n_parts: How many words hyphens have joined in it.
        has_digit: Whether it has a digit.
    """

    folding: Folding
    languages: list[str]
    spellings: list[str]
    keys: list[str]
    rows: Ids
    in_title: Mask
    gaps: Ids
    classes: Ids
    cases: Ids
    endings: Ids
    is_common: Ids
    lengths: Ids
    n_parts: Ids
    has_digit: Ids


def tokenise(posts: Posts, expected_language: str, character_counts: KeyIndex, folding: Folding) -> Tokens:
    """Split posts into words. A post's words do not depend on the other posts.

    Args:
        posts: Their titles and texts are read.
        expected_language: The language of a post that has too few function words to tell by.
        character_counts: The collection's `count_unspaced`, by which scripts without spaces are split.
        folding: Which spellings are one word.
    """
    languages, spellings, gaps, described, sizes = [], [], [], [], list[int]()
    for fields in zip(posts.strings("title"), posts.strings("text"), strict=True):
        texts = list(map(_clean, fields))
        in_post = count_characters(run for text in texts for run in _list_unspaced_runs(*text))
        title, text = (list(_split(*each, in_post, character_counts)) for each in texts)
        words = [word for word, _ in title + text]
        first_words = fold_variants(" ".join(words[:200]).lower(), folding).split(" ")
        language = guess_language(first_words, expected_language, folding)
        languages.append(language)
        spellings += words
        gaps += [gap for _, gap in title + text]
        described += [_describe(word, language, folding) for word in words]
        sizes += len(title), len(text)
    parts = np.arange(len(sizes), dtype=np.int32).repeat(sizes)
    columns = np.array([traits for _, traits in described], np.int32).reshape(-1, 7).T
    keys = [key for key, _ in described]
    rows, in_title = parts // 2, parts % 2 == 0
    return Tokens(folding, languages, spellings, keys, rows, in_title, np.array(gaps, np.int32), *columns)


def count_unspaced(posts: Posts) -> Counter[str]:
    """Count the characters of scripts without spaces, and the pairs of adjacent ones."""
    texts = (text for field in ("title", "text") for text in posts.strings(field) if not text.isascii())
    return count_characters(run for text in texts for run in _list_unspaced_runs(*_clean(text)))


class _CharacterKinds(dict[int, str]):
    """A table for `str.translate`, from a character to a letter that stands for its kind in `_WORD`."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        kind = classify_character(character)
        if kind == LETTER or 0xAC00 <= code <= 0xD7FF:  # Korean has spaces.
            letter = "a"
        elif kind in (MARK, INVISIBLE) or character in "ะาำະາ":
            letter = "m"
        elif kind != UNSPACED:
            letter = "-" if character in "‐‑" else character if character in "-'._+#" else " "
        elif 0x3040 <= code <= 0x309F or character in _CHINESE_PARTICLES:  # Hiragana spell the grammar.
            letter = "f"
        else:
            letter = "k" if 0x30A0 <= code <= 0x30FF else "p" if character in "เแโใไເແໂໃໄ" else "u"
        self[code] = letter
        return letter


_KINDS = _CharacterKinds()


def _clean(text: str) -> tuple[str, str]:
    """Return a text without its links and formulas, and the kind of each of its characters."""
    text = unicodedata.normalize("NFC", text[:MAX_CHARACTERS]).replace("’", "'").replace("\x92", "'")
    text = _NOT_PROSE.sub(", ", text)
    return text, text.translate(_KINDS)


def _list_unspaced_runs(text: str, kinds: str) -> list[list[str]]:
    matches = _WORD.finditer(kinds) if "u" in kinds else ()
    return [_split_run(text, kinds, *match.span()) for match in matches if match[0][0] in "pu"]


def _split_run(text: str, kinds: str, start: int, end: int) -> list[str]:
    return [text[slice(*match.span())] for match in _UNSPACED_CHARACTER.finditer(kinds, start, end)]


def _split(
    text: str, kinds: str, in_post: Counter[str], in_collection: KeyIndex
) -> Iterator[tuple[str, int]]:
    """Yield each word with what stands before it."""
    previous_end = 0
    for match in _WORD.finditer(kinds):
        start, end = match.span()
        word, gap = text[start:end], _classify_gap(text[previous_end:start]) if previous_end else SENTENCE
        previous_end = end
        if word.isascii() and "'" not in word:
            yield word, gap
            continue
        if kinds[start] in "pu":
            pieces = list(segment_run(_split_run(text, kinds, start, end), in_post, in_collection))
        elif elision := _ELISION.match(word):
            pieces = [elision[0], word[elision.end() :]]
        elif particle := _KOREAN_PARTICLE.search(word):
            pieces = [word[: particle.start()], particle[0]]
        else:
            pieces = [word]
        yield from zip(pieces, [gap] + [JOINED] * (len(pieces) - 1), strict=True)


@lru_cache(1 << 10)
def _classify_gap(gap: str) -> int:
    if _SENTENCE_END.search(gap):
        # A text that is wrapped by hand breaks its lines within sentences.
        return SPACE if gap.strip(" \r") == "\n" else SENTENCE
    if not gap.strip():
        return SPACE if gap else JOINED
    return COMMA if gap.strip() in ",，、/-–—" else BRACKET


@lru_cache(1 << 17)
def _describe(word: str, language: str, folding: Folding) -> tuple[str, tuple[int, ...]]:
    """Return a word's key, and its entries in the last seven fields of `Tokens`."""
    lower = word.lower()
    case = LOWER if word == lower else CAPITALISED if word[1:] == lower[1:] else MIXED_CASE
    length = sum(3 if "\u3400" <= letter <= "\ud7ff" else 1 for letter in word)
    lower = fold_variants(lower, folding)
    kind = function_words.classify_word(lower, language, folding)
    if word.isupper() and len(word) == 2 and lower in ("it", "us"):
        kind = CONTENT
    elif (
        _KINDS[ord(word[0])] == "f"
        or word in _KOREAN_PARTICLES
        or (kind == CONTENT and len(word) > _MAX_WORD_LENGTH)
    ):
        kind = OTHER
    ending = PLAIN
    if language == ENGLISH:
        matching = (each for each, pattern in _ENDINGS.items() if pattern.search(lower))
        ending = next(matching, PLURAL if is_plural(lower) else PLAIN)
    is_common, has_digit = lower in list_stop_words(language, folding), any(map(str.isdigit, word))
    return variant_key(word, folding), (kind, case, ending, is_common, length, word.count("-") + 1, has_digit)
