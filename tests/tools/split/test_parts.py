import logging
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tagwright.core.posts import Posts
from tagwright.errors import DataError
from tagwright.io.schema import ReadOptions
from tagwright.tools.split.manifest import SplitPlan
from tagwright.tools.split.parts import find_k_core, make_parts

NAMES = st.sampled_from(["", "a", "b", "c", "d"])


def naive_k_core(rows, min_posts):
    while True:
        users, items = (Counter(row[column] for row in rows) for column in (0, 1))
        tags = Counter(tag for row in rows for tag in {tag.lower() for tag in row[2]})
        pruned = [
            (user, item, left)
            for user, item, given in rows
            if (not user or users[user] >= min_posts["user"])
            and (not item or items[item] >= min_posts["item"])
            if (left := tuple(tag for tag in given if tags[tag.lower()] >= min_posts["tag"]))
        ]
        if pruned == rows:
            return rows
        rows = pruned


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(NAMES, NAMES, st.lists(st.sampled_from("xXyzw"), min_size=1).map(tuple)), min_size=1),
    st.fixed_dictionaries(dict.fromkeys(("user", "item", "tag"), st.integers(1, 3))),
)
def test_the_k_core_equals_that_of_naive_pruning(rows, min_posts):
    fields = ("user", "item", "tags")
    pruned = find_k_core(Posts(len(rows), dict(zip(fields, zip(*rows, strict=True), strict=True))), min_posts)
    assert list(zip(*map(pruned.columns.get, fields), strict=True)) == naive_k_core(rows, min_posts)


@pytest.fixture
def blog(tmp_path):
    rows = (f"post {row},tag{row % 2},u{row},news,a{row % 5},7\n" for row in range(20))
    (tmp_path / "blog.csv").write_text("body,tags,OwnerUserId,category,Author,Views\n" + "".join(rows))
    return [tmp_path / "blog.csv"]


def test_a_group_column_is_logged_as_read_and_each_note_comes_once(blog, caplog):
    caplog.set_level(logging.INFO)
    parts, _ = make_parts(blog, ReadOptions(), SplitPlan.from_options(group="author"))
    assert parts["test"].strings("category") == ["news"] * 4
    assert len(caplog.messages) == len(set(caplog.messages))
    assert [note for note in caplog.messages if "not read" in note] == [
        f"{blog[0]}: columns not read: 'Views'"
    ]


def test_an_absent_group_column_is_answered_with_the_fields_and_the_other_columns(blog):
    with pytest.raises(DataError, match=r"--group one of 'text', 'user', 'category', 'Author', 'Views'$"):
        make_parts(blog, ReadOptions(), SplitPlan.from_options(group="editor"))
