"""`tagwright feedback`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from tagwright.cli import options
from tagwright.cli.output import note, write_json
from tagwright.errors import SettingsError


def feedback(
    model: options.ModelPath,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="OUT", help="A .jsonl file to write, in place of standard output."),
    ] = None,
    erase_user: Annotated[
        str | None, Option(metavar="U", help="Delete this user's rows from the log, for good.")
    ] = None,
) -> None:
    """Export a model's feedback as it was posted, or erase one user's."""
    from tagwright.data.writers import write_results
    from tagwright.storage.feedback_log import FeedbackLog
    from tagwright.storage.model import Model
    from tagwright.tagger.feedback.checking import storable

    if erase_user is not None and (output or not erase_user):
        raise SettingsError("--erase-user takes a user's name, and no -o; export in a command of its own")
    if output and output.suffix.lower() != ".jsonl" and (output.is_file() or not output.exists()):
        raise SettingsError(f"feedback is exported as JSON lines; end the name of {output} in .jsonl")
    log = FeedbackLog.beside(model)
    if not log.exists():
        Model.load(model)  # A mistyped name must not pass for a model without feedback.
    if erase_user:
        count = log.erase(storable(erase_user, "--erase-user"))
        retrain = " A model that has learnt from them does so until `train --from`." if count else ""
        note(f"Erased {count:,} rows of the user {erase_user!r}.{retrain}")
        return
    with log.reading() as reader:
        rows = (row.posted for _, _, row in reader.everything()) if reader else ()
        if output is None:
            write_json(rows)
        else:
            write_results(output, rows)
            note(f"Wrote {reader.count(0) if reader else 0:,} rows to {output}.")
