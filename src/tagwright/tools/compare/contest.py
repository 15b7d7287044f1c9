"""Running every contender on every split, apart from one another, and only where no result is kept."""

import logging
import math
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from tagwright.core.dataset import Dataset
from tagwright.core.jobs.runtime import Progress
from tagwright.errors import SettingsError
from tagwright.features.views import Plan, training_set
from tagwright.methods.fitting import views_to_fit
from tagwright.methods.preflight import check_fit
from tagwright.tools.compare.cache import Cache
from tagwright.tools.compare.contenders import Contender
from tagwright.tools.compare.run import Conditions, Run, measure, warm_up
from tagwright.tools.compare.splits import Splits
from tagwright.tools.running.worker import Failure, Worker

logger = logging.getLogger(__name__)

_STARTING_SECONDS = 30
"""What a warm-up gets beyond the time limit, to import libraries."""


@dataclass
class Entry:
    """A contender, and what has become of it."""

    contender: Contender
    runs: dict[int, Run] = field(default_factory=dict)
    """By split."""
    failure: Failure | None = None


def checked_timeout(timeout: float | None) -> float:
    if timeout is not None and not timeout > 0:
        raise SettingsError(f"--timeout takes seconds above 0, not {timeout:g}")
    return timeout or math.inf


class Contest:
    def __init__(
        self, splits: Splits, conditions: Conditions, folder: Path, timeout: float, progress: Progress
    ) -> None:
        self._splits = splits
        self._conditions = conditions
        self._cache = Cache(folder, splits, conditions)
        self._timeout = timeout
        self._progress = progress
        self._worker = Worker(splits)
        self._entries: list[Entry] = []

    def hold(self, contenders: list[Contender]) -> list[Entry]:
        entries = self._entries = list(map(self._recalled, contenders))
        if kept := sum(len(entry.runs) for entry in entries):
            total = len(entries) * len(self._splits.folds)
            logger.warning(f"Reusing {kept:,} of {total:,} runs from {self._cache.folder}.")
        if len(waiting := list(filter(self._missing, entries))) > 1:
            self._refuse_early(waiting)
        for entry in filter(self._missing, entries):
            self._finish(entry)
        return entries

    def _missing(self, entry: Entry) -> list[int]:
        """After a failure, the other splits could give no mean to compare."""
        return [] if entry.failure else [at for at in range(len(self._splits.folds)) if at not in entry.runs]

    def _recalled(self, contender: Contender) -> Entry:
        entry = Entry(contender)
        for split in range(len(self._splits.folds)):
            if run := self._cache.run(contender, split):
                entry.runs[split] = run
            elif self._cache.too_short(contender, split) >= self._timeout:
                entry.failure = self._timed_out()
        return entry

    def _refuse_early(self, entries: list[Entry]) -> None:
        splits, runtime = self._splits, self._conditions.runtime()

        @cache
        def dataset(views: Plan) -> Dataset:
            return training_set(splits.train.take(splits.folds[0].learnt), splits.entries, views, runtime)[1]

        with self._progress("Checking", None):
            for entry in entries:
                method, settings = entry.contender.method, entry.contender.settings
                try:
                    check_fit(method, dataset(_quickly(views_to_fit(method, settings))), settings, runtime)
                except Exception as error:
                    self._give_up(entry, Failure.of(error))

    def _finish(self, entry: Entry) -> None:
        contender, missing, worker = entry.contender, self._missing(entry), self._worker
        split = missing[0]
        try:
            with worker, self._progress(contender.label, len(missing)) as advance:
                self._warm_up(contender)
                for split in missing:
                    fold = self._splits.folds[split]
                    run = worker.call(measure, fold, contender, self._conditions, limit=self._timeout)
                    entry.runs[split] = replace(run, notes=worker.notes)
                    self._cache.keep(contender, split, entry.runs[split])
                    advance(1)
        except Failure as failure:
            if failure.status == "timeout":
                self._cache.keep_timeout(contender, split, self._timeout)
            self._give_up(entry, self._timed_out() if failure.status == "timeout" else failure)
        else:
            logger.warning(f"{contender.label}: done.")

    def _warm_up(self, contender: Contender) -> None:
        limit = self._timeout + _STARTING_SECONDS
        self._worker.call(warm_up, contender, self._conditions, limit=limit)
        if self._worker.compiled:  # The compiler's memory is not the method's.
            self._worker.stop()
            self._worker.call(warm_up, contender, self._conditions, limit=limit)

    def _timed_out(self) -> Failure:
        return Failure("timeout", f"a split took over {self._timeout:g} s; give a longer --timeout")

    def _give_up(self, entry: Entry, failure: Failure) -> None:
        entry.failure = failure
        if not all(other.failure for other in self._entries):  # Or else the command's error will say it.
            logger.warning(f"{entry.contender.label}: {failure.status}: {failure.problem}")


def _quickly(plan: Plan) -> Plan:
    """Without fine-tuning, which changes no verdict. The vectors are cached, so no run's time has them."""
    return plan._replace(encoder=plan.encoder and plan.encoder._replace(finetune=False))
