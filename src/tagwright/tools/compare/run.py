"""One method on one split, trained and measured. This happens in a worker's process."""

import statistics
import sys
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import psutil

from tagwright.core.jobs.runtime import Runtime
from tagwright.core.metrics.bootstrap import Marks, Metric
from tagwright.core.metrics.propensity import DEFAULT_PROPENSITY, inverse_propensities
from tagwright.core.posts import Posts
from tagwright.engine.choice import Choice
from tagwright.engine.evaluation import Evaluation
from tagwright.engine.evaluation_posts import EvaluationPosts
from tagwright.engine.options import checked_ks
from tagwright.engine.standing import Standing
from tagwright.engine.training import Material, fitted
from tagwright.engine.truth import checked_reveal
from tagwright.methods.out_of_fold import Fold
from tagwright.tagger import DEFAULT_KS
from tagwright.tools.compare.contenders import Contender
from tagwright.tools.compare.splits import Splits
from tagwright.tools.running.clock import clock
from tagwright.tools.running.folds import numbered, numbers_of, with_untagged_posts

_WARMING_POSTS = 400
"""Enough for `auto` to train a ranker, and so to import what that takes."""
_FEWEST_TIMED, _MOST_TIMED, _TIMING_SECONDS = 5, 100, 0.25


@dataclass(frozen=True)
class Conditions:
    """All that decides a run's result, beside the data and the contender."""

    ks: list[int]
    reveal: float
    propensity: tuple[float, float]
    threads: int
    seed: int
    device: str = "cpu"

    @classmethod
    def checked(
        cls,
        ks: list[int] | None,
        metric: str | None,
        reveal: float | None,
        propensity: tuple[float, float] | None,
        runtime: Runtime,
    ) -> Self:
        ks = checked_ks([*(ks or DEFAULT_KS), *([] if metric is None else [Metric.parse(metric).k])])
        propensity = propensity or DEFAULT_PROPENSITY
        inverse_propensities([], 0, propensity)  # Refuses now what every run would refuse.
        return cls(ks, checked_reveal(reveal), propensity, runtime.threads, runtime.seed, runtime.device)

    def singled_out(self, metric: str | None) -> Metric:
        return Metric("nDCG", self.ks[-1]) if metric is None else Metric.parse(metric)

    def runtime(self) -> Runtime:
        return Runtime(self.threads, self.seed, device=self.device)


@dataclass(frozen=True)
class Run:
    metrics: dict[str, float]
    costs: dict[str, float]
    marks: Marks
    notes: list[str] = field(default_factory=list)


def measure(splits: Splits, fold: Fold, contender: Contender, conditions: Conditions) -> Run:
    runtime, ks = conditions.runtime(), conditions.ks
    material = Material(with_untagged_posts(splits.train.take(fold.learnt), splits.untagged), splits.entries)
    started = clock.now()
    model = fitted(material, contender.method, contender.settings, runtime)
    seconds = clock.now() - started
    standing, posts = Standing.of(model, None), numbered(splits.test, fold.held)
    evaluation = Evaluation.run(
        standing, EvaluationPosts(posts), ks, conditions.reveal, conditions.propensity, runtime
    )
    costs = {
        "train_seconds": seconds,
        "latency_seconds": _latency(standing, evaluation.truth.posts, Choice(ks[-1]), runtime),
        "model_bytes": sum(array.nbytes for array in model.arrays().values()),
        "peak_bytes": _peak_memory(),
    }
    metrics = {key: value for key, value in evaluation.metrics().items() if "@" in key}
    return Run(metrics, costs, Marks.of(evaluation.judged, numbers_of(evaluation.truth.posts), ks))


def warm_up(splits: Splits, contender: Contender, conditions: Conditions) -> None:
    """A small run that is thrown away, and with it the time of imports and of loading kernels."""
    learnt, held = splits.folds[0]
    sample = np.sort(conditions.runtime().random().permutation(learnt)[:_WARMING_POSTS])
    untagged = splits.untagged.take(range(min(len(splits.untagged), _WARMING_POSTS)))
    few = replace(splits, entries=splits.entries[:_WARMING_POSTS], untagged=untagged)
    with suppress(Exception):  # A sample may lack what the split has. A real fault will show again.
        measure(few, Fold(sample, held[: _WARMING_POSTS // 10]), contender, conditions)


def _latency(standing: Standing, posts: Posts, choice: Choice, runtime: Runtime) -> float:
    """The median time from one post to its ranking, over posts from all through the split."""
    times: list[float] = []
    for row in runtime.random().permutation(len(posts))[:_MOST_TIMED]:
        post = posts.take([row]).without("tags")
        started = clock.now()
        standing.selector.select(post, choice, runtime)
        times.append(clock.now() - started)
        if len(times) >= _FEWEST_TIMED and sum(times) > _TIMING_SECONDS:
            break
    return statistics.median(times)


def _peak_memory() -> int:
    if sys.platform == "linux":  # Where `ru_maxrss` would start from the parent's peak.
        status = Path("/proc/self/status").read_bytes()
        return 1024 * int(status.partition(b"VmHWM:")[2].split()[0])
    if sys.platform == "win32":
        return int(psutil.Process().memory_info().peak_wset)
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
