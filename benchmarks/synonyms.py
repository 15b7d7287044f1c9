"""Split tags in two, and count how many `synonyms` joins again. With --fit, derive its weights."""

import json
import random
import string
import tempfile
from argparse import ArgumentParser, Namespace
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from benchmarks import BenchmarkError
from benchmarks.corpus import Corpus, Post, read_posts
from benchmarks.report import say, table
from tagwright.arrays import Doubles, Mask
from tagwright.cli.app import run as tagwright
from tagwright.core.runtime import Runtime
from tagwright.io import read
from tagwright.tools.synonyms.scoring import (
    CandidatePairs,
    build_pair_features,
    build_rival_features,
    find_candidate_pairs,
    predict_logits,
)
from tagwright.tools.synonyms.usage import Columns

_SPLIT, _READ = 50, 100
_TRAINING_SETS = (
    ("se-robotics", 2_216, 12, 1.0, False),
    ("se-physics", 10_000, 6, 1.0, False),
    ("se-physics", 40_000, 2, 1.0, False),
    ("debtags", 6_000, 4, 1.0, False),
    ("lastfm", 20_000, 1, 0.1, False),
    ("lastfm", 70_000, 2, 0.2, True),
)
"""The data set, how many of its posts, how many times, their weight, and whether to merge them by item."""

Halves = dict[str, tuple[str, str]]


def add_options(command: ArgumentParser) -> None:
    command.add_argument("--set", default="se-cooking", help="the data set (default: se-cooking)")
    command.add_argument("--seeds", type=int, default=5, help="how many draws (default: 5)")
    command.add_argument("--fit", action="store_true", help="print the weights for synonyms/scoring.py")


def run(options: Namespace) -> Iterator[str]:
    if options.fit:
        yield from _fitted(options)
        return
    posts = read_posts(Corpus(options.data / options.set).file("train"))
    rows = []
    for fewest in (20, 10, 2):
        say(f"Splitting tags of {fewest} uses or more")
        rows.append({"uses, at least": str(fewest)})
        for heading, named in (("both names meaningless", 0), ("one keeps the name", 1)):
            found = [_found(posts, fewest, named, seed, options.threads) for seed in range(options.seeds)]
            rows[-1][heading] = f"{fmean(found):.1f} ({min(found)} to {max(found)})"
    yield f"{options.set}: of {_SPLIT} split tags, how many are in the first {_READ} groups."
    yield table(rows)


def split(
    posts: list[Post], fewest: int, count: int, named: float, shares: Sequence[float], draw: random.Random
) -> tuple[list[Post], Halves]:
    """Each use of a split tag goes to one half or the other, and neither half is left with none."""
    uses = Counter(tag for post in posts for tag in post["tags"])
    common = sorted(tag for tag in uses if uses[tag] >= fewest)
    halves, dealt = {}, {}
    for tag in draw.sample(common, min(count, len(common) // 4)):
        one, other = ("".join(draw.choices(string.ascii_lowercase, k=10)) for _ in range(2))
        halves[tag], share = (tag if draw.random() < named else one, other), draw.choice(shares)
        names: list[str] = []
        while len(set(names)) < 2:
            names = draw.choices(halves[tag], (share, 1 - share), k=uses[tag])
        dealt[tag] = names
    renamed = ([dealt[tag].pop() if tag in dealt else tag for tag in post["tags"]] for post in posts)
    return [post | {"tags": tags} for post, tags in zip(posts, renamed, strict=True)], halves


def _found(posts: list[Post], fewest: int, named: float, seed: int, threads: int) -> int:
    posts, halves = split(posts, fewest, _SPLIT, named, [0.5], random.Random(seed))
    if len(halves) < _SPLIT:
        raise BenchmarkError(f"too few tags have {fewest} uses; name a larger data set with --set")
    with tempfile.TemporaryDirectory() as folder:
        data, output = Path(folder, "posts.jsonl"), Path(folder, "groups.jsonl")
        data.write_text("".join(json.dumps(post) + "\n" for post in posts))
        if tagwright(["synonyms", str(data), "-o", str(output), "--threads", str(threads)]):
            raise BenchmarkError("synonyms failed")
        rows = map(json.loads, output.read_bytes().splitlines()[:_READ])
    groups = [{row["tag"], *row["aliases"]} for row in rows]
    return sum(any(group.issuperset(pair) for group in groups) for pair in halves.values())


class _Sample(NamedTuple):
    candidates: CandidatePairs
    right: Mask
    """The halves of split tags, and real synonyms that their spelling gives away."""
    weights: Doubles

    @classmethod
    def of(cls, posts: list[Post], halves: Halves, weight: float, runtime: Runtime) -> "_Sample":
        candidates = find_candidate_pairs(read.read_posts(posts), runtime)
        names, pairs = candidates.usage.tags, candidates.pairs.tolist()
        wholes = set(map(frozenset, halves.values()))
        planted = [frozenset((names[a], names[b])) in wholes for a, b in pairs]
        # A pair that only its spelling proposed would teach that faint use means a synonym.
        near = set(map(tuple, candidates.usage.find_neighbours(runtime).tolist()))
        judged = np.logical_and([tuple(pair) in near for pair in pairs], candidates.measures["agreement"])
        return cls(candidates, np.logical_or(planted, candidates.is_respelling), weight * judged)


def _fitted(options: Namespace) -> Iterator[str]:
    samples = list(_samples(options))
    features = [build_pair_features(sample.candidates) for sample in samples]
    weights = _regression(samples, features)
    yield f"_PAIR_WEIGHTS = {weights}"
    rival_features = [
        build_rival_features(sample.candidates, predict_logits(sample.candidates, each, weights))
        for sample, each in zip(samples, features, strict=True)
    ]
    yield f"_RIVAL_WEIGHTS = {_regression(samples, rival_features)}"


def _samples(options: Namespace) -> Iterator[_Sample]:
    runtime = Runtime(options.threads)
    for name, size, repeats, weight, merged in _TRAINING_SETS:
        say(f"Splitting tags of {name}")
        posts = read_posts(Corpus(options.data / name).file("train"))
        for repeat in range(repeats):
            draw = random.Random(f"{name} {size} {repeat}")
            sample = draw.sample(posts, min(size, len(posts)))
            sample, halves = split(sample, 2 if repeat % 2 else 8, 100, 0.5, [0.5, 0.5, 0.65, 0.8], draw)
            yield _Sample.of(_by_item(sample) if merged else sample, halves, weight, runtime)


def _by_item(posts: list[Post]) -> list[Post]:
    """As a folksonomy is often published: an item with all its users' tags."""
    tags = defaultdict(set)
    for post in posts:
        tags[post["item"]].update(post["tags"])
    return [{"tags": sorted(each)} for each in tags.values()]


def _regression(samples: list[_Sample], features: list[Columns]) -> dict[str, float]:
    from sklearn.linear_model import LogisticRegression

    weights = np.concatenate([sample.weights for sample in samples])
    rows = np.vstack([np.column_stack(list(each.values())) for each in features])
    right, judged = np.concatenate([sample.right for sample in samples]), weights > 0
    model = LogisticRegression(solver="newton-cholesky").fit(rows[judged], right[judged], weights[judged])
    fitted = np.r_[model.intercept_, model.coef_[0]].round(2).tolist()
    return dict(zip(["bias", *features[0]], fitted, strict=True))
