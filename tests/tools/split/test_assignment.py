from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tagwright.tools.split.assignment import (
    DEV,
    TEST,
    TRAIN,
    assign_at_random,
    assign_by_group,
    assign_by_time,
    assign_per_user,
)


def test_a_size_is_a_share_or_a_number():
    assert Counter(assign_at_random(100, {TEST: 0.2, DEV: 7}, 0).tolist()) == {TRAIN: 73, DEV: 7, TEST: 20}


def test_the_seed_chooses_the_split_and_adding_dev_does_not_change_the_test():
    plain = assign_at_random(100, {TEST: 0.2}, 0)
    assert (plain != assign_at_random(100, {TEST: 0.2}, 1)).any()
    assert ((plain == TEST) == (assign_at_random(100, {TEST: 0.2, DEV: 0.1}, 0) == TEST)).all()


def test_equal_times_stay_together_at_the_nearest_cut():
    times = np.array([5, 1, 4, 4, 4, 4, np.nan, 2, 3, 6])
    assert times[assign_by_time(times, {TEST: 0.3}) == TEST].tolist() == [5, 6]
    assert sorted(times[assign_by_time(times, {TEST: 0.5}) == TEST]) == [4, 4, 4, 4, 5, 6]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.integers(0, 6), min_size=3).filter(lambda times: len(set(times)) > 2), st.floats(0.01, 0.49)
)
def test_training_is_older_than_dev_and_dev_than_test(times, share):
    times = np.array(times, float)
    parts = assign_by_time(times, {TEST: share, DEV: share})
    assert times[parts == TRAIN].max() < times[parts == DEV].min()
    assert times[parts == DEV].max() < times[parts == TEST].min()


@pytest.mark.parametrize("seed", range(5))
def test_a_group_is_in_one_part_and_a_huge_one_does_not_fill_the_test(seed):
    groups = ["giant"] * 60 + [f"g{number // 2}" for number in range(30)] + [""] * 10
    parts = assign_by_group(groups, {TEST: 0.2, DEV: 0.1}, seed).tolist()
    assert len({(group, part) for group, part in zip(groups, parts, strict=True) if group}) == 16
    assert abs(parts.count(TEST) - 20) <= 1
    assert abs(parts.count(DEV) - 10) <= 1


def test_each_user_keeps_a_training_post():
    users = ["one", "two", "two", "", "", *["ten"] * 10]
    parts = assign_per_user(users, {TEST: 3, DEV: 0.2}, 0).tolist()
    held_out = Counter(pair for pair in zip(users, parts, strict=True) if pair[1] != TRAIN)
    assert held_out == {("two", TEST): 1, ("ten", TEST): 3, ("ten", DEV): 2}


def test_a_users_newest_post_is_held_out_and_ties_are_broken_at_random():
    times = np.array([1, 3, 3, np.nan])
    chosen = {int(assign_per_user(["a"] * 4, {TEST: 1}, seed, times).argmax()) for seed in range(20)}
    assert chosen == {1, 2}
