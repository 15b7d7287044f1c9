"""A comparison's runs, summed up over the splits."""

import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any, Self

from tagwright.core.metrics.bootstrap import Interval, Metric, differences
from tagwright.tools.compare.contenders import Contender
from tagwright.tools.compare.contest import Entry
from tagwright.tools.compare.run import Conditions, Run
from tagwright.tools.compare.splits import Splits
from tagwright.tools.running.worker import Failure

_COSTS: dict[str, Callable[[Iterable[float]], float]] = {
    "train_seconds": statistics.fmean,
    "latency_seconds": statistics.median,
    "model_bytes": lambda sizes: round(statistics.fmean(sizes)),
    "peak_bytes": max,
}


@dataclass(frozen=True)
class Result:
    """A contender that failed on any split has no figures, since they would be of other posts."""

    contender: Contender
    failure: Failure | None
    runs: dict[int, Run]
    means: dict[str, float]
    deviations: dict[str, float]
    """Standard deviations over the splits, where there are several."""
    costs: dict[str, float]
    differences: dict[Metric, Interval]
    """From the baseline."""

    @classmethod
    def of(cls, entry: Entry) -> Self:
        runs = dict(sorted(entry.runs.items()))
        if entry.failure:
            return cls(entry.contender, entry.failure, runs, {}, {}, {}, {})
        values = {key: [run.metrics[key] for run in runs.values()] for key in runs[0].metrics}
        means = {key: statistics.fmean(of_key) for key, of_key in values.items()}
        deviations = {key: statistics.stdev(of_key) for key, of_key in values.items() if len(runs) > 1}
        costs = {key: summed(run.costs[key] for run in runs.values()) for key, summed in _COSTS.items()}
        return cls(entry.contender, None, runs, means, deviations, costs, {})

    @property
    def label(self) -> str:
        return self.contender.label

    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for run in self.runs.values() for note in run.notes))

    def as_json(self) -> dict[str, Any]:
        return {
            "label": self.label,
            "method": self.contender.method.name,
            "settings": self.contender.settings.model_dump(mode="json"),
            "status": self.failure.status if self.failure else "ok",
            "problem": self.failure.problem if self.failure else None,
            "notes": self.notes(),
            "metrics": self.means,
            "deviations": self.deviations,
            "differences": {str(metric): gap._asdict() for metric, gap in self.differences.items()},
            **{key: self.costs.get(key) for key in _COSTS},
            "runs": [{"split": at + 1, "metrics": run.metrics, **run.costs} for at, run in self.runs.items()],
        }


@dataclass(frozen=True)
class Comparison:
    splits: Splits
    conditions: Conditions
    metric: Metric
    """The one that the tables and the charts single out."""
    results: list[Result]

    @classmethod
    def of(cls, splits: Splits, conditions: Conditions, metric: Metric, entries: list[Entry]) -> Self:
        results = list(map(Result.of, entries))
        if finished := [at for at, result in enumerate(results) if not result.failure]:
            baseline, *others = ([run.marks for run in results[at].runs.values()] for at in finished)
            gaps = differences(baseline, others, conditions.runtime().random())
            for at, of_result in zip(finished[1:], gaps, strict=True):
                results[at] = replace(results[at], differences=of_result)
        return cls(splits, conditions, metric, results)

    @property
    def finished(self) -> list[Result]:
        """The first is the baseline."""
        return [result for result in self.results if not result.failure]

    def as_json(self) -> dict[str, Any]:
        conditions = self.conditions
        return {
            "version": version("tagwright"),
            "way": self.splits.way,
            "splits": [{"train": len(learnt), "test": len(held)} for learnt, held in self.splits.folds],
            "k": conditions.ks,
            "reveal": conditions.reveal,
            "propensity": conditions.propensity,
            "threads": conditions.threads,
            "seed": conditions.seed,
            "baseline": next((result.label for result in self.finished), None),
            "methods": [result.as_json() for result in self.results],
        }
