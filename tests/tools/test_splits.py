from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tagwright.core.posts import Posts
from tagwright.tools.split.cores import core
from tagwright.tools.split.splits import DEV, TEST, TRAIN, at_random, by_group, by_time, per_user

NAMES = st.sampled_from(["", "a", "b", "c", "d"])


def test_a_size_is_a_share_or_a_number():
    assert Counter(at_random(100, {TEST: 0.2, DEV: 7}, 0).tolist()) == {TRAIN: 73, DEV: 7, TEST: 20}


def test_the_seed_chooses_the_split_and_a_dev_side_leaves_the_test_alone():
    plain = at_random(100, {TEST: 0.2}, 0)
    assert (plain != at_random(100, {TEST: 0.2}, 1)).any()
    assert ((plain == TEST) == (at_random(100, {TEST: 0.2, DEV: 0.1}, 0) == TEST)).all()


def test_equal_times_stay_together_at_the_nearest_cut():
    times = np.array([5, 1, 4, 4, 4, 4, np.nan, 2, 3, 6])
    assert times[by_time(times, {TEST: 0.3}) == TEST].tolist() == [5, 6]
    assert sorted(times[by_time(times, {TEST: 0.5}) == TEST]) == [4, 4, 4, 4, 5, 6]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.integers(0, 6), min_size=3).filter(lambda times: len(set(times)) > 2), st.floats(0.01, 0.49)
)
def test_training_is_older_than_dev_and_dev_than_test(times, share):
    times = np.array(times, float)
    sides = by_time(times, {TEST: share, DEV: share})
    assert times[sides == TRAIN].max() < times[sides == DEV].min()
    assert times[sides == DEV].max() < times[sides == TEST].min()


@pytest.mark.parametrize("seed", range(5))
def test_a_group_is_on_one_side_and_a_giant_does_not_swamp_the_test(seed):
    groups = ["giant"] * 60 + [f"g{number // 2}" for number in range(30)] + [""] * 10
    sides = by_group(groups, {TEST: 0.2, DEV: 0.1}, seed).tolist()
    assert len({(group, side) for group, side in zip(groups, sides, strict=True) if group}) == 16
    assert abs(sides.count(TEST) - 20) <= 1
    assert abs(sides.count(DEV) - 10) <= 1


def test_each_user_keeps_a_training_post():
    users = ["one", "two", "two", "", "", *["ten"] * 10]
    sides = per_user(users, {TEST: 3, DEV: 0.2}, 0).tolist()
    held_out = Counter(pair for pair in zip(users, sides, strict=True) if pair[1] != TRAIN)
    assert held_out == {("two", TEST): 1, ("ten", TEST): 3, ("ten", DEV): 2}


def test_a_users_newest_post_is_held_out_and_a_tie_goes_by_chance():
    times = np.array([1, 3, 3, np.nan])
    chosen = {int(per_user(["a"] * 4, {TEST: 1}, seed, times).argmax()) for seed in range(20)}
    assert chosen == {1, 2}


def plain_core(rows, levels):
    while True:
        users, items = (Counter(row[at] for row in rows) for at in (0, 1))
        tags = Counter(tag for row in rows for tag in {tag.lower() for tag in row[2]})
        pruned = [
            (user, item, left)
            for user, item, given in rows
            if (not user or users[user] >= levels["user"]) and (not item or items[item] >= levels["item"])
            if (left := tuple(tag for tag in given if tags[tag.lower()] >= levels["tag"]))
        ]
        if pruned == rows:
            return rows
        rows = pruned


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(NAMES, NAMES, st.lists(st.sampled_from("xXyzw"), min_size=1).map(tuple)), min_size=1),
    st.fixed_dictionaries(dict.fromkeys(("user", "item", "tag"), st.integers(1, 3))),
)
def test_the_core_is_what_plain_pruning_comes_to(rows, levels):
    fields = ("user", "item", "tags")
    pruned = core(Posts(len(rows), dict(zip(fields, zip(*rows, strict=True), strict=True))), levels)
    assert list(zip(*map(pruned.columns.get, fields), strict=True)) == plain_core(rows, levels)
