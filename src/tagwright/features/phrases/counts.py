"""How a collection uses its words and phrases. A model keeps this as hashes and counts, without any text."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray

from tagwright.arrays import Doubles, Hashes, Offsets, Stored
from tagwright.core.folding import Folding
from tagwright.core.posts import Posts
from tagwright.core.strings import KeyIndex, Strings, hash_strings
from tagwright.features.function_words import CONTENT, ENGLISH
from tagwright.features.phrases.candidates import Phrases
from tagwright.features.phrases.tokens import MAX_CHARACTERS, Tokens, count_unspaced, tokenise
from tagwright.features.phrases.variants import is_plural, list_number_forms

POSTS, TITLES, USES = range(3)
"""The first columns of the counts. The others count the uses that `Phrases.describe_uses` marks."""
_N_COLUMNS = 8
_MAX_PHRASES = 20_000
_MAX_POSTS, _MAX_SAMPLE_CHARACTERS = 5000, 1_000_000
_MAX_COUNT = np.iinfo(np.uint16).max


@dataclass(frozen=True, eq=False)
class PhraseCounts:
    """Counts of the phrases that at least two posts of a collection have.

    Attributes:
        n_posts: How many posts were counted.
        n_words: How many content words they have.
        n_letters: How many letters those have.
        language: The code of the commonest language, as its only string.
        hashes: (phrases,). Of their keys, in rising order.
        counts: (phrases, columns), such as `POSTS`.
        spellings: (phrases,). Part of the hash of each one's commonest last word, such as "eggs" for "egg".
        characters: The counts by which scripts without spaces are split into words.
        folding: Which spellings are one word.
    """

    n_posts: Annotated[int, Stored("posts")]
    n_words: Annotated[int, Stored("words")]
    n_letters: Annotated[int, Stored("letters")]
    language: Annotated[Strings, Stored("language")]
    hashes: Annotated[Hashes, Stored("hashes")]
    counts: Annotated[NDArray[np.uint16], Stored("counts")]
    spellings: Annotated[NDArray[np.uint16], Stored("spellings")]
    characters: Annotated[KeyIndex, Stored("characters")]
    folding: Annotated[Folding, Stored("folding")]

    @classmethod
    def count(cls, posts: Posts, plural_weight: float = 1.0, folding: Folding = Folding.VARIANTS) -> Self:
        """Count the phrases of some posts, or of a sample if there are many.

        Args:
            posts: Their titles and texts are read.
            plural_weight: How much a plural counts against a singular, when a phrase's spelling is chosen.
            folding: Which spellings are one word.
        """
        posts = sample_posts(posts, _MAX_POSTS, _MAX_SAMPLE_CHARACTERS)
        repeated = {key: n for key, n in count_unspaced(posts).most_common(_MAX_PHRASES) if n > 1}
        characters = KeyIndex.build(list(repeated), list(repeated.values()))
        phrases = Phrases.find(tokens := tokenise(posts, ENGLISH, characters, folding))
        hashes, entry_of_phrase = np.unique(phrases.hashes, return_inverse=True)
        n_posts = np.bincount(entry_of_phrase, minlength=len(hashes))
        kept = np.argsort(-n_posts, kind="stable")[:_MAX_PHRASES]
        kept = np.sort(kept[n_posts[kept] > 1])
        counts = [np.bincount(entry_of_phrase, column, len(hashes))[kept] for column in _list_counts(phrases)]

        spellings = _find_commonest_spellings(phrases, entry_of_phrase, len(hashes), plural_weight)
        n_words, n_letters = count_letters(tokens).sum(1).tolist()
        language = max(sorted({ENGLISH, *tokens.languages}), key=Counter(tokens.languages).__getitem__)
        kept_counts = np.stack(counts, 1).clip(max=_MAX_COUNT).astype(np.uint16)
        return cls(
            len(posts),
            int(n_words),
            int(n_letters),
            Strings.build([language]),
            hashes[kept],
            kept_counts,
            spellings[kept],
            characters,
            folding,
        )

    def find_phrases(self, posts: Posts) -> Phrases:
        """Find the phrases of any posts, as those of the collection were found."""
        return Phrases.find(tokenise(posts, self.language[0], self.characters, self.folding))

    def look_up(self, hashes: Hashes) -> Doubles:
        """Return the (phrases, columns) counts, which are 0 for a phrase that is rare or absent."""
        if not len(self.hashes):
            return np.zeros((len(hashes), _N_COLUMNS))
        entries = self.hashes.searchsorted(hashes).clip(max=len(self.hashes) - 1)
        found: Doubles = self.counts[entries] * (self.hashes[entries] == hashes)[:, None].astype(np.float64)
        return found

    def choose_number(self, phrase_hash: np.uint64, last_word: str) -> str:
        """Return a phrase's last word in the singular or the plural, as the collection more often has it."""
        entry = self.hashes.searchsorted(phrase_hash)
        if entry == len(self.hashes) or self.hashes[entry] != phrase_hash:
            return last_word
        forms = list_number_forms(last_word, self.folding)
        return forms[
            int(np.argmax(_hash_spellings([form.lower() for form in forms]) == self.spellings[entry]))
        ]


def count_in_posts(phrases: Phrases) -> Doubles:
    """Return (phrases, columns): what each post adds to the counts."""
    return np.stack(list(_list_counts(phrases)), 1)


def _list_counts(phrases: Phrases) -> Iterator[Doubles]:
    yield np.ones(len(phrases.keys))
    yield (phrases.total(phrases.tokens.in_title[phrases.starts]) > 0).astype(np.float64)
    yield from map(phrases.total, (None, *phrases.describe_uses()))


def count_letters(tokens: Tokens) -> Doubles:
    """Return (2, posts): how many content words each post has, and how many letters are in those."""
    is_content, n_posts = tokens.classes == CONTENT, len(tokens.languages)
    return np.stack([np.bincount(tokens.rows, is_content * each, n_posts) for each in (1, tokens.lengths)])


def sample_posts(posts: Posts, max_posts: int, max_characters: int) -> Posts:
    """Return the distinct titles and texts of a fixed random sample, within both limits."""
    rows = np.random.default_rng(0).choice(len(posts), min(max_posts, len(posts)), replace=False)
    drawn, chosen = posts.take(rows), dict[tuple[str, str], int]()
    for row, title, text in zip(rows.tolist(), drawn.strings("title"), drawn.strings("text"), strict=True):
        content = title[:MAX_CHARACTERS], text[:MAX_CHARACTERS]
        if any(content) and chosen.setdefault(content, row) == row:
            max_characters -= sum(map(len, content))
        if max_characters <= 0:
            break
    return posts.take(sorted(chosen.values()))


def _find_commonest_spellings(
    phrases: Phrases, entry_of_phrase: Offsets, n_entries: int, plural_weight: float
) -> NDArray[np.uint16]:
    numbers = {word: number for number, word in enumerate(dict.fromkeys(phrases.tokens.spellings))}
    last_words = np.fromiter(map(numbers.__getitem__, phrases.tokens.spellings), np.int64)[phrases.ends]
    words = [word.lower() for word in numbers]
    weights = np.where(np.array(list(map(is_plural, words)), np.bool_), plural_weight, 1)[last_words]
    uses = entry_of_phrase[phrases.phrase_of_use] << 16 | _hash_spellings(words)[last_words]
    pairs, pair_of_use = np.unique(uses, return_inverse=True)
    rarest_first = pairs[np.bincount(pair_of_use, weights).argsort(kind="stable")]
    spellings = np.zeros(n_entries, np.uint16)
    spellings[rarest_first >> 16] = rarest_first.astype(np.uint16)
    return spellings


def _hash_spellings(words: list[str]) -> NDArray[np.uint16]:
    return hash_strings(words).astype(np.uint16)
