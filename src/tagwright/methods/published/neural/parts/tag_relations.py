"""Tag modules that use the relations between tags: their hierarchy, their names and their co-occurrence."""

from collections import defaultdict
from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from tagwright.arrays import Ids, to_offsets
from tagwright.core.vocabulary import Vocabulary
from tagwright.kernels.sparse import Csr
from tagwright.methods.base import HIERARCHY
from tagwright.methods.published.neural.inputs import Sizes
from tagwright.methods.published.neural.layers import small_embeddings
from tagwright.methods.published.neural.parts.base import TrainingData
from tagwright.methods.published.neural.parts.tags import EncodedPosts, TagModule
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.trainer.lazy_torch import F, Tensor, nn, torch
from tagwright.methods.trainer.losses import Targets

_MAX_DEPTH = 15
_MAX_NEIGHBOURS = 8
_MIN_WU_PALMER = 0.8
_MAX_COMPOUND_WORDS = 5


class TagForest(NamedTuple):
    """The vocabulary's hierarchy, reduced to one parent for each tag."""

    parents: Ids
    """The parent that is nearest to a root. -1 for a root, and for a tag that is in a cycle or too deep."""
    depths: Ids
    """0 for a root."""

    @classmethod
    def from_vocabulary(cls, vocabulary: Vocabulary) -> Self:
        children, broader = vocabulary.parents.entry_rows(), vocabulary.parents.indices
        parents = np.full(len(vocabulary), -1, np.int32)
        depths = np.where(vocabulary.parents.lengths() == 0, 0, -1).astype(np.int32)
        for depth in range(_MAX_DEPTH):
            reached = (depths[children] < 0) & (depths[broader] == depth)
            parents[children[reached]] = broader[reached]
            depths[children[reached]] = depth + 1
        return cls(parents, depths.clip(0))

    @property
    def n_levels(self) -> int:
        return int(self.depths.max(initial=0)) + 1


class ChainedHierarchyTagModule(TagModule):
    """A layer for each level of the hierarchy, fed with the predictions of the level above (Gao and others).

    A tag's logit is for its probability given its parent. Its score is that probability times its parent's
    score, so no tag outscores its parent.
    """

    name = "chained-hierarchy"
    needs = (HIERARCHY,)
    has_own_loss = True

    parents: Tensor
    depths: Tensor
    used: Tensor
    """(tags,): whether any post has the tag itself. A mere heading would outscore every tag under it."""

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        self.levels = nn.ModuleList(nn.Linear(settings.width, settings.width) for _ in range(sizes.n_levels))
        self.tag_embeddings = small_embeddings(sizes.n_tags, settings.width)
        self.context_embeddings = small_embeddings(sizes.n_tags, settings.width)
        self.declare_buffers("parents", "depths", "used")

    def prepare(self, data: TrainingData) -> None:
        """Start each tag's bias at the log-odds of its frequency among the posts under its parent."""
        forest, counts = TagForest.from_vocabulary(data.dataset.vocabulary), data.tags.column_counts()
        self.fill_buffers(parents=forest.parents.astype(np.int64), depths=forest.depths, used=counts > 0)
        totals = self._add_descendants(torch.tensor(counts[None], dtype=torch.float32))[0]
        parent_totals = torch.where(self.parents < 0, len(data.train_rows), totals[self.parents])
        self.bias.data = ((totals + 0.1) / (parent_totals + 1)).clamp(max=0.9).logit()

    def loss(self, posts: EncodedPosts, targets: Targets) -> Tensor:
        labels = targets.labels.new_zeros(len(targets.labels), self.sizes.n_tags)
        labels = self._add_descendants(labels.index_copy(1, targets.tag_ids, targets.labels)).clamp(max=1)
        under_parent = torch.where(self.parents < 0, 1, labels[:, self.parents])
        logits = self.conditional_logits(posts.vectors)
        return F.binary_cross_entropy_with_logits(logits, labels, under_parent, reduction="sum") / len(labels)

    def scores(self, posts: EncodedPosts) -> Tensor:
        scores = self.conditional_logits(posts.vectors).sigmoid()
        for depth in range(1, len(self.levels)):
            scores = torch.where(self.depths == depth, scores * scores[:, self.parents], scores)
        return scores * self.used

    def conditional_logits(self, vectors: Tensor) -> Tensor:
        """Return the (posts, all tags) logits of each tag given its parent."""
        logits, context = self.bias.expand(len(vectors), -1), torch.zeros_like(vectors)
        for depth, layer in enumerate(self.levels):
            tag_ids = (self.depths == depth).nonzero()[:, 0]
            level_logits = (vectors + (layer(vectors) + context).relu()) @ self.tag_embeddings[tag_ids].T
            logits = logits.index_add(1, tag_ids, level_logits.to(logits.dtype))
            context = logits[:, tag_ids].sigmoid() @ self.context_embeddings[tag_ids]
        return logits

    def _add_descendants(self, counts: Tensor) -> Tensor:
        for depth in range(len(self.levels) - 1, 0, -1):
            tag_ids = (self.depths == depth).nonzero()[:, 0]
            counts = counts.index_add(1, self.parents[tag_ids], counts[:, tag_ids])
        return counts


class HyperbolicTagModule(TagModule):
    """Scores a tag by its distances to the post's words in the Poincaré ball (Chen and others, 2019).

    Hyperbolic space has room for a tree to spread, so the tags are first embedded from their hierarchy.
    An MLP, shared by all tags, maps a tag's (posts, tags, N_NEAREST_WORDS) distances to its logit.
    """

    name = "hyperbolic"
    needs = (HIERARCHY,)
    reads_states = True
    BALL_WIDTH, N_NEAREST_WORDS = 64, 16
    WORD_SCALE = 0.5
    """Keeps the words away from the boundary of the ball, where their gradients vanish."""
    NEAREST_SLOPE, MEAN_SLOPE = 8.0, 10.0
    """How fast a logit falls at first with the nearest word's distance, and with the mean of the nearest.

    Distances within the ball differ by little, so gentler slopes could not tell likely tags from the rest.
    """
    PRETRAINING_EPOCHS, PRETRAINING_BATCH, PRETRAINING_NEGATIVES = 100, 4096, 10

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        n_hidden = self.N_NEAREST_WORDS // 2
        self.points = nn.Parameter(torch.randn(sizes.n_tags, self.BALL_WIDTH) * 0.01)
        self.projection = nn.Linear(settings.width, self.BALL_WIDTH)
        self.distance_mlp = nn.Sequential(
            nn.Linear(self.N_NEAREST_WORDS, n_hidden), nn.ReLU(), nn.Linear(n_hidden, 1)
        )
        self.slope = nn.Parameter(torch.tensor(self.NEAREST_SLOPE))
        with torch.no_grad():
            self.projection.weight *= 4  # The words then start about as far out as the tags.
            # The first hidden unit starts as the mean distance, and the others start weak.
            hidden_weights, hidden_bias, output_weights, output_bias = self.distance_mlp.parameters()
            hidden_weights[0], hidden_bias[0] = -1 / self.N_NEAREST_WORDS, 3
            output_weights.mul_(0.1)
            output_weights[0, 0] = self.MEAN_SLOPE
            output_bias.fill_(-52)  # This cancels the logit at the distances that training starts with.

    def rate_factor(self, attribute: str) -> float:
        return 2.0 if attribute == "points" else 1.0

    def prepare(self, data: TrainingData) -> None:
        super().prepare(data)
        self._embed_hierarchy(data)
        # That leaves siblings at one place near the boundary, from which training could hardly part them.
        with torch.no_grad():
            spread = self.points / self.points.norm(dim=1).mean() + F.normalize(torch.randn_like(self.points))
            self.points.copy_(spread / spread.norm(dim=1).mean())

    def _embed_hierarchy(self, data: TrainingData) -> None:
        """Pretrain the tags' points, so that each is nearer to its parent than to random tags."""
        parents = TagForest.from_vocabulary(data.dataset.vocabulary).parents
        children = np.flatnonzero(parents >= 0)
        optimiser = torch.optim.Adam([self.points], lr=0.03)
        for _ in range(self.PRETRAINING_EPOCHS * -(-len(children) // self.PRETRAINING_BATCH)):
            tag_ids = data.random.permutation(children)[: self.PRETRAINING_BATCH, None]
            negatives = data.random.integers(len(parents), size=(len(tag_ids), self.PRETRAINING_NEGATIVES))
            others = np.hstack([parents[tag_ids], negatives])
            distances = poincare_distances(to_ball(self.points[tag_ids]), to_ball(self.points[others]))[:, 0]
            logits = -distances.masked_fill(torch.tensor(others == tag_ids), 1e4)
            optimiser.zero_grad()
            (-logits.log_softmax(1)[:, 0].mean()).backward()
            optimiser.step()

    def logits(self, posts: EncodedPosts, tag_ids: Tensor) -> Tensor:
        n_nearest, far = self.N_NEAREST_WORDS, 1e12
        words = to_ball(self.projection(posts.states).to(self.points.dtype) * self.WORD_SCALE)
        gaps = _cosh_distances_minus_one(to_ball(self.points.index_select(0, tag_ids)), words)
        gaps = gaps.masked_fill(~posts.mask.unsqueeze(1), far)
        gaps = F.pad(gaps, (0, max(n_nearest - gaps.shape[2], 0)), value=far)
        distances = _arcosh1p(gaps.topk(n_nearest, largest=False).values)
        # A short text repeats its farthest word in place of those that it lacks.
        ranks = torch.arange(n_nearest, device=tag_ids.device).minimum(posts.mask.sum(1, keepdim=True) - 1)
        distances = distances.gather(2, ranks.unsqueeze(1).expand_as(distances)) - 4
        with torch.autocast(tag_ids.device.type, enabled=False):  # The steep slopes would magnify rounding.
            logits: Tensor = self.distance_mlp(distances).squeeze(-1) - self.slope * distances[..., 0]
        return logits


def to_ball(vectors: Tensor) -> Tensor:
    """Map each vector v into the unit ball, as tanh(|v|) v / |v|."""
    lengths = (vectors.square().sum(-1, keepdim=True) + 1e-12).sqrt()
    return vectors * (lengths.tanh().clamp(max=1 - 1e-5) / lengths)


def poincare_distances(left: Tensor, right: Tensor) -> Tensor:
    """Return the (..., m, n) distances between (..., m, width) and (..., n, width) points of the ball."""
    return _arcosh1p(_cosh_distances_minus_one(left, right))


def _cosh_distances_minus_one(left: Tensor, right: Tensor) -> Tensor:
    """Return 2 |u - v|^2 / ((1 - |u|^2) (1 - |v|^2)) for all pairs, as one matrix product."""

    def scale(points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        squares = points.square().sum(-1, keepdim=True)
        return points / (1 - squares), squares / (1 - squares), 1 / (1 - squares)

    (u, u_squares, u_ones), (v, v_squares, v_ones) = scale(left), scale(right)
    with torch.autocast(left.device.type, enabled=False):  # The terms nearly cancel, so 16 bits are too few.
        return torch.cat([-4 * u, 2 * u_squares, 2 * u_ones], -1) @ torch.cat([v, v_ones, v_squares], -1).mT


def _arcosh1p(x: Tensor) -> Tensor:
    """Return arcosh(1 + x), accurately for small x."""
    x = x.clamp(min=1e-7)
    return (x + (x * (x + 2)).sqrt()).log1p()


class GcnTagModule(TagModule):
    """Tag embeddings from two graph convolutions, so that rare tags borrow (Li and others, 2019).

    Each layer maps a tag's embedding, and its neighbours' mean along each of four kinds of edge, to a new
    (tags, width) embedding. The functions below build the edges, as (tags, tags) matrices.
    """

    name = "tag-gcn"
    reads_tag_names = True
    N_EDGE_KINDS = 4
    NEIGHBOUR_SHARE = 0.3

    neighbours: Tensor
    """The neighbours of every tag by the first kind of edge, then by the second, and so on."""
    offsets: Tensor
    """(N_EDGE_KINDS * tags,): where each of those lists starts."""
    convolved: Tensor
    """(tags, width): the output after the last epoch, which spares a query the convolutions."""

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        in_width = (1 + self.N_EDGE_KINDS) * settings.width
        self.tag_embeddings = small_embeddings(sizes.n_tags, settings.width)
        self.layers = nn.ModuleList(nn.Linear(in_width, settings.width, bias=False) for _ in range(2))
        # The output starts as a tag's own embedding plus a share of its neighbours' means.
        shares = torch.tensor([[0.0, *[self.NEIGHBOUR_SHARE] * self.N_EDGE_KINDS]])
        with torch.no_grad():
            first, second = self.layers.parameters()
            first.mul_(0.3)
            second.copy_(torch.kron(shares, torch.eye(settings.width)))
        self.declare_buffers("offsets", "neighbours", "convolved")

    def rate_factor(self, attribute: str) -> float:
        # Every step moves the layers, and so every tag, while a rare tag's own embedding seldom moves.
        return 0.03 if attribute == "layers" else 1.0

    def prepare(self, data: TrainingData) -> None:
        super().prepare(data)
        forest = TagForest.from_vocabulary(data.dataset.vocabulary)
        graphs = (
            composition_edges(data.tag_words),
            parent_edges(forest),
            similarity_edges(forest),
            co_occurrence_edges(data.tags),
        )
        self.fill_buffers(
            offsets=to_offsets(np.concatenate([graph.lengths() for graph in graphs]))[:-1],
            neighbours=np.concatenate([graph.indices for graph in graphs]).astype(np.int64),
        )

    def refresh(self, encode_posts: Callable[[], Tensor]) -> None:
        self.convolved = self._convolve()

    def logits(self, posts: EncodedPosts, tag_ids: Tensor) -> Tensor:
        embeddings = self._convolve() if self.training else self.convolved
        return posts.vectors @ embeddings.index_select(0, tag_ids).T

    def _convolve(self) -> Tensor:
        hidden = self.tag_embeddings + self._apply_layer(0, self.tag_embeddings).relu()
        return self.tag_embeddings + self._apply_layer(1, hidden)

    def _apply_layer(self, layer: int, embeddings: Tensor) -> Tensor:
        means = F.embedding_bag(self.neighbours, embeddings, self.offsets, mode="mean").split(len(embeddings))
        output: Tensor = self.layers[layer](torch.cat([embeddings, *means], 1))
        return output.to(embeddings.dtype)


def composition_edges(tag_words: Csr) -> Csr:
    """Link two tags if the words of one's name are among those of the other's."""
    names = [tuple(tag_words.row(tag).tolist()) for tag in range(tag_words.height)]
    tag_by_name = {name: tag for tag, name in enumerate(names)}
    pairs = [
        (tag, tag_by_name[subset])
        for tag, name in enumerate(names)
        for size in range(1, len(name) if len(name) <= _MAX_COMPOUND_WORDS else 2)
        for subset in combinations(name, size)
        if subset in tag_by_name
    ]
    return _symmetric_graph(pairs, len(names))


def parent_edges(forest: TagForest) -> Csr:
    """Link each tag with its parent."""
    pairs = [(tag, parent) for tag, parent in enumerate(forest.parents.tolist()) if parent >= 0]
    return _symmetric_graph(pairs, len(forest.parents))


def similarity_edges(forest: TagForest) -> Csr:
    """Link tags whose Wu-Palmer similarity, 2 depth(common ancestor) / (depth(a) + depth(b)), is high.

    A tag is compared only with the shallowest few tags under each of its three nearest ancestors.
    """
    depths, parents = (forest.depths + 1).tolist(), forest.parents.tolist()
    descendants: dict[int, list[int]] = defaultdict(list)
    pairs = []
    for tag in np.argsort(depths, kind="stable").tolist():
        ancestor = tag
        for _ in range(4):
            if ancestor < 0:
                break
            depth_limit = 2 * depths[ancestor] / _MIN_WU_PALMER - depths[tag]
            others = descendants[ancestor][:_MAX_NEIGHBOURS]
            pairs += [(tag, other) for other in others if depths[other] < depth_limit]
            descendants[ancestor].append(tag)
            ancestor = parents[ancestor]
    return _symmetric_graph(pairs, len(parents))


def co_occurrence_edges(tags: Csr) -> Csr:
    """Link each tag to the few whose columns in a (posts, tags) matrix have the highest cosines with its own.

    By the counts alone, every rare tag would be linked to the same few common ones.
    """
    matrix = tags.to_scipy()
    counts = Csr.from_scipy(matrix.T @ matrix)
    counts = counts.where(counts.indices != counts.entry_rows())
    rows = counts.entry_rows()
    cosines = counts.values / np.sqrt(tags.column_counts()[counts.indices])
    ranks = np.lexsort((-cosines, rows)).argsort() - counts.indptr[rows]
    return counts.where(ranks < _MAX_NEIGHBOURS)


def _symmetric_graph(pairs: list[tuple[int, int]], n_tags: int) -> Csr:
    ends = np.array(pairs, np.int64).reshape(-1, 2)
    return Csr.from_pairs(ends.ravel(), ends[:, ::-1].ravel(), n_tags, n_tags)
