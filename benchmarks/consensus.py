"""How well `consensus` recovers real tag sets from seven simulated users, of whom three answer at random."""

import random
from argparse import ArgumentParser, Namespace
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain, product
from pathlib import Path
from statistics import fmean

from benchmarks.corpus import Corpus, Post
from benchmarks.report import say, table
from tagwright.data.readers import ReadOptions, read_posts
from tagwright.data.vocabulary import tag_key
from tagwright.upkeep.consensus.agreement import METHODS, agree
from tagwright.upkeep.consensus.answers import read_answers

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
    rows, last = [], Counter[str]()
    for name in options.set or _DEFAULT_SETS:
        say(f"Simulating {name}")
        draw = random.Random(options.seed)
        truth = tag_sets(options.data, name, options.items, draw)
        crowd, tags = Crowd(truth, draw), len(set(chain.from_iterable(truth)))
        for kind in (*KINDS, "nobody"):
            row = {"set (tags)": f"{name} ({tags})", "random": kind}
            for absent in (0, 0.5):
                figures = trial(truth, crowd.answers(kind, absent, 3 * (kind in KINDS)))
                for method, (f1, ranked_last) in figures.items():
                    row[method + ", half" * bool(absent)] = f"{100 * f1:.1f}{'' if ranked_last else '*'}"
                    last[method] += ranked_last and kind in KINDS
            rows.append(row)
    yield "Micro F1, %; half: with half of the answers absent; *: the random users are not the last three."
    yield table(rows)
    noisy = [row for row in rows if row["random"] in KINDS]
    means = {
        f"{method}{half}": fmean(float(row[method + half].rstrip("*")) for row in noisy)
        for half, method in product(("", ", half"), METHODS)
    }
    yield table([{"with random users": "mean"} | {key: f"{mean:.1f}" for key, mean in means.items()}])
    yield f"Random users last, of {2 * len(noisy)} trials: {', '.join(f'{m} {n}' for m, n in last.items())}."


def tag_sets(data: Path, name: str, items: int, draw: random.Random) -> list[Tags]:
    found = [*data.glob(f"{name}/train.txt.gz"), *sorted(data.glob(f"mulan-arff/{name}/*train.arff*"))]
    posts = read_posts(found[0] if found else Corpus(data / name).file("train"))
    sets = [sorted(set(map(tag_key, tags))) for tags in posts.tag_lists() if tags]
    return draw.sample(sets, min(items, len(sets)))


def trial(truth: list[Tags], rows: list[Post]) -> dict[str, tuple[float, bool]]:
    """Each method's F1 over the items that have an answer, and whether it puts the random users last."""
    answers, figures = read_answers(rows, ReadOptions()), {}
    for name, method in METHODS.items():
        agreement = agree(answers, method)
        pairs = [
            ({hit["tag"] for hit in each["tags"]}, truth[int(each["id"])]) for each in agreement.results()
        ]
        hits = sum(len(found.intersection(true)) for found, true in pairs)
        careless = [row.user.startswith("random") for row in agreement.users()]
        figures[name] = (2 * hits / sum(map(len, chain.from_iterable(pairs))), careless == sorted(careless))
    return figures
