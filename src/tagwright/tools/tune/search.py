"""Trials, the defaults first, until the time is up."""

import logging
import math
import time
from collections.abc import Generator
from dataclasses import dataclass

import numpy as np
import optuna

from tagwright.core.jobs.runtime import Runtime
from tagwright.core.metrics.bootstrap import Interval, Marks, Metric, differences
from tagwright.errors import TagwrightError
from tagwright.tools.running.worker import Failure, Worker
from tagwright.tools.tune.exam import Paper, sit_all
from tagwright.tools.tune.space import Space

logger = logging.getLogger(__name__)

_SHARE_FOR_A_TRIAL, _TIMES_THE_DEFAULTS = 0.2, 4
"""A trial is stopped once it is past both, so that a slow one leaves time for others."""
_MOST_REPEATS = 200
"""After so many random draws that were all tried before, there is nothing left to try."""


@dataclass(frozen=True)
class Trial:
    changes: dict[str, str]
    """From the defaults."""
    seconds: float
    value: float | None = None
    """On the posts that choose the best."""
    failure: Failure | None = None


class Search:
    """A third of the held-out posts have no say in which trial is best, so they can tell its real gain."""

    def __init__(self, space: Space, papers: list[Paper], metric: Metric, runtime: Runtime) -> None:
        self.space = space
        self.metric = metric
        self.trials: list[Trial] = []
        self.apart = runtime.random().permutation(sum(len(paper.queries) for paper in papers)) % 3 == 2
        self._runtime = runtime.quiet()
        self._worker = Worker(papers)
        self._leaders: list[tuple[Trial, Marks]] = []
        """Each trial that beat all before it."""

    @property
    def best(self) -> Trial | None:
        return self._leaders[-1][0] if self._leaders else None

    def gain(self) -> Interval | None:
        """Of the best over the defaults, on the posts kept apart."""
        if len(self._leaders) < 2 or self._leaders[0][0].changes:
            return None
        defaults, best = (self._leaders[at][1].where(self.apart) for at in (0, -1))
        return differences([defaults], [[best]], self._runtime.random())[0][self.metric]

    def run(self, deadline: float) -> Generator[Trial, None, None]:
        """Each trial as it ends. `deadline` is on `time.monotonic`. Close the iterator to end the worker."""
        budget = deadline - time.monotonic()
        if budget <= 0:
            return
        with self._worker:
            defaults = self._try({}, math.inf, deadline)
            yield defaults
            limit = max(_SHARE_FOR_A_TRIAL * budget, _TIMES_THE_DEFAULTS * defaults.seconds)
            study, distributions = self._study(defaults), self.space.distributions()
            guided, blind = study.sampler, optuna.samplers.RandomSampler(self._seed())
            tried, repeats = {frozenset(defaults.changes.items()): defaults}, 0
            while time.monotonic() < deadline and repeats < _MOST_REPEATS:
                study.sampler = blind if repeats else guided
                asked = study.ask(distributions)
                changes = self.space.changes(asked.params)
                if (key := frozenset(changes.items())) in tried:
                    study.tell(asked, state=optuna.trial.TrialState.FAIL)
                    repeats += 1
                    continue
                tried[key], repeats = self._try(changes, limit, deadline), 0
                # As the worst of values, a failure steers the search away. Optuna ignores a failed trial.
                study.tell(asked, tried[key].value or 0)
                yield tried[key]

    def _study(self, defaults: Trial) -> optuna.Study:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        study = optuna.create_study(
            direction="maximize", sampler=optuna.samplers.TPESampler(seed=self._seed())
        )
        point, distributions = self.space.default_point(), self.space.distributions()
        known = {key: distributions[key] for key in point}
        study.add_trial(
            optuna.trial.create_trial(params=point, distributions=known, value=defaults.value or 0)
        )
        return study

    def _seed(self) -> int:
        return int(self._runtime.random().integers(np.iinfo(np.uint32).max))

    def _try(self, changes: dict[str, str], limit: float, deadline: float) -> Trial:
        started = time.monotonic()
        try:
            arguments = self.space.method, self.space.settings(changes), self.metric.k, self._runtime
            marks, seconds = self._worker.call(sit_all, *arguments, limit=limit, deadline=deadline)
        except (Failure, TagwrightError) as error:
            failure = error if isinstance(error, Failure) else Failure.of(error)
            if failure.status == "timeout":
                slow = f"it took over {limit:.0f} s"
                failure = Failure("timeout", slow if time.monotonic() < deadline else "the budget ran out")
            self.trials.append(Trial(changes, time.monotonic() - started, failure=failure))
            return self.trials[-1]
        value = marks.where(~self.apart).value(self.metric)
        self.trials.append(trial := Trial(changes, seconds, value))
        if not self.best or value > (self.best.value or 0):
            self._leaders.append((trial, marks))
        if not changes:
            for note in dict.fromkeys(self._worker.notes):
                logger.warning(note)
        return trial
