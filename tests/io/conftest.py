import io
from datetime import datetime

import pytest
import xlsxwriter


@pytest.fixture(scope="session")
def workbook():
    """Return a function that makes the bytes of an xlsx file, with a sheet for each list of rows."""

    def write(*sheets):
        content = io.BytesIO()
        options = {"default_date_format": "dd.mm.yyyy", "strings_to_formulas": False, "in_memory": True}
        with xlsxwriter.Workbook(content, options) as book:
            book.set_properties({"created": datetime(2024, 1, 1)})
            for rows in sheets:
                sheet = book.add_worksheet()
                for number, row in enumerate(rows):
                    sheet.write_row(number, 0, row)
        return content.getvalue()

    return write
