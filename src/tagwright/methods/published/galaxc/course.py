"""GalaXC's two phases of training."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from tagwright.arrays import Floats, Ids, Offsets
from tagwright.core.dataset import Dataset
from tagwright.core.runtime import Runtime
from tagwright.kernels.sparse import Csr
from tagwright.methods.published.galaxc.graph import LINKS, MOST_KNOWN, NONE, Graph, cold_links, first_linked
from tagwright.methods.published.galaxc.network import GalaxcNetwork
from tagwright.methods.published.galaxc.settings import GalaxcSettings
from tagwright.methods.published.galaxc.shortlist import Shortlister
from tagwright.methods.published.neural.losses import Targets
from tagwright.methods.published.neural.trainer import Split, Task, Trainer
from tagwright.methods.published.neural.weights import seeded
from tagwright.methods.sources.dense.index import VectorIndex

_WARM_SHARE = 0.5
_POSTS_PER_JOB = 512
_RATE, _RATES = 1.2, {"heed": 4.0, "hints": 2.0}
"""As multiples of the setting."""
_LARGEST_REFINING_BATCH = 64


class _FirstPhase(Task):
    """A post is linked as a query would be: to its nearest nodes, and perhaps to some of its tags."""

    network: GalaxcNetwork
    example_budget = 500_000

    def __init__(
        self, network: GalaxcNetwork, graph: Graph | None, vectors: Floats, cold: Ids, tags: Csr
    ) -> None:
        self.network, self.graph, self.vectors, self.cold, self.tags = network, graph, vectors, cold, tags

    def loss(self, rows: Offsets, targets: Targets, random: np.random.Generator) -> Tensor:
        links, revealed = self._links(rows, random)
        logits = self.network.logits(self._hops(rows, links), targets.tags) + targets.boost
        hidden = (targets.tags[None, :, None] != self._tensor(revealed)[:, None]).all(2)
        return binary_cross_entropy_with_logits(logits, targets.given, hidden, reduction="sum") / len(rows)

    def scores(self, rows: Offsets) -> Tensor:
        tags = self._tensor(np.arange(self.tags.width))
        return self.network.logits(self._hops(rows, self.cold[rows]), tags).sigmoid()

    def settle(self, random: np.random.Generator) -> None:
        links = self.graph.sample(random) if self.graph else np.full((1, LINKS), NONE, np.int32)
        self.network.links = self._tensor(links)

    def parameter_groups(self, rate: float) -> list[dict[str, object]]:
        learning = ((name, each) for name, each in self.network.named_parameters() if each.requires_grad)
        return [{"params": [each], "lr": rate * _RATES.get(name, _RATE)} for name, each in learning]

    def _links(self, rows: Offsets, random: np.random.Generator) -> tuple[Ids, Ids]:
        """Also the revealed tags alone, which are not asked for."""
        tags = self.tags.take(rows)
        owners, lengths = tags.entry_rows(), tags.lengths()
        warm = (random.random(len(rows)) < _WARM_SHARE) & (lengths > 1) & (self.graph is not None)
        counts = random.integers(1, lengths.clip(2)) * warm
        chosen = np.lexsort((random.random(len(owners)), owners)) - tags.indptr[owners] < counts[owners]
        revealed = tags.where(chosen).padded(MOST_KNOWN)
        return np.hstack([self.cold[rows], revealed]), revealed

    def _hops(self, rows: Offsets, links: Ids) -> Tensor:
        return self.network.hops(self._tensor(self.vectors[rows]), self._tensor(links).long())

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self.network.bias.device)


class _SecondPhase(_FirstPhase):
    """The convolutions stay as they are. Each tag learns to tell its posts from those that shortlist it."""

    shortlists: Ids

    def loss(self, rows: Offsets, targets: Targets, random: np.random.Generator) -> Tensor:
        self.network.eval()
        own, listed = self.tags.take(rows), self.shortlists[rows]
        given, (links, revealed) = own.padded(own.width), self._links(rows, random)
        tags = np.hstack([given, np.where((listed[..., None] == given[:, None]).any(2), NONE, listed)])
        counted = (tags != NONE) & (tags[..., None] != revealed[:, None]).all(2)
        logits = self.network.listed_logits(self._hops(rows, links), self._tensor(tags.clip(0)).long())
        truth = (torch.arange(tags.shape[1], device=logits.device) < given.shape[1]).expand_as(logits)
        return binary_cross_entropy_with_logits(
            logits, truth.float(), self._tensor(counted), reduction="sum"
        ) / len(rows)

    def settle(self, random: np.random.Generator) -> None:
        """The sample stays too, since the shortlists rest on it."""


def trained(
    dataset: Dataset,
    posts: Floats,
    nodes: VectorIndex,
    split: Split,
    settings: GalaxcSettings,
    runtime: Runtime,
) -> tuple[GalaxcNetwork, VectorIndex]:
    """The network, and the index of tags that shortlists are drawn from."""
    tags = split.learnt_tags(dataset)
    graph = Graph.of(dataset, tags, nodes.vectors, settings.prune) if settings.graph else None
    jobs = [slice(job.start, job.stop) for job in runtime.chunks(len(posts), _POSTS_PER_JOB)]
    cold = np.full((len(posts), LINKS), NONE, np.int32)
    if graph:
        first, own = first_linked(dataset), graph.nodes
        cold = np.concatenate(
            runtime.map(lambda job: cold_links(nodes, posts[job], first, own[job]), jobs, "Linking posts")
        )
    with seeded(runtime.seed):
        network = GalaxcNetwork(settings, tags.width, posts.shape[1])
    network.vectors = torch.tensor(nodes.vectors.to_floats())
    shares = (tags.column_counts() + 0.1) / (len(split.learnt) + 1)
    network.bias.data = torch.tensor(shares, dtype=torch.float32).logit()
    Trainer(_FirstPhase(network, graph, posts, cold, tags), dataset, split, settings, runtime).train("galaxc")
    shortlister = Shortlister.of(network.eval(), runtime)
    if settings.refining_passes:
        second = _SecondPhase(network, graph, posts, cold, tags)
        second.shortlists = np.concatenate(
            runtime.map(
                lambda job: shortlister.tags(posts[job], cold[job], settings.shortlist), jobs, "Shortlisting"
            )
        )
        network.selves.requires_grad_(False)
        network.transformations.requires_grad_(False)
        batch = min(settings.batch_for(len(posts)), _LARGEST_REFINING_BATCH)
        changes = {"passes": settings.refining_passes, "batch": batch, "rate": settings.rate / 10}
        Trainer(second, dataset, split, settings.model_copy(update=changes), runtime).train("galaxc's tags")
    return network, shortlister.index
