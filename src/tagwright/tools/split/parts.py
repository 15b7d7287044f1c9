"""From posts and a plan to the parts of a split."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tagwright.arrays import Offsets
from tagwright.core.duplicates import content_keys, describe_content, find_overlap
from tagwright.core.posts import STRING_FIELDS, Posts, missing_tags_hint
from tagwright.errors import DataError
from tagwright.features.near_copies import repeat_groups
from tagwright.io.readers import ReadOptions, read_posts, read_posts_with_accounts
from tagwright.tools.counts import distinct
from tagwright.tools.split import splits
from tagwright.tools.split.cores import core
from tagwright.tools.split.plan import CORE_FIELDS, Plan
from tagwright.tools.split.sampling import sampled

NAMES = {splits.TRAIN: "train", splits.DEV: "dev", splits.TEST: "test"}
_LEFT_OUT = -1
_GROUP = "group"
"""A column that travels with the posts until they are split."""

logger = logging.getLogger(__name__)


def make_parts(
    paths: Sequence[Path], reading: ReadOptions, plan: Plan
) -> tuple[dict[str, Posts], dict[str, int]]:
    """The parts by name, each in the order of the input, and how many posts were read and left out."""
    posts, accounts = read_posts_with_accounts(paths, reading)
    if plan.group:
        posts = replace(posts, columns={**posts.columns, _GROUP: _groups(posts, paths, reading, plan.group)})
    tagged = _without_untagged(posts, plan)
    pruned = _pruned(tagged, plan)
    repeats = repeat_groups(pruned) if plan.group_repeats else np.arange(len(pruned))
    sides = _without_leaks(_sides(pruned, repeats, plan), repeats)
    if _LEFT_OUT in sides and (empty := [NAMES[side] for side in plan.sizes if side not in sides]):
        raise DataError(
            f"{empty[0]} would be empty once the held-out posts that repeat others are left out; "
            "split at random, which keeps repeats together"
        )
    parts = {
        name: pruned.take(np.flatnonzero(sides == side)).without(_GROUP)
        for side, name in NAMES.items()
        if side == splits.TRAIN or side in plan.sizes
    }
    _check_filled(parts, plan)
    _warn_of_repeats(parts)
    return parts, {
        "read": len(posts),
        "bad_rows": sum(len(account.skipped) for account in accounts),
        "untagged": len(posts) - len(tagged),
        "pruned": len(tagged) - len(pruned),
        **({"repeated": left_out} if (left_out := int(np.count_nonzero(sides == _LEFT_OUT))) else {}),
    }


def _groups(posts: Posts, paths: Sequence[Path], reading: ReadOptions, name: str) -> Sequence[str]:
    if name in STRING_FIELDS and posts.has(name):
        return posts.strings(name)
    if posts.features is not None:
        raise DataError(f"posts with ready features have no column {name!r}; split them at random")
    # Posts hold fields only, so any other column is read once more, in the place of one.
    try:
        again = read_posts(paths, replace(reading, columns={**(reading.columns or {}), "category": name}))
    except DataError as error:
        raise DataError(str(error).replace("--column category=", "--group")) from None
    if len(again) != len(posts):
        raise DataError(f"some cells of the column {name!r} are not text; give each post one group")
    return again.strings("category")


def _without_untagged(posts: Posts, plan: Plan) -> Posts:
    """Leave out the untagged posts where the plan prunes the data, or is that of a manifest of version 1.

    Otherwise they stay, since they may show when no tag fits. A benchmark's published figures count them too.
    """
    rows = [row for row, tags in enumerate(posts.tag_lists()) if tags]
    if not len(posts):
        raise DataError("there are no posts to split; check the files with `tagwright inspect`")
    if not rows:
        raise DataError(f"no post has tags; {missing_tags_hint(posts.has_media())}")
    prunes = plan.top_tags or plan.users or plan.max_habit or plan.core
    return posts if posts.features is not None or (plan.group_repeats and not prunes) else posts.take(rows)


def _pruned(posts: Posts, plan: Plan) -> Posts:
    if plan.users or plan.max_habit:
        _require(distinct(posts, "user"), "user", "--users" if plan.users else "--max-habit")
    if not len(posts := sampled(posts, plan)):
        raise DataError("every tag is a habit of its user; give a larger --max-habit")
    if not plan.core:
        return posts
    for field in ("user", "item"):
        if field in plan.core:
            _require(distinct(posts, field), field, f"--core {field}=")
    pruned = core(posts, {field: plan.core.get(field, plan.core.get("all", 1)) for field in CORE_FIELDS})
    if not any(pruned.tag_lists()):
        raise DataError(f"pruning leaves none of the {len(posts):,} posts; give a smaller --core")
    return pruned


def _sides(posts: Posts, repeats: Offsets, plan: Plan) -> splits.Sides:
    times = posts.times() if plan.by == "time" else None
    if times is not None:
        _account_for(np.isnan(times).tolist(), "time", "--by time")
    if plan.per_user:
        users = posts.strings("user")
        _account_for([not user for user in users], "user", "--per-user")
        if alone := sum(count == 1 for count in Counter(filter(None, users)).values()):
            logger.info(f"Users with a single post, which is in train: {alone:,}.")
        return splits.per_user(users, plan.sizes, plan.seed, times)
    if plan.group:
        groups = posts.strings(_GROUP)
        if not any(groups):
            raise DataError(f"no post has a value for {plan.group!r}; give another --group")
        if ungrouped := groups.count(""):
            logger.info(f"Posts with no {plan.group}, each a group of its own: {ungrouped:,}.")
        return splits.by_group(groups, plan.sizes, plan.seed)
    if times is not None:
        return splits.by_time(times, plan.sizes)
    if found := np.count_nonzero(repeats != np.arange(len(posts))):
        logger.info(f"Posts that repeat an earlier one, and stay on its side: {found:,}.")
        return splits.by_group(list(map(str, repeats.tolist())), plan.sizes, plan.seed)
    return splits.at_random(len(posts), plan.sizes, plan.seed)


def _without_leaks(sides: splits.Sides, repeats: Offsets) -> splits.Sides:
    """Leave out the held-out posts that repeat one in train, and the test posts that repeat one in dev."""
    earliest = sides.copy()
    np.minimum.at(earliest, repeats, sides)
    return np.where(sides > earliest[repeats], np.int8(_LEFT_OUT), sides)


def _account_for(missing: list[bool], field: str, option: str) -> None:
    _require(missing.count(False), field, option)
    if any(missing):
        logger.info(f"Posts with no {field}, which are in train: {sum(missing):,}.")


def _require(count: int, field: str, option: str) -> None:
    if not count:
        raise DataError(
            f"{option} needs each post's {field}, and none has one; "
            f"if it is in another column, name it with --column {field}=NAME"
        )


def _check_filled(parts: dict[str, Posts], plan: Plan) -> None:
    total = sum(map(len, parts.values()))
    if sum(size for size in plan.sizes.values() if size >= 1) >= total:
        raise DataError(f"the posts ({total:,}) are too few to hold out so many; give a smaller --test-size")
    units = {"random": "posts", "time": "different times", "group": "groups"}[plan.by]
    for name, part in parts.items():
        if not len(part):
            few = "no user has enough posts" if plan.per_user else f"there are too few {units}"
            raise DataError(f"{name} would be empty, because {few}; hold out less, or split another way")
        if part.features is None and not any(part.tag_lists()):
            raise DataError(f"{name} would have no tagged post; give another --test-size or --seed")


def _warn_of_repeats(parts: dict[str, Posts]) -> None:
    train = parts["train"]
    if repeats := find_overlap(content_keys(parts["test"]), content_keys(train)):
        logger.info(
            f"Test posts with the same {describe_content(train)} as a post in train: {len(repeats):,}. "
            "`tagwright inspect TRAIN --test TEST` shows them."
        )
