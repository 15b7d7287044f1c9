"""Telling when a study leaves a method nothing to go by, so that it suggests only the commonest tags."""

from collections.abc import Iterable

from tagwright.core.posts import Posts
from tagwright.methods.base import Method
from tagwright.methods.published.content.tag_lda import TagLda
from tagwright.methods.sources.co_occurrence import CoOccurrence

NONE_KNOWN = "goes by a post's known tags, and no held-out post has any; give --reveal, as in --reveal 0.5"


def lacks_known_tags(method: type[Method], queries: Iterable[Posts]) -> bool:
    return method in (CoOccurrence, TagLda) and not any(any(posts.tag_lists("known")) for posts in queries)
