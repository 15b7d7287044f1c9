import pytest

from tagwright.io.read import read_posts
from tagwright.io.schema import ReadOptions


@pytest.mark.parametrize(
    ("columns", "cells"), [("day\tmonth\tyear", "1\t4\t2009"), ("timestamp", "1238544000000")]
)
def test_hetrec_takes_names_from_the_files_beside_it(saved, columns, cells):
    saved("tagID\ttagValue\n1\tfrançais\n2\t3\n".encode("latin-1"), "tags.dat")
    saved("id\tname\turl\n52\tBjörk\t\n", "artists.dat")
    rows = "".join(f"2\t52\t{tag}\t{cells}\n" for tag in (1, 2, 3, 4))
    path = saved(f"userID\tartistID\ttagID\t{columns}\n{rows}", "user_taggedartists.dat")
    assert read_posts(path, ReadOptions(encoding="latin-1")).columns == {
        "user": ["2"],
        "item": ["52"],
        "title": ["Björk"],
        "tags": [("français", "3", "#3", "4")],
        "time": [1_238_544_000],
    }
