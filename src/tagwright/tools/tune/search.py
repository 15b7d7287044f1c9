"""Try settings until the budget is spent, and say whether the best really beat the defaults.

The first trial has the defaults, and Optuna's TPE sampler proposes the rest. A trial that fails counts as
the worst, and the search goes on. Only accuracy counts, so the best may be slower than the defaults.

The best of many trials is flattered by having been chosen. So two thirds of the held-out posts, the
validation posts, choose it, and the other third, the test posts, measure its gain over the defaults.
"""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import optuna

from tagwright.core.bootstrap import Interval, Metric, PerPostMetrics, paired_bootstrap
from tagwright.core.runtime import Runtime
from tagwright.engine.options import check_reveal
from tagwright.engine.train import read_training_input
from tagwright.errors import SettingsError, TagwrightError
from tagwright.io.schema import ReadOptions
from tagwright.tools.tune.space import SearchSpace
from tagwright.tools.tune.validation import build_folds, score_settings
from tagwright.tools.worker import Failure, Worker

logger = logging.getLogger(__name__)

# A trial is stopped once it is past both of these, so that a slow one leaves time for others.
_MAX_BUDGET_SHARE, _MAX_SLOWDOWN = 0.2, 4
_MAX_DUPLICATE_DRAWS = 200  # After this many random draws that were all tried before, the space is exhausted.
_MIN_TEST_POSTS = 30  # With fewer, a bootstrap interval is too narrow to be believed.


@dataclass(frozen=True)
class Budget:
    """When a search ends. Reading and computing features count towards it, but are not cut short."""

    seconds: float
    n_trials: int | None = None
    started: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        if not 0 < self.seconds < math.inf:
            raise SettingsError(f"--budget takes seconds above 0, not {self.seconds:g}")
        if self.n_trials is not None and not 0 < self.n_trials < 2**31:
            raise SettingsError(f"--trials takes a number from 1 up, not {self.n_trials}")

    @property
    def deadline(self) -> float:
        return self.started + self.seconds


@dataclass(frozen=True)
class Trial:
    """The outcome of training with one choice of settings."""

    changes: dict[str, str]
    """The settings that differ from the defaults."""
    seconds: float
    value: float | None = None
    """The metric on the validation posts."""
    failure: Failure | None = None

    def to_json(self) -> dict[str, Any]:
        return {
            "settings": self.changes,
            "value": self.value,
            "seconds": self.seconds,
            "status": self.failure.status if self.failure else "ok",
            "problem": self.failure.problem if self.failure else None,
        }


def tune_method(
    data: Sequence[Path],
    space: SearchSpace,
    budget: Budget,
    *,
    metric: str,
    reveal: float | None,
    vocabulary: Sequence[Path] | None,
    reading: ReadOptions,
    runtime: Runtime,
) -> "Search":
    """Search for the settings that do best on posts that are held out of the data.

    Args:
        data: The files of training posts.
        space: The method, and the settings to search.
        budget: When to stop. Ctrl-C also stops the search, which then is `interrupted`.
        metric: What to maximise, as in `nDCG@5`.
        reveal: The share or number of each held-out post's tags to make known.
        vocabulary: The vocabulary files.
        reading: How to read the files.
        runtime: Its seed decides the held-out posts, the trials and the models.

    Returns:
        The finished search. Unless it was interrupted, it has a `best` trial.

    Raises:
        SettingsError: No trial finished.
    """
    objective, reveal = Metric.parse(metric), check_reveal(reveal)
    posts, entries = read_training_input(data, vocabulary, reading, runtime)
    assert posts is not None
    folds = build_folds(posts, entries, space.method, space.make_settings({}), reveal, runtime)

    search = Search(space, objective, budget, sum(len(fold.queries) for fold in folds), runtime.quiet())
    try:
        with Worker(folds) as worker, runtime.progress("Tuning", None):
            for number, trial in enumerate(islice(search.run(worker), budget.n_trials), 1):
                if trial is search.best or trial.failure:
                    logger.warning(f"Trial {number} {_describe_trial(trial, objective)}.")
    except KeyboardInterrupt:
        search.interrupted = True

    if not search.best and not search.interrupted:
        raise SettingsError(_explain_no_result(search.trials, budget))
    return search


class Search:
    """The trials so far, and the best of them."""

    def __init__(
        self, space: SearchSpace, metric: Metric, budget: Budget, n_posts: int, runtime: Runtime
    ) -> None:
        self.trials: list[Trial] = []
        self.best: Trial | None = None
        self.interrupted = False
        self._space = space
        self._metric = metric
        self._budget = budget
        self._runtime = runtime
        self._is_test = runtime.random().permutation(n_posts) % 3 == 2
        self._default_scores: PerPostMetrics | None = None
        self._best_scores: PerPostMetrics | None = None

    @property
    def best_settings(self) -> dict[str, str]:
        """What `train` needs as `--set`: the settings that the user fixed, and the best trial's changes."""
        return {**self._space.fixed, **(self.best.changes if self.best else {})}

    def run(self, worker: Worker) -> Iterator[Trial]:
        """Run trials in a worker that holds the validation folds, and yield each as it ends."""
        seconds_left = self._budget.deadline - time.monotonic()
        if seconds_left <= 0:
            return
        yield (defaults := self._run_trial(worker, {}, math.inf))
        timeout = max(_MAX_BUDGET_SHARE * seconds_left, _MAX_SLOWDOWN * defaults.seconds)

        seed = int(self._runtime.random().integers(np.iinfo(np.uint32).max))
        tpe_sampler = optuna.samplers.TPESampler(seed=seed)
        random_sampler = optuna.samplers.RandomSampler(seed=seed)
        study, n_duplicates = self._create_study(defaults), 0
        while time.monotonic() < self._budget.deadline and n_duplicates < _MAX_DUPLICATE_DRAWS:
            study.sampler = random_sampler if n_duplicates else tpe_sampler
            proposal = study.ask(self._space.distributions)
            changes = self._space.find_changes(proposal.params)
            if any(trial.changes == changes for trial in self.trials):
                study.tell(proposal, state=optuna.trial.TrialState.FAIL)
                n_duplicates += 1
                continue
            trial, n_duplicates = self._run_trial(worker, changes, timeout), 0
            # Optuna ignores a failed trial, but as the worst of values it steers the search away.
            study.tell(proposal, trial.value or 0)
            yield trial

    def measure_gain(self) -> Interval | None:
        """Return the best trial's gain on the test posts, unless the defaults are the best or failed."""
        if not (self._default_scores and self._best_scores) or self.best is self.trials[0]:
            return None
        defaults, best = self._default_scores.where(self._is_test), self._best_scores.where(self._is_test)
        return paired_bootstrap([defaults], [[best]], self._runtime.random())[0][self._metric]

    def summarise(self) -> list[str]:
        """Say in a line or two how the best trial did, and whether to trust it."""
        assert self.best
        n_finished, n_test = sum(not trial.failure for trial in self.trials), int(self._is_test.sum())
        score = f"{self._metric} {self.best.value:.2%} on {len(self._is_test) - n_test:,} held-out posts"
        if self.best is self.trials[0] and n_finished == 1:
            return [f"Only the defaults were tried to the end: {score}. A search needs more time or trials."]
        if self.best is self.trials[0]:
            return [f"The defaults were the best of {n_finished:,} trials: {score}."]
        best = f"The best of {n_finished:,} trials had {score}"
        if not (gain := self.measure_gain()):
            return [f"{best}, which flatters it. The defaults did not finish."]
        if n_test < _MIN_TEST_POSTS:
            advice = "Those are too few posts to tell"
        elif gain.is_significant:
            advice = "The gain holds" if gain.low > 0 else "So the defaults are better"
        else:
            advice = "That could be chance, so the defaults may be as good"
        return [
            f"{best}, and the defaults {self.trials[0].value:.2%}. "
            "It was chosen on those posts, which flatters it.",
            f"On {n_test:,} others it gained {gain.format_points()} points, with a 95% interval. {advice}.",
        ]

    def to_json(self) -> dict[str, Any]:
        assert self.best
        gain = self.measure_gain()
        return {
            "method": self._space.method.name,
            "settings": self.best_settings,
            "metric": str(self._metric),
            "best": self.best.value,
            "defaults": self.trials[0].value,
            "gain": gain._asdict() if gain else None,
            "trials": [trial.to_json() for trial in self.trials],
        }

    def _create_study(self, defaults: Trial) -> optuna.Study:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        study, params = optuna.create_study(direction="maximize"), self._space.get_default_params()
        distributions = {key: self._space.distributions[key] for key in params}
        study.add_trial(
            optuna.create_trial(params=params, distributions=distributions, value=defaults.value or 0)
        )
        return study

    def _run_trial(self, worker: Worker, changes: dict[str, str], timeout: float) -> Trial:
        started, deadline = time.monotonic(), self._budget.deadline
        try:
            arguments = self._space.method, self._space.make_settings(changes), self._metric.k, self._runtime
            scores, seconds = worker.call(score_settings, *arguments, timeout=timeout, deadline=deadline)
        except (Failure, TagwrightError) as error:
            failure = error if isinstance(error, Failure) else Failure.from_error(error)
            if failure.status == "timeout":
                over_budget = time.monotonic() >= deadline
                problem = "the budget ran out" if over_budget else f"it took over {timeout:.0f} s"
                failure = Failure("timeout", problem)
            self.trials.append(trial := Trial(changes, time.monotonic() - started, failure=failure))
            return trial
        value = scores.where(~self._is_test).value(self._metric)
        self.trials.append(trial := Trial(changes, seconds, value))
        if not self.best or value > (self.best.value or 0):
            self.best, self._best_scores = trial, scores
        if not changes:
            self._default_scores = scores
            for warning in dict.fromkeys(worker.warnings):
                logger.warning(warning)
        return trial


def _describe_trial(trial: Trial, metric: Metric) -> str:
    settings = ", ".join(f"{key}={value}" for key, value in trial.changes.items()) or "the defaults"
    outcome = trial.failure or f"{metric} {trial.value:.2%} in {trial.seconds:.1f} s"
    return f"({settings}): {outcome}"


def _explain_no_result(trials: list[Trial], budget: Budget) -> str:
    failure = trials[0].failure if trials else None
    if failure and failure.status != "timeout":
        return f"no trial finished; with the defaults: {failure.problem}"
    return f"no trial finished within {budget.seconds:g} s; give a larger --budget, or fewer posts"
