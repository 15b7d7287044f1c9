"""The tags that an evaluation looks for, and making some of them known beforehand."""

import logging
from dataclasses import dataclass, replace
from itertools import chain
from numbers import Real
from typing import Self

import numpy as np

from tagwright.core.dataset import split_known_tags
from tagwright.core.posts import Posts
from tagwright.core.vocabulary import Vocabulary, tag_key
from tagwright.errors import DataError, SettingsError
from tagwright.kernels.sparse import Csr

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Truth:
    posts: Posts
    tags: Csr
    """(posts, tags): what is left to find beside the known tags.

    Tags that the vocabulary lacks get columns after its own, so that they count as misses.
    """
    spellings: dict[int, str]
    """For each column in use, as some post has it."""

    @classmethod
    def of(cls, posts: Posts, vocabulary: Vocabulary) -> Self:
        true, known = posts.tag_lists(), posts.tag_lists("known")
        distinct = sorted(set(chain.from_iterable(chain(true, known))))
        numbers = dict(zip(distinct, vocabulary.index.find_all(distinct).tolist(), strict=True))
        unseen: dict[str, int] = {}
        for tag in distinct:
            if numbers[tag] < 0:
                numbers[tag] = unseen.setdefault(tag_key(tag), len(vocabulary) + len(unseen))
        rows = (
            {numbers[tag] for tag in tags} - {numbers[tag] for tag in chosen}
            for tags, chosen in zip(true, known, strict=True)
        )
        spellings = {number: tag for tag, number in numbers.items()}
        return cls(posts, Csr.from_sets(rows, len(vocabulary) + len(unseen)), spellings)

    def revealing(self, amount: float, random: np.random.Generator) -> Self:
        """With a share of each post's tags known or, from 1 up, that many. One at least is left to find."""
        posts, tags = self._with_several_tags()
        lengths = tags.lengths()
        counts = np.clip(np.floor(amount * lengths + 0.5) if amount < 1 else amount, 1, lengths - 1)
        revealed, hidden = split_known_tags(tags, counts, random)
        known = [
            (*typed, *map(self.spellings.__getitem__, revealed.row(row).tolist()))
            for row, typed in enumerate(posts.tag_lists("known"))
        ]
        posts = replace(posts, columns={**posts.columns, "known": known})
        return replace(self, posts=posts, tags=hidden)

    def _with_several_tags(self) -> tuple[Posts, Csr]:
        rows, total = np.flatnonzero(self.tags.lengths() > 1), len(self.posts)
        if not len(rows):
            raise DataError("no post has two tags, one to reveal and one to find; evaluate without reveal")
        if len(rows) < total:
            logger.warning(
                f"Left out of evaluation: {total - len(rows):,} of {total:,} posts with too few tags to "
                "reveal one."
            )
        return self.posts.take(rows), self.tags.take(rows)


def checked_reveal(reveal: float | None) -> float:
    if reveal is None:
        return 0
    if isinstance(reveal, float | Real) and (0 <= reveal < 1 or (reveal >= 1 and reveal % 1 == 0)):
        return float(reveal)
    raise SettingsError(f"reveal must be a share below 1, such as 0.5, or a number of tags, not {reveal!r}")
