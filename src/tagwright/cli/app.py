"""The commands put together, and every failure turned into a line and an exit status."""

from collections.abc import Sequence
from typing import Annotated

import typer

import tagwright
from tagwright.cli import (
    audit,
    compare,
    consensus,
    describe,
    evaluate,
    feedback,
    inspect,
    serve,
    split,
    suggest,
    synonyms,
    tags,
    train,
    tune,
)
from tagwright.cli.command import Command
from tagwright.cli.notes import notes_from_logging
from tagwright.cli.output import write_lines

MISTAKE = 2

app = typer.Typer(
    rich_markup_mode=None, add_completion=False, context_settings={"help_option_names": ["-h", "--help"]}
)
for command in (
    train.train,
    suggest.suggest,
    evaluate.evaluate,
    compare.compare,
    tune.tune,
    describe.info,
    describe.methods,
    inspect.inspect,
    split.split,
    audit.audit,
    consensus.consensus,
    synonyms.synonyms,
    feedback.feedback,
    tags.tags,
    serve.serve,
):
    # Left to itself, Typer cuts a summary off at the terminal's edge.
    app.command(cls=Command, short_help=(command.__doc__ or "").partition("\n")[0])(command)


def _show_version(asked: bool) -> None:
    if asked:
        write_lines([f"tagwright {tagwright.__version__}"])
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Learn from tagged posts, and suggest tags for new ones."""


def run(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit status. Typer itself quietens Ctrl-C and a closed pipe."""
    with notes_from_logging() as notes:
        try:
            command = typer.main.get_command(app)
            return command.main(list(arguments) or ["--help"], "tagwright", standalone_mode=False) or 0
        except typer.TyperException as error:
            notes.fail(_usage_problem(error))
        except (tagwright.TagwrightError, OSError) as error:
            notes.fail(str(error))
        except MemoryError:
            notes.fail("out of memory; use fewer threads, fewer posts or a smaller k")
    return MISTAKE


def _usage_problem(error: typer.TyperException) -> str:
    context = getattr(error, "ctx", None)
    command = context.command_path if context else "tagwright"
    return f"{error.format_message().rstrip('.')} (see `{command} --help`)"
