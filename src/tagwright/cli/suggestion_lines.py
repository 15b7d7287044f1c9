"""A suggestion and its explanation, for a person to read."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import tagwright

if TYPE_CHECKING:
    from tagwright.engine.explain import Explanation, HistoryEffect, SimilarPost


def suggestion_lines(hit: "tagwright.Suggestion") -> Iterator[str]:
    yield f"{hit.score:.3f}  {hit.tag}" + (f"  <{hit.id}>" if hit.id else "")
    if hit.explanation:
        reasons = list(_reasons(hit.explanation)) or [("reason", "nothing in particular in this post")]
        yield from (f"       {kind:<8} {reason}" for kind, reason in reasons)


def _reasons(why: Explanation) -> Iterator[tuple[str, str]]:
    if why["words"]:
        words = ", ".join(_with_drop(each["word"], each["drop"]) for each in why["words"])
        yield "words", f"{words}; if deleted, {why['score_without_words']:.3f}"
    if why["known"]:
        yield "known", ", ".join(_with_drop(each["tag"], each["drop"]) for each in why["known"])
    if why["similar_posts"]:
        yield "similar", ", ".join(map(_similar, why["similar_posts"]))
    for whose, habit in (("user", why["user"]), ("item", why["item"])):
        if habit:
            yield whose, _habit(habit)


def _similar(post: SimilarPost) -> str:
    name = f"post {post['id']}" if post["id"] else f"row {post['row']}"
    return f"{name} ({post['similarity']:.0%})"


def _habit(habit: HistoryEffect) -> str:
    return _with_drop(f"on {habit['uses']:,} earlier post{'s' * (habit['uses'] != 1)}", habit["drop"])


def _with_drop(cause: str, drop: float) -> str:
    return f"{cause} ({drop:+.1f})" if round(drop, 1) else cause
