"""`tagwright compare`, as a user runs it."""

import json
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import BenchmarkError


class Entry(NamedTuple):
    label: str
    method: str
    settings: str = ""
    """As `KEY=VALUE`, with spaces between."""


def compare(data: Sequence[str | Path], entries: Iterable[Entry], threads: int) -> list[dict[str, Any]]:
    """Each entry's JSON. The first is the baseline of the others' `differences`."""
    command = [sys.executable, "-m", "tagwright", "compare", *data, f"--threads={threads}", "--json"]
    for label, method, settings in entries:
        command += [f"--method={label}={method}", *(f"--set={label}.{each}" for each in settings.split())]
    done = subprocess.run(command, stdout=subprocess.PIPE)
    if done.returncode:
        raise BenchmarkError(f"tagwright compare failed on {data[0]}")
    results = json.loads(done.stdout)["methods"]
    if failed := next((result for result in results if result["status"] != "ok"), None):
        raise BenchmarkError(f"{failed['label']} did not finish: {failed['problem']}")
    return results


def gain(result: dict[str, Any], metric: str) -> str:
    """In points, with its 95% interval. Empty for the baseline."""
    found = result["differences"].get(metric)
    return "{:+.1f} ({:+.1f} to {:+.1f})".format(*(100 * each for each in found.values())) if found else ""
