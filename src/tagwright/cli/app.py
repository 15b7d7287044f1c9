"""The Typer application, which lists the commands and turns every failure into one line."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperOption

import tagwright
from tagwright.cli import EXIT_ERROR
from tagwright.cli.output import log_to_stderr, print_lines
from tagwright.errors import DataError, SettingsError

_MODULES = {
    "apply": "apply",
    "undo": "apply",
    "review": "review",
    "train": "train",
    "suggest": "suggest",
    "evaluate": "evaluate",
    "serve": "serve",
    "feedback": "feedback",
    "tags": "feedback",
    "info": "describe",
    "inspect": "inspect",
    "split": "split",
    "discover": "discover",
    "audit": "clean",
    "synonyms": "clean",
    "consensus": "clean",
    "methods": "describe",
    "compare": "evaluate",
    "tune": "tune",
}
"""The module of each command's function, in the order of `--help`."""
_NOT_COMMA_SEPARATED = ("--set", "--column", "--test", "--vocabulary")
"""Repeatable options whose values may hold a comma. Errors about tags give the same hint themselves."""


def run(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit status. Typer itself handles Ctrl-C and a closed pipe."""
    with log_to_stderr() as handler:
        try:
            # Building every command would take a twentieth of a suggestion's time from start to exit.
            command = build_command(_MODULES.keys() & arguments[:1] or _MODULES)
            return command.main(list(arguments) or ["--help"], "tagwright", standalone_mode=False) or 0
        except typer.TyperException as error:
            context = getattr(error, "ctx", None)
            path = context.command_path if context else "tagwright"
            handler.report_error(f"{error.format_message().rstrip('.')} (see `{path} --help`)")
        except (tagwright.TagwrightError, OSError) as error:
            handler.report_error(str(error))
        except MemoryError:
            handler.report_error("out of memory; use fewer threads, fewer posts or a smaller k")
    return EXIT_ERROR


def build_command(names: Iterable[str] = _MODULES) -> Any:
    """Return the `tagwright` command, with these of its `commands`."""
    app = typer.Typer(
        rich_markup_mode=None, add_completion=False, context_settings={"help_option_names": ["-h", "--help"]}
    )
    app.callback()(_tagwright)
    for name in names:
        function = getattr(import_module(f"tagwright.cli.{_MODULES[name]}"), name)
        # Without `short_help`, Typer cuts a summary off at the terminal's edge.
        app.command(cls=_Command, short_help=function.__doc__.partition("\n")[0])(function)
    return typer.main.get_command(app)


class _Command(TyperCommand):
    """A command that catches two slips which Typer lets through, and whose help shows no Python types."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse a repeated option that takes one value. Typer would silently keep the last."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and isinstance(option, TyperOption) and not (option.multiple or option.is_flag):
                ctx.fail(f"{'/'.join(option.opts)} takes one value, but is given {times} times; give it once")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        """Add a hint to an error that quotes a value with a comma, which was probably meant as a list."""
        try:
            return super().invoke(ctx)
        except (DataError, SettingsError) as error:
            for option in self.params:
                if option.multiple and (flag := option.opts[0]) in _NOT_COMMA_SEPARATED:
                    values = map(str, ctx.params.get(option.name) or ())
                    if any("," in value and value[value.index(",") :] in str(error) for value in values):
                        hint = f"commas do not separate values of {flag}; repeat it"
                        raise SettingsError(f"{error} ({hint})") from None
            raise

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [piece.replace("{", "").replace("}", "") for piece in super().collect_usage_pieces(ctx)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """List the parameters by section, as Typer does only with Rich, which is slow to import."""
        sections: dict[str, list[Any]] = defaultdict(list, Arguments=[], Options=[])
        for parameter in self.get_params(ctx):
            if isinstance(parameter, TyperArgument):
                sections["Arguments"].append((parameter.metavar, parameter.help))
            elif isinstance(parameter, TyperOption):
                sections[parameter.rich_help_panel or "Options"].append(parameter.get_help_record(ctx))
        for title, rows in sections.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)


def _print_version(requested: bool) -> None:
    if requested:
        print_lines([f"tagwright {tagwright.__version__}"])
        raise typer.Exit


def _tagwright(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Learn from tagged posts, and suggest tags for new ones.

    \b
      tagwright apply notes/
      tagwright train posts.csv -o site.model
      tagwright suggest site.model "My sourdough loaf is flat"

    `tagwright COMMAND --help` describes a command. Results go to standard output, and messages to standard
    error. A mistake gets one line and exit status 2.
    """
