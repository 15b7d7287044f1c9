"""Find groups of synonyms, and write them as a table that a person reviews and `--vocabulary` reads.

Candidate pairs come from similar names (`names`) and similar posts (`usage`). Each pair is scored
(`scoring`), and the pairs are linked into groups, surest first. A tag joins a group only if it fits every
member or another spelling of it, so groups do not chain. A link far weaker than its group is left out.
"""

import codecs
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tagwright.core.runtime import Runtime
from tagwright.errors import SettingsError
from tagwright.io.formats.csv import format_csv_row
from tagwright.io.outputs import OutputKind, dump_json, encode_lines, write_output
from tagwright.io.read import read_posts
from tagwright.io.schema import ReadOptions
from tagwright.tools.synonyms.scoring import CandidatePairs, find_candidate_pairs, score_pairs

_MIN_RESPELLING_SCORE = 0.5
_MIN_LINK_RATIO = 0.6
"""A link needs this share of a group's best score to join it, or it would bury a sure group in the list."""
_MIN_SUPPORT_RATIO = 0.25
"""Every other pair that a link would bring together needs this share of the link's score."""
SYNONYMS_FILE = OutputKind("a file of synonyms", "synonyms.csv", suffixes=(".csv", ".jsonl"))


class SynonymGroup(NamedTuple):
    """A row of the file. The first two columns make it a vocabulary."""

    tag: str
    """The preferred form: the one with most users, or else with most posts."""
    aliases: list[str]
    score: float
    """That of the group's weakest link. It orders the rows, and is not a calibrated probability."""
    evidence: str


class Link(NamedTuple):
    """Two tags that may be synonyms."""

    a: int
    b: int
    score: float
    is_respelling: bool
    """Whether they are spellings of one name, so that a tag that fits one fits the other."""


def find_synonyms(data: Any, reading: ReadOptions, threshold: float, runtime: Runtime) -> list[SynonymGroup]:
    """Return the groups of tags that seem to mean the same, surest first. No tag is in two groups.

    Args:
        data: The posts, as anything that `read_posts` takes.
        reading: How to read them.
        threshold: The lowest score that links two tags.
        runtime: The threads to use, which do not change the result.
    """
    if not 0 < threshold <= 1:
        raise SettingsError(f"--threshold must be above 0 and at most 1, not {threshold}")
    candidates = find_candidate_pairs(read_posts(data, reading), runtime)
    logits = score_pairs(candidates)
    scores = np.exp(-np.logaddexp(0, -logits))
    best_pairs = np.argsort(-logits, kind="stable")[: np.count_nonzero(scores >= threshold)].tolist()
    links = [_make_link(candidates, pair, float(scores[pair])) for pair in best_pairs]

    usage, groups = candidates.usage, []
    n_users, n_posts, names = usage.count_distinct(usage.users), usage.n_posts, usage.tags
    for link_ids in cluster_links(links):
        tag_ids = {tag for link in link_ids for tag in links[link][:2]}
        ranked = sorted(tag_ids, key=lambda tag: (-n_users[tag], -n_posts[tag], len(names[tag]), tag))
        preferred, *aliases = (names[tag] for tag in ranked)
        evidence = " | ".join(_describe_pair(candidates, best_pairs[link]) for link in link_ids)
        groups.append(SynonymGroup(preferred, aliases, round(links[link_ids[-1]].score, 3), evidence))
    return groups


def cluster_links(links: Sequence[Link]) -> list[list[int]]:
    """Merge tags into groups by complete linkage, where all spellings of a name count as one tag.

    The links come surest first. The result has the indices of the links that made each group, and the groups
    are in the order of their weakest links.
    """
    canonical = _find_canonical_spellings(links)
    scores: dict[frozenset[int], float] = {}
    for link in links:
        scores.setdefault(frozenset(canonical.get(tag, tag) for tag in (link.a, link.b)), link.score)
    group_of: dict[int, list[int]] = {}
    links_of: dict[int, list[int]] = {}  # By the first tag of each group.
    for index, link in enumerate(links):
        left, right = group_of.get(link.a, [link.a]), group_of.get(link.b, [link.b])
        earlier = [*links_of.get(left[0], ()), *links_of.get(right[0], ())]
        if left is right or (earlier and link.score < _MIN_LINK_RATIO * links[min(earlier)].score):
            continue
        pairs = product(*({canonical.get(tag, tag) for tag in side} for side in (left, right)))
        min_support = _MIN_SUPPORT_RATIO * link.score
        if all(a == b or scores.get(frozenset((a, b)), -1) >= min_support for a, b in pairs):
            merged = left + right
            group_of.update(dict.fromkeys(merged, merged))
            links_of.pop(right[0], None)
            links_of[merged[0]] = [*sorted(earlier), index]
    return sorted(links_of.values(), key=max)


def _find_canonical_spellings(links: Sequence[Link]) -> dict[int, int]:
    """Map all the spellings of a name to one of them."""
    spellings: dict[int, list[int]] = {}
    for link in links:
        left, right = spellings.get(link.a, [link.a]), spellings.get(link.b, [link.b])
        if link.is_respelling and left is not right:
            merged = left + right
            spellings.update(dict.fromkeys(merged, merged))
    return {tag: group[0] for tag, group in spellings.items()}


def _make_link(candidates: CandidatePairs, pair: int, score: float) -> Link:
    (a, b), match = candidates.pairs[pair].tolist(), candidates.name_matches[pair]
    return Link(a, b, score, bool(match and match.is_sufficient and score >= _MIN_RESPELLING_SCORE))


def _describe_pair(candidates: CandidatePairs, pair: int) -> str:
    """Say what two tags' names and posts have in common."""
    usage, match = candidates.usage, candidates.name_matches[pair]
    a, b = sorted(candidates.pairs[pair].tolist(), key=lambda tag: -usage.n_posts[tag])
    reasons = [f"spelling: {match.reason}"] if match else []
    if candidates.balance[pair] > 0 or not (match and match.is_sufficient):
        common = [f"{kind} {', '.join(names)}" for kind, names in usage.find_common_features(a, b).items()]
        reasons.append(f"use: both go with {' and '.join(common)}" if common else "use: similar posts")
    n_shared = int(candidates.measures["shared"][pair])
    reasons.append(f"posts: {usage.n_posts[a]} and {usage.n_posts[b]}, {n_shared} shared")
    return f"{usage.tags[a]} ~ {usage.tags[b]}: {'; '.join(reasons)}"


def write_synonyms(path: Path, groups: Iterable[SynonymGroup], with_bom: bool, overwrite: bool) -> None:
    """Write CSV or JSONL in UTF-8. A byte-order mark keeps `train --encoding` from misreading the file."""
    is_jsonl = path.suffix.lower() == ".jsonl"
    lines = (dump_json(group._asdict()) for group in groups) if is_jsonl else format_synonyms_csv(groups)
    write_output(path, codecs.BOM_UTF8 * with_bom + encode_lines(lines), SYNONYMS_FILE, overwrite)


def format_synonyms_csv(groups: Iterable[SynonymGroup]) -> Iterator[str]:
    """Yield the lines of the CSV. The aliases are a JSON list, since a tag may hold any separator."""
    yield ",".join(SynonymGroup._fields)
    for tag, aliases, score, evidence in groups:
        yield format_csv_row((tag, dump_json(aliases), f"{score:.3f}", evidence))
