"""Which tags a training step looks at."""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from tagwright.arrays import Doubles
from tagwright.kernels.sparse import Csr


class Targets(NamedTuple):
    tags: Tensor
    """Rising."""
    given: Tensor
    """(posts, tags): 1 where the post has the tag."""
    boost: Tensor
    """(posts, tags): added to a logit, it lets an absent tag stand for those that were not drawn."""

    @classmethod
    def drawn(
        cls, given: Csr, shares: Doubles, negatives: int, random: np.random.Generator, device: torch.device
    ) -> Self:
        """The posts' own tags, and some at random. `shares` are those of all posts that have each tag."""
        drawn = min(negatives, given.width)
        tags = np.union1d(given.indices, random.choice(given.width, drawn, replace=False))
        table = np.zeros((given.height, len(tags)), np.float32)
        table[given.row_of_entries(), tags.searchsorted(given.indices)] = 1
        # A common tag is in most batches, and would be pushed down more often than a rare one.
        chances = 1 - (1 - shares[tags]) ** (given.height - 1) * (1 - drawn / given.width)
        present, boost = (torch.tensor(each, dtype=torch.float32, device=device) for each in (table, chances))
        return cls(torch.tensor(tags, device=device), present, (present - 1) * boost.log())
