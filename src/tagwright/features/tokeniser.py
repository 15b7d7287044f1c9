"""From texts to words. Everything that reads text goes through here, so that all agree on what a word is."""

import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tagwright.core.posts import Posts
from tagwright.features.characters import fold_case, fold_texts, kind_of, normalise
from tagwright.kernels.text import INVISIBLE, Words, find_words

_CHUNK_CHARACTERS = 1 << 19


class Word(NamedTuple):
    folded: str
    start: int
    end: int
    """It was written as `text[start:end]`."""


def split_texts(texts: Iterable[str]) -> Words:
    """The words of many texts, as arrays. Allow 30 bytes a character: give a large corpus in chunks."""
    return find_words(fold_texts(texts))


def text_chunks(posts: Posts) -> Iterator[list[str]]:
    """Titles and texts in turn, in one or more runs that each need little memory, however long posts are."""
    chunk: list[str] = []
    characters = 0
    for title, text in zip(posts.strings("title"), posts.strings("text"), strict=True):
        if characters >= _CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
        chunk += title, text
        characters += len(title) + len(text)
    yield chunk


def locate_words(text: str) -> list[Word]:
    """The words of one text, and where each was written. To delete one, put a space in its place.

    >>> locate_words("Große C++")
    [Word(folded='grosse', start=0, end=5), Word(folded='c++', start=6, end=9)]
    """
    words = split_texts([text])
    letters = "".join(map(chr, words.codes.tolist()))
    sources = [
        (start, end)
        for start, end in _clusters(text)
        for letter in "".join(map(fold_case, normalise(text[start:end])))
        if kind_of(ord(letter)) != INVISIBLE
    ]
    return [
        Word(letters[start:end], sources[start][0], sources[end - 1][1])
        for start, end in zip(words.starts.tolist(), words.ends.tolist(), strict=True)
    ]


def _clusters(text: str) -> Iterator[tuple[int, int]]:
    """The shortest spans that are normalised alone as they are within the text."""
    start = 0
    for end in range(1, len(text) + 1):
        if end == len(text) or not _joins(text, start, end):
            yield start, end
            start = end


def _joins(text: str, start: int, end: int) -> bool:
    following = text[end]
    if following.isascii():
        return False
    if unicodedata.combining(unicodedata.normalize("NFKD", following)[0]):
        return True
    return normalise(text[start : end + 1]) != normalise(text[start:end]) + normalise(following)
