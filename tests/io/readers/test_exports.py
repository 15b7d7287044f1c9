"""Files in the shapes that other programs give them."""

import gzip

import pandas as pd
import pytest

from tagwright.errors import DataError
from tagwright.io.readers import read_posts, read_posts_with_accounts, read_vocabulary
from tagwright.io.readers.options import ReadOptions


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


def test_the_count_in_a_row_of_totals_is_no_tag(saved):
    posts, [account] = read_posts_with_accounts(saved("id,text,tags\n1,loaf,rye\nTotal,,1\n"))
    assert posts.tag_lists() == [("rye",), ()]
    assert account.notes == ["line 3 is the table's total, so its count is not read as a tag"]


@pytest.mark.parametrize("rows", ["Rye,,3\nTotal,,7", "Rye,,rye\nTotal,an oil co,7", "Rye,,rye\nTotal,,oil"])
def test_a_post_that_is_named_total_keeps_its_tags(saved, rows):
    assert read_posts(saved(f"title,text,tags\n{rows}\n")).tag_lists()[1] == (rows.rpartition(",")[2],)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(("encoding", "tag"), [("cp1252", "café"), ("cp1251", "чай"), ("gbk", "面包")])
def test_a_utf8_file_is_not_read_in_the_encoding_of_another(tmp_path, pack, encoding, tag):
    content = "text,tags\n" + "plain,x\n" * 10_000 + f"last,{tag}\n"
    paths = [tmp_path / "old.csv", tmp_path / "new.csv"]
    for path, own in zip(paths, (encoding, "utf-8"), strict=True):
        path.write_bytes(pack(content.encode(own)))
    assert set(read_posts(paths, ReadOptions(encoding=encoding)).tag_lists()) == {("x",), (tag,)}


def test_movielens_triples(saved):
    posts = read_posts(saved("15::4::dark, sad::1215184630\n15::4::007::1215184631\n", "tags.dat"))
    assert posts.tag_lists() == [("dark, sad", "007")]


def test_rdf_with_entities_says_how_to_convert_it(saved):
    with pytest.raises(DataError, match=r"never expanded; .* rdfpipe"):
        read_vocabulary(saved('<!DOCTYPE rdf:RDF [<!ENTITY a "b">]><rdf:RDF/>', "a.rdf"))
