"""Progress bars on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tagwright.cli.notes import release_notes


@contextmanager
def progress_bar(stage: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """A bar that vanishes when its stage ends. Only a terminal gets one."""
    release_notes()  # A new stage means that the one before it has succeeded.
    if not sys.stderr.isatty():
        yield lambda steps: None
        return
    from rich import progress
    from rich.console import Console

    bars = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(file=sys.stderr, markup=False, emoji=False, highlight=False),
        transient=True,
        redirect_stdout=False,
    )
    with bars:
        task = bars.add_task(stage, total=total)
        yield lambda steps: bars.advance(task, steps)
