"""`tagwright serve`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tagwright.cli import options
from tagwright.errors import SettingsError


def serve(
    models: Annotated[
        list[Path], Argument(metavar="MODEL", help="Model files. Each is named by its file, less the suffix.")
    ],
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", help="The port; 0 picks a free one.")] = 8000,
    workers: Annotated[int, Option(metavar="N", help="How many processes answer requests.")] = 1,
    origins: Annotated[
        list[str] | None,
        Option("--allow-origin", metavar="URL,...", help="Sites whose pages may call the server."),
    ] = None,
    private: Annotated[bool, Option("--private", help="Ask for the token for reading too.")] = False,
) -> None:
    """Serve suggestions, completion and feedback over HTTP, with a page to try them.

    Feedback needs the token in TAGWRIGHT_TOKEN. If that is not set, the server makes one, keeps it in
    MODEL.token, and prints a link to the page that carries it.
    """
    from tagwright.server.settings import TOKEN_VARIABLE, Settings, as_origin, named_models

    if not 0 <= port <= 65535:
        raise SettingsError(f"--port takes a number from 0 to 65535, not {port}")
    if workers < 1:
        raise SettingsError(f"--workers takes a number from 1 up, not {workers}")
    settings = Settings(
        named_models(models),
        host=host,
        port=port,
        workers=workers,
        origins=tuple(map(as_origin, options.listed(origins))),
        token=os.environ.get(TOKEN_VARIABLE, "").strip(),
        private=private,
    )
    from tagwright.server import running

    running.serve(settings)
