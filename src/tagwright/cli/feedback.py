"""`tagwright feedback`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from tagwright.cli import options
from tagwright.cli.output import note, write_json
from tagwright.errors import SettingsError

if TYPE_CHECKING:
    from tagwright.storage.feedback_log import FeedbackLog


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
    if model.suffix == ".feedback" and model.with_suffix("").is_file():
        model = model.with_suffix("")
    if erase_user:
        _erase(model, erase_user)
    elif output:
        _export(model, output, overwrite)
    else:
        write_json(_rows(model))


def _erase(model: Path, user: str) -> None:
    from tagwright.engine.erasing import erase_from_log, erase_user
    from tagwright.feedback.checking import storable

    user = storable(user, "--erase-user")
    if log := _log_without_model(model):
        note(f"Erased {erase_from_log(log, user):,} rows of the user {user!r}.")
        return
    rows, tags, had_history = erased = erase_user(model, user)
    if not any(erased):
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


def _export(model: Path, output: Path, overwrite: bool) -> None:
    from tagwright.core.files import is_stream
    from tagwright.io.outputs import OutputKind, check_output, open_output
    from tagwright.io.results import is_json_lines_file, write_json_lines

    if output.suffix.lower() != ".jsonl" and not is_stream(output):
        raise SettingsError(f"feedback is exported as JSON lines; end the name of {output} in .jsonl")
    rows = _rows(model)
    # An export may be the only copy of a lost log's rows, so an empty one does not replace it.
    is_export = partial(is_json_lines_file, is_row=lambda row: {"accepted", "rejected"} <= row.keys())
    name = "an unedited export of feedback"
    kind = OutputKind(name, "feedback.jsonl", is_export if rows else None, private=True, checksummed=True)
    check_output(output, kind, overwrite=overwrite, inputs=[model])
    with open_output(output, kind, overwrite=overwrite) as file:
        write_json_lines(file, rows)
    note(f"Wrote {len(rows):,} rows to {output}.")


def _rows(path: Path) -> list[dict[str, Any]]:
    from tagwright.storage.model import Model
    from tagwright.storage.model_log import ModelLog

    log = _log_without_model(path) or ModelLog(Model.load(path), path)
    with log.copy_in_memory().reading() as reader:
        return [row.posted for _, _, row in reader.everything()] if reader else []


def _log_without_model(path: Path) -> "FeedbackLog | None":
    """Return the log that `path` names, itself or by its model's name, if that model is gone."""
    from tagwright.storage.feedback_log import SUFFIX, FeedbackLog

    model = path.with_suffix("") if path.suffix == SUFFIX else path
    log = FeedbackLog.beside(model)
    return log if log.exists() and not model.exists() else None
