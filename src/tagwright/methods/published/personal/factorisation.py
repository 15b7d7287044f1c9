"""What `pitf` and `fm` share: vectors for users, items and tags, learnt by ranking a post's tags first."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Array, Floats, Ids, Stored, to_offsets
from tagwright.core.dataset import Dataset
from tagwright.core.runtime import Runtime
from tagwright.kernels.bpr import (
    Embeddings,
    MiniBatch,
    Parameters,
    TrainingData,
    apply_gradients,
    compute_gradients,
)
from tagwright.kernels.lanes import LANES, count_blocks, zero_table
from tagwright.kernels.linalg import dense_matmul, log_counts, softmax
from tagwright.kernels.sparse import Csr
from tagwright.methods import base
from tagwright.methods.aggregates import TagCounts
from tagwright.methods.base import Footprint
from tagwright.methods.exhaustive import ExhaustiveMethod, ScoreTables
from tagwright.methods.proposals import TagEvidence, all_pairs, pairs_to_table
from tagwright.methods.settings import Among, Between, Settings

_URN_POWER = 0.75
_URN_SCALE = 4
_START = 0.01
_RATE = 1.0
_BIAS_RATE = 0.1
_CAUTION = 1.0
_BATCH = 2048
_LEAST_BATCHES = 16
_POSTS_PER_JOB = 512

DEPARTURES = (
    "Each of a post's tags is ranked against all its `negatives` at once, by a softmax; with one, that is "
    "BPR's pairwise loss. Common tags are sampled more often, and the loss corrects for that.",
    "Training is by AdaGrad on mini-batches, so that threads share the work and leave the result the same.",
    "The scores are a softmax over all tags.",
)


class FactorSettings(Settings):
    rank: Annotated[int, Among((32, 64, 128, 256))] = Field(
        64, ge=1, le=1024, description="How many numbers stand for a user or an item."
    )
    passes: Annotated[int, Between(5, 60, log=True)] = Field(
        15, ge=1, le=1000, description="How often training visits each post."
    )
    ridge: Annotated[float, Between(0.001, 0.3, log=True)] = Field(
        0.02, ge=0, le=100, description="How strongly the vectors are drawn towards 0."
    )
    negatives: int = Field(48, ge=1, le=4096, description="How many wrong tags are sampled for each post.")


@dataclass(frozen=True)
class Factorisation(ExhaustiveMethod):
    Settings = FactorSettings
    needs = (base.any_field("user", "item"),)
    vectors_a_tag: ClassVar[int]
    """2 where a tag meets users with one vector and items with another."""
    learns_biases: ClassVar[bool]

    settings: FactorSettings
    users: Annotated[TagCounts, Stored("users")]
    items: Annotated[TagCounts, Stored("items")]
    """The counts are kept only to explain a suggestion."""
    owners: Annotated[Floats, Stored("owners")]
    """(users, then items, then a row of zeros for any other; rank)"""
    tags: Annotated[Floats, Stored("tags")]
    """(vectors a tag, rank, tags)"""
    biases: Annotated[Floats, Stored("biases")]

    @classmethod
    def footprint(cls, dataset: Dataset, settings: FactorSettings, runtime: Runtime) -> Footprint:
        owners = sum(len(set(dataset.posts.strings(field))) for field in ("user", "item"))
        vectors = owners + cls.vectors_a_tag * dataset.tags.width
        return Footprint(10 * vectors * LANES * count_blocks(settings.rank), "lower the setting rank")

    @classmethod
    def fit(cls, dataset: Dataset, settings: FactorSettings, runtime: Runtime) -> Self:
        users, items = TagCounts.of(dataset, "user"), TagCounts.of(dataset, "item")
        owners = _owners_of(dataset, users, items)
        uses, random, rank = dataset.tags.column_counts(), runtime.random(), settings.rank
        batches = _batches_for(dataset.tags)
        factors = Parameters(
            _random_vectors(np.bincount(owners[owners >= 0]) / batches, 1, rank, random),
            _random_vectors(uses / batches, cls.vectors_a_tag, rank, random),
            log_counts(uses),
            _BIAS_RATE * cls.learns_biases,
        )
        _train(factors, _lesson(dataset, owners, settings.negatives), settings, random, runtime)
        width = factors.entities.n_blocks * LANES
        of_tags = factors.tags.table.reshape(len(uses), cls.vectors_a_tag, width)[:, :, :rank]
        of_owners = np.pad(factors.entities.table.reshape(-1, width)[:, :rank], ((0, 1), (0, 0)))
        return cls(settings, users, items, of_owners, of_tags.transpose(1, 2, 0).copy(), factors.biases)

    def score_tables(self, queries: Dataset) -> ScoreTables:
        users, items = _owners_of(queries, self.users, self.items).T
        of_user = dense_matmul(self.owners[users], self.tags[0])
        of_item = dense_matmul(self.owners[items], self.tags[-1])
        return {"score": softmax(of_user + of_item + self.biases), "user": of_user, "item": of_item}

    def explain(self, query: Dataset, tags: Ids, runtime: Runtime) -> list[TagEvidence]:
        def uses(tally: TagCounts, field: str) -> list[int]:
            counts = tally.uses(tally.index.find_all(query.posts.strings(field)), all_pairs(1, tags))[0]
            return list(map(int, pairs_to_table(counts, 1, tags)[0]))

        both = zip(uses(self.users, "user"), uses(self.items, "item"), strict=True)
        return [TagEvidence((), *of_tag) for of_tag in both]


def _owners_of(dataset: Dataset, users: TagCounts, items: TagCounts) -> Ids:
    """(posts, 2): the numbers of the user's and the item's vectors, or -1."""
    of_user = users.index.find_all(dataset.posts.strings("user"))
    of_item = items.index.find_all(dataset.posts.strings("item"))
    return np.column_stack([of_user, np.where(of_item < 0, -1, of_item + len(users.index))])


def _batches_for(tags: Csr) -> int:
    return max(tags.height // _BATCH, min(_LEAST_BATCHES, tags.height), 1)


def _random_vectors(uses_a_batch: Array, each: int, rank: int, random: np.random.Generator) -> Embeddings:
    """Those that are never used, and the lanes beyond `rank`, start at 0 and so stay there."""
    blocks, used = count_blocks(rank), uses_a_batch > 0
    table = zero_table(len(used) * each * blocks)
    values = table.reshape(len(used), each, blocks * LANES)[:, :, :rank]
    values[used] = _START * random.standard_normal((np.count_nonzero(used), each, rank), np.float32)
    # A batch's steps are all found before any is taken, so a vector that takes many would overshoot.
    return Embeddings(table, each * blocks, (1 + _CAUTION * uses_a_batch**2).astype(np.float32))


def _lesson(dataset: Dataset, owners: Ids, negatives: int) -> TrainingData:
    copies = np.rint(_URN_SCALE * dataset.tags.column_counts() ** _URN_POWER).astype(np.int64)
    urn = np.arange(len(copies), dtype=np.int32).repeat(copies)
    surprises = -np.log(np.maximum(copies, 1)).astype(np.float32)
    return TrainingData(owners, dataset.tags, urn, surprises, negatives)


def _train(
    factors: Parameters,
    lesson: TrainingData,
    settings: FactorSettings,
    random: np.random.Generator,
    runtime: Runtime,
) -> None:
    lengths = lesson.positives.lengths()
    rows, batches = np.flatnonzero(lengths), _batches_for(lesson.positives)
    with runtime.progress("Learning vectors", settings.passes) as advance:
        for done in range(settings.passes):
            rate = _RATE * (1 - done / settings.passes)
            for some in np.array_split(random.permutation(rows), batches):
                starts = to_offsets(lengths[some] + lesson.n_negatives)
                batch = MiniBatch(
                    some,
                    random.integers(2**64, size=len(some), dtype=np.uint64),
                    starts,
                    np.empty(starts[-1], np.int32),
                    np.empty(starts[-1], np.float32),
                    *(zero_table(len(some) * factors.tags.n_blocks) for _ in range(2)),
                )
                _step(factors, lesson, batch, rate, settings.ridge, runtime)
            advance(1)


def _step(
    factors: Parameters, lesson: TrainingData, batch: MiniBatch, rate: float, ridge: float, runtime: Runtime
) -> None:
    runs = runtime.chunks(len(batch.posts), 2 * _BATCH, _POSTS_PER_JOB)
    runtime.map(lambda run: compute_gradients(factors, lesson, batch, run.start, run.stop), runs)
    runtime.map(
        lambda job: apply_gradients(factors, lesson, batch, rate, ridge, job, len(runs)), range(len(runs))
    )
