"""Groups the phrases that name one topic: the forms of a word, and an acronym with what it stands for."""

import re
from collections import defaultdict
from collections.abc import Iterator

from tagwright.features.function_words import ENGLISH, list_stop_words
from tagwright.features.phrases.variants import joined_key, split_tag, strip_inflection
from tagwright.tools.discover.evidence import Evidence

_VERB_ENDING = re.compile(r"(?<=...)(?:(?<=([bdgmnprt]))\1)?(?:ing|ed|e)$")
_MIN_SHARED_POSTS, _MIN_SHARED_PART, _MIN_LIFT = 2, 0.15, 2.0
"""Two phrases that only look alike, as "season" and "seasoning" do, seldom stand in the same post."""


def group_aliases(keys: list[str], evidence: Evidence) -> list[list[str]]:
    """Put each key in one group, led by its earliest member. The keys come with the likeliest tags first."""
    groups: list[list[str]] = []
    groups_by_clue: dict[str, list[list[str]]] = defaultdict(list)
    groups_by_letters: dict[str, list[str]] = {}
    for key in keys:
        letters = joined_key(evidence.candidates[key].name())
        if letters in groups_by_letters:
            groups_by_letters[letters].append(key)
            continue
        offered, sought = _list_clues(key, evidence)
        similar = (group for clue in sought for group in groups_by_clue[clue])
        if group := next((group for group in similar if _stand_together(key, group[0], evidence)), None):
            group.append(key)
            continue
        groups.append(groups_by_letters.setdefault(letters, [key]))
        for clue in offered:
            groups_by_clue[clue].append(groups[-1])
    return groups


def _list_clues(key: str, evidence: Evidence) -> tuple[list[str], list[str]]:
    """Return the strings under which other names of a phrase can find it, and those under which it looks."""
    stem = _VERB_ENDING.sub("", key) if evidence.language == ENGLISH else strip_inflection(key)
    spelling = evidence.candidates[key].name()
    if " " not in spelling and spelling.removesuffix("s").isupper():
        acronym = spelling.removesuffix("s").lower()
        return [stem, f"acronym {acronym}"], [stem, f"initials {acronym}"]
    initials = list(_list_initials(spelling, evidence.language))
    return [stem, *(f"initials {each}" for each in initials)], [
        stem,
        *(f"acronym {each}" for each in initials),
    ]


def _list_initials(spelling: str, language: str) -> Iterator[str]:
    words = split_tag(spelling.lower())
    if len(words) > 1:
        yield "".join(word[0] for word in words)
        yield "".join(word[0] for word in words if len(word) > 3 or word not in list_stop_words(language))


def _stand_together(key: str, other: str, evidence: Evidence) -> bool:
    posts, other_posts = evidence.find_posts(key), evidence.find_posts(other)
    n_shared, by_chance = len(posts & other_posts), len(posts) * len(other_posts) / evidence.n_posts
    fewer = min(len(posts), len(other_posts))
    return n_shared >= max(
        _MIN_SHARED_POSTS, _MIN_SHARED_PART * fewer, min(_MIN_LIFT * by_chance, 0.9 * fewer)
    )
