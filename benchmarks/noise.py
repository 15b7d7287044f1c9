"""Plant wrong tags and remove right ones, to measure what `audit` finds and `denoise` wins back.

`denoise` is measured under these kinds of noise. Every wrong tag is drawn by frequency.

    stuffed    40% of the posts gain 15 tags, as when authors add popular tags to be seen
    added      every post gains 2 tags, as from a poor automatic tagger
    misfiled   40% of the posts have another post's tags, as after a faulty import
    swapped    30% of the tags are replaced
    light      30% of the posts gain 1 tag
"""

import csv
import json
import random
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from statistics import mean

from sklearn.metrics import roc_auc_score

import tagwright
from benchmarks.corpus import Corpus, Post, read_posts
from benchmarks.processes import measure
from benchmarks.report import duration, megabytes, percent, say, table

_SHARE = 0.3
_PLAUSIBLE = 10
_PARTS = ("audit", "denoise", "cost")

_NOISES = ("stuffed", "added", "misfiled", "swapped", "light")
_ADDED = {"stuffed": (0.4, 15), "added": (1.0, 2), "light": (_SHARE, 1)}
"""The share of the posts that gain tags, and how many each draws."""
_MISFILED_SHARE = 0.4

Changes = set[tuple[str, str]]
"""(id, tag)"""


def add_options(command: ArgumentParser) -> None:
    command.add_argument("--set", default="se-cooking", help="the data set (default: se-cooking)")
    command.add_argument("--large-set", default="se-physics", help="the one to time (default: se-physics)")
    command.add_argument("--part", action="append", choices=_PARTS, help="repeatable (default: all)")
    command.add_argument("--with", dest="include", action="append", default=[], help="passed on to audit")
    command.add_argument("--seed", type=int, default=0, help="of the noise and the models (default: 0)")
    command.add_argument("--seeds", type=int, default=3, help="how many, for denoise (default: 3)")
    command.add_argument("--noise", action="append", choices=_NOISES, help="repeatable (default: stuffed)")
    command.add_argument(
        "--method", action="append", help="to denoise; repeatable (default: label-tree, auto)"
    )


def run(options: Namespace) -> Iterator[str]:
    corpus, parts = Corpus(options.data / options.set), options.part or _PARTS
    clean = [post | {"id": str(row)} for row, post in enumerate(read_posts(corpus.file("train")))]
    draw, uses = random.Random(options.seed), list(chain.from_iterable(post["tags"] for post in clean))
    if "audit" in parts:
        noisy, planted = _planting(clean, lambda post: draw.choices(uses, k=100), draw)
        likely = _likely_tags(clean, options.threads)
        near = _planting(clean, lambda post: draw.sample(likely[post["id"]], len(likely[post["id"]])), draw)
        yield table(
            [
                {"wrong tags drawn": "by frequency", **_wrong_found(noisy, planted, options)},
                {"wrong tags drawn": "from the post's plausible tags", **_wrong_found(*near, options)},
            ]
        )
        yield table([_removed_found(*_removing(clean, draw), options)])
    if "denoise" in parts:
        for method in options.method or ("label-tree", "auto"):
            yield f"`{method}`: nDCG@5 on test, as a mean and for each seed."
            yield table(_won_back(method, clean, corpus, options))
    if "cost" in parts:
        figures = _run_audit(Corpus(options.data / options.large_set).file("train"), options)[1]
        yield f"{options.large_set} is audited in {duration(figures['time'])}, {megabytes(figures['peak'])}."


def _planting(
    posts: list[Post], offers: Callable[[Post], list[str]], draw: random.Random
) -> tuple[list[Post], Changes]:
    changed, planted = list(posts), set()
    for row in draw.sample(range(len(posts)), round(_SHARE * len(posts))):
        post = posts[row]
        if wrong := next((tag for tag in offers(post) if tag not in post["tags"]), None):
            changed[row] = post | {"tags": [*post["tags"], wrong]}
            planted.add((post["id"], wrong))
    return changed, planted


def _removing(posts: list[Post], draw: random.Random) -> tuple[list[Post], Changes]:
    changed, removed = list(posts), set()
    several = [row for row, post in enumerate(posts) if len(post["tags"]) > 1]
    for row in draw.sample(several, round(_SHARE * len(several))):
        post, lost = posts[row], draw.choice(posts[row]["tags"])
        changed[row] = post | {"tags": [tag for tag in post["tags"] if tag != lost]}
        removed.add((post["id"], lost))
    return changed, removed


def _likely_tags(posts: list[Post], threads: int) -> dict[str, list[str]]:
    """By id: the best tags of a label tree that learnt from the other half of the posts."""
    likely = {}
    for own, other in ((posts[::2], posts[1::2]), (posts[1::2], posts[::2])):
        suggested = tagwright.train(other, "label-tree", threads=threads).suggest_many(own, k=_PLAUSIBLE)
        likely |= {post["id"]: [hit.tag for hit in hits] for post, hits in zip(own, suggested, strict=True)}
    return likely


def _wrong_found(posts: list[Post], planted: Changes, options: Namespace) -> dict[str, str]:
    findings = [each for each in _audit(posts, options) if each["finding"] == "doubtful"]
    wrong = [(each["id"], each["tag"]) in planted for each in findings]
    return {
        "planted": f"{len(planted):,}",
        "AUC": f"{roc_auc_score(wrong, [float(each['score']) for each in findings]):.3f}",
        "planted among the first 100, %": percent(mean(wrong[:100])),
        "among as many as were planted, %": percent(mean(wrong[: len(planted)])),
    }


def _removed_found(posts: list[Post], removed: Changes, options: Namespace) -> dict[str, str]:
    findings = [each for each in _audit(posts, options) if each["finding"] == "missing"]
    right = [(each["id"], each["tag"]) in removed for each in findings]
    return {
        "removed tags": f"{len(removed):,}",
        "`missing` findings": f"{len(right):,}",
        "recall, %": percent(sum(right) / len(removed)),
        "removed among the first 100, %": percent(mean(right[:100])),
    }


def _add_noise(posts: list[Post], noise: str, draw: random.Random) -> list[Post]:
    uses = list(chain.from_iterable(post["tags"] for post in posts))

    def change(tags: list[str]) -> list[str]:
        if noise == "swapped":
            return [draw.choice(uses) if draw.random() < _SHARE else tag for tag in tags]
        if noise == "misfiled":
            return draw.choice(posts)["tags"] if draw.random() < _MISFILED_SHARE else tags
        share, count = _ADDED.get(noise, (0, 0))
        return [*tags, *draw.choices(uses, k=count)] if draw.random() < share else tags

    return [post | {"tags": list(dict.fromkeys(change(post["tags"])))} for post in posts]


def _won_back(method: str, clean: list[Post], corpus: Corpus, options: Namespace) -> list[dict[str, str]]:
    def ndcg(noise: str, denoise: bool, seed: int) -> float:
        posts, settings = _add_noise(clean, noise, random.Random(seed)), {"denoise": denoise}
        tagger = tagwright.train(posts, method, settings=settings, threads=options.threads, seed=seed)
        score = tagger.evaluate(corpus.file("test"), k=5)["nDCG@5"]
        say(f"{method}, noise {noise}, denoise={denoise}, seed {seed}: {percent(score)}")
        return score

    def describe(scores: list[float]) -> str:
        return f"{percent(mean(scores))} ({', '.join(map(percent, scores))})"

    seeds, rows = range(options.seed, options.seed + options.seeds), []
    noises = ("none", *(options.noise or _NOISES[:1]))
    by_seed = [
        {(noise, on): ndcg(noise, on, seed) for noise in noises for on in (False, True)} for seed in seeds
    ]
    for noise in noises:
        plain, denoised = ([scores[noise, on] for scores in by_seed] for on in (False, True))
        cost = mean(scores["none", False] for scores in by_seed) - mean(plain)
        rows.append(
            {
                "noise": noise,
                "as given": describe(plain),
                "with `denoise`": describe(denoised),
                "cost": percent(cost),
                "won back": f"{(mean(denoised) - mean(plain)) / cost:.0%}" if cost > 0 else "",
            }
        )
    return rows


def _audit(posts: list[Post], options: Namespace) -> list[dict[str, str]]:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "posts.jsonl")
        path.write_text("".join(json.dumps(post) + "\n" for post in posts))
        return _run_audit(path, options)[0]


def _run_audit(path: Path, options: Namespace) -> tuple[list[dict[str, str]], dict[str, float]]:
    say("Auditing")
    with tempfile.TemporaryDirectory() as scratch:
        findings = Path(scratch, "findings.csv")
        words = ["audit", path, "--all", "-o", findings, *(f"--with={name}" for name in options.include)]
        figures = measure("ours.command", options.threads, words=words)
        with findings.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file)), figures
