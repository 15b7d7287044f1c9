"""Where a request's work runs, so that a slow one does not hold up someone's typing."""

from collections.abc import Callable
from typing import TypeVar

from anyio import CapacityLimiter, to_thread

from tagwright.server.shapes import Question

Result = TypeVar("Result")

_QUICK_CHARACTERS = 10_000
_QUICK_TAGS = 100

# Apart from the default pool, where feedback is written, so that batches cannot use that up.
_slow_lanes = CapacityLimiter(2)


def is_quick(question: Question) -> bool:
    """Whether it can run on the event loop, where a thread would only add to its few milliseconds."""
    return (
        question.characters() <= _QUICK_CHARACTERS
        and question.k + len(question.exclude or ()) <= _QUICK_TAGS
        and not (question.explain or question.only or question.language)  # These may go through every tag.
    )


async def run(work: Callable[[], Result]) -> Result:
    return await to_thread.run_sync(work, limiter=_slow_lanes)
