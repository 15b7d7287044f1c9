import pytest

from tagwright.errors import DataError
from tagwright.io.read import read_posts

HEADER = """% A remark
@RELATION 'loaves: -C -2'
@attribute weight REAL
@attribute 'is flat' {YES,NO}
@attribute oven {gas, 'wood, dry', coal}
@attribute 007 {0,1}
@attribute 'baker\\'s' {0,1}
@data
"""


def read(saved, text):
    posts = read_posts(saved(text, "loaves-train.arff"))
    return posts.tag_lists(), posts.features.to_scipy().toarray().tolist()


@pytest.mark.parametrize(
    "rows",
    [
        "0.5,NO,'wood, dry',1,1 % good\n\n?, YES, gas, 0, ?, {2}\n",
        "{0 0.5,1 NO,2 'wood, dry', 4 1,3 1},{2}\n{}\n",
    ],
    ids=["dense", "sparse"],
)
def test_dense_and_sparse_rows_give_the_same_posts(saved, rows):
    tags, features = read(saved, HEADER + rows)
    assert (tags, features) == ([("007", "baker's"), ()], [[0.5, 0, 0, 1, 0], [0, 1, 1, 0, 0]])


def test_the_mulan_label_file_wins_over_the_relation(saved):
    saved('<labels xmlns="urn:labels"><label name="007"></label></labels>', "loaves.xml")
    assert read(saved, HEADER + "1,NO,gas,1,1") == ([("007",)], [[1, 0, 1, 0, 0, 1]])


def test_strings_alone_are_a_text(saved):
    text = "@relation 'a: -C 1'\n@attribute rye {0,1}\n@attribute body string\n@data\n1,'100% rye\\nloaf'"
    assert read_posts(saved(text, "a")).columns == {"text": ["100% rye\nloaf"], "tags": [("rye",)]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER.replace(": -C -2", ""), "does not say which attributes are tags"),
        (HEADER.replace("REAL", "relational"), "line 3: write @attribute"),
        (HEADER.replace("@data", ""), "has no @data"),
        (HEADER + "1,NO,gas,1", "line 9: has 4 values"),
        (HEADER + "1,NO,oil,1,1", "in 'oven', 'oil' is not among"),
        (HEADER + "nan,NO,gas,1,1", "not a number"),
        (HEADER + "1,NO,gas,2,1", "in '007'"),
        (HEADER + "1,NO,'gas,1,1", "quote is left open"),
        (HEADER + "{5 1}", "from 0 to 4"),
        (HEADER + "{0 1,0 2}", "each attribute once"),
        (HEADER + "{0 1,3", "not a sparse row"),
    ],
    ids=range(11),
)
def test_a_bad_file_is_refused(saved, text, message):
    with pytest.raises(DataError, match=message):
        read(saved, text)


def test_joined_files_are_matched_by_attribute_and_nominal_value(saved):
    other = HEADER.replace("gas, 'wood, dry', coal", "coal, gas, 'wood, dry'")
    paths = [saved(header + "0.5,NO,coal,1,0\n", f"{n}.arff") for n, header in enumerate((HEADER, other))]
    posts = read_posts(paths)
    assert posts.feature_names == ("weight", "is flat", "oven=gas", "oven=wood, dry", "oven=coal")
    assert posts.features.to_scipy().toarray().tolist() == [[0.5, 0, 0, 0, 1]] * 2


def test_placeholders_are_not_names(saved):
    text = "@relation 'r: -C 1'\n@attribute t {0,1}\n@attribute feature:0 numeric\n@data\n1,2\n"
    assert read_posts(saved(text, "train.arff")).feature_names == ()
