"""`pitf` and `fm`, the personalised recommenders that read only the ids of a post's user and item.

Both learn embeddings of users, items and tags, by a sampled softmax that ranks a post's own tags first.
"""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Array, Floats, Ids, Stored, to_offsets
from tagwright.core.dataset import Dataset
from tagwright.core.runtime import Runtime
from tagwright.kernels.bpr import (
    BprData,
    BprParameters,
    Embeddings,
    MiniBatch,
    apply_gradients,
    compute_gradients,
)
from tagwright.kernels.lanes import LANES, count_blocks, zero_table
from tagwright.kernels.linalg import dense_matmul, log_counts, softmax
from tagwright.kernels.sparse import Csr
from tagwright.methods.base import Card, ExhaustiveMethod, Footprint, Role, ScoreTables, any_field
from tagwright.methods.fields import has_shared_items
from tagwright.methods.proposals import TagEvidence
from tagwright.methods.settings import Among, Between, Settings
from tagwright.methods.sources.popularity import TagCounts

_NOISE_SCALE, _NOISE_POWER = 4, 0.75
"""Negatives are drawn from a list that holds each tag `scale * count ** power` times."""
_INITIAL_SCALE = 0.01
_LEARNING_RATE = 1.0
_BIAS_RATE = 0.1
_BATCH_SIZE = 2048
_MIN_BATCHES = 16
_MIN_POSTS_PER_JOB = 512
_MAX_TAGS_IN_AUTO = 20_000
"""`pitf` scores every tag, which with more would slow `auto` down."""

_TRAINING_DEPARTURES = (
    "Each of a post's tags is ranked against all its `negatives` at once, by a softmax; with one, that is "
    "BPR's pairwise loss. Common tags are sampled more often, and the loss corrects for that.",
    "Training is by AdaGrad on mini-batches, so that the number of threads does not change the result.",
    "The scores are a softmax over all tags.",
)


class FactorisationSettings(Settings):
    rank: Annotated[int, Among((32, 64, 128, 256))] = Field(
        64, ge=1, le=1024, description="How many dimensions an embedding has."
    )
    passes: Annotated[int, Between(5, 60, log=True)] = Field(
        15, ge=1, le=1000, description="How often training visits each post."
    )
    ridge: Annotated[float, Between(0.001, 0.3, log=True)] = Field(
        0.02, ge=0, le=100, description="The L2 penalty on the embeddings."
    )
    negatives: int = Field(48, ge=1, le=4096, description="How many wrong tags are sampled for each post.")


@dataclass(frozen=True)
class Factorisation(ExhaustiveMethod):
    """A method whose logit for a tag is `user . tag + item . tag + bias`, with an embedding for each."""

    Settings = FactorisationSettings
    needs = (any_field("user", "item"),)
    embeddings_per_tag: ClassVar[int]
    """This is 2 if a tag has one embedding for users and another for items, and otherwise 1."""
    learns_biases: ClassVar[bool]

    settings: FactorisationSettings
    users: Annotated[TagCounts, Stored("users")]
    items: Annotated[TagCounts, Stored("items")]
    """These two number the users and items. Their counts are kept only to explain a suggestion."""
    entity_embeddings: Annotated[Floats, Stored("owners")]
    """(n_users + n_items + 1, rank). The last row is zeros, for an unknown user or item."""
    tag_embeddings: Annotated[Floats, Stored("tags")]
    """(embeddings_per_tag, rank, n_tags)."""
    biases: Annotated[Floats, Stored("biases")]

    @classmethod
    def fit(cls, dataset: Dataset, settings: FactorisationSettings, runtime: Runtime) -> Self:
        users, items = TagCounts.fit(dataset, "user"), TagCounts.fit(dataset, "item")
        entity_ids = _find_entities(dataset, users, items)
        entity_counts, tag_counts = np.bincount(entity_ids[entity_ids >= 0]), dataset.tags.column_counts()
        random, rank, n_batches = runtime.random(), settings.rank, _count_batches(dataset.tags)
        model = BprParameters(
            entities=_initialise(entity_counts / n_batches, 1, rank, random),
            tags=_initialise(tag_counts / n_batches, cls.embeddings_per_tag, rank, random),
            biases=log_counts(tag_counts),
            bias_rate=_BIAS_RATE * cls.learns_biases,
        )
        _train(model, _prepare_data(dataset.tags, entity_ids, settings.negatives), settings, random, runtime)
        width = model.entities.n_blocks * LANES
        entities = np.pad(model.entities.table.reshape(-1, width)[:, :rank], ((0, 1), (0, 0)))
        tags = model.tags.table.reshape(len(tag_counts), cls.embeddings_per_tag, width)[:, :, :rank]
        return cls(settings, users, items, entities, tags.transpose(1, 2, 0).copy(), model.biases)

    def score_tables(self, queries: Dataset) -> ScoreTables:
        users, items = _find_entities(queries, self.users, self.items).T
        by_user = dense_matmul(self.entity_embeddings[users], self.tag_embeddings[0])
        by_item = dense_matmul(self.entity_embeddings[items], self.tag_embeddings[-1])
        return {"score": softmax(by_user + by_item + self.biases), "user": by_user, "item": by_item}

    def explain(self, query: Dataset, tags: Ids, runtime: Runtime) -> list[TagEvidence]:
        by_user = self.users.count_uses(query, "user", tags)
        by_item = self.items.count_uses(query, "item", tags)
        return [TagEvidence((), *uses) for uses in zip(by_user, by_item, strict=True)]

    @classmethod
    def footprint(cls, dataset: Dataset, settings: FactorisationSettings, runtime: Runtime) -> Footprint:
        n_entities = sum(len(set(dataset.posts.strings(field))) for field in ("user", "item"))
        n_vectors = n_entities + cls.embeddings_per_tag * dataset.tags.width
        return Footprint(10 * n_vectors * LANES * count_blocks(settings.rank), "lower the setting rank")


def _suits_auto(dataset: Dataset) -> bool:
    posts = dataset.posts
    return has_shared_items(posts) and any(posts.strings("user")) and dataset.tags.width <= _MAX_TAGS_IN_AUTO


class Pitf(Factorisation):
    """Pairwise interaction tensor factorisation (PITF; Rendle and Schmidt-Thieme, 2010).

    A tag has one embedding for users and another for items, and scores the sum of the two dot products. The
    paper trains them by Bayesian personalised ranking (BPR). The logarithm of a tag's count is a fixed bias.
    """

    name = "pitf"
    summary = "Adds how well a tag suits the user to how well it suits the item, each by learnt embeddings."
    card = Card(
        when_to_use="Choose it where many users tag the same items, and only their ids are known. It can "
        "suggest a tag that neither the user nor the item has had. It ignores text and time, and ranks a new "
        "item by the user alone; `auto` uses all of these and is more accurate.",
        paper="Rendle and Schmidt-Thieme, 2010: Pairwise interaction tensor factorization for personalized "
        "tag recommendation",
        departures=(
            "The term for the user with the item is dropped, since it is the same for every tag.",
            "The logarithm of a tag's count is added, so an unknown user and item get the commonest tags.",
            *_TRAINING_DEPARTURES,
        ),
    )
    role = Role(n_candidates=25, weight=0.4, settings={"passes": 5}, suits=_suits_auto)
    embeddings_per_tag = 2
    learns_biases = False


class FactorisationMachine(Factorisation):
    """A factorisation machine (Rendle, 2010) whose features are the user, the item and the tag.

    It sums a bias for each feature and a dot product for each pair of features. Only the terms that hold the
    tag can change a ranking, so only those are kept.
    """

    name = "fm"
    summary = "Embeds users, items and tags in one space, and scores a tag by its nearness to user and item."
    card = Card(
        when_to_use="Choose it to compare with published work, or for a smaller model than that of `pitf`. "
        "It reads the same ids, and is less accurate, because one embedding must tie a tag to both users "
        "and items.",
        paper="Rendle, 2010: Factorization machines",
        departures=(
            "Its features are the user, the item and the tag. Terms that cannot change the order of the tags "
            "are dropped. A tag's bias starts at the logarithm of its count.",
            *_TRAINING_DEPARTURES,
        ),
    )
    embeddings_per_tag = 1
    learns_biases = True


def _find_entities(dataset: Dataset, users: TagCounts, items: TagCounts) -> Ids:
    """Return the (n_posts, 2) rows of each post's user and item among the embeddings, or -1."""
    user_ids = users.index.find_all(dataset.posts.strings("user"))
    item_ids = items.index.find_all(dataset.posts.strings("item"))
    return np.column_stack([user_ids, np.where(item_ids < 0, -1, item_ids + len(users.index))])


def _count_batches(tags: Csr) -> int:
    return max(tags.height // _BATCH_SIZE, min(_MIN_BATCHES, tags.height), 1)


def _initialise(uses_per_batch: Array, n_each: int, rank: int, random: np.random.Generator) -> Embeddings:
    """Return small random embeddings. Unused ones, and the lanes beyond `rank`, start at 0 and stay there."""
    n_blocks, used = count_blocks(rank), uses_per_batch > 0
    table = zero_table(len(used) * n_each * n_blocks)
    values = table.reshape(len(used), n_each, n_blocks * LANES)[:, :, :rank]
    values[used] = _INITIAL_SCALE * random.standard_normal((np.count_nonzero(used), n_each, rank), np.float32)
    # A batch's gradients are all computed before any is applied, so a vector that has many would overshoot.
    # A larger start for AdaGrad's sum shortens its steps.
    return Embeddings(table, n_each * n_blocks, (1 + uses_per_batch**2).astype(np.float32))


def _prepare_data(tags: Csr, entity_ids: Ids, n_negatives: int) -> BprData:
    repeats = np.rint(_NOISE_SCALE * tags.column_counts() ** _NOISE_POWER).astype(np.int64)
    noise = np.arange(len(repeats), dtype=np.int32).repeat(repeats)
    corrections = -np.log(np.maximum(repeats, 1)).astype(np.float32)
    return BprData(entity_ids, tags, noise, corrections, n_negatives)


def _train(
    model: BprParameters,
    data: BprData,
    settings: FactorisationSettings,
    random: np.random.Generator,
    runtime: Runtime,
) -> None:
    n_positives = data.positives.lengths()
    tagged, n_batches = np.flatnonzero(n_positives), _count_batches(data.positives)
    with runtime.progress("Learning vectors", settings.passes) as advance:
        for epoch in range(settings.passes):
            rate = _LEARNING_RATE * (1 - epoch / settings.passes)
            for posts in np.array_split(random.permutation(tagged), n_batches):
                indptr = to_offsets(n_positives[posts] + data.n_negatives)
                batch = MiniBatch(
                    posts=posts,
                    seeds=random.integers(2**64, size=len(posts), dtype=np.uint64),
                    indptr=indptr,
                    tag_ids=np.empty(indptr[-1], np.int32),
                    errors=np.empty(indptr[-1], np.float32),
                    contexts=zero_table(len(posts) * model.tags.n_blocks),
                    gradients=zero_table(len(posts) * model.tags.n_blocks),
                )
                _train_batch(model, data, batch, rate, settings.ridge, runtime)
            advance(1)


def _train_batch(
    model: BprParameters, data: BprData, batch: MiniBatch, rate: float, ridge: float, runtime: Runtime
) -> None:
    chunks = runtime.chunks(len(batch.posts), 2 * _BATCH_SIZE, _MIN_POSTS_PER_JOB)
    n_jobs = len(chunks)
    runtime.map(lambda rows: compute_gradients(model, data, batch, rows.start, rows.stop), chunks)
    runtime.map(lambda job: apply_gradients(model, data, batch, rate, ridge, job, n_jobs), range(n_jobs))
