"""The command line: it parses, calls and formats."""

import gc
import sys
from contextlib import suppress
from typing import NoReturn

INTERRUPTED = 130


def main() -> NoReturn:
    # Start-up makes many objects and frees few: at the default threshold, collecting is much of its time.
    gc.set_threshold(500_000)
    try:
        from tagwright.cli.app import run

        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = INTERRUPTED
    if status:
        with suppress(OSError):  # Or else Python would report a full disk again, as it flushes at exit.
            sys.stdout.close()
    gc.freeze()  # Spares the last collection, at exit.
    sys.exit(status)
