"""Why a post got its tags, from the model's own scores with each part of the post left out."""

from tagwright.engine.explanation import Explanation, Habit, KnownCause, SimilarPost
from tagwright.engine.key_words import LEAST_DROP, key_words
from tagwright.engine.probe import Probe
from tagwright.engine.wording import Wording
from tagwright.methods.proposals import TagEvidence

_SIMILAR_POSTS = 3


def explain(probe: Probe) -> list[Explanation]:
    """For each of the probe's tags."""
    query = probe.selector.queries(probe.post, probe.runtime)
    grounds = probe.selector.method.explain(query, probe.tags, probe.runtime)
    users = _habits(probe, "user", [each.user_uses for each in grounds])
    items = _habits(probe, "item", [each.item_uses for each in grounds])
    parts = key_words(probe, Wording(probe.post)), grounds, _known(probe), users, items
    return [
        Explanation(
            words=[{"word": word, "drop": _rounded(drop)} for word, drop in words.drops.items()],
            score_without_words=words.score_without,
            similar_posts=_similar(each),
            known=known,
            user=user,
            item=item,
        )
        for words, each, known, user, item in zip(*parts, strict=True)
    ]


def _similar(grounds: TagEvidence) -> list[SimilarPost]:
    return [
        {"id": post.id or None, "row": int(post.row), "similarity": _rounded(post.similarity)}
        for post in grounds.similar_posts[:_SIMILAR_POSTS]
    ]


def _known(probe: Probe) -> list[list[KnownCause]]:
    typed = probe.post.tag_lists("known")[0]
    # Two spellings of a tag would stand in for each other.
    known = list(
        dict(zip(probe.selector.model.vocabulary.index.find_all(typed), typed, strict=True)).values()
    )
    changes = [{"known": [other for other in known if other != tag]} for tag in known]
    return [
        [
            {"tag": known[at], "drop": _rounded(drops[at])}
            for at in (-drops).argsort(kind="stable")
            if drops[at] >= LEAST_DROP
        ]
        for drops in probe.drops(probe.scores_after(changes)).T
    ]


def _habits(probe: Probe, field: str, uses: list[int]) -> list[Habit | None]:
    if not probe.post.strings(field)[0]:
        return [None] * len(uses)
    (drops,) = probe.drops(probe.scores_after([{field: ""}]))
    return [
        {"uses": int(count), "drop": _rounded(drop)} if count or drop >= LEAST_DROP else None
        for count, drop in zip(uses, drops, strict=True)
    ]


def _rounded(number: float) -> float:
    return round(float(number), 3)
