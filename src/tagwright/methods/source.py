"""A method that finds its ranking and its evidence in one piece of work."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from tagwright.arrays import Floats, Ids
from tagwright.core.dataset import Dataset
from tagwright.core.jobs.runtime import Runtime
from tagwright.core.ranking import Ranking
from tagwright.methods.base import Method
from tagwright.methods.evidence import Advice, as_table, every_pair

Result = TypeVar("Result")

_QUERIES_PER_JOB = 256


@dataclass(frozen=True)
class Source(Method):
    @abstractmethod
    def consult(self, queries: Dataset, k: int, runtime: Runtime) -> Advice:
        """For one job's queries, on one thread."""

    def rank(self, queries: Dataset, k: int, runtime: Runtime) -> Ranking:
        return Ranking.stack(
            in_jobs(lambda job, alone: self.consult(job, k, alone).ranking, queries, runtime)
        )

    def score(self, queries: Dataset, tags: Ids, runtime: Runtime) -> Floats:
        def run(job: Dataset, alone: Runtime) -> Floats:
            evidence = self.consult(job, max(len(tags), 1), alone).evidence(every_pair(len(job), tags))
            return as_table(evidence["score"].clip(0, 1), len(job), tags)

        return np.concatenate(in_jobs(run, queries, runtime))


def in_jobs(
    run: Callable[[Dataset, Runtime], Result], posts: Dataset, runtime: Runtime, stage: str | None = None
) -> list[Result]:
    """Run on slices of the posts, each on one thread. The slices are the same for any number of threads."""
    if len(posts) == 1:
        return [run(posts, runtime)]
    alone = replace(runtime.quiet(), threads=1)
    jobs = alone.chunks(len(posts), _QUERIES_PER_JOB)
    return runtime.map(lambda rows: run(posts.slice(rows), alone), jobs, stage)
