import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tagwright.errors import DataError
from tagwright.io import limits
from tagwright.io.formats.csv import escape_cell
from tagwright.io.read import read_posts
from tagwright.io.schema import ReadOptions

CLEAN = 'id,text,tags\n007,"Flat, ""dense"" loaf",bread|yeast\nNA,Crème,null|1.10\n'
COLUMNS = {
    "id": ["007", "NA"],
    "text": ['Flat, "dense" loaf', "Crème"],
    "tags": [("bread", "yeast"), ("null", "1.10")],
}
SEMICOLONS = 'id;text;tags\n007;"Flat, ""dense"" loaf";bread|yeast\nNA;Crème;null|1.10\n'

SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 with no mark": CLEAN.encode("utf-16-le"),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "semicolons": SEMICOLONS,
    "sep line": "sep=;\n" + SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "blank rows": "\n" * 40 + CLEAN.replace("\n", "\n\n,,\n"),
    "title": "Tags,,\nExported on Monday\n\n" + CLEAN,
    "padded": ' id , text , tags\n 007 , "Flat, ""dense"" loaf" , bread | yeast \nNA ,Crème\xa0,null|1.10\n',
    "other names": CLEAN.replace("id,text,tags", "Post ID,BODY,Keywords"),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "joined files": CLEAN.replace("NA,", "\ufeffid,text,tags\nNA,"),
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_every_way_of_saving_gives_the_same_posts(saved, content):
    assert read_posts(saved(content)).columns == COLUMNS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            'text,tags\n"two\nlines",a\nflat, dense,b\n',
            "line 4: has 3 cells, but the header has 2; put quotes",
        ),
        ("text,tags\nloaf\n", "line 2: has 1 cell"),
        ('text,tags\nloaf,"a\nbun,b\n', "line 2: a quoted cell"),
        ('text,tags\n"loaf,a\n"bun",b\n', "line 2: a quoted cell"),
        ("text,text,tags\na,b,c\n", "line 1: two columns are named 'text'"),
        ("question,answer\nwhen,time\nwhy,bread\n", "line 1: .* is not a header .* --column"),
    ],
)
def test_a_bad_row_is_named(saved, content, message):
    with pytest.raises(DataError, match=f"posts.csv, {message}"):
        read_posts(saved(content))


def test_named_columns_find_the_header_and_the_delimiter(saved):
    options = ReadOptions(columns={"text": "frage", "tags": "Themen"})
    posts = read_posts(saved("Frage;Themen\nWarum, wieso?;Brot\n"), options)
    assert posts.columns == {"text": ["Warum, wieso?"], "tags": [("Brot",)]}


def test_a_long_cell_is_read_and_an_endless_one_refused(saved):
    assert read_posts(saved("text\n" + "a" * 200_000)).strings("text") == ["a" * 200_000]
    line = "a" * (limits.MAX_RECORD_LENGTH // 10) + "\n"
    with pytest.raises(DataError, match="line 2: the row is longer"):
        read_posts(saved('text\n"' + line * 11))


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.text(st.sampled_from("a é\n\r\t,;|\"'=")), min_size=1),
    st.sampled_from(",;\t|"),
)
def test_what_the_csv_module_writes_reads_back(tmp_path_factory, texts, delimiter):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerows([("id", "text"), *enumerate(map(escape_cell, texts))])
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(out.getvalue().encode())
    assert read_posts(path).strings("text") == texts


def test_tsv_with_no_quoting_keeps_its_quotes(saved):
    posts = read_posts(saved('text\ttags\n"Flat" loaf\ta\n"Open\tb\n9" tin\tc\n', "posts.tsv"))
    assert posts.strings("text") == ['"Flat" loaf', '"Open', '9" tin']
