"""The evidence on a tag, in plain words."""

from collections.abc import Iterator, Mapping

SOUND = "Probably right."

_NAMED = 0.75
_UNNAMED = 0.4
_USUALLY = 0.5
_SELDOM = 0.03
_RARE = 3
_FEW_VOTES = 2
_HABIT = 0.3
_MOST_CLAUSES = 3

Facts = Mapping[str, float]
"""By the name of auto's column. One is absent where its source has no part."""


def why_doubtful(facts: Facts, other_uses: int) -> str:
    if not other_uses:
        return "No other post has this tag, so there is little to judge it by."
    return _sentence(_against(facts, other_uses), "Taken together, the evidence for it is weak.")


def why_missing(facts: Facts) -> str:
    return _sentence(_in_favour(facts), "Posts with words like this one's often have it.")


def why_sound(facts: Facts) -> str:
    """For a given tag that is listed only because all are."""
    return " ".join([SOUND, _sentence(_in_favour(facts), "")]).strip()


def _against(facts: Facts, other_uses: int) -> Iterator[str]:
    votes = round(facts.get("neighbours: votes", -1))
    if votes == 0:
        yield "none of the most similar posts has it"
    elif 0 < votes <= _FEW_VOTES:
        yield f"only {votes} of the most similar posts {_has(votes)} it"
    elif votes > 0 and facts["neighbours: score"] < _USUALLY / 2:
        yield "most of the similar posts lack it"
    if facts.get("name-match: aligned", 1) < _UNNAMED:
        usual = facts["name-match: recall"] >= _USUALLY
        yield "the post does not mention it" + ", though most that have it do" * usual
    if facts.get("other tags: count") and facts.get("other tags: most", 1) < _SELDOM:
        yield "it seldom goes with the post's other tags"
    if other_uses <= _RARE:
        yield f"only {other_uses} other post{'s' * (other_uses > 1)} {_has(other_uses)} it"


def _in_favour(facts: Facts) -> Iterator[str]:
    if facts.get("name-match: title aligned", 0) >= _NAMED:
        yield "the title mentions it"
    elif facts.get("name-match: aligned", 0) >= _NAMED:
        yield "the text mentions it"
    if (votes := round(facts.get("neighbours: votes", 0))) > _FEW_VOTES:
        yield f"{votes} of the most similar posts have it"
    if facts.get("other tags: most", 0) >= _USUALLY:
        yield "it usually goes with another of the post's tags"
    if facts.get("mp-u: count", 0) >= max(2, _HABIT * facts.get("mp-u: posts", 0)):
        yield "this user often gives it"


def _has(count: int) -> str:
    return "has" if count == 1 else "have"


def _sentence(clauses: Iterator[str], otherwise: str) -> str:
    text = "; ".join(list(clauses)[:_MOST_CLAUSES])
    return f"{text[0].upper()}{text[1:]}." if text else otherwise
