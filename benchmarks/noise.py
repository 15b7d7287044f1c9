"""Plant wrong tags and remove right ones, to measure what `audit` finds and `denoise` wins back."""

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

Changes = set[tuple[str, str]]
"""(id, tag)"""


def add_options(command: ArgumentParser) -> None:
    command.add_argument("--set", default="se-cooking", help="the data set (default: se-cooking)")
    command.add_argument("--large-set", default="se-physics", help="the one to time (default: se-physics)")
    command.add_argument("--part", action="append", choices=_PARTS, help="repeatable (default: all)")
    command.add_argument("--with", dest="include", action="append", default=[], help="passed on to audit")
    command.add_argument("--seed", type=int, default=0, help="of the noise and the models (default: 0)")
    command.add_argument(
        "--method", action="append", help="to denoise; repeatable (default: label-tree, auto)"
    )


def run(options: Namespace) -> Iterator[str]:
    corpus, parts = Corpus(options.data / options.set), options.part or _PARTS
    clean = [post | {"id": str(row)} for row, post in enumerate(read_posts(corpus.file("train")))]
    draw, uses = random.Random(options.seed), list(chain.from_iterable(post["tags"] for post in clean))
    noisy, planted = _planting(clean, lambda post: draw.choices(uses, k=100), draw)
    if "audit" in parts:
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
        yield "nDCG@5 on test, without and with denoise."
        methods = options.method or ("label-tree", "auto")
        yield table([_won_back(name, clean, noisy, corpus, options) for name in methods])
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


def _won_back(
    method: str, clean: list[Post], noisy: list[Post], corpus: Corpus, options: Namespace
) -> dict[str, str]:
    def ndcg(posts: list[Post], denoise: bool) -> float:
        say(f"Training {method} with denoise={denoise}")
        tagger = tagwright.train(
            posts, method, settings={"denoise": denoise}, threads=options.threads, seed=options.seed
        )
        return tagger.evaluate(corpus.file("test"), k=5)["nDCG@5"]

    scores = {
        name + (", denoised" if denoise else ""): ndcg(posts, denoise)
        for name, posts in (("clean", clean), ("noisy", noisy))
        for denoise in (False, True)
    }
    won = (scores["noisy, denoised"] - scores["noisy"]) / (scores["clean"] - scores["noisy"])
    return {
        "method": f"`{method}`",
        **{key: percent(each) for key, each in scores.items()},
        "won back": f"{won:.0%}",
    }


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
