"""The `softmax` method: a shallow network over a post's terms and fields."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Floats, Ids, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime, limit_blas_threads
from tagwright.kernels.linalg import softmax
from tagwright.kernels.mlp import Mlp
from tagwright.kernels.sparse import Csr
from tagwright.kernels.token_vectors import add_token_vectors, step_token_vectors
from tagwright.methods.algebra import take_columns
from tagwright.methods.base import CONTENT, Card, Method, Role
from tagwright.methods.fields import FieldColumns
from tagwright.methods.proposals import rank_in_chunks
from tagwright.methods.settings import Between, Settings
from tagwright.methods.sources.popularity import Popularity

_QUERIES_PER_JOB = 2048
_N_TAGS = 1024
_MIN_COVERAGE = 0.95
_MAX_POSTS = 200_000
_MAX_BATCH, _MIN_BATCHES = 64, 64
_DROPOUT = 0.3125
_OUTPUT_RATE = 0.5


class SoftmaxSettings(Settings):
    width: Annotated[int, Between(32, 512, log=True)] = Field(
        96, ge=1, le=1024, description="The number of hidden units."
    )
    passes: Annotated[int, Between(2, 20, log=True)] = Field(
        4, ge=1, le=200, description="How many times training visits each post."
    )
    tags: int = Field(
        _N_TAGS, ge=1, description="How many of the commonest tags it learns. More take longer."
    )


def suits_softmax(dataset: Dataset) -> bool:
    """Return whether its tags cover nearly all uses, and the posts are few enough for its one thread."""
    uses = np.sort(dataset.tags.column_counts())
    covered = uses[-_N_TAGS:].sum() >= _MIN_COVERAGE * uses.sum()
    return bool(covered) and len(dataset) <= _MAX_POSTS


@dataclass(frozen=True)
class Softmax(Method):
    """A network with one hidden layer, in which the tags share what they learn and compete for a post."""

    name = "softmax"
    summary = "Learns the commonest tags with one hidden layer over the words, user, category and item."
    card = Card(
        "Choose it for up to about a thousand tags that depend on each other or on the user. It trains on "
        "one thread. `auto` uses it where its tags make up 95% of all uses, on at most 200,000 posts.",
    )
    Settings = SoftmaxSettings
    role = Role(n_candidates=25, weight=0.4, suits=suits_softmax, single_threaded=True)
    views = ("tfidf",)
    needs = (CONTENT,)

    settings: SoftmaxSettings
    columns: Annotated[FieldColumns, Stored("columns")]
    network: Annotated[Mlp, Stored("network")]
    tags: Annotated[Ids, Stored("tags")]
    """(classes,): the tag of each of the network's outputs."""

    @classmethod
    def fit(cls, dataset: Dataset, settings: SoftmaxSettings, runtime: Runtime) -> Self:
        columns, popularity = FieldColumns.fit(dataset), Popularity.fit(dataset)
        tags = popularity.commonest[: settings.tags].copy()
        features, classes = columns.features(dataset), take_columns(dataset.tags, tags)
        with limit_blas_threads():
            network = _train(features, classes, popularity.shares[tags], settings, runtime)
        return cls(settings, columns, network, tags)

    def rank(self, queries: Dataset, k: int, runtime: Runtime) -> Ranking:
        features = self.columns.features(queries)
        return rank_in_chunks(
            lambda rows: self.network.top_k(rows, self.tags, k), features, _QUERIES_PER_JOB, runtime
        )


def _train(features: Csr, classes: Csr, priors: Floats, settings: SoftmaxSettings, runtime: Runtime) -> Mlp:
    """Train by Adagrad at a falling rate, with dropout. A post's classes share its target equally."""
    random, rows = runtime.random(), np.flatnonzero(classes.lengths())
    embeddings = random.standard_normal((features.width, settings.width), np.float32)
    embeddings *= 0.02
    outputs = random.standard_normal((settings.width, len(priors)), np.float32) * np.float32(0.1)
    biases = np.log(priors)
    feature_squares, class_squares = np.full(features.width, 0.1, np.float32), np.full_like(priors, 0.01)
    n_classes = classes.lengths()
    targets = classes._replace(values=np.reciprocal(n_classes.repeat(n_classes), dtype=np.float32))

    n_batches = max(len(rows) // _MAX_BATCH, min(_MIN_BATCHES, len(rows)))
    passes = (random.permutation(rows) for _ in range(settings.passes if len(rows) else 0))
    batches = [batch for order in passes for batch in np.array_split(order, n_batches)]
    for step, batch in enumerate(runtime.track(batches, "Training the network", len(batches))):
        rate, posts, truth = 1 - step / len(batches), features.take(batch), targets.take(batch)
        posts = posts.where(random.random(len(posts.indices), np.float32) >= _DROPOUT)
        hidden = np.zeros((len(batch), settings.width), np.float32)
        add_token_vectors(posts, embeddings, hidden)
        np.maximum(hidden, 0, out=hidden)
        hidden /= np.float32(1 - _DROPOUT)
        errors = softmax(hidden @ outputs + biases)
        errors[truth.entry_rows(), truth.indices] -= truth.values

        gradients, unused = (errors @ outputs.T) * (hidden > 0), np.zeros(len(batch), np.float32)
        step_token_vectors(posts, gradients, rate, embeddings, feature_squares, unused)
        class_squares += np.einsum("ij,ij->j", errors, errors)
        errors *= _OUTPUT_RATE * rate / np.sqrt(class_squares)
        outputs -= hidden.T @ errors
        biases -= errors.sum(0)
    return Mlp.quantise(embeddings, outputs, biases)
