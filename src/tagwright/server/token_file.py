"""The token that the server makes when the operator has set none, and the file that keeps it."""

import logging
import os
import re
import secrets
import stat
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from tagwright.server.settings import TOKEN_PATTERN, TOKEN_VARIABLE

logger = logging.getLogger(__name__)


def token_path(model: Path) -> Path:
    """The token lies beside the model, a folder that feedback needs to be writable and lasting anyway."""
    return model.with_name(f"{model.name}.token")


def kept_token(path: Path) -> str:
    """Read the token in `path`, which is made on first use.

    Where the file cannot be made or trusted, this warns and returns a token for this run only, so that a
    model on a read-only disk can still be served.
    """
    try:
        if not os.path.lexists(path):
            _create(path)
        if not _is_private(path.lstat()):
            problem = "it is not a file that only this user can open; delete it"
        elif re.fullmatch(TOKEN_PATTERN, token := path.read_text("ascii", "replace").strip()):
            logger.info(f"The token that writing needs is kept in {path}")
            return token
        else:
            problem = "it holds something else; delete it"
    except OSError as error:
        problem = f"{(error.strerror or '').lower()}; make its folder writable"
    logger.warning(
        f"The token lasts only for this run, since {path} cannot keep it: {problem}, or set {TOKEN_VARIABLE}."
    )
    return _new_token()


def _new_token() -> str:
    return secrets.token_hex(32)


def _create(path: Path) -> None:
    # A link makes the file appear whole, with mode 0600, and never replaces that of a server starting too.
    with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=".token.") as draft:
        print(_new_token(), file=draft, flush=True)
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, path)


def _is_private(file: os.stat_result) -> bool:
    if sys.platform == "win32":  # It has no modes: the folder's access list decides.
        return stat.S_ISREG(file.st_mode)
    return stat.S_ISREG(file.st_mode) and file.st_uid == os.geteuid() and not file.st_mode & 0o077
