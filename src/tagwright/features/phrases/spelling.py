"""Reads a phrase back from its post, with only those capitals that belong to it."""

import numpy as np

from tagwright.core.folding import Folding, lower_word
from tagwright.features.function_words import CONTENT, NUMBER
from tagwright.features.phrases.candidates import Phrases
from tagwright.features.phrases.tokens import JOINED, LOWER, MIXED_CASE, SENTENCE

_MAX_ACRONYM_LENGTH = 6


class Speller:
    """Spells the phrases of some posts."""

    def __init__(self, phrases: Phrases) -> None:
        tokens = phrases.tokens
        # The start of a sentence, like a title in title case, has capitals that are not a name's.
        is_plain = tokens.in_title & (tokens.cases == LOWER) & (tokens.classes == CONTENT)
        has_title_case = np.bincount(tokens.rows, is_plain, len(tokens.languages)) == 0
        self._shows_case = (tokens.gaps != SENTENCE) & ~(tokens.in_title & has_title_case[tokens.rows])
        parts = 2 * tokens.rows + tokens.in_title
        has_lower_case = (tokens.cases != MIXED_CASE) & (tokens.lengths > 1) & (tokens.classes != NUMBER)
        self._is_shouted = ((np.bincount(parts, has_lower_case) == 0) & (np.bincount(parts) > 2))[parts]
        starts = phrases.starts
        order = np.lexsort((~self._shows_case[starts], tokens.cases[starts] != LOWER, phrases.phrase_of_use))
        self._best_use = order[phrases.phrase_of_use[order].searchsorted(np.arange(len(phrases.keys)))]
        self._phrases = phrases

    def list_words(self, phrase: int) -> list[str]:
        """Return a phrase's words, in lower case but for names and acronyms. Unspaced words are joined."""
        use, words = self._best_use[phrase], list[str]()
        for at in range(self._phrases.starts[use], self._phrases.ends[use] + 1):
            is_joined = words and self._phrases.tokens.gaps[at] == JOINED
            words.append((words.pop() if is_joined else "") + self._choose_case(at))
        return [*words[:-1], words[-1].removesuffix("'s")]

    def _choose_case(self, at: int) -> str:
        tokens = self._phrases.tokens
        word = tokens.spellings[at]
        lower = word.replace("İ", "i").lower() if tokens.folding is Folding.CASE else lower_word(word)
        if word.isupper():
            return word if len(word) <= _MAX_ACRONYM_LENGTH and not self._is_shouted[at] else lower
        is_german = tokens.languages[tokens.rows[at]] == "de"  # All its nouns have capitals.
        is_name = self._shows_case[at] or (tokens.cases[at] == MIXED_CASE and not word.istitle())
        return word if is_name or is_german else lower
