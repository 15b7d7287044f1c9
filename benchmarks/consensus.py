"""Measure how well `consensus` recovers real tag sets from simulated users.

Four careful users each have an error rate between 10% and 30%, which an item's difficulty scales. At that
rate they miss a true tag, and bring a related or popular wrong one. Three more users answer at random. The
methods' constants were chosen on other data sets, and real users may err in other ways.
"""

import random
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.corpus import Corpus, Post
from benchmarks.report import say, table
from tagwright.core.vocabulary import tag_key
from tagwright.io.read import read_posts
from tagwright.io.schema import ReadOptions
from tagwright.tools.consensus.agreement import METHODS, find_consensus

_DEFAULT_SETS = ("emotions", "yeast", "enron", "bibtex", "se-cooking")
KINDS = ("coin", "even", "popular", "misplaced")
"""The senses of random: see `Crowd.at_random`."""
_USERS = 7

Tags = list[str]


class Crowd:
    """Simulated answers. No method has this model of a careful user, whose slips depend on the item."""

    def __init__(self, truth: list[Tags], draw: random.Random) -> None:
        self._truth, self._draw = truth, draw
        self._uses = list(chain.from_iterable(truth))
        self._tags = sorted(set(self._uses))
        self._beside: dict[str, Tags] = defaultdict(list)
        for tags in truth:
            for tag in tags:
                self._beside[tag] += tags

    def answers(self, kind: str, absent: float, careless: int = 3) -> list[Post]:
        """The users who answer at random are named `random 0` and so on."""
        draw, rows = self._draw, []
        errors = [draw.uniform(0.1, 0.3) for _ in range(_USERS - careless)]
        for item, tags in enumerate(self._truth):
            difficulty = draw.uniform(0.5, 1.5)
            given = {f"careful {n}": self.careful(tags, error * difficulty) for n, error in enumerate(errors)}
            given |= {f"random {n}": self.at_random(kind) for n in range(careless)}
            rows += [{"item": str(item), "user": user, "tags": each} for user, each in given.items()]
        return draw.sample(rows, round(len(rows) * (1 - absent)))

    def flips(self) -> list[Post]:
        """Beside three who toss coins, four users who get each tag's yes or no wrong one time in five."""
        rows = self.answers("coin", 0)
        for row in rows:
            if row["user"].startswith("careful"):
                true = self._truth[int(row["item"])]
                row["tags"] = [tag for tag in self._tags if (tag in true) != (self._draw.random() < 0.2)]
        return rows

    def many(self) -> list[Post]:
        """Three answers an item from 100 users, of whom 30 name popular tags at random."""
        return [
            {"item": str(item), "user": f"random {user}", "tags": self.at_random("popular")}
            if user < 30
            else {"item": str(item), "user": f"careful {user}", "tags": self.careful(tags, 0.2)}
            for item, tags in enumerate(self._truth)
            for user in self._draw.sample(range(100), 3)
        ]

    def careful(self, tags: Tags, error: float) -> Tags:
        """Each true tag may be missed, and may bring a wrong one: a related or a popular tag."""
        draw = self._draw
        given = [tag for tag in tags if draw.random() >= error]
        for tag in tags:
            if draw.random() < error:
                pool = draw.choice([self._beside[tag], self._uses])
                given += [wrong for wrong in draw.choices(pool, k=20) if wrong not in tags][:1]
        return given

    def at_random(self, kind: str) -> Tags:
        other = self._draw.choice(self._truth)
        if kind == "coin":
            return [tag for tag in self._tags if self._draw.random() < 0.5]
        if kind == "misplaced":
            return other
        return self._draw.choices(self._tags if kind == "even" else self._uses, k=len(other))


def add_options(command: ArgumentParser) -> None:
    command.add_argument(
        "--set", action="append", help=f"a data set; repeatable (default: {', '.join(_DEFAULT_SETS)})"
    )
    command.add_argument("--items", type=int, default=500, help="how many of its posts (default: 500)")
    command.add_argument("--seed", type=int, default=1, help="(default: 1)")


def run(options: Namespace) -> Iterator[str]:
    noisy, others = [], []
    for name in options.set or _DEFAULT_SETS:
        say(f"Simulating {name}")
        draw = random.Random(options.seed)
        truth = tag_sets(options.data, name, options.items, draw)
        crowd, label = Crowd(truth, draw), f"{name} ({len(set(chain.from_iterable(truth)))})"
        for kind in KINDS:
            row = {"set (tags)": label, "random": kind} | _cells(truth, crowd.answers(kind, 0))
            noisy.append(row | _cells(truth, crowd.answers(kind, 0.5), ", half"))
        crowds = {"all careful": crowd.answers("", 0, 0), "flips": crowd.flips(), "100 users": crowd.many()}
        others += [{"set (tags)": label, "crowd": key} | _cells(truth, rows) for key, rows in crowds.items()]
    means = {key: f"{fmean(float(row[key].rstrip('*')) for row in noisy):.1f}" for key in list(noisy[0])[2:]}
    yield "Micro F1, %; half: with half of the answers absent; *: the random users are not all last."
    yield table([*noisy, {"set (tags)": "mean", "random": ""} | means])
    for suffix in ("", ", half"):
        yield f"`ml-jmf` less `dawid-skene`{suffix}: {_describe_gain(noisy, suffix)}."
    yield table(others)


def _describe_gain(rows: list[dict[str, str]], suffix: str) -> str:
    ours, theirs = (
        np.array([float(row[method + suffix].rstrip("*")) for row in rows])
        for method in ("ml-jmf", "dawid-skene")
    )
    means = np.random.default_rng(0).choice(ours - theirs, (2000, len(rows))).mean(axis=1)
    low, high = np.percentile(means, [2.5, 97.5])
    return f"{(ours - theirs).mean():+.2f}, with a 95% interval over the crowds of {low:+.2f} to {high:+.2f}"


def _cells(truth: list[Tags], rows: list[Post], suffix: str = "") -> dict[str, str]:
    figures = trial(truth, rows).items()
    return {method + suffix: f"{100 * f1:.1f}{'' if last else '*'}" for method, (f1, last) in figures}


def tag_sets(data: Path, name: str, items: int, draw: random.Random) -> list[Tags]:
    found = [*data.glob(f"{name}/train.txt.gz"), *sorted(data.glob(f"mulan-arff/{name}/*train.arff*"))]
    posts = read_posts(found[0] if found else Corpus(data / name).file("train"))
    sets = [sorted(set(map(tag_key, tags))) for tags in posts.tag_lists() if tags]
    return draw.sample(sets, min(items, len(sets)))


def trial(truth: list[Tags], rows: list[Post]) -> dict[str, tuple[float, bool]]:
    """Each method's F1 over the items that have an answer, and whether it puts the random users last."""
    figures = {}
    for name in METHODS:
        consensus = find_consensus(rows, ReadOptions(), name)
        pairs = [
            ({hit["tag"] for hit in each["tags"]}, truth[int(each["id"])])
            for each in consensus.iter_results()
        ]
        hits = sum(len(found.intersection(true)) for found, true in pairs)
        careless = [row.user.startswith("random") for row in consensus.rank_users()]
        figures[name] = (2 * hits / sum(map(len, chain.from_iterable(pairs))), careless == sorted(careless))
    return figures
