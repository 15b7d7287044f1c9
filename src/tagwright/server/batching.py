"""Rank as one batch the posts of requests that arrive together, which takes less time than one by one.

No request waits for another to arrive. A post gets the same tags and scores in any batch.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from tagwright.engine.predict import Suggestion
from tagwright.tagger import Tagger, suggest_together


@dataclass
class _Batch:
    posts: list[dict[str, Any]] = field(default_factory=list)
    results: list[list[Suggestion]] | None = None


class Batcher:
    """Suggests tags on the event loop. Posts for the same tagger, with the same options, share a batch."""

    def __init__(self) -> None:
        self._open: dict[tuple[Tagger, str], _Batch] = {}

    async def suggest(
        self, tagger: Tagger, post: dict[str, Any], options: dict[str, Any]
    ) -> list[Suggestion]:
        """Return what `Tagger.suggest` does, for a post with no media or vector."""
        key = tagger, repr(options)
        batch = self._open.setdefault(key, _Batch())
        row = len(batch.posts)
        batch.posts.append(post)
        # In one turn of the loop, the requests that have arrived are read. In the next, they get this far.
        await asyncio.sleep(0)
        await asyncio.sleep(0)
        if self._open.get(key) is batch:
            del self._open[key]
            if len(batch.posts) > 1:
                with suppress(Exception):  # Each post is then tried alone, so that only the faulty one fails.
                    batch.results = suggest_together(tagger, batch.posts, **options)
        return batch.results[row] if batch.results else tagger.suggest(**post, **options)
