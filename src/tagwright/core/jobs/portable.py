"""Jobs that may run on another machine, and whose results outlive an interrupted run."""

from collections.abc import Sequence
from typing import Protocol, Self, TypeVar

from tagwright.core.jobs.ledger import Ledger
from tagwright.core.jobs.runtime import Runtime

Result = TypeVar("Result")
Made = TypeVar("Made", covariant=True)


class Portable(Protocol[Made]):
    def __call__(self) -> Made: ...

    def packed(self) -> Self:
        """With the same result, bit for bit, but holding only the rows that it reads."""


def run_portable(
    jobs: Sequence[Portable[Result]], ledger: Ledger[Result], runtime: Runtime, stage: str
) -> list[Result]:
    """The results in order: from the ledger if it has them, or else from the cluster or from threads."""
    waiting = [number for number in range(len(jobs)) if number not in ledger.results]
    if not runtime.cluster:
        runtime.map(lambda number: ledger.enter(number, jobs[number]()), waiting, stage)
    elif waiting:
        from tagwright.core.jobs.cluster import connected

        with connected(runtime.cluster) as cluster, runtime.progress(stage, len(waiting)) as advance:
            for place, result in cluster.as_completed(jobs[number].packed() for number in waiting):
                ledger.enter(waiting[place], result)
                advance(1)
    return [ledger.results.pop(number) for number in range(len(jobs))]
