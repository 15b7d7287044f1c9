"""Files in the shapes that other programs give them."""

import pandas as pd
import pytest

from tagwright.data.readers import read_posts, read_posts_with_accounts, read_vocabulary
from tagwright.errors import DataError


def test_the_json_that_pandas_writes_by_default(saved):
    frame = pd.DataFrame({"id": ["007", "7"], "text": ["a", "b"], "tags": [["x"], ["y", "z"]]})
    assert read_posts(saved(frame.to_json(), "a.json")).columns == read_posts(frame).columns


@pytest.mark.parametrize(
    "header",
    [
        "post_title,post_content,post_tags",
        "Title,Abstract Note,Manual Tags",
        "Title,Abstract,Author Keywords",
    ],
)
def test_the_columns_of_blogs_and_bibliographies(saved, header):
    columns = read_posts(saved(f"{header}\nRye,loaf,a; b\n")).columns
    assert columns == {"title": ["Rye"], "text": ["loaf"], "tags": [("a", "b")]}


def test_a_user_may_be_an_object():
    assert read_posts([{"user": {"login": "me", "id": 3}}]).strings("user") == ["3"]


def test_a_spare_field_that_is_not_text_names_the_way_round_it():
    with pytest.raises(DataError, match="leave it out with --column category="):
        read_posts([{"text": "loaf", "category": ["a", "b"]}])


def test_a_row_of_totals_is_pointed_out(saved):
    _, [account] = read_posts_with_accounts(saved("id,text,tags\n1,loaf,rye\nTotal,,1\n"))
    assert account.notes == ["line 3 is read as a post; if it is the table's total, delete it"]


def test_movielens_triples(saved):
    posts = read_posts(saved("15::4::dark, sad::1215184630\n15::4::007::1215184631\n", "tags.dat"))
    assert posts.tag_lists() == [("dark, sad", "007")]


def test_rdf_with_entities_says_how_to_convert_it(saved):
    with pytest.raises(DataError, match=r"never expanded; .* rdfpipe"):
        read_vocabulary(saved('<!DOCTYPE rdf:RDF [<!ENTITY a "b">]><rdf:RDF/>', "a.rdf"))
