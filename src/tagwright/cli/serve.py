"""The `serve` command."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tagwright.cli import options


def serve(
    models: Annotated[
        list[Path],
        Argument(
            metavar="MODEL",
            help="Model files. A request picks one with ?model=NAME, its file name without the suffix. "
            "The first is the default.",
        ),
    ],
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Listen on this address. Use 0.0.0.0 for all of them.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", help="Listen on this port. 0 picks a free one.")] = 8000,
    workers: Annotated[
        int, Option(metavar="N", help="Answer with N processes, which share the models' memory and feedback.")
    ] = 1,
    origins: Annotated[
        list[str] | None,
        Option(
            "--allow-origin",
            metavar="URL,...",
            help="Let pages of these sites call the server (CORS). There is no wildcard.",
        ),
    ] = None,
    private: Annotated[bool, Option("--private", help="Require the token for reading too.")] = False,
) -> None:
    """Serve suggestions, completion and feedback over HTTP.

    It prints a link to a page where you can try them, and /docs describes every route. Feedback goes to
    MODEL.feedback. To update a model, write the new file over the old one while the server runs.

    Sending feedback needs the token in the environment variable TAGWRIGHT_TOKEN. If that is not set, the
    server generates a token, keeps it in MODEL.token, and includes it in the link.

    \b
      tagwright serve site.model
      tagwright serve site.model --workers 2 --allow-origin https://example.org
    """
    from tagwright.server.settings import TOKEN_VARIABLE, ServerSettings, name_models, parse_origin

    settings = ServerSettings(
        name_models(models),
        host=host,
        port=port,
        workers=workers,
        origins=tuple(map(parse_origin, options.split_commas(origins))),
        token=os.environ.get(TOKEN_VARIABLE, "").strip(),
        private=private,
    )
    from tagwright.server import supervisor

    supervisor.serve(settings)
