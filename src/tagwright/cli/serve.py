"""`tagwright serve`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tagwright.cli import options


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
    from tagwright.server.settings import TOKEN_VARIABLE, ServerSettings, name_models, parse_origin

    settings = ServerSettings(
        name_models(models),
        host=host,
        port=port,
        workers=workers,
        origins=tuple(map(parse_origin, options.listed(origins))),
        token=os.environ.get(TOKEN_VARIABLE, "").strip(),
        private=private,
    )
    from tagwright.server import supervisor

    supervisor.serve(settings)
