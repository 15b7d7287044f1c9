"""The tags that are nearest to a post in the graph's space. Only they are scored."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from tagwright.arrays import Floats, Ids
from tagwright.core.runtime import Runtime
from tagwright.kernels.linalg import l2_normalise
from tagwright.kernels.quantised import QuantisedVectors
from tagwright.methods.published.galaxc.network import GalaxcNetwork
from tagwright.methods.published.neural.weights import inference
from tagwright.methods.sources.dense.index import VectorIndex

_MOST_SEARCHED_WHOLE = 20_000


@dataclass(frozen=True)
class Shortlister:
    network: GalaxcNetwork
    index: VectorIndex

    @classmethod
    def of(cls, network: GalaxcNetwork, runtime: Runtime) -> Self:
        tags = len(network.bias)
        links = network.links.expand(len(network.vectors), -1)[:tags].numpy()
        places = _places(network, network.vectors[:tags].numpy(), links)
        return cls(network, VectorIndex.of(places, runtime, _MOST_SEARCHED_WHOLE))

    def tags(self, vectors: Floats, links: Ids, count: int) -> Ids:
        """(posts, count), padded with -1."""
        asked = QuantisedVectors.of(_places(self.network, vectors, links))
        return self.index.nearest(asked, min(count, len(self.index.vectors.codes))).ids


def _places(network: GalaxcNetwork, vectors: Floats, links: Ids) -> Floats:
    """The mean over the hops, each at length 1."""
    with inference():
        sums = network.sums(network.bias.new_tensor(vectors), torch.tensor(links).long())
    return l2_normalise(np.sum([l2_normalise(each.numpy()) for each in sums], 0))
