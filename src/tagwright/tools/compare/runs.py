"""A run is one method trained and evaluated on one split. This module defines one and measures it.

Beside the metrics of `evaluate`, a run has four costs:

- `train_seconds`: the wall time from posts in memory to a model, features included;
- `latency_seconds`: the median time from one post to its ranked tags;
- `model_bytes`: the size of the model's arrays;
- `peak_bytes`: the most memory that the process held, with Python, its libraries and the data.

Times leave out imports, which a warm-up run pays for, and the compiling or loading of kernels.
"""

import math
import re
import statistics
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import psutil

from tagwright.core.bootstrap import Metric, PerPostMetrics
from tagwright.core.metrics import DEFAULT_PROPENSITY, inverse_propensities
from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.engine.evaluate import evaluate_posts
from tagwright.engine.options import DEFAULT_KS, Selection, check_ks, check_reveal
from tagwright.engine.predict import rank_queries
from tagwright.engine.train import parse_settings, train_model
from tagwright.errors import SettingsError
from tagwright.feedback.snapshot import Snapshot
from tagwright.methods.base import Method
from tagwright.methods.folds import Fold
from tagwright.methods.registry import find_method
from tagwright.methods.settings import Settings, suggest_name
from tagwright.tools.compare.splits import Splits
from tagwright.tools.holdout import append_untagged, get_row_numbers, take_numbered
from tagwright.tools.worker import timer

_N_WARM_UP_POSTS = 400  # Enough for `auto` to train a ranker, and so to import what that needs.
_MIN_TIMED_POSTS, _MAX_TIMED_POSTS, _TIMING_SECONDS = 5, 100, 0.25


@dataclass(frozen=True)
class MethodConfig:
    """A method to compare, with its label and its settings."""

    label: str
    method: type[Method]
    settings: Settings
    overrides: Mapping[str, str]
    """The settings that the user gave, as they were typed."""


@dataclass(frozen=True)
class RunOptions:
    """What all the runs of a comparison have in common."""

    ks: list[int]
    reveal: float
    propensity: tuple[float, float]
    runtime: Runtime
    metric: Metric
    """The one that the tables list first and the charts plot."""
    timeout: float
    """The seconds that one run may take."""

    @classmethod
    def parse(
        cls,
        runtime: Runtime,
        *,
        ks: Sequence[int] | None = None,
        metric: str | None = None,
        reveal: float | None = None,
        propensity: tuple[float, float] | None = None,
        timeout: float | None = None,
    ) -> Self:
        """Check the user's options and fill in the defaults. The metric's k is added to `ks`."""
        if timeout is not None and not timeout > 0:
            raise SettingsError(f"--timeout takes seconds above 0, not {timeout:g}")
        chosen = None if metric is None else Metric.parse(metric)
        ks = check_ks([*(ks or DEFAULT_KS), *([chosen.k] if chosen else [])])
        propensity = propensity or DEFAULT_PROPENSITY
        inverse_propensities([], 0, propensity)  # Refuse at once the values that every run would refuse.
        main_metric = chosen or Metric("nDCG", ks[-1])
        return cls(ks, check_reveal(reveal), propensity, runtime.quiet(), main_metric, timeout or math.inf)


@dataclass(frozen=True)
class Run:
    """What was measured for one method on one split."""

    metrics: dict[str, float]
    costs: dict[str, float]
    post_metrics: PerPostMetrics
    """The metrics of each test post, for the bootstrap."""
    warnings: list[str] = field(default_factory=list)


def measure_run(splits: Splits, fold: Fold, config: MethodConfig, conditions: RunOptions) -> Run:
    """Train a method on the fold's training rows, and evaluate it on the test rows. Call this in a worker."""
    runtime, ks = conditions.runtime, conditions.ks
    train_posts = append_untagged(splits.train.take(fold.train), splits.untagged)
    started = timer.now()
    model = train_model(train_posts, splits.entries, config.method, config.settings, runtime)
    train_seconds = timer.now() - started

    snapshot, test_posts = Snapshot(model), take_numbered(splits.test, fold.held_out)
    evaluation = evaluate_posts(snapshot, test_posts, ks, conditions.reveal, conditions.propensity, runtime)
    metrics = {key: value for key, value in evaluation.metrics().items() if "@" in key}
    costs = {
        "train_seconds": train_seconds,
        "latency_seconds": _measure_latency(snapshot, evaluation.ground_truth.posts, ks[-1], runtime),
        "model_bytes": sum(array.nbytes for array in model.arrays().values()),
        "peak_bytes": _read_peak_memory(),
    }
    post_metrics = PerPostMetrics.from_judged(
        evaluation.judged, get_row_numbers(evaluation.ground_truth.posts), ks
    )
    return Run(metrics, costs, post_metrics)


def warm_up(splits: Splits, config: MethodConfig, conditions: RunOptions) -> None:
    """Make a small run and discard it, so that the measured runs find everything imported and loaded."""
    train_rows, test_rows = splits.folds[0]
    sample = np.sort(conditions.runtime.random().permutation(train_rows)[:_N_WARM_UP_POSTS])
    untagged = splits.untagged.take(range(min(len(splits.untagged), _N_WARM_UP_POSTS)))
    small = replace(splits, entries=splits.entries[:_N_WARM_UP_POSTS], untagged=untagged)
    with suppress(Exception):  # A sample may lack what the method needs. A real fault will show again.
        measure_run(small, Fold(sample, test_rows[: _N_WARM_UP_POSTS // 10]), config, conditions)


def parse_methods(names: Sequence[str], settings: Mapping[str, str]) -> list[MethodConfig]:
    """Parse the values of `--method` and `--set`.

    Args:
        names: The methods, each as in `mp`, `auto+softmax` or `big=label-tree`.
        settings: Values by `LABEL.KEY`. A method without a label has its name as one.
    """
    specs: dict[str, str] = {}
    for name in names:
        label, equals, spec = (part.strip() for part in name.partition("="))
        if equals and not re.fullmatch(r"[\w+-]+", label):
            raise SettingsError(f"--method {name}: a label is made of letters, digits, _, + and -")
        if label in specs:
            raise SettingsError(
                f"--method {label} is given twice; label one of them, as in --method other={specs[label]}"
            )
        specs[label] = spec if equals else label
    overrides = _group_by_label(settings, list(specs))
    return [_configure(label, spec, overrides[label]) for label, spec in specs.items()]


def _group_by_label(settings: Mapping[str, str], labels: list[str]) -> dict[str, dict[str, str]]:
    grouped: dict[str, dict[str, str]] = {label: {} for label in labels}
    for dotted, value in settings.items():
        label, dot, key = dotted.partition(".")
        if not dot:
            raise SettingsError(
                f"--set {dotted} must name its method, as in --set {labels[0]}.{dotted}={value}"
            )
        if label not in grouped:
            raise SettingsError(
                f"--set {dotted}: {label!r} is not being compared; {suggest_name(label, labels)}"
            )
        grouped[label][key] = value
    return grouped


def _configure(label: str, spec: str, overrides: dict[str, str]) -> MethodConfig:
    name, *include = spec.split("+")
    method = find_method(name)
    if include and "include" not in method.Settings.model_fields:
        raise SettingsError(f"--method {spec}: only auto takes in other methods, as in auto+{include[0]}")
    try:
        settings = parse_settings(method, include, overrides)
    except SettingsError as error:
        raise SettingsError(f"{label}: {error}") from None
    if include and label != spec:  # The label hides the extra sources, so the remarks must show them.
        overrides = {"include": ",".join(include)} | overrides
    return MethodConfig(label, method, settings, overrides)


def _measure_latency(snapshot: Snapshot, posts: Posts, k: int, runtime: Runtime) -> float:
    """Return the median seconds to rank one post, over a random sample of the posts."""
    selection, times = Selection(k), []
    for row in runtime.random().permutation(len(posts))[:_MAX_TIMED_POSTS]:
        post = posts.take([row]).without("tags")
        started = timer.now()
        rank_queries(snapshot, snapshot.encode(post, runtime), selection, runtime)
        times.append(timer.now() - started)
        if len(times) >= _MIN_TIMED_POSTS and sum(times) > _TIMING_SECONDS:
            break
    return statistics.median(times)


def _read_peak_memory() -> int:
    if sys.platform == "linux":  # Here `ru_maxrss` would start from the parent's peak.
        status = Path("/proc/self/status").read_bytes()
        return 1024 * int(status.partition(b"VmHWM:")[2].split()[0])
    if sys.platform == "win32":
        return int(psutil.Process().memory_info().peak_wset)
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
