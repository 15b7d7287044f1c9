"""The size of a set of posts."""

from itertools import chain

from tagwright.core.posts import Posts
from tagwright.core.vocabulary import tag_key


def distinct(posts: Posts, field: str) -> int:
    return len(set(posts.strings(field)) - {""})


def counts_of(posts: Posts) -> dict[str, int]:
    """Users and items are left out where there are none."""
    tags = set(map(tag_key, set(chain.from_iterable(posts.tag_lists()))))
    owners = {f"{field}s": count for field in ("user", "item") if (count := distinct(posts, field))}
    return {"posts": len(posts), "tags": len(tags), **owners}
