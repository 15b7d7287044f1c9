"""The groups of synonyms in some posts, each with its preferred form and its evidence."""

from typing import NamedTuple

import numpy as np

from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.errors import DataError, SettingsError
from tagwright.tools.synonyms.candidates import Candidates
from tagwright.tools.synonyms.grouping import Link, linked_groups
from tagwright.tools.synonyms.scoring import pair_logits
from tagwright.tools.synonyms.usage import Usage

_LIKELY = 0.5


class Group(NamedTuple):
    """The fields are the file's columns. The first two make it a vocabulary."""

    tag: str
    aliases: list[str]
    score: float
    evidence: str


def check_threshold(threshold: float) -> None:
    if not 0 < threshold <= 1:
        raise SettingsError(f"--threshold must be above 0 and at most 1, not {threshold}")


def candidates_in(posts: Posts, runtime: Runtime) -> Candidates:
    tagged = [row for row, tags in enumerate(posts.tag_lists()) if tags]
    if not tagged:
        raise DataError("no post has tags; say which column holds them, as in --column tags=NAME")
    return Candidates.of(Usage.of(posts.take(tagged), runtime), runtime)


def find_synonyms(posts: Posts, threshold: float, runtime: Runtime) -> list[Group]:
    """The surest first. No tag is in two groups."""
    candidates = candidates_in(posts, runtime)
    logits = pair_logits(candidates)
    scores = np.exp(-np.logaddexp(0, -logits))
    order = np.argsort(-logits, kind="stable")[: np.count_nonzero(scores >= threshold)].tolist()
    links = [_link(candidates, pair, float(scores[pair])) for pair in order]
    usage = candidates.usage
    users, uses, names = usage.distinct(usage.users), usage.posts, usage.traits.tags
    groups = []
    for places in linked_groups(links):
        tags = {tag for place in places for tag in links[place][:2]}
        preferred, *aliases = sorted(tags, key=lambda tag: (-users[tag], -uses[tag], len(names[tag]), tag))
        evidence = " | ".join(_evidence(candidates, order[place]) for place in places)
        score = round(links[places[-1]].score, 3)
        groups.append(Group(names[preferred], [names[tag] for tag in aliases], score, evidence))
    return groups


def _link(candidates: Candidates, pair: int, score: float) -> Link:
    (a, b), likeness = candidates.pairs[pair].tolist(), candidates.likenesses[pair]
    return Link(a, b, score, bool(likeness and likeness.suffices and score >= _LIKELY))


def _evidence(candidates: Candidates, pair: int) -> str:
    usage, likeness = candidates.usage, candidates.likenesses[pair]
    posts = {tag: len(usage.sets.members.row(tag)) for tag in candidates.pairs[pair].tolist()}
    a, b = sorted(posts, key=posts.__getitem__, reverse=True)
    shared = int(candidates.measures["shared"][pair])
    parts = [f"spelling: {likeness.reason}"] if likeness else []
    if candidates.balance[pair] > 0 or not (likeness and likeness.suffices):
        common = [f"{kind} {', '.join(names)}" for kind, names in usage.in_common(a, b).items()]
        parts.append(f"use: both go with {' and '.join(common)}" if common else "use: similar posts")
    names = usage.traits.tags
    return f"{names[a]} ~ {names[b]}: {'; '.join(parts)}; posts: {posts[a]} and {posts[b]}, {shared} shared"
