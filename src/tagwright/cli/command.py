"""What every command does otherwise than Typer's: it drops no value, and its help shows no Python types."""

from collections import Counter
from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperOption

from tagwright.errors import DataError, SettingsError

_WHOLE = ("--set", "--column", "--test", "--vocabulary")
"""Never split at commas, since a value may hold one. The options that take tags say so themselves."""


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and isinstance(option, TyperOption) and not (option.multiple or option.is_flag):
                ctx.fail(f"{'/'.join(option.opts)} takes one value, but is given {times} times; give it once")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (DataError, SettingsError) as error:
            if flag := self._taken_for_a_list(ctx, str(error)):
                raise SettingsError(f"{error} (commas do not separate values of {flag}; repeat it)") from None
            raise

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [piece.replace("{", "").replace("}", "") for piece in super().collect_usage_pieces(ctx)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        given = self.get_params(ctx)
        arguments = [(each.metavar, each.help) for each in given if isinstance(each, TyperArgument)]
        options = [each.get_help_record(ctx) for each in given if isinstance(each, TyperOption)]
        for title, rows in (("Arguments", arguments), ("Options", options)):
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)

    def _taken_for_a_list(self, ctx: Any, problem: str) -> str | None:
        """The option, if the problem quotes a value of it that has a comma."""
        for option in self.params:
            if option.multiple and option.opts[0] in _WHOLE:
                values = map(str, ctx.params.get(option.name) or ())
                if any("," in value and value[value.index(",") :] in problem for value in values):
                    return option.opts[0]
        return None
