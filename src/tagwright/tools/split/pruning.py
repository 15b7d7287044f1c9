"""Cut a data set down before it is split, as studies of personalised tagging do."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import chain, compress

import numpy as np

from tagwright.core.posts import Posts
from tagwright.core.vocabulary import Vocabulary, tag_key
from tagwright.errors import DataError
from tagwright.tools.split.manifest import CORE_FIELDS, SplitPlan


def prune_posts(posts: Posts, plan: SplitPlan) -> Posts:
    """Apply `--top-tags`, `--users`, `--max-habit` and `--core`, in that order."""
    if plan.users or plan.max_habit:
        require_field(any(posts.strings("user")), "user", "--users" if plan.users else "--max-habit")
    if plan.top_tags:
        posts = _keep_top_tags(posts, plan.top_tags)
    if plan.users:
        posts = _sample_users(posts, plan.users, plan.seed)
    if plan.max_habit:
        posts = _drop_habits(posts, plan.max_habit)
    if not len(posts):
        raise DataError("every tag is a habit of its user; give a larger --max-habit")
    if not plan.core:
        return posts
    for field in ("user", "item"):
        if field in plan.core:
            require_field(any(posts.strings(field)), field, f"--core {field}=")
    core = find_k_core(posts, {field: plan.core.get(field, plan.core.get("all", 1)) for field in CORE_FIELDS})
    if not any(core.tag_lists()):
        raise DataError(f"pruning leaves none of the {len(posts):,} posts; give a smaller --core")
    return core


def find_k_core(posts: Posts, min_posts: Mapping[str, int]) -> Posts:
    """Return the largest subset in which every user, item and tag has enough posts.

    A rare user or item takes its posts with it. A rare tag is taken off its posts, and a post that loses its
    last tag goes. Each loss may make something else rare, so this repeats until nothing changes. No post is
    dropped for lacking a user or an item.

    Args:
        posts: The posts to prune.
        min_posts: The k for each of `user`, `item` and `tag`.
    """
    vocabulary = Vocabulary.build(posts.tag_lists())
    tags = vocabulary.encode(posts.tag_lists())
    rows = tags.entry_rows()
    ids_by_field = {}
    for field in ("user", "item"):
        ids = {"": 0}
        ids_by_field[field] = np.array([ids.setdefault(name, len(ids)) for name in posts.strings(field)])

    is_kept = np.ones(len(posts), np.bool_)
    while True:
        is_common = np.bincount(tags.indices[is_kept[rows]], minlength=tags.width) >= min_posts["tag"]
        n_tags_left = np.bincount(rows[is_common[tags.indices]], minlength=len(posts))
        survives = is_kept & ((n_tags_left > 0) | (tags.lengths() == 0))
        for field, owner_ids in ids_by_field.items():
            counts = np.bincount(owner_ids[is_kept], minlength=len(posts) + 1)
            survives &= (counts[owner_ids] >= min_posts[field]) | (owner_ids == 0)
        if np.array_equal(survives, is_kept):
            break
        is_kept = survives

    posts = posts.take(np.flatnonzero(is_kept))
    spellings = list(set(chain.from_iterable(posts.tag_lists())))
    common = set(compress(spellings, is_common[vocabulary.index.find_all(spellings)]))
    kept_tags = [tuple(filter(common.__contains__, of_post)) for of_post in posts.tag_lists()]
    return replace(posts, columns={**posts.columns, "tags": kept_tags})


def require_field(is_present: bool, field: str, option: str) -> None:
    if not is_present:
        raise DataError(
            f"{option} needs each post's {field}, and none has one; "
            f"if it is in another column, name it with --column {field}=NAME"
        )


def _keep_top_tags(posts: Posts, n_tags: int) -> Posts:
    counts = Counter(chain.from_iterable(dict.fromkeys(map(tag_key, tags)) for tags in posts.tag_lists()))
    commonest = dict(counts.most_common(n_tags))
    return _filter_tags(posts, lambda user, tag: tag in commonest)


def _sample_users(posts: Posts, n_users: int, seed: int) -> Posts:
    users = sorted(set(posts.strings("user")) - {""})
    sample = {users[index] for index in np.random.default_rng(seed).permutation(len(users))[:n_users]}
    return posts.take([row for row, user in enumerate(posts.strings("user")) if user in sample])


def _drop_habits(posts: Posts, max_share: float) -> Posts:
    """Take from each user the tags that are on more than `max_share` of their posts."""
    n_posts = Counter(posts.strings("user"))
    pairs = zip(posts.strings("user"), posts.tag_lists(), strict=True)
    counts = Counter((user, tag) for user, tags in pairs if user for tag in set(map(tag_key, tags)))
    return _filter_tags(posts, lambda user, tag: counts[user, tag] <= max_share * n_posts[user])


def _filter_tags(posts: Posts, keep: Callable[[str, str], bool]) -> Posts:
    """Keep the tags for which `keep(user, tag)` holds, and the posts that still have one."""
    pairs = zip(posts.strings("user"), posts.tag_lists(), strict=True)
    kept_tags = [tuple(tag for tag in tags if keep(user, tag_key(tag))) for user, tags in pairs]
    rows = [row for row, tags in enumerate(kept_tags) if tags]
    return replace(posts, columns={**posts.columns, "tags": kept_tags}).take(rows)
