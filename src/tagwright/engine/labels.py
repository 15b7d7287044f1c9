"""Tags by their labels in a language: shown so, and understood when they are typed back."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from tagwright.core.posts import Posts
from tagwright.core.strings import UNKNOWN
from tagwright.core.vocabulary import Vocabulary, pick_label, tag_key


class Labels:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._tags_by_label = lru_cache(8)(self._list_labels)

    def shown(self, tag: int, language: str | None) -> str:
        return (language and pick_label(self._vocabulary.labels(tag), language)) or self._vocabulary.name(tag)

    def understood(self, names: Sequence[str], language: str | None) -> tuple[str, ...]:
        """With each label replaced by something that the vocabulary finds."""
        if not language:
            return tuple(names)
        return tuple(
            self._tags_by_label(language).get(tag_key(name), name) if number == UNKNOWN else name
            for name, number in zip(names, self._vocabulary.index.find_all(names), strict=True)
        )

    def with_known_understood(self, posts: Posts, language: str | None) -> Posts:
        if not language or not posts.has("known"):
            return posts
        known = [self.understood(names, language) for names in posts.tag_lists("known")]
        return replace(posts, columns={**posts.columns, "known": known})

    def _list_labels(self, language: str) -> dict[str, str]:
        vocabulary = self._vocabulary
        return {
            tag_key(self.shown(tag, language)): vocabulary.identifier(tag) or vocabulary.name(tag)
            for tag in reversed(range(vocabulary.n_listed))
        }
