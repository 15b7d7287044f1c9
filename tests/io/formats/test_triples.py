import pytest

from tagwright.errors import DataError
from tagwright.io.read import read_posts
from tagwright.io.schema import ReadOptions

ROWS = "u1\t007\tice cream\t300\nu2\t007\ta,b\t200\nu1\t007\tnull\t100\n"


@pytest.mark.parametrize("header", ["", "user\titem\ttag\ttime\n", "userId\tmovieId\ttag\ttimestamp\n"])
def test_triples_make_a_post_for_each_user_and_item(saved, header):
    assert read_posts(saved(header + ROWS, "tags.tsv")).columns == {
        "user": ["u1", "u2"],
        "item": ["007", "007"],
        "tags": [("ice cream", "null"), ("a,b",)],
        "time": [100, 200],
    }


def test_a_column_of_several_tags_is_not_grouped():
    assert len(read_posts([{"user": "u", "item": "i", "tags": tag} for tag in "ab"])) == 2


def test_lines_above_a_header_are_not_taken_for_triples(saved):
    text = "Made:,2024,\nMade:,2025,\nid,text,tags\n1,loaf,rye\n"
    assert read_posts(saved(text)).strings("text") == ["loaf"]


def test_an_unknown_header_is_not_taken_for_a_triple(saved):
    with pytest.raises(DataError, match="is not a header with a known column"):
        read_posts(saved("who\twhat\thow\twhen\n" + ROWS, "tags.tsv"))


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
