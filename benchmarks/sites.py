"""Measure `apply` on real servers on loopback, which `make servers` installs."""

import logging
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from benchmarks import sites_gitea, sites_wordpress


def add_options(command: ArgumentParser) -> None:
    command.add_argument("--part", action="append", choices=_PARTS, help="repeatable (default: all)")
    command.add_argument("--draws", nargs="+", type=int, default=[0, 1, 2], help="(default: 0 1 2)")


def run(options: Namespace) -> Iterator[str]:
    logging.getLogger("tagwright").setLevel(logging.ERROR)
    for part in options.part or _PARTS:
        with (
            TemporaryDirectory() as scratch,
            patch.dict(os.environ, XDG_CACHE_HOME=f"{scratch}/cache", XDG_STATE_HOME=f"{scratch}/state"),
        ):
            yield _PARTS[part](options, Path(scratch))


_PARTS: dict[str, Callable[[Namespace, Path], str]] = sites_gitea.PARTS | sites_wordpress.PARTS
