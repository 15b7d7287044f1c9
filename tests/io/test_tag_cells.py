from itertools import combinations

import numpy as np
import pytest

from tagwright.errors import DataError
from tagwright.io.read import read_posts
from tagwright.io.schema import ReadOptions


def split(cells, separator=None):
    return read_posts([{"tags": cell} for cell in cells], ReadOptions(tag_separator=separator)).tag_lists()


@pytest.mark.parametrize(
    "cells",
    [
        ["c#, ice cream,", "1.10"],
        ["c#;ice cream", "1.10"],
        ["|c#|ice cream|", "|1.10|"],
        ["c#\nice cream", "1.10"],
        ["c#，ice cream", "1.10"],
        ["<c#><ice cream>", "<1.10>"],
        ['["c#", "ice cream"]', "[1.10]"],
        ["['c#', 'ice\\x20cream']", "['1.10']"],
        ["['c#' 'ice cream']", "['1.10']"],
        ["('c#', 'ice cream')", "('1.10',)"],
        ["[np.str_('c#'), np.str_('ice cream')]", "[np.float64(1.10)]"],
        ['c("c#", "ice cream")', "1.10"],
        ["[c#, ice cream]", "[1.10]"],
        ['{c#,"ice cream"}', "{1.10}"],
        [np.array(["c#", "ice cream"]), {"1.10"}],
    ],
)
def test_every_spelling_of_a_list_gives_the_same_tags(cells):
    assert split([*cells, "", None]) == [("c#", "ice cream"), ("1.10",), (), ()]


def test_a_sign_inside_tags_is_kept():
    assert split(["Smith, J.; bread", "yeast"]) == [("Smith, J.", "bread"), ("yeast",)]
    assert split(["a|b"] * 4 + ["x,y"])[-1] == ("x,y",)
    assert split(["a,b"] * 4 + ["x;y"])[-1] == ("x;y",)


def test_spaces_separate_words_that_combine_freely():
    pairs = list(combinations("abcd", 2))
    assert split(map(" ".join, pairs)) == pairs
    assert split(["#bread #yeast"]) == [("#bread", "#yeast")]


def test_phrases_that_recur_whole_are_single_tags():
    assert split(["ice cream", "bread"] * 2) == [("ice cream",), ("bread",)] * 2


@pytest.mark.parametrize(
    "cells", [["a,b", "c;d"], ["a,b"] * 9 + ["a;b"], ["ice cream", "bread"], ["a b"] * 9 + ["a 1,5"]]
)
def test_an_ambiguous_column_asks_for_the_separator(cells):
    with pytest.raises(DataError, match="--tag-separator"):
        split(cells)


def test_a_given_separator_splits_strings_only():
    assert split(["a,b  c", ["d e"]], " ") == [("a,b", "c"), ("d e",)]
    assert split(["a b\tc"], r"\t") == [("a b", "c")]
    assert split(['["a,b"]'], ",") == [("a,b",)]


@pytest.mark.parametrize("cells", [["['a']", "['b']", "['c', 'd"], ["<a>", "<b>", "c"]])
def test_a_cell_unlike_its_column_is_named(cells):
    with pytest.raises(DataError, match="row 3: in tags"):
        split(cells)


def test_printed_number_arrays_and_empty_sets_are_read():
    assert split(["[ 1 22]", "[007]", "set()"]) == [("1", "22"), ("007",), ()]


def test_quotes_keep_a_separator_in_a_tag_and_otherwise_stay():
    assert split(['"a,b", "c,d",e', '"heroes", 7", 12"']) == [("a,b", "c,d", "e"), ('"heroes"', '7"', '12"')]
    assert split(['milk "ice cream" "rye loaf"'], " ") == [("milk", "ice cream", "rye loaf")]
