"""tagwright through its documented calls alone, so that any release can be measured."""

from typing import Any

import tagwright
from benchmarks.workers.measuring import Figures


def accuracy(files: list[str], test: str, threads: int, **options: Any) -> Figures:
    return tagwright.train(files, threads=threads, **options).evaluate(test, k=[1, 5])
