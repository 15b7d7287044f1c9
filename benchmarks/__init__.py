"""Measure tagwright on public data sets, and beside other libraries. It needs Linux.

A data set is a folder under --data with train.jsonl.gz and test.jsonl.gz, and optionally dev.jsonl.gz and
the vocabulary labels.jsonl.gz. The sets are not in the repository. bibtex and delicious have the Extreme
Classification Repository's data.txt.gz, trSplit.txt.gz and tstSplit.txt.gz, and pml-yeast its .mat files.

Libraries run one after another, each in a new process. Peak memory is that process's VmHWM. A run in which
tagwright compiles a kernel is discarded and repeated. tagwright's metrics score every library.
With no command, `matrix` runs.
"""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


class BenchmarkError(Exception):
    """Ends the run with its message and no traceback."""
