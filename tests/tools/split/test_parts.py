from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from tagwright.core.posts import Posts
from tagwright.tools.split.parts import find_k_core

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
