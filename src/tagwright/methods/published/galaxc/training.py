"""Trains GalaXC's network on the graph."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from tagwright.arrays import Floats, Ids
from tagwright.core.dataset import Dataset
from tagwright.core.runtime import Runtime, limit_blas_threads
from tagwright.kernels.sparse import Csr
from tagwright.methods.published.galaxc.graph import (
    N_NEAREST,
    NO_NODE,
    Graph,
    choose_neighbours,
    no_neighbours,
)
from tagwright.methods.published.galaxc.network import GalaxcNetwork
from tagwright.methods.published.galaxc.phases import FirstPhase, SecondPhase, SparseAdagrad
from tagwright.methods.published.galaxc.search import Search
from tagwright.methods.published.galaxc.settings import COSINE_SCALE, GalaxcSettings
from tagwright.methods.token_vectors import NodeVectors, log_prior
from tagwright.methods.trainer.trainer import Trainer, ValidationSplit
from tagwright.methods.trainer.weights import seeded

_N_HARD_NEGATIVES = 32
_POSTS_PER_JOB = 4096
_POSTS_FOR_BIAS, _TAGS_FOR_BIAS = 128, 1000


def train_network(
    dataset: Dataset,
    split: ValidationSplit,
    vectors: NodeVectors,
    nodes: Search,
    settings: GalaxcSettings,
    runtime: Runtime,
) -> tuple[GalaxcNetwork, Search]:
    """Build the graph and train on it. Return the network, and the tags' vectors for its shortlists."""
    tags, posts = split.train_tags(dataset), vectors.left_out

    def map_posts(function: Callable[[slice], Ids], stage: str) -> Ids:
        jobs = [slice(job.start, job.stop) for job in runtime.chunks(len(dataset), _POSTS_PER_JOB)]
        return np.concatenate(runtime.map(function, jobs, stage))

    def train(task: FirstPhase, settings: GalaxcSettings, name: str) -> None:
        with task.network.stepping(settings.rate):
            Trainer(task, dataset, split, settings, runtime).train(name)

    graph, neighbours = None, no_neighbours(len(dataset))
    if settings.graph:
        graph = Graph.build(tags, nodes.vector_index.vectors, settings.prune)
        nearest = map_posts(lambda rows: nodes.nearest(posts[rows], N_NEAREST), "Linking posts")
        nearest[nearest == tags.width + np.arange(len(dataset))[:, None]] = NO_NODE
        neighbours = choose_neighbours(nearest, dataset)

    with seeded(runtime.seed):
        network = GalaxcNetwork(tags.width, posts.shape[1], settings)
    network.prepare(nodes.vector_index.vectors.to_floats(), _first_bias(vectors, tags, split, runtime))
    adagrad = SparseAdagrad(network)
    train(FirstPhase(adagrad, graph, posts, neighbours, tags), settings, "galaxc")
    tag_search = Search.build(network.eval().tag_shortlist_vectors(), runtime)

    if settings.refining_passes:
        n_negatives = min(_N_HARD_NEGATIVES, settings.shortlist)
        shortlists = map_posts(
            lambda rows: tag_search.nearest(
                network.shortlist_vectors(posts[rows], neighbours[rows]), n_negatives
            ),
            "Shortlisting",
        )
        refining = settings.model_copy(update={"passes": settings.refining_passes, "negatives": 1})
        train(SecondPhase(adagrad, graph, posts, neighbours, tags, shortlists), refining, "galaxc's tags")
    return network, tag_search


def _first_bias(vectors: NodeVectors, tags: Csr, split: ValidationSplit, runtime: Runtime) -> Floats:
    """Return the tags' priors, shifted so that a post's probabilities add up to its number of tags."""
    prior, rows = (
        log_prior(tags.column_counts()),
        runtime.random(3).permutation(split.train)[:_POSTS_FOR_BIAS],
    )
    if not len(rows):
        return prior
    with limit_blas_threads():
        logits = COSINE_SCALE * vectors.left_out[rows] @ vectors.tags.T + prior
    n_top = min(_TAGS_FOR_BIAS, tags.width)
    logits = np.partition(logits, -n_top)[:, -n_top:]
    n_true = min(tags.lengths()[rows].sum(), 0.9 * logits.size)
    return prior + np.float32(brentq(lambda shift: expit(logits + shift).sum() - n_true, -100, 100))
