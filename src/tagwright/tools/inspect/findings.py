"""What may be wrong with a data set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

Case = TypeVar("Case")
Example = list[dict[str, Any]]
"""Posts or tags that belong together."""

MOST_EXAMPLES = 1000


@dataclass(frozen=True)
class Finding:
    kind: str
    message: str
    count: int
    examples: list[Example]


def finding(kind: str, message: str, cases: Sequence[Case], show: Callable[[Case], Example]) -> Finding:
    return Finding(kind, message, len(cases), [show(case) for case in cases[:MOST_EXAMPLES]])
