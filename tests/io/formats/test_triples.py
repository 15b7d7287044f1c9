import pytest

from tagwright.errors import DataError
from tagwright.io.read import read_posts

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


def test_movielens_double_colons_separate_cells(saved):
    posts = read_posts(saved("15::4::dark, sad::1215184630\n15::4::007::1215184631\n", "tags.dat"))
    assert posts.tag_lists() == [("dark, sad", "007")]
