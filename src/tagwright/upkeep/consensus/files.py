"""The files that `consensus` writes."""

import csv
import io
from pathlib import Path

from tagwright.data.atomic import writing
from tagwright.data.spreadsheet import guarded
from tagwright.data.writers import check_output_path, write_results
from tagwright.errors import SettingsError
from tagwright.upkeep.consensus.agreement import Agreement, UserRow


def write_agreed(path: Path, agreement: Agreement) -> None:
    write_results(
        path, agreement.results(), [name for name in agreement.answers.items.columns if name != "id"]
    )


def check_users_path(path: Path) -> None:
    if path.suffix.lower() != ".csv":
        raise SettingsError(f"--user-table writes CSV, so end {path} in .csv; --json prints it as JSON")
    check_output_path(path)


def write_users(path: Path, users: list[UserRow]) -> None:
    text = io.StringIO()
    csv.writer(text).writerows([UserRow._fields, *(row._replace(user=guarded(row.user)) for row in users)])
    with writing(path) as file:
        file.write(text.getvalue().encode("utf-8", "backslashreplace"))
