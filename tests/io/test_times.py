import math
from datetime import UTC, date, datetime

import numpy as np
import pytest

from tagwright.errors import DataError
from tagwright.io.read import read_posts
from tagwright.io.schema import ReadOptions

DAY = datetime(2024, 1, 31, tzinfo=UTC).timestamp()


def times(*cells):
    return read_posts([{"time": cell} for cell in cells]).times().tolist()


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-31", "2024-01-31T00:00:00Z", "2024-01-31 02:00+02:00", "2024/01/31", "20240131"),
        *("31.01.2024", "1/31/24 12:00 AM", "31 Jan 2024", "January 31, 2024", "Wed, 31 Jan 2024 00:00 GMT"),
        *("Wed Jan 31 2024 01:00:00 GMT+0100 (Central European Standard Time)", "2024-01-30 19:00 UTC-5"),
        *("20240131000000", "2024年1月31日"),
        *(
            DAY,
            int(DAY) * 1000,
            "45322",
            date(2024, 1, 31),
            datetime(2024, 1, 31),
            np.datetime64("2024-01-31"),
        ),
    ],
)
def test_every_spelling_of_a_day_gives_the_same_time(cell):
    day, missing = times(cell, None)
    assert day == DAY
    assert math.isnan(missing)


def test_a_year_or_month_means_its_start():
    assert times(2024, "2024-01") == [DAY - 30 * 86_400] * 2


def test_the_column_decides_between_day_and_month():
    assert times("01/02/2024", "31/01/2024")[0] == DAY + 86_400
    assert times("02/01/2024", "01/31/2024")[0] == DAY + 86_400


@pytest.mark.parametrize(
    "cell", ["01/02/2024", "24-01-31", "soon", "May", "2024-02-30", "1e99", "1 May 2024 9:00 CST"]
)
def test_an_ambiguous_time_is_refused_and_the_remedy_works(cell):
    with pytest.raises(DataError, match=r"row 1: in time, .*--column time="):
        times(cell)
    assert not read_posts([{"text": "a", "time": cell}], ReadOptions(columns={"time": ""})).has("time")


@pytest.mark.parametrize("day", ["2024-01-31", "45322"])
def test_database_nulls_are_missing_times(day):
    found, *missing = times(day, "NULL", "NA", r"\N", "0000-00-00 00:00:00")
    assert found == DAY
    assert np.isnan(missing).all()
