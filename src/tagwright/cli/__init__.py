"""The command line. Each command parses its options, calls the library and formats the result.

A command's docstring is its `--help`, in which a paragraph after `\\b` keeps its line breaks. Commands import
the library inside their functions, so that `--help` and the other commands do not wait for it.
"""

import atexit
import gc
import os
import sys
from contextlib import suppress
from typing import NoReturn

EXIT_DIFFERENT = 1
EXIT_ERROR = 2
EXIT_INTERRUPTED = 130


def main() -> NoReturn:
    """Run `tagwright` with this process's arguments, and exit with its status."""
    # Start-up makes many objects and frees few: at the default threshold, collecting is much of its time.
    gc.set_threshold(500_000)
    # pydantic would read the metadata of every installed package, to look for plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    atexit.register(_skip_teardown)  # It is registered first, so that it runs last.
    try:
        from tagwright.cli.app import run

        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = EXIT_INTERRUPTED
    except BaseException:
        atexit.unregister(_skip_teardown)
        raise
    if status:
        atexit.unregister(_skip_teardown)
        with suppress(OSError):  # Python would otherwise report a full disk again when it flushes at exit.
            sys.stdout.close()
    gc.freeze()  # This skips the last collection, at exit.
    sys.exit(status)


def _skip_teardown() -> None:
    """End a run that succeeded without freeing each module, which is a twentieth of a cold suggestion."""
    with suppress(OSError, ValueError, AttributeError):  # Python's own exit deals with a broken stream.
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)
