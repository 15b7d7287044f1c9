"""Chooses the tags that one training step scores. It needs no PyTorch."""

from typing import NamedTuple

import numpy as np

from tagwright.arrays import Doubles, Floats, Ids
from tagwright.kernels.sparse import Csr


class SampledTags(NamedTuple):
    """A batch's own tags, and some others as negatives."""

    tag_ids: Ids
    """(tags,), sorted."""
    truth: Csr
    """(posts, tags): each post's own among those."""
    corrections: Floats
    """(tags,): the log-Q correction. Added to a negative's logit, it makes up for those not sampled."""


def sample_tags(
    tags: Csr, frequencies: Doubles, n_negatives: int, random: np.random.Generator
) -> SampledTags:
    """Choose all the tags of a batch, and a uniform sample.

    Args:
        tags: (posts, all tags), the true tags of the batch.
        frequencies: (all tags,), the share of all training posts that have each tag.
        n_negatives: The size of the uniform sample.
        random: The source of the sample.
    """
    n_sampled = min(n_negatives, tags.width)
    tag_ids = np.union1d(tags.indices, random.choice(tags.width, n_sampled, replace=False))
    truth = tags._replace(indices=tag_ids.searchsorted(tags.indices).astype(np.int32), width=len(tag_ids))
    # A frequent tag also enters through the batch's other posts. Uncorrected, it would be pushed down
    # more often than a rare one.
    inclusion = 1 - (1 - frequencies[tag_ids]) ** (tags.height - 1) * (1 - n_sampled / tags.width)
    return SampledTags(tag_ids, truth, -np.log(inclusion.astype(np.float32)))
