"""Measures tagwright beside its peers. docs/benchmarks.md gives the method."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


class BenchmarkError(Exception):
    """Ends the run with its message and no traceback."""
