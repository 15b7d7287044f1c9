"""The server's settings, and the token that it generates when the operator has set none."""

import logging
import os
import re
import secrets
import stat
import sys
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tagwright.errors import SettingsError

TOKEN_VARIABLE = "TAGWRIGHT_TOKEN"
METRICS_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"

_TOKEN = re.compile(r"[!-~]+")
_ORIGIN = re.compile(r"(https?)://([a-z0-9_.-]+|\[[0-9a-f:]+\])(:\d+)?/?")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ServerSettings:
    """The options of `tagwright serve`, checked once and then handed to every worker."""

    models: Mapping[str, Path]
    """The model files by name. The first one answers requests that name none."""
    host: str = "127.0.0.1"
    port: int = 8000
    workers: int = 1
    origins: tuple[str, ...] = ()
    """The sites whose pages may call the server."""
    token: str = field(default="", repr=False)
    """The secret that writing needs. If it is empty, `serve` generates one."""
    token_generated: bool = False
    private: bool = False
    """Whether reading needs the token too."""

    def __post_init__(self) -> None:
        if not 0 <= self.port <= 65535:
            raise SettingsError(f"--port takes a number from 0 to 65535, not {self.port}")
        if self.workers < 1:
            raise SettingsError(f"--workers takes a number from 1 up, not {self.workers}")
        if self.token and not _TOKEN.fullmatch(self.token):
            raise SettingsError(f"{TOKEN_VARIABLE} must fit in a header; use ASCII without spaces")


def name_models(paths: Iterable[Path]) -> dict[str, Path]:
    """Name each model by its file name without the suffix."""
    models: dict[str, Path] = {}
    for path in paths:
        if path.stem in models:
            raise SettingsError(
                f"{models[path.stem]} and {path} would both be served as {path.stem!r}; rename one"
            )
        models[path.stem] = path
    return models


def parse_origin(url: str) -> str:
    """Return a site's address as a browser writes it in the Origin header."""
    match = _ORIGIN.fullmatch(url.lower())
    if not match:
        raise SettingsError(f"--allow-origin takes one site, such as https://example.org, not {url!r}")
    scheme, host, port = match.groups("")
    return f"{scheme}://{host}{'' if port == _DEFAULT_PORTS[scheme] else port}"


def load_token(path: Path) -> str:
    """Read the token in `path`, and create that file on first use.

    If the file cannot be created or trusted, this warns and returns a token for this run only, so that a
    model on a read-only disk can still be served.
    """
    try:
        if not os.path.lexists(path):
            _create_token_file(path)
        if not _is_private(path.lstat()):
            problem = "it is not a file that only this user can open; delete it"
        elif _TOKEN.fullmatch(token := path.read_text("ascii", "replace").strip()):
            logger.info(f"The token for sending feedback is kept in {path}")
            return token
        else:
            problem = "it holds something other than a token; delete it"
    except OSError as error:
        problem = f"{(error.strerror or '').lower()}; make its folder writable"
    logger.warning(
        f"The token lasts only for this run, since {path} cannot keep it: {problem}, or set {TOKEN_VARIABLE}."
    )
    return secrets.token_hex(32)


def _create_token_file(path: Path) -> None:
    # A hard link makes the file appear whole, with mode 0600, and cannot replace another server's file.
    with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=".token.") as draft:
        print(secrets.token_hex(32), file=draft, flush=True)
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, path)


def _is_private(file: os.stat_result) -> bool:
    if sys.platform == "win32":  # Windows has no modes: the folder's access list decides.
        return stat.S_ISREG(file.st_mode)
    return stat.S_ISREG(file.st_mode) and file.st_uid == os.geteuid() and not file.st_mode & 0o077
