"""The files that `consensus` writes."""

import csv
import io
import re
from collections.abc import Iterable
from pathlib import Path

from tagwright.errors import SettingsError
from tagwright.io.outputs import Kind, check_output, open_output
from tagwright.io.spreadsheet import guarded
from tagwright.io.writers import holds_results, write_results, written_csv_rows
from tagwright.tools.consensus.agreement import DIGITS, Agreement, UserRow
from tagwright.tools.consensus.answers import ITEM_FIELDS

_USER_FIGURES = re.compile(rf"\d+(,(-?\d\.\d{{1,{DIGITS}}})?){{3}}")


def _holds_agreed_tags(path: Path) -> bool:
    return holds_results(path, lambda score: score == round(score, DIGITS), (*ITEM_FIELDS, "time"))


def _holds_users(path: Path) -> bool:
    rows = written_csv_rows(path)
    is_header = next(rows, None) == list(UserRow._fields)
    return is_header and all(_USER_FIGURES.fullmatch(",".join(row[1:])) for row in rows)


AGREED_TAGS = Kind("an unedited file of agreed tags", "agreed.jsonl", _holds_agreed_tags, checksummed=True)
_USER_TABLE = Kind("an unedited table of users", "users.csv", _holds_users, checksummed=True)


def write_agreed(path: Path, agreement: Agreement, overwrite: bool) -> None:
    fields = [name for name in agreement.answers.items.columns if name != "id"]
    write_results(path, agreement.results(), fields, kind=AGREED_TAGS, overwrite=overwrite)


def check_users_path(path: Path, overwrite: bool, inputs: Iterable[Path]) -> None:
    if path.suffix.lower() != ".csv":
        raise SettingsError(f"--user-table writes CSV, so end {path} in .csv; --json prints it as JSON")
    check_output(path, _USER_TABLE, overwrite=overwrite, inputs=inputs)


def write_users(path: Path, users: list[UserRow], overwrite: bool) -> None:
    text = io.StringIO()
    csv.writer(text).writerows([UserRow._fields, *(row._replace(user=guarded(row.user)) for row in users)])
    with open_output(path, _USER_TABLE, overwrite=overwrite) as file:
        file.write(text.getvalue().encode("utf-8", "backslashreplace"))
