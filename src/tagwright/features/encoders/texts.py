"""What an encoder reads of a post and of a tag."""

import re

from tagwright.core.posts import Posts
from tagwright.core.vocabulary import Vocabulary

_JOINERS = re.compile(r"(?<=\w)(?:[-_]|::?)(?=\w)")


def post_texts(posts: Posts) -> list[str]:
    both = zip(posts.strings("title"), posts.strings("text"), strict=True)
    return [f"{title}\n{text}".strip() for title, text in both]


def tag_texts(vocabulary: Vocabulary) -> list[str]:
    """The name, with spaces for the hyphens that stand for them, and then the description."""
    texts = []
    for tag, name in enumerate(vocabulary.names):
        spaced, description = _JOINERS.sub(" ", name), vocabulary.description(tag)
        texts.append(description if description.startswith(name) else f"{spaced}: {description}".strip(": "))
    return texts


def tokenisable(text: str, tokens: int) -> str:
    """No longer than so many tokens can be, and without the lone surrogates that tokenizers refuses."""
    return text[: 16 * tokens].encode(errors="ignore").decode()
