"""A post's distinct words, and its title and text without some of them."""

from collections import defaultdict
from collections.abc import Iterable

from tagwright.core.posts import Posts
from tagwright.features.words import locate_words

_FIELDS = ("title", "text")


class Wording:
    def __init__(self, post: Posts) -> None:
        self._texts = {field: post.strings(field)[0] for field in _FIELDS if post.has(field)}
        self._spans: dict[str, list[tuple[str, int, int]]] = defaultdict(list)
        for field, text in self._texts.items():
            for word in locate_words(text):
                self._spans[word.folded].append((field, word.start, word.end))
        self.words = list(self._spans)
        """Folded, in the order in which they first occur, the title's first."""
        self.characters = sum(map(len, self._texts.values()))

    def spelling(self, word: str) -> str:
        """As it was first written."""
        field, start, end = self._spans[word][0]
        return self._texts[field][start:end]

    def alone(self, word: str) -> dict[str, str]:
        return dict.fromkeys(self._texts, "") | {field: word for field, _, _ in self._spans[word]}

    def without(self, words: Iterable[str]) -> dict[str, str]:
        spans = sorted(span for word in words for span in self._spans[word])
        return {
            field: _blanked(text, [(start, end) for where, start, end in spans if where == field])
            for field, text in self._texts.items()
        }


def _blanked(text: str, spans: list[tuple[int, int]]) -> str:
    starts, ends = [0, *(end for _, end in spans)], [*(start for start, _ in spans), len(text)]
    return " ".join(text[start:end] for start, end in zip(starts, ends, strict=True))
