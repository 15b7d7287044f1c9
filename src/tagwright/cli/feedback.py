"""`tagwright feedback`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tagwright.cli import options
from tagwright.cli.output import note, write_json
from tagwright.errors import SettingsError


def feedback(
    model: Annotated[
        Path,
        Argument(metavar="MODEL", help="A file that `tagwright train` wrote, or a log that was set aside."),
    ],
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="OUT", help="A .jsonl file to write, in place of standard output."),
    ] = None,
    overwrite: options.Overwrite = False,
    erase_user: Annotated[
        str | None, Option(metavar="U", help="Delete this user's rows, history and own tags, for good.")
    ] = None,
) -> None:
    """Export a model's feedback as it was posted, or erase one user."""
    if erase_user is not None and (output or not erase_user):
        raise SettingsError("--erase-user takes a user's name, and no -o; export in a command of its own")
    from tagwright.engine.learn import export_feedback, read_feedback

    if erase_user:
        _erase(model, erase_user)
    elif output:
        note(f"Wrote {export_feedback(model, output, overwrite):,} rows to {output}.")
    else:
        write_json(read_feedback(model))


def _erase(model: Path, user: str) -> None:
    from tagwright.engine.erase import erase_user

    rows, tags, had_history, has_model = erase_user(model, user)
    if not has_model:
        note(f"Erased {rows:,} rows of the user {user!r}.")
        return
    if not (rows or tags or had_history):
        note(
            f"Found no rows, history or own tags of a user {user!r}; check the name, and its case. If they "
            "were erased before, `train --from` clears whatever the model has left."
        )
        return
    history = ", their history in the model," * had_history
    note(
        f"Erased {rows:,} rows of the user {user!r}{history} and {tags:,} of the model's tags that only they "
        "had used. The next training clears its weights of their posts."
    )
