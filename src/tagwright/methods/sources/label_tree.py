"""Label trees: Parabel (Prabhu and others, 2018), Bonsai (Khandagale and others, 2019) and shapes between.

Training clusters the tags into a tree (`tree_clustering.py`) and fits a linear classifier for every child of
every node (`tree_training.py`). Ranking is a beam search from the root, so its cost grows with the depth of
the tree and not with the number of tags.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Floats, Ids, Stored
from tagwright.core.checkpoints import open_checkpoint
from tagwright.core.dataset import Dataset
from tagwright.core.posts import Posts
from tagwright.core.ranking import Ranking
from tagwright.core.remote_matrix import RemoteMatrix
from tagwright.core.runtime import Runtime
from tagwright.kernels.beam_search import beam_search
from tagwright.kernels.sparse import Csr
from tagwright.kernels.top_k import TopK, push_sums, sort_top_k
from tagwright.kernels.tree_weights import ClassifierTree
from tagwright.memory import release_pages
from tagwright.methods.base import CONTENT, Card, Method, Role, any_field
from tagwright.methods.fields import FIELDS, FieldColumns
from tagwright.methods.proposals import Proposal, lookup_scores
from tagwright.methods.settings import Between, Settings
from tagwright.methods.sources.tree_clustering import Node, TreeShape, cluster_tags, tag_vectors
from tagwright.methods.sources.tree_training import SolverOptions, fit_tree, limit_cost

_LEAF_SIZE = 128
_MAX_FLAT_TAGS = 1024
"""Up to this many tags stay in one leaf: each level loses some accuracy, and they train quickly enough."""
_LARGE_TREE_TAGS = 1 << 16
"""A tree with more tags is clustered more coarsely, as the card describes."""
_DENSE_COST = 0.5
"""The usual cost suits sparse text. On dense measurements the solver's few passes would not converge."""
_MIN_PASSES, _MIN_DENSE_PASSES, _MAX_PASSES = 3, 6, 20
_MIN_VISITS = 20_000
"""Few posts get more passes, to make about this many visits. They converge slowly, and cost little."""
_QUERIES_PER_JOB = 16_384
"""The larger a job, the more queries share the cost of unpacking a node."""
_MIN_QUERIES_TO_SHARE = 128
_MIN_TAGS_PER_TREE = 50
"""Each of several trees returns at least this many tags, so that a tag's mean seldom misses a large term."""
_WIDE_TREE = {"branching": 512, "beam": 20, "prune": 0.07, "inner_scale": 0.75}


class LabelTreeSettings(Settings):
    trees: Annotated[int, Between(1, 4)] = Field(
        1, ge=1, le=64, description="How many trees to average. Each clusters the tags differently."
    )
    branching: Annotated[int, Between(16, 1024, log=True)] = Field(
        64, ge=2, le=1024, description="The most children that a node may have."
    )
    leaf_size: int | None = Field(
        None,
        ge=1,
        description="The most tags in a leaf. By default it is 128, but up to 1,024 tags make a single leaf.",
    )
    balanced: bool = Field(True, description="Whether a node's children get equal numbers of tags.")
    max_depth: int = Field(32, ge=1, le=64, description="The most classifiers on the path to a tag.")
    beam: int = Field(10, ge=1, le=4096, description="How many nodes of each level a search follows.")
    beam_floor: float = Field(
        0.007,
        ge=0,
        le=1,
        description="A search leaves out nodes that score below this share of their level's best. This is "
        "done in a single balanced tree, for `auto` or if at most a sixth of `leaf_size` tags are asked for.",
    )
    cost: Annotated[float | None, Between(0.1, 10.0, log=True)] = Field(
        None,
        ge=1e-4,
        le=1e4,
        description="The weight of errors against the regulariser. By default, fewer posts get a higher one.",
    )
    passes: int | None = Field(
        None,
        ge=1,
        le=200,
        description="How often the solver visits each post. By default, 3 to 20: more for few posts.",
    )
    inner_scale: float = Field(
        1.0,
        gt=0,
        le=1,
        description="Scales the margins above the leaves. Less finds more tags further down a ranking.",
    )
    names: bool = Field(
        False, description="Whether a tag's name counts as the title of one more post with that tag."
    )
    prune: Annotated[float, Between(0.02, 0.3, log=True)] = Field(
        0.1, ge=0, description="Smaller weights are dropped. Above the leaves, the limit is 1.5 times this."
    )

    def floor_for(self, k: int) -> float:
        """Return the `beam_floor` for `k` tags. The best leaf alone must be able to give them all."""
        return self.beam_floor if self.balanced and 6 * k <= (self.leaf_size or _LEAF_SIZE) else 0


@dataclass(frozen=True)
class LabelTree(Method):
    """One or more trees of linear classifiers, whose scores are averaged."""

    name = "label-tree"
    summary = "Searches a tree of clustered tags with linear classifiers. It is fast with any number of tags."
    card = Card(
        "Choose it for speed, a small model or very many tags. Tags are clustered into a tree by the "
        "posts that have them, and a search follows the best `beam` nodes of each level. By default the "
        "tree is balanced and shallow: up to 1,024 tags in one leaf, 8,192 in two levels and 524,288 in "
        "three. `branching=512` is a little more accurate on many tags, and slower to train. Parabel is "
        "`trees=3 branching=2 leaf_size=100 cost=1`, and Bonsai is `trees=3 branching=100 leaf_size=100 "
        "balanced=false max_depth=3 cost=1`.",
        "Prabhu and others, 2018 (Parabel); Khandagale and others, 2019 (Bonsai)",
        (
            "In the spherical k-means, a feature that occurs in `m` posts is weighted by `(m + 30)^-0.3`, a "
            "tag's vector keeps its 96 strongest features, and a tag is compared with its own cluster as if "
            "it were not in it.",
            "More than 128 clusters are found in two stages: coarse clusters first, then a few within each.",
            "In a tree of over 65,536 tags, the upper nodes' children come in multiples of 32, and their "
            "k-means makes three rounds, updating the clusters after each 32nd of the tags.",
            "The solver of the squared hinge loss makes a fixed number of `passes`, in 16-bit integers that "
            "are too coarse for a `cost` below 0.01, so a lower one counts as that. A bias is drawn "
            "towards 0.7 of its mean label, ten times as strongly as a weight is towards 0.",
            "If a node's posts have over 2^25 non-zero features, each pass visits them in random shards of "
            "about that size. A tag with so many posts gets its vector from a sample of them.",
            "Weights are stored in 8 bits, or in 16 if `prune` is below 0.04.",
            "Unless `cost` is set, a node with `n` posts has the cost `min(3, (20000 / n)^(1/3))`. For ready "
            "features that are dense and have negative values, it is 0.5.",
            "A tag's score is the product of `exp(-max(0, 1 - margin)^3)` along its path, with the corner "
            "of the hinge rounded so that confident answers do not tie.",
        ),
    )
    Settings = LabelTreeSettings
    role = Role(
        n_candidates=50, weight=0.7, settings=_WIDE_TREE | {"names": True, "beam_floor": 0.02}, tuned=True
    )
    views = ("tfidf",)
    needs = (CONTENT,)
    supports_cluster = True
    takes_remote_matrix = True

    settings: LabelTreeSettings
    trees: Annotated[tuple[ClassifierTree, ...], Stored("trees")]

    @classmethod
    def fit(cls, dataset: Dataset, settings: LabelTreeSettings, runtime: Runtime) -> Self:
        return cls(settings, _fit_trees(dataset, dataset.views["tfidf"], settings, runtime))

    def rank(self, queries: Dataset, k: int, runtime: Runtime) -> Ranking:
        features, n_tags, floor = queries.views["tfidf"], len(queries.vocabulary), self.settings.floor_for(k)
        return search_trees(self.trees, features, self.settings.beam, k, n_tags, runtime, floor)

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        # Candidates need not fill a ranking, so the floor holds for any `k`.
        features, n_tags, floor = queries.views["tfidf"], len(queries.vocabulary), self.settings.floor_for(0)
        ranking = search_trees(self.trees, features, self.settings.beam, k, n_tags, runtime, floor)
        return Proposal.from_ranking(ranking)

    def score(self, queries: Dataset, tags: Ids, runtime: Runtime) -> Floats:
        return _score_tags(self.trees, queries.views["tfidf"], tags, runtime)


@dataclass(frozen=True)
class PersonalTree(Method):
    """A label tree that also sees who is tagging what, and in which category."""

    name = "personal-tree"
    summary = "Trains a label tree on the words and on a feature for each user, category and item."
    card = Card(
        "Choose it in place of `label-tree` where the same words get different tags from different users "
        "or in different categories.",
    )
    Settings = LabelTreeSettings
    role = Role(n_candidates=25, weight=0.4, settings=_WIDE_TREE)
    views = ("tfidf",)
    needs = (CONTENT, any_field(*FIELDS))
    supports_cluster = True

    settings: LabelTreeSettings
    columns: Annotated[FieldColumns, Stored("columns")]
    trees: Annotated[tuple[ClassifierTree, ...], Stored("trees")]

    @classmethod
    def fit(cls, dataset: Dataset, settings: LabelTreeSettings, runtime: Runtime) -> Self:
        columns = FieldColumns.fit(dataset)
        return cls(settings, columns, _fit_trees(dataset, columns.features(dataset), settings, runtime))

    def rank(self, queries: Dataset, k: int, runtime: Runtime) -> Ranking:
        features, n_tags, floor = (
            self.columns.features(queries),
            len(queries.vocabulary),
            self.settings.floor_for(k),
        )
        return search_trees(self.trees, features, self.settings.beam, k, n_tags, runtime, floor)

    def score(self, queries: Dataset, tags: Ids, runtime: Runtime) -> Floats:
        return _score_tags(self.trees, self.columns.features(queries), tags, runtime)


def _fit_trees(
    dataset: Dataset, features: Csr, settings: LabelTreeSettings, runtime: Runtime
) -> tuple[ClassifierTree, ...]:
    """Fit trees to `features`, which are the dataset's `tfidf` and perhaps further columns.

    On a cluster they may be a `RemoteMatrix`, so only jobs read their entries.
    """
    solver = _choose_solver(dataset, settings)
    features, tags_by_post = (
        _add_names(dataset, features, runtime) if settings.names else (features, dataset.tags)
    )
    posts_by_tag = tags_by_post.transpose()
    tags = np.flatnonzero(posts_by_tag.lengths()).astype(np.int32)
    leaf_size = settings.leaf_size or (_LEAF_SIZE if len(tags) > _MAX_FLAT_TAGS else _MAX_FLAT_TAGS)
    large = len(tags) > _LARGE_TREE_TAGS
    shape = TreeShape(settings.branching, leaf_size, settings.balanced, settings.max_depth, large)
    runtimes = [runtime.spawn(tree) for tree in range(settings.trees)]

    with open_checkpoint(LabelTree.name, shape, solver, runtime.seed, *features, *posts_by_tag) as checkpoint:
        roots = [Node(tags)] * settings.trees
        if len(tags) > leaf_size:
            vectors = tag_vectors(features, posts_by_tag, runtime)
            release_pages(*features)  # Clustering does not read them.
            roots = [
                cluster_tags(tags, vectors, shape, checkpoint, tree_runtime) for tree_runtime in runtimes
            ]
            del vectors  # They may be as large as the features.
        trees = tuple(
            fit_tree(root, features, posts_by_tag, solver, checkpoint, tree_runtime)
            for root, tree_runtime in zip(roots, runtimes, strict=True)
        )
    for tree in trees:
        is_inner = ~tree.is_leaf.repeat(np.diff(tree.node_blocks))
        tree.scales[is_inner] *= settings.inner_scale
        tree.biases[is_inner] *= settings.inner_scale
    return trees


def _choose_solver(dataset: Dataset, settings: LabelTreeSettings) -> SolverOptions:
    passes = min(max(_MIN_VISITS // max(len(dataset), 1), _MIN_PASSES), _MAX_PASSES)
    given_cost = settings.cost and limit_cost(settings.cost)
    if dataset.vectorize:  # Terms are sparse and positive.
        return SolverOptions(given_cost, settings.passes or passes, settings.prune)
    features = dataset.views["tfidf"]
    is_dense = 2 * len(features.values) > features.height * features.width
    is_signed = features.values.min(initial=0) < 0
    # Text keeps its cost, even with an encoder's vectors.
    cost = _DENSE_COST if is_dense and is_signed and not dataset.posts.has_text() else None
    passes = max(passes, _MIN_DENSE_PASSES) if is_dense or is_signed else passes
    return SolverOptions(given_cost or cost, settings.passes or passes, settings.prune)


def _add_names(dataset: Dataset, features: Any, runtime: Runtime) -> tuple[Csr, Csr]:
    """Return the features and the tags with a further post for each tag in use, whose title is its name."""
    if not dataset.vectorize:
        return features, dataset.tags
    if isinstance(features, RemoteMatrix):
        features = features.fetch()
    tags = np.flatnonzero(dataset.tags.column_counts())
    titles = list(map(dataset.vocabulary.name, tags.tolist()))
    names = dataset.vectorize(Posts(len(tags), {"title": titles}), runtime)
    rows = np.flatnonzero(names.lengths())  # A name may have no word that the posts use.
    own_tags = Csr.from_pairs(np.arange(len(rows)), tags[rows], len(rows), dataset.tags.width)
    return Csr.stack([features, names.take(rows)]), Csr.stack([dataset.tags, own_tags])


def search_trees(
    trees: Sequence[ClassifierTree],
    features: Csr,
    beam: int,
    k: int,
    n_tags: int,
    runtime: Runtime,
    floor: float = 0,
) -> Ranking:
    """Return the best `k` tags for each row of `features`, by their mean score over the trees."""
    if features.height > (_QUERIES_PER_JOB if runtime.threads == 1 else _MIN_QUERIES_TO_SHARE):
        chunks, serial = runtime.chunks(features.height, _QUERIES_PER_JOB), Runtime(1)
        return Ranking.stack(
            runtime.map(
                lambda rows: search_trees(trees, features.slice(rows), beam, k, n_tags, serial, floor), chunks
            )
        )
    if len(trees) == 1:
        best = beam_search(trees[0], features, beam, k, floor)
        return Ranking(best.ids, np.exp(best.scores))
    found = [beam_search(tree, features, beam, max(k, _MIN_TAGS_PER_TREE)) for tree in trees]
    tags = np.concatenate([best.ids for best in found], axis=1)
    scores = np.exp(np.concatenate([best.scores for best in found], axis=1)) / np.float32(len(trees))
    best = TopK.empty(len(tags), k)
    push_sums(tags, scores, np.zeros(n_tags, np.float32), best)
    sort_top_k(best)
    return Ranking.from_top_k(best)


def _score_tags(trees: Sequence[ClassifierTree], features: Csr, tags: Ids, runtime: Runtime) -> Floats:
    """Return the (queries, tags) mean scores of the given tags, with a beam wide enough to miss none."""
    total, k = np.zeros((features.height, len(tags)), np.float32), max(len(tags), 1)
    for tree in trees:
        total += lookup_scores(search_trees([_keep_paths_to(tags, tree)], features, k, k, 0, runtime), tags)
    return total / np.float32(len(trees))


def _keep_paths_to(tags: Ids, tree: ClassifierTree) -> ClassifierTree:
    """Return the tree without the branches that hold none of the tags."""
    node_of_block = np.repeat(np.arange(len(tree.is_leaf)), np.diff(tree.node_blocks))
    in_leaf = tree.is_leaf[node_of_block][:, None]
    kept, reached = np.zeros(tree.children.shape, np.bool_), in_leaf & np.isin(tree.children, tags)
    while reached.any():
        kept |= reached
        reached = ~in_leaf & np.isin(tree.children, node_of_block[reached.any(1)])
    return tree._replace(children=np.where(kept, tree.children, np.int32(-1)))
