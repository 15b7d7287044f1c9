"""The subset that studies of personalised tagging make of a data set, before they prune it to a core."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import chain

import numpy as np

from tagwright.core.posts import Posts
from tagwright.core.vocabulary import tag_key
from tagwright.tools.split.plan import Plan


def sampled(posts: Posts, plan: Plan) -> Posts:
    if plan.top_tags:
        uses = Counter(chain.from_iterable(dict.fromkeys(map(tag_key, tags)) for tags in posts.tag_lists()))
        commonest = dict(uses.most_common(plan.top_tags))
        posts = _with_only(posts, lambda user, tag: tag in commonest)
    if plan.users:
        names = sorted(set(posts.strings("user")) - {""})
        drawn = {names[at] for at in np.random.default_rng(plan.seed).permutation(len(names))[: plan.users]}
        posts = posts.take([row for row, user in enumerate(posts.strings("user")) if user in drawn])
    if share := plan.max_habit:
        users, totals = posts.strings("user"), Counter(posts.strings("user"))
        given = zip(users, posts.tag_lists(), strict=True)
        habits = Counter((user, tag) for user, tags in given if user for tag in set(map(tag_key, tags)))
        posts = _with_only(posts, lambda user, tag: habits[user, tag] <= share * totals[user])
    return posts


def _with_only(posts: Posts, stays: Callable[[str, str], bool]) -> Posts:
    """A post that loses its last tag goes."""
    given = zip(posts.strings("user"), posts.tag_lists(), strict=True)
    kept = [tuple(tag for tag in tags if stays(user, tag_key(tag))) for user, tags in given]
    rows = [row for row, tags in enumerate(kept) if tags]
    return replace(posts, columns={**posts.columns, "tags": kept}).take(rows)
