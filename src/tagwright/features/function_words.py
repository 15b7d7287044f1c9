"""Function words, such as "the" and "of": no tag starts or ends with one, and they show where a phrase does.

English has its own list, by part of speech. The other 57 languages use the lists of Stopwords ISO. Its
English list has nouns such as "web" and "research", so being on that only marks a word as common.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Set
from functools import cache
from itertools import chain, groupby

from tagwright.core.folding import Folding, fold_variants

ENGLISH = "en"

CONTENT, NUMBER, DETERMINER, PREPOSITION, CONJUNCTION, AUXILIARY, PRONOUN, TO, OTHER = range(9)
"""The classes of words. Those from `DETERMINER` on are function words."""

_ENGLISH_WORDS = {
    DETERMINER: "a an the this these those my your his her its our their some any each every no another such "
    "several many much few both either neither all various other others whose two three four five",
    PREPOSITION: "of in on at by for with from into onto about over under between among through throughout "
    "during without within across against along around behind below above beyond near per via upon toward "
    "towards after before until despite versus vs like using including regarding based given inside outside",
    CONJUNCTION: "and or but nor as than because although though while whereas if unless whether since that "
    "which who whom what when whenever where whereby why how etc e.g i.e",
    AUXILIARY: "am is are was were be been being have has had having do does did doing done can cannot could "
    "may might must shall should will would dont doesnt didnt cant isnt",
    PRONOUN: "i we you he she it they me us him them myself ourselves yourself itself themselves one ones "
    "someone anyone everyone something anything everything nothing somebody anybody there here im ive",
    TO: "to",
    OTHER: "not also very too so just only even still already always never often sometimes usually however "
    "therefore thus hence then now again ever yet more most less least quite rather really almost enough "
    "well out up down off away else instead further furthermore moreover perhaps maybe please thanks",
}
_ENGLISH_CLASSES = {word: kind for kind, words in _ENGLISH_WORDS.items() for word in words.split()}
_CONTRACTION = re.compile(r"(?:n't|'(?:m|re|ve|ll|d))$")
_DETERMINERS = frozenset(
    "der die das den dem des ein eine einer eines einem einen le la les l' un une du el los las una il lo "  # noqa: SIM905
    "gli uno o os um uma het een".split()
)
"""The articles of some other languages. Each counts only where that language's own list has it too."""
_LEAD_OF_DEFAULT = 1.5
"""Another language needs more function words than the expected one by this many, as a title has few."""


def classify_word(word: str, language: str, folding: Folding) -> int:
    """Return the class of a folded lower-case word, such as `CONTENT` or `PREPOSITION`."""
    if not any(map(str.isalpha, word)):
        return NUMBER
    if language == ENGLISH:
        if _CONTRACTION.search(word):
            return AUXILIARY
        return _ENGLISH_CLASSES.get(word.removesuffix("'s"), CONTENT)
    if word.endswith("'") or word in list_stop_words(language, folding):
        return DETERMINER if word in _DETERMINERS else PREPOSITION
    return CONTENT


def guess_language(words: Iterable[str], expected: str, folding: Folding) -> str:
    """Return the code of the language that has the most of these folded words as function words."""
    languages = _index_languages(folding)
    votes = Counter(chain.from_iterable(languages.get(word, ()) for word in set(words)))
    best = max(sorted(votes), key=votes.__getitem__, default=expected)
    return best if votes[best] > votes[expected] + _LEAD_OF_DEFAULT else expected


def find_function_runs(text: str, tags: Set[str], folding: Folding) -> tuple[str, list[str]]:
    """Return a text's language, and each run of its function words, such as "why does the".

    A word that is one of the folded `tags`, such as "IT" or "WHO", is no function word.
    """
    words = re.findall(r"\w+", fold_variants(text.casefold(), folding))
    language = guess_language(words, ENGLISH, folding)
    listed = _ENGLISH_CLASSES if language == ENGLISH else list_stop_words(language, folding)
    runs = groupby(words, lambda word: word in listed and word not in tags)
    return language, [" ".join(run) for is_function, run in runs if is_function]


@cache
def list_stop_words(language: str, folding: Folding = Folding.VARIANTS) -> frozenset[str]:
    """Return a language's function words and other very common ones, or none if it has no list."""
    import stopwordsiso  # It reads its lists at once, and opening a model needs none.

    words = stopwordsiso.stopwords(language)
    return frozenset(fold_variants("\n".join(words), folding).splitlines())


@cache
def _index_languages(folding: Folding) -> dict[str, list[str]]:
    import stopwordsiso

    languages = defaultdict(list)
    for language in stopwordsiso.langs():
        for word in _ENGLISH_CLASSES if language == ENGLISH else list_stop_words(language, folding):
            # Many lists have every letter and digit, which a formula would pass for their words.
            if len(word) > 1 or not word.isascii():
                languages[word].append(language)
    return dict(languages)
