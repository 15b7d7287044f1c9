"""Where a request's work runs, so that a slow one does not hold up someone's typing."""

from collections.abc import Callable
from typing import TypeVar

from anyio import CapacityLimiter, to_thread

Result = TypeVar("Result")

QUICK_CHARACTERS = 10_000
"""Up to here a suggestion runs on the event loop: a thread would only add to its few milliseconds."""

# Apart from the default pool, where feedback is written, so that batches cannot use that up.
_slow_lanes = CapacityLimiter(2)


async def run(work: Callable[[], Result], *, quick: bool = False) -> Result:
    return work() if quick else await to_thread.run_sync(work, limiter=_slow_lanes)
