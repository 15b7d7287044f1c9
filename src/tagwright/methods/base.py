"""The `Method` protocol, and everything that a method declares about itself.

A method is a frozen dataclass whose fields are its fitted state. It implements `fit` and `rank`, and its
class attributes tell the rest of tagwright what it reads, what it needs and how `auto` should use it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from tagwright.arrays import Array, Arrays, Floats, Hashes, Ids, from_arrays, to_arrays
from tagwright.core.calibration import HeldOut
from tagwright.core.dataset import Dataset
from tagwright.core.posts import VECTOR
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.features.encoders.view import DenseFeatures
from tagwright.features.media.base import (
    DEFAULT_IMAGE_TEXT_ENCODER,
    SOUND,
    TAG_VECTORS,
    VIEW_FIELDS,
    VISION_VIEWS,
    MediaFeatures,
    TagVectors,
)
from tagwright.kernels.top_k import Pairs, top_k_columns
from tagwright.methods.proposals import (
    Features,
    Proposal,
    TagEvidence,
    UserHistory,
    all_pairs,
    lookup_scores,
    map_batches,
    pairs_to_table,
    rank_features,
    split_tables,
)
from tagwright.methods.settings import Settings

ScoreTables = dict[str, Floats]
"""Named (n_queries, n_tags) arrays: "score", in [0, 1], and any further features for `auto`'s ranker."""

_MAX_TABLE_CELLS = 1 << 22
_MAX_SMALL_POSTS = 10_000


class Card(NamedTuple):
    """A method's entry in the reference, written in Markdown without links."""

    when_to_use: str
    paper: str = ""
    """Authors, year and title. It is empty for a method that follows no paper."""
    departures: tuple[str, ...] = ()
    """Sentences on where the method differs from the paper, or fills a gap in it."""


class Need(NamedTuple):
    """Something that a method must find in its training data. The usual ones end this module."""

    description: str
    """The words that follow "needs" in an error message."""
    is_met: Callable[[Dataset], bool]
    remedy: str


class Footprint(NamedTuple):
    """An estimate of the memory that training takes, on top of the dataset."""

    bytes: float
    remedy: str
    """Which settings to lower, or which method to use instead."""


class Role(NamedTuple):
    """How `auto` uses a method as one of its sources."""

    n_candidates: int = 25
    """How many of the method's best tags become candidates. With 0, `propose` gets a `k` of 0."""
    weight: float = 0.4
    """The weight of its score in the blend from which the ranker starts."""
    settings: Mapping[str, Any] = {}
    """The settings that differ from those that suit the method alone."""
    suits: Callable[[Dataset], bool] = lambda dataset: True
    """Whether it repays its cost on a dataset. A source that the user includes by name is used anyway."""
    single_threaded: bool = False
    """Whether it trains on one thread, and so should be fitted while the other sources are."""
    tuned: bool = False
    """Whether tuning `auto` also searches this method's settings."""
    calibrated: bool = False
    """Whether its score is roughly a probability, however few posts it has learnt from.

    The ranker then starts from that score, for a query to which the method gives any score above 0.
    """


@dataclass(frozen=True)
class Method(ABC):
    """A fitted, immutable model that ranks tags for posts.

    Give each field of a subclass a `Stored` name, and the model file can hold it with no further code.
    """

    name: ClassVar[str]
    summary: ClassVar[str]
    card: ClassVar[Card]
    Settings: ClassVar[type[Settings]] = Settings
    role: ClassVar[Role] = Role()

    views: ClassVar[tuple[str, ...]] = ()
    """The views that it reads from a dataset."""
    needs: ClassVar[tuple[Need, ...]] = ()
    """Data that lacks one of these is refused. `fit` must still cope without, because a fold may lack it."""
    needs_posts: ClassVar[bool] = True
    """False if it can suggest from a vocabulary alone."""
    extra: ClassVar[str] = ""
    """The optional extra of the package that it needs for training."""

    reads_known_tags: ClassVar[bool] = False
    """True if its ranking or its scores change with `queries.known`.

    A method without this may still offer `auto` extra features that exist only when tags are known.
    """
    needs_known_tags: ClassVar[bool] = False
    """True if known tags are all that it reads, so that without them it can only suggest common tags."""

    counts_features: ClassVar[bool] = False
    """True if it asks which features a post has. An encoder's are then useless, as every post has all."""
    supports_cluster: ClassVar[bool] = False
    """True if part of its training can run on a cluster."""
    takes_remote_matrix: ClassVar[bool] = False
    """True if it reads only "tfidf", which may be a `RemoteMatrix` that a cluster's workers have made."""
    validates_itself: ClassVar[bool] = False
    """True if it measures its accuracy on held-out posts. `fit` then gets `Dataset.raw_tags` too."""
    denoise_threshold: ClassVar[float] = 0.08
    """`denoise` drops tags that are likelier than this to be wrong.

    It is low because a right tag that its post hardly supports teaches little.
    """

    settings: Any

    @classmethod
    @abstractmethod
    def fit(cls, dataset: Dataset, settings: Any, runtime: Runtime) -> Self:
        """Learn from tagged posts.

        Args:
            dataset: The training posts, with their tags and the views that the method declares.
            settings: An instance of the method's `Settings`.
            runtime: The source of threads, random numbers and progress.
        """

    @abstractmethod
    def rank(self, queries: Dataset, k: int, runtime: Runtime) -> Ranking:
        """Return the best `k` tags for each query.

        Args:
            queries: The posts to rank tags for. Their `tags` are empty.
            k: How many tags to return. It may exceed the size of the vocabulary.
            runtime: The source of threads.

        Returns:
            A (queries, k) ranking with scores in [0, 1]. Each row depends on its own query alone.
        """

    def score(self, queries: Dataset, tags: Ids, runtime: Runtime) -> Floats:
        """Return the (queries, tags) scores of some distinct tags, wherever they would rank.

        The default ranks the whole vocabulary, so override it if there is a faster way.
        """
        return lookup_scores(self.rank(queries, len(queries.vocabulary), runtime), tags)

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        """Return the best `k` tags for a batch of queries, and features for `auto`'s ranker.

        The default features are a tag's score and rank. Subclass `Proposer` to offer more.
        """
        return Proposal.from_ranking(self.rank(queries, k, runtime))

    def explain(self, query: Dataset, tags: Ids, runtime: Runtime) -> list[TagEvidence]:
        """Return the training posts behind each of the given tags, for a single query."""
        return [TagEvidence()] * len(tags)

    def embed(self, queries: Dataset) -> dict[str, Floats]:
        """Return any (queries, dimensions) vectors, by kind, by which feedback can find similar posts."""
        return {}

    def user_history(self) -> UserHistory | None:
        """Return a function that counts each user's training posts, if the method has counted them."""
        return None

    def erase_posts(self, users: Hashes) -> Self:
        """Return the method without the posts of the users with these hashes, if it keeps training posts."""
        return self

    def erase_tags(self, tag_ids: Ids) -> Self:
        """Return the method without the names of these tags, if it keeps any as text."""
        return self

    def held_out(self) -> HeldOut | None:
        """Return its results on held-out training posts, if it `validates_itself`."""
        return None

    def is_calibrated(self) -> bool:
        """Return whether its scores are meant as probabilities, even if no posts were held out to check."""
        return False

    @classmethod
    def prepare(cls, dataset: Dataset, runtime: Runtime) -> Dataset:
        """Add any view that `fit` would compute from the posts alone. `auto` shares it between its folds."""
        return dataset

    @classmethod
    def views_for(cls, settings: Any) -> tuple[str, ...]:
        """Return the views that it reads. Override this if they depend on the settings."""
        return cls.views

    @classmethod
    def needs_for(cls, settings: Any) -> tuple[Need, ...]:
        """Return what it needs. Override this if that depends on the settings."""
        return cls.needs

    @classmethod
    def unmet_need(cls, dataset: Dataset, settings: Any) -> Need | None:
        """Return the first of its needs that the dataset does not meet."""
        return next((need for need in cls.needs_for(settings) if not need.is_met(dataset)), None)

    @classmethod
    def footprint(cls, dataset: Dataset, settings: Any, runtime: Runtime) -> Footprint | None:
        """Estimate the memory for training, or return `None` if a few copies of the dataset suffice."""
        return None

    def state(self) -> dict[str, Array]:
        """Return the fitted state as named arrays, for the model file."""
        return to_arrays(self, omit=("settings",))

    @classmethod
    def restore(cls, settings: Any, state: Arrays) -> Self:
        """Rebuild the method from the arrays that `state` returned, without copying them."""
        return from_arrays(cls, state, settings=settings)


@dataclass(frozen=True)
class Proposer(Method):
    """A method that implements `propose`, and gets `rank` and `score` from it.

    This suits a method whose ranking and features come out of the same work.
    """

    @abstractmethod
    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        """Return the best `k` tags and the features for one batch of queries, working on one thread."""

    def rank(self, queries: Dataset, k: int, runtime: Runtime) -> Ranking:
        def rank_batch(batch: Dataset, runtime: Runtime) -> Ranking:
            return self.propose(batch, k, runtime).ranking

        return Ranking.stack(map_batches(rank_batch, queries, runtime))

    def score(self, queries: Dataset, tags: Ids, runtime: Runtime) -> Floats:
        def score_batch(batch: Dataset, runtime: Runtime) -> Floats:
            features = self.propose(batch, max(len(tags), 1), runtime).features(all_pairs(len(batch), tags))
            return pairs_to_table(split_tables(features)["score"].clip(0, 1), len(batch), tags)

        return np.concatenate(map_batches(score_batch, queries, runtime))


@dataclass(frozen=True)
class ExhaustiveMethod(Proposer):
    """A method that implements `score_tables`, which is given few enough queries to bound the memory."""

    @abstractmethod
    def score_tables(self, queries: Dataset) -> ScoreTables:
        """Score every tag for each query. A row depends on its query alone, and a 0 is not ranked."""

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        rankings, cached = [], []
        for rows, tables in self._score_chunks(queries):
            rankings.append(Ranking.from_top_k(top_k_columns(tables["score"], k)))
            if len(rows) == len(queries):  # Several chunks would not fit in memory, and are scored again.
                cached.append((rows, tables))
        ranking = Ranking.stack(rankings)

        def features(pairs: Pairs) -> Features:
            chunks = cached or self._score_chunks(queries)
            parts = [_read_pairs(tables, rows, pairs) for rows, tables in chunks]
            values = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
            return rank_features(ranking, pairs) | values | {"score": np.minimum(values["score"], 1)}

        return Proposal(ranking, features)

    def score(self, queries: Dataset, tags: Ids, runtime: Runtime) -> Floats:
        def score_batch(batch: Dataset, _: Runtime) -> Floats:
            return np.concatenate([tables["score"][:, tags] for _, tables in self._score_chunks(batch)])

        scores: Floats = np.minimum(np.concatenate(map_batches(score_batch, queries, runtime)), 1)
        return scores

    def _score_chunks(self, queries: Dataset) -> Iterator[tuple[range, ScoreTables]]:
        step = max(_MAX_TABLE_CELLS // len(queries.vocabulary), 1)
        for start in range(0, max(len(queries), 1), step):
            rows = range(start, min(start + step, len(queries)))
            yield rows, self.score_tables(queries.slice(rows))


def _read_pairs(tables: ScoreTables, rows: range, pairs: Pairs) -> Features:
    """Read the tables of the queries in `rows`, at those queries' pairs."""
    own = slice(pairs.indptr[rows.start], pairs.indptr[rows.stop])
    return {name: table[pairs.rows[own] - rows.start, pairs.columns[own]] for name, table in tables.items()}


def is_small(dataset: Dataset) -> bool:
    """Return whether the tagged posts are few enough for `auto` to gain from its pretrained prior."""
    return int(np.count_nonzero(dataset.tags.lengths())) <= _MAX_SMALL_POSTS


def any_field(*fields: str) -> Need:
    """Return the need for some post to have one of these fields."""
    return Need(
        " or ".join(fields),
        lambda dataset: any(any(dataset.posts.strings(field)) for field in fields),
        f"if a column holds it, name it with --column {fields[0]}=NAME",
    )


def any_media(description: str, *views: str) -> Need:
    """Return the need for some post to have a file for one of these views."""
    return Need(
        description,
        lambda dataset: any(dataset.views[name].present.any() for name in views if name in dataset.views),
        f"give a folder, or name the column of paths with --column {VIEW_FIELDS[views[0]][0]}=NAME",
    )


def _has_content(view: Any) -> bool:
    if isinstance(view, MediaFeatures | TagVectors):
        return False
    return bool(view.posts.any() if isinstance(view, DenseFeatures) else view.indptr[-1])


CONTENT = Need(
    "text or ready features",
    lambda dataset: any(map(_has_content, dataset.views.values())),
    "if a column holds the text, name it with --column text=NAME",
)
TEXT = Need(
    "text",
    lambda dataset: dataset.posts.has_text(),
    "if a column holds it, name it with --column text=NAME",
)
TAG_NAMES = Need(
    "text, and tags with names",
    lambda dataset: not len(dataset) or dataset.posts.has_text(),
    "ready features have no words to match, so give posts with a title or a text",
)
SEVERAL_TAGS = Need(
    "posts with several tags",
    lambda dataset: bool((dataset.tags.lengths() > 1).any()),
    "if one cell holds several, name their separator with --tag-separator",
)
ENCODER = Need(
    "an encoder",
    lambda dataset: "dense" in dataset.views,
    "give --encoder auto, or name one",
)
HIERARCHY = Need(
    "a hierarchy of tags",
    lambda dataset: bool(len(dataset.vocabulary.parents.indices)),
    "give a --vocabulary in which tags have parents",
)
PICTURES = any_media("pictures or video", *VISION_VIEWS)
IMAGE_TEXT = Need(
    "pictures or a vocabulary, and an image-text model",
    lambda dataset: TAG_VECTORS in dataset.views,
    f"give a folder or a --vocabulary, and as vision_encoder a model such as {DEFAULT_IMAGE_TEXT_ENCODER}",
)
AUDIO = any_media("sound", SOUND)
VECTORS = Need(
    "posts with vectors",
    lambda dataset: VECTOR in dataset.views and bool(dataset.views[VECTOR].present.any()),
    "if a column holds them, name it with --column vector=NAME",
)
