"""Measure this checkout against an earlier commit, side by side, with default settings.

Both run on the same libraries. Training goes from raw text to a saved model. A warm suggestion is the median
over 500 evenly spaced test posts, an explanation that over 20, and a cold suggestion that of 3 runs of
`tagwright suggest`. Those three are taken in turns three times, and the median counts. `first-train` has
nothing compiled. `encoder` uses all-MiniLM-L6-v2 with no cached vectors, and for this checkout an environment
without PyTorch. The part `accuracy` gives the mean nDCG@5 on test of three seeds.
"""

import statistics
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import ROOT
from benchmarks.corpus import Corpus, read_posts
from benchmarks.peers import light_python
from benchmarks.processes import execute, measure, wall_time
from benchmarks.report import duration, megabytes, percent, ratio, say, table
from benchmarks.service import measure_speed
from benchmarks.serving import Server
from benchmarks.workers.measuring import Figures, timed

_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_N_TURNS = _N_SEEDS = 3
_SECONDS_OF_LOAD = 21
_FORMATS = {"peak": megabytes, "size": megabytes}


class Version(NamedTuple):
    name: str
    source: Path
    python: str | Path = sys.executable

    def variables(self, **further: str) -> dict[str, str]:
        return {"PYTHONPATH": str(self.source), "PYTHONDONTWRITEBYTECODE": "", **further}

    def measure(self, task: str, threads: int, **arguments: Any) -> Figures:
        return measure(f"public.{task}", threads, self.python, self.variables(), **arguments)


def _speed(versions: Sequence[Version], options: Namespace, scratch: Path) -> Iterator[str]:
    for name in options.set or ("se-cooking", "tib-sid"):
        yield _compare(
            name, versions, _train_and_time(versions, Corpus(options.data / name), options, scratch)
        )


def _encoder(versions: Sequence[Version], options: Namespace, scratch: Path) -> Iterator[str]:
    versions = [versions[0], versions[1]._replace(python=light_python(options.peers))]
    corpus = Corpus(options.data / "se-cooking")
    figures = _train_and_time(versions, corpus, options, scratch, encoder=_ENCODER)
    yield _compare("se-cooking with an encoder", versions, figures)
    model = _model_path(scratch, versions[1], corpus, "encoder")
    scores = versions[1].measure("evaluate", options.threads, model=model, test=corpus.file("test"))
    yield f"Its nDCG@5 on test is now {percent(scores['nDCG@5'])}."


def _first_train(versions: Sequence[Version], options: Namespace, scratch: Path) -> Iterator[str]:
    figures = []
    for version in versions:
        command = [version.python, "-m", "tagwright", "train", ROOT / "examples" / "cooking.jsonl", "-o"]
        execute([version.python, "-m", "compileall", version.source], variables=version.variables())
        variables = version.variables(NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=scratch))
        model = scratch / f"sample of {version.name}"
        figures.append({"train": timed(execute, [*command, model], options.threads, variables)[1]})
    yield _compare("the sample, with nothing compiled", versions, figures)


def _service(versions: Sequence[Version], options: Namespace, scratch: Path) -> Iterator[str]:
    corpus, servers, rows = Corpus(options.data / "se-cooking"), [], []
    for version in versions:
        if not (model := _model_path(scratch, version, corpus)).exists():
            version.measure("train", options.threads, **_training(corpus), method="auto", model=model)
        servers.append((partial(Server, python=version.python, **version.variables()), model))
    by_version = measure_speed(servers, read_posts(corpus.file("test")), _SECONDS_OF_LOAD)
    for version, speeds in zip(versions, by_version, strict=True):
        for speed in speeds:
            counts = {name: str(getattr(speed, name)) for name in ("workers", "clients", "swaps", "failures")}
            times = {"median": duration(speed.median), "requests a second": f"{speed.rate:,.0f}"}
            rows.append({"se-cooking over HTTP": version.name, **counts, **times})
    yield table(rows)


def _accuracy(versions: Sequence[Version], options: Namespace, scratch: Path) -> Iterator[str]:
    rows = []
    for name in options.set or ("se-cooking", "tib-sid"):
        corpus, row = Corpus(options.data / name), {"nDCG@5": name}
        for version in versions:
            say(f"Scoring {version.name} on {name}")
            data = {"test": corpus.file("test"), **_training(corpus)}
            runs = (
                version.measure("accuracy", options.threads, seed=seed, **data) for seed in range(_N_SEEDS)
            )
            row[version.name] = percent(statistics.fmean(run["nDCG@5"] for run in runs))
        rows.append(row)
    yield table(rows)


PARTS = {
    "speed": _speed,
    "service": _service,
    "first-train": _first_train,
    "encoder": _encoder,
    "accuracy": _accuracy,
}


def add_options(command: ArgumentParser) -> None:
    command.add_argument("--commit", default="679f15b", help="the earlier commit (default: 679f15b)")
    command.add_argument("--part", action="append", choices=PARTS, help="repeatable (default: all)")
    command.add_argument(
        "--set", action="append", help="for speed and accuracy (default: se-cooking, tib-sid)"
    )
    command.add_argument(
        "--trainings", type=int, default=1, help="how often to train each version (default: 1)"
    )


def run(options: Namespace) -> Iterator[str]:
    versions = [Version(options.commit, _export(options.commit, options.peers)), Version("now", ROOT / "src")]
    with tempfile.TemporaryDirectory() as scratch:
        for part in options.part or PARTS:
            yield from PARTS[part](versions, options, Path(scratch))


def _export(commit: str, peers: Path) -> Path:
    """The commit's source, which is kept so that its kernels are compiled once."""
    folder = peers / f"tagwright-{commit}"
    if not (folder / "src").exists():
        folder.mkdir(parents=True, exist_ok=True)
        execute(["git", "archive", "--output", folder / "src.tar", commit, "src"])
        execute(["tar", "--extract", "--file", folder / "src.tar", "--directory", folder])
    return folder / "src"


def _training(corpus: Corpus) -> dict[str, Any]:
    return {"files": corpus.training(), "vocabulary": corpus.optional("labels")}


def _model_path(scratch: Path, version: Version, corpus: Corpus, *suffixes: str) -> Path:
    return scratch / "-".join([version.name, corpus.folder.name, *suffixes])


def _train_and_time(
    versions: Sequence[Version], corpus: Corpus, options: Namespace, scratch: Path, **settings: str
) -> list[Figures]:
    threads, test = options.threads, corpus.file("test")
    models = {version: _model_path(scratch, version, corpus, *settings) for version in versions}
    trainings, turns = ({version: [] for version in versions} for _ in range(2))
    for version, model in [*models.items()] * options.trainings:
        say(f"Training {version.name} on {corpus.folder.name}")
        data = _training(corpus) | {"method": "auto", "settings": settings, "model": model}
        trained = version.measure("train_uncached", threads, **data)
        trainings[version].append(trained | {"size": model.stat().st_size})
    post = read_posts(test)[0]
    for version, model in [*models.items()] * _N_TURNS:
        query = ["suggest", model, f"--title={post.get('title') or ''}", "--", post.get("text") or ""]
        cold = wall_time([version.python, "-m", "tagwright", *query], threads, 3, version.variables())
        warm = version.measure("suggest", threads, model=model, test=test, explain=not settings)
        turns[version].append(warm | {"cold": cold})
    return [_take_medians(trainings[version]) | _take_medians(turns[version]) for version in versions]


def _take_medians(turns: Sequence[Figures]) -> Figures:
    return {name: statistics.median(turn[name] for turn in turns) for name in turns[0]}


def _compare(title: str, versions: Sequence[Version], figures: Sequence[Figures]) -> str:
    rows = []
    for name in figures[0]:
        values, show = [own[name] for own in figures], _FORMATS.get(name, duration)
        shown = {version.name: show(value) for version, value in zip(versions, values, strict=True)}
        rows.append({title: name, **shown, "ratio": ratio(*values)})
    return table(rows)
