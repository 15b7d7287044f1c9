"""A command line that a shell reads back as the same arguments."""

import os
import shlex
from collections.abc import Iterable

from tagwright.cli.output import printable


def command_line(arguments: Iterable[str]) -> str:
    return " ".join(map(_quoted, arguments))


def _quoted(argument: str) -> str:
    if printable(argument) == argument:
        return shlex.quote(argument)
    # A tab or the like cannot be printed as it is, nor copied from a terminal.
    spelled = (
        chr(byte) if chr(byte).isalnum() and byte < 128 else f"\\{byte:03o}" for byte in os.fsencode(argument)
    )
    return f"$'{''.join(spelled)}'"
