"""Explain why a post got its tags, by leaving out each part of the post and scoring it again.

This works for every method, since it needs only scores. What a part adds is measured as a drop: how far the
tag's log-odds fall without it. Scores themselves would crowd together near 1.

Words take three batches. Each is scored alone, which is cheap. The most promising are then deleted one at a
time. But words back each other up, so where a score is saturated, no single deletion moves it. A tag's best
words by both tests are therefore deleted cumulatively.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple, TypedDict

import numpy as np

from tagwright.arrays import Array, Doubles, Floats, Ids
from tagwright.core.folding import Folding
from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.features.words import locate_words
from tagwright.feedback.snapshot import Snapshot

_MIN_DROP = 0.1
"""A smaller drop is not worth naming."""
_MAX_WORDS, _MAX_SIMILAR_POSTS = 5, 3
_WEIGHT_OF_ALONE = 0.5
"""What a word's log-odds alone count for in its order, beside its drop."""
_ENOUGH_OF_DROP = 0.8
"""Fewer words are named if they give this share of the drop that the most words give."""
_NOISE_FLOOR = 0.02
"""Below this share of a score, what is left to lower is noise, and filler words would be named for it."""
_MAX_WORDS_SCORED_ALONE = 2048
_MAX_CHARACTERS_SCORED = 1 << 21
"""What all the single deletions may add up to, since each is a copy of the post."""
_MIN_DELETIONS, _DELETIONS_PER_TAG = 12, 4
_EPSILON = 1e-7


class WordEffect(TypedDict):
    word: str
    drop: float


class KnownTagEffect(TypedDict):
    tag: str
    drop: float


class HistoryEffect(TypedDict):
    uses: int
    drop: float


class SimilarPost(TypedDict):
    id: str | None
    row: int
    similarity: float


class Explanation(TypedDict):
    """What lies behind one suggestion. A `drop` is how far its log-odds fall when one thing is left out.

    Attributes:
        words: Up to five `{word, drop}`. A word with a drop near 0 matters only once those before it are
            gone. Only the words that score best alone are tried, and in scripts without spaces a
            word is one character. A new tag has one entry, its phrase.
        score_without_words: The score with all of those words deleted.
        similar_posts: Up to three `{id, row, similarity}`, for training posts that voted for the tag. `row`
            counts the tagged training posts from 0. The model keeps no post's text.
        known: `{tag, drop}` for each known tag that raised the score.
        user: `{uses, drop}`, where `uses` counts the user's earlier posts with the tag, or `None` if the
            user played no part.
        item: Likewise for the item.
    """

    words: list[WordEffect]
    score_without_words: float
    similar_posts: list[SimilarPost]
    known: list[KnownTagEffect]
    user: HistoryEffect | None
    item: HistoryEffect | None


def explain_tags(snapshot: Snapshot, post: Posts, tag_ids: Ids, runtime: Runtime) -> list[Explanation]:
    """Explain the score of each of these tags for one post."""
    post = snapshot.model.views.transcribe(post, runtime)
    runtime = replace(runtime, use_cache=False)  # Nobody will send the changed posts again.
    # The ranking's scores won't do, since a pruned search may leave them lower than the ablations' scores.
    ablation = _Ablation(snapshot, post, tag_ids, snapshot.score(post, tag_ids, runtime)[0], runtime)
    evidence = snapshot.method.explain(snapshot.encode(post, runtime), tag_ids, runtime)
    by_words = _find_key_words(ablation)
    by_known = _ablate_known_tags(ablation)
    by_user = _ablate_history(ablation, "user", [found.user_uses for found in evidence])
    by_item = _ablate_history(ablation, "item", [found.item_uses for found in evidence])
    return [
        Explanation(
            words=key_words.effects,
            score_without_words=key_words.score_without,
            similar_posts=[
                {"id": similar.id or None, "row": int(similar.row), "similarity": _round(similar.similarity)}
                for similar in evidence[column].similar_posts[:_MAX_SIMILAR_POSTS]
            ],
            known=by_known[column],
            user=by_user[column],
            item=by_item[column],
        )
        for column, key_words in enumerate(by_words)
    ]


def explain_new_tag(phrase: str, score: float) -> Explanation:
    """Explain a new tag, which would not be proposed at all without its phrase."""
    with_phrase, without = _log_odds(np.array([score, 0], np.float32))
    words = [WordEffect(word=phrase, drop=_round(with_phrase - without))]
    return Explanation(words=words, score_without_words=0.0, similar_posts=[], known=[], user=None, item=None)


@dataclass(frozen=True)
class _Ablation:
    """Scores some tags for changed copies of one post. `scores` are those of the post as it is."""

    snapshot: Snapshot
    post: Posts
    tag_ids: Ids
    scores: Floats
    runtime: Runtime

    def score(self, changes: Sequence[Mapping[str, Any]]) -> Floats:
        """Return (changes, tags): the scores after each change, which gives some fields new values."""
        if not changes:
            return np.empty((0, len(self.tag_ids)), np.float32)
        columns = {
            field: [change.get(field, column[0]) for change in changes]
            for field, column in self.post.columns.items()
        }
        copies = replace(self.post.take([0] * len(changes)), columns=columns)
        return self.snapshot.score(copies, self.tag_ids, self.runtime)

    def to_drops(self, scores: Floats) -> Doubles:
        return _log_odds(self.scores) - _log_odds(scores)


class _WordIndex:
    """A post's distinct words, and its title and text with some of them deleted."""

    def __init__(self, post: Posts, folding: Folding) -> None:
        self._texts = {field: post.strings(field)[0] for field in ("title", "text") if post.has(field)}
        self._spans: dict[str, list[tuple[str, int, int]]] = defaultdict(list)
        for field, text in self._texts.items():
            for word in locate_words(text, folding):
                self._spans[word.folded].append((field, word.start, word.end))
        self.words = list(self._spans)
        self.n_characters = sum(map(len, self._texts.values()))

    def spell(self, word: str) -> str:
        """Return a word as the post first has it."""
        field, start, end = self._spans[word][0]
        return self._texts[field][start:end]

    def keep_only(self, word: str) -> dict[str, str]:
        return dict.fromkeys(self._texts, "") | {field: word for field, _, _ in self._spans[word]}

    def delete(self, words: Iterable[str]) -> dict[str, str]:
        spans, texts = sorted(span for word in words for span in self._spans[word]), {}
        for field, text in self._texts.items():
            starts = [0, *(end for where, _, end in spans if where == field)]
            ends = [*(start for where, start, _ in spans if where == field), len(text)]
            texts[field] = " ".join(text[start:end] for start, end in zip(starts, ends, strict=True))
        return texts


class _KeyWords(NamedTuple):
    effects: list[WordEffect]
    score_without: float


def _find_key_words(ablation: _Ablation) -> Iterator[_KeyWords]:
    """Yield the few words that each tag's score rests on."""
    index = _WordIndex(ablation.post, ablation.snapshot.vocabulary.folding)
    words = index.words[:_MAX_WORDS_SCORED_ALONE]
    alone = ablation.score([index.keep_only(word) for word in words])

    n_wanted = _MIN_DELETIONS + _DELETIONS_PER_TAG * len(ablation.tag_ids)
    n_deletions = np.clip(_MAX_CHARACTERS_SCORED // max(index.n_characters, 1), _MIN_DELETIONS, n_wanted)
    promising = _rank_descending(alone).min(axis=1).argsort(kind="stable")[:n_deletions]
    words, alone = [words[at] for at in promising], alone[promising]
    without_each = ablation.score([index.delete([word]) for word in words])
    drops = ablation.to_drops(without_each)

    # For each tag: its best word, its best two, and so on.
    orders = (-drops - _WEIGHT_OF_ALONE * _log_odds(alone)).argsort(axis=0, kind="stable").T
    best = [order[drops[order, column] >= 0][:_MAX_WORDS].tolist() for column, order in enumerate(orders)]
    groups = [[frozenset(own[:end]) for end in range(len(own) + 1)] for own in best]
    without = {frozenset([at]): row for at, row in enumerate(without_each)}
    without[frozenset()] = ablation.scores
    untried = [group for group in dict.fromkeys(chain(*groups)) if group not in without]
    changes = [index.delete(words[at] for at in group) for group in untried]
    without.update(zip(untried, ablation.score(changes), strict=True))

    for column, own in enumerate(best):
        scores = np.array([without[group][column] for group in groups[column]])
        named = own[: _count_key_words(scores)]
        effects = [WordEffect(word=index.spell(words[at]), drop=_round(drops[at, column])) for at in named]
        yield _KeyWords(effects, float(scores[len(named)]))


def _count_key_words(scores: Floats) -> int:
    """Return how many words matter, given a tag's scores without none of them, one, two and so on."""
    drops = _log_odds(scores[0]) - _log_odds(np.maximum(scores, _NOISE_FLOOR * scores[0]))
    return int(np.argmax(drops >= _ENOUGH_OF_DROP * drops.max())) if drops.max() >= _MIN_DROP else 0


def _ablate_known_tags(ablation: _Ablation) -> list[list[KnownTagEffect]]:
    given = ablation.post.tag_lists("known")[0]
    # Each tag is kept once, since two spellings of it would stand in for each other.
    known = list(dict(zip(ablation.snapshot.vocabulary.index.find_all(given), given, strict=True)).values())
    changes = [{"known": [other for other in known if other != tag]} for tag in known]
    return [
        [
            {"tag": known[at], "drop": _round(drops[at])}
            for at in (-drops).argsort(kind="stable")
            if drops[at] >= _MIN_DROP
        ]
        for drops in ablation.to_drops(ablation.score(changes)).T
    ]


def _ablate_history(ablation: _Ablation, field: str, n_uses: list[int]) -> list[HistoryEffect | None]:
    if not ablation.post.strings(field)[0]:
        return [None] * len(n_uses)
    (drops,) = ablation.to_drops(ablation.score([{field: ""}]))
    return [
        {"uses": int(count), "drop": _round(drop)} if count or drop >= _MIN_DROP else None
        for count, drop in zip(n_uses, drops, strict=True)
    ]


def _rank_descending(values: Array) -> Array:
    """Return each value's rank within its column, with 0 for the highest."""
    return (-values).argsort(axis=0, kind="stable").argsort(axis=0)


def _log_odds(scores: Floats) -> Doubles:
    probabilities = np.asarray(scores, np.float64).clip(_EPSILON, 1 - _EPSILON)
    return np.asarray(np.log(probabilities / (1 - probabilities)))


def _round(number: float) -> float:
    return round(float(number), 3)
