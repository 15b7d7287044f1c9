"""The first step of `auto`: the fitted sources, and retrieving their candidates and features."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Annotated, Any, Self

import numpy as np

from tagwright.arrays import (
    Array,
    Arrays,
    Floats,
    Ids,
    Mask,
    Stored,
    add_prefix,
    from_arrays,
    strip_prefix,
    to_arrays,
)
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import PADDING
from tagwright.core.runtime import Runtime
from tagwright.kernels.listwise import noisy_or
from tagwright.kernels.sparse import Csr
from tagwright.kernels.top_k import Pairs
from tagwright.methods.auto.prior import COLLECTION_COLUMNS, Prior, weigh_beside_prior
from tagwright.methods.auto.ranker import QUERY_COLUMNS, Candidates, Columns, locate_columns, stack_features
from tagwright.methods.auto.settings import AutoSettings, Quota, choose_quotas
from tagwright.methods.auto.short_queries import ShortQueries
from tagwright.methods.base import Method
from tagwright.methods.proposals import Features, Proposal, split_tables
from tagwright.methods.registry import find_method
from tagwright.methods.settings import Settings
from tagwright.methods.sources.popularity import CoOccurrence

_QUERY_FEATURES = (
    "title characters",
    "text characters",
    "terms",
    "terms a character",
    "known tags",
    "has text",
)

# In a model file, a source's arrays are named "panel.NAME.*", and its method's "panel.NAME.method.*".
# These strings are part of the format.
_SOURCES_PREFIX = "panel"
_METHOD_PREFIX = "method"
_PRIOR_PREFIX = "prior"


@dataclass(frozen=True)
class Source:
    """A fitted method and its role. The role is stored, so that new defaults leave old models unchanged."""

    method: Annotated[Method, Stored(_METHOD_PREFIX)]
    order: Annotated[int, Stored("order")]
    n_candidates: Annotated[int, Stored("proposes")]
    depth: Annotated[int, Stored("depth")]
    """How many tags it ranks. Those beyond `n_candidates` give features to other sources' candidates."""
    weight: Annotated[float, Stored("weight")]
    separates_known_tags: Annotated[bool | None, Stored("separates_known_tags")]
    """True if the method reads both the post and its known tags, whose effect must be kept apart.

    Otherwise it is `None`, which is not stored, so model files that lack this field need no migration.
    """
    weight_in_prior: Annotated[float | None, Stored("weight_in_prior")] = None
    """The weight with which its score joins the prior, if that was trained without evidence of its kind."""


@dataclass(frozen=True)
class Sources:
    """All the fitted sources of a model, in order of priority."""

    items: Annotated[tuple[Source, ...], Stored("members")]
    prior: Annotated[Prior | None, Stored(_PRIOR_PREFIX)] = None
    """`None` if the posts are so many that a ranker does as well without, and is then faster."""
    short_queries: Annotated[ShortQueries | None, Stored("short_queries")] = None
    """`None` if the ranker needs no help with them, or if `co-occurrence` is not among the sources."""

    def __iter__(self) -> Iterator[Source]:
        return iter(self.items)

    @classmethod
    def fit(
        cls,
        names: Sequence[str],
        settings: AutoSettings,
        dataset: Dataset,
        runtime: Runtime,
        use_prior: bool,
        quotas: Mapping[str, Quota] | None = None,
    ) -> Self:
        """Fit the named methods. By default, each has the quota of its role."""
        prior = Prior.fit(dataset, has_text="word-match" in names) if use_prior else None
        sources, weights_in_prior = [], weigh_beside_prior(names, bool(prior and prior.ranker))
        methods = _fit_methods(names, settings, dataset, runtime)
        quotas = quotas or choose_quotas(names)
        for order, name in enumerate(names):
            method = methods[name]
            separates = True if method.reads_known_tags and not method.needs_known_tags else None
            role, in_prior = method.role, weights_in_prior.get(name)
            depth, n_candidates = quotas[name]
            sources.append(Source(method, order, n_candidates, depth, role.weight, separates, in_prior))
        return cls(tuple(sources), prior, ShortQueries.fit(dataset) if CoOccurrence.name in names else None)

    def retrieve(
        self,
        queries: Dataset,
        runtime: Runtime,
        *,
        extra_tags: Ids | None = None,
        eligible: Mask | None = None,
    ) -> Candidates:
        """Collect every source's candidates and features for a batch.

        Args:
            queries: At most `BATCH_SIZE` posts.
            runtime: The source of threads.
            extra_tags: Tags to include even if no source proposes them: (n,) for all queries, or
                (queries, n) padded with -1.
            eligible: (vocabulary,): which tags the sources may propose. By default, all.

        Returns:
            The union of the sources' best tags for each query, with every source's features for each.
        """
        proposals = [
            _propose_separately(source, queries, runtime)
            if source.separates_known_tags and len(queries.known.indices)
            else source.method.propose(queries, source.depth, runtime)
            for source in self.items
        ]
        by_source = list(zip(self.items, proposals, strict=True))

        shortlists = [
            proposal.ranking.tags[:, : source.n_candidates] for source, proposal in by_source if source.depth
        ]
        tags = np.concatenate(shortlists, axis=1)
        if eligible is not None:
            tags[~eligible[tags]] = PADDING
        if extra_tags is None:
            pairs, proposed = Pairs.distinct(tags), None
        else:
            extra_tags = np.broadcast_to(extra_tags, (len(queries), extra_tags.shape[-1]))
            pairs = Pairs.distinct(np.concatenate([tags, extra_tags], axis=1))
            proposed = pairs.positions_in(tags) >= 0

        groups = {QUERY_COLUMNS: _describe_queries(queries, pairs)}
        if self.prior:
            groups[COLLECTION_COLUMNS] = self.prior.describe(pairs.columns)
        groups |= {source.method.name: proposal.features(pairs) for source, proposal in by_source}
        columns, table = stack_features(groups)
        score_columns, weights = self._blend
        candidates = Candidates(
            pairs=pairs,
            proposed=proposed,
            blend=noisy_or(table, locate_columns(columns, score_columns)[0], weights),
            columns=columns,
            features=table,
            known_tag_groups=self._known_tag_groups,
            known=queries.known,
            affinities=[proposal.affinity for proposal in proposals if proposal.affinity],
        )

        beside_prior: list[Array] = [
            source.weight_in_prior * split_tables(groups[source.method.name])["score"]
            for source in self.items
            if source.weight_in_prior
        ]
        if self.prior and self.prior.ranker:
            beside_prior.append(self.prior.ranker.predict(candidates))
        if beside_prior:
            candidates = replace(candidates, prior=reduce(_combine_chances, beside_prior))
        # These come last, since the prior's own ranker would apply them too.
        short = self.short_queries
        min_scores = short.find_min_scores(self._co_occurrence, queries, pairs) if short else None
        return candidates if min_scores is None else replace(candidates, min_scores=min_scores)

    def dump_settings(self) -> dict[str, dict[str, Any]]:
        """Return each source's own settings by its name, without those that all methods share."""
        methods, shared = (source.method for source in self), set(Settings.model_fields)
        return {method.name: method.settings.model_dump(mode="json", exclude=shared) for method in methods}

    def state(self) -> dict[str, Array]:
        """Return every source as named arrays, for the model file."""
        arrays = to_arrays(self, omit=("items",))
        for source in self:
            own = to_arrays(source, omit=("method",)) | add_prefix(_METHOD_PREFIX, source.method.state())
            arrays |= add_prefix(f"{_SOURCES_PREFIX}.{source.method.name}", own)
        return arrays

    @classmethod
    def restore(cls, settings: AutoSettings, state: Arrays) -> Self:
        """Rebuild the sources that `settings.sources` names from the arrays that `state` returned."""
        sources = []
        for name in settings.sources:
            own = strip_prefix(f"{_SOURCES_PREFIX}.{name}", state)
            method = find_method(name).restore(
                settings.source_settings(name), strip_prefix(_METHOD_PREFIX, own)
            )
            sources.append(from_arrays(Source, own, method=method))
        return from_arrays(cls, state, items=tuple(sorted(sources, key=lambda source: source.order)))

    @cached_property
    def _co_occurrence(self) -> CoOccurrence:
        return next(source.method for source in self if isinstance(source.method, CoOccurrence))

    @cached_property
    def _blend(self) -> tuple[Columns, Floats]:
        """The column of each source's score, and its weight."""
        columns = tuple(f"{source.method.name}: score" for source in self)
        return columns, np.array([source.weight for source in self], np.float32)

    @cached_property
    def _known_tag_groups(self) -> list[str]:
        return [source.method.name for source in self if source.method.needs_known_tags]


def without_known_tags(dataset: Dataset) -> Dataset:
    """Return the posts as they would be with no tag known."""
    return replace(dataset, known=Csr.empty(len(dataset), dataset.known.width))


def _fit_methods(
    names: Sequence[str], settings: AutoSettings, dataset: Dataset, runtime: Runtime
) -> dict[str, Method]:
    """Fit the methods one after another, to save memory. Those that use one thread run beside the others."""

    def fit(queue: Sequence[str], runtime: Runtime) -> dict[str, Method]:
        return {
            name: find_method(name).fit(dataset, settings.source_settings(name), runtime) for name in queue
        }

    beside = [name for name in names if find_method(name).role.single_threaded]
    if runtime.threads == 1 or not beside:
        return fit(names, runtime)
    with runtime.in_background(partial(fit, beside)) as background:
        # The trees come last, since they make the best use of a thread that has become free.
        others = [name for name in reversed(names) if name not in beside]
        return fit(others, replace(runtime, background=background)) | background.result()


def _combine_chances(first: Array, second: Array) -> Array:
    return np.asarray(first + second - first * second, np.float32)


def _propose_separately(source: Source, queries: Dataset, runtime: Runtime) -> Proposal:
    """Ask a source twice, so that known tags add features but change none of its usual ones.

    The ranker's early stages learn without known tags, so the features that they read must not move when some
    are known. The added features are absent from what those stages learn from, and only the last reads them.
    """
    by_post = source.method.propose(without_known_tags(queries), source.depth, runtime)
    with_known = source.method.propose(queries, source.depth, runtime)

    def features(pairs: Pairs) -> Features:
        added = split_tables(with_known.features(pairs))
        return by_post.features(pairs) | {f"{name} with known tags": values for name, values in added.items()}

    return by_post._replace(features=features)


def _describe_queries(queries: Dataset, pairs: Pairs) -> Features:
    """Return the features that tell the ranker how much each query offers to go by."""
    lengths = (map(len, queries.posts.strings(field)) for field in ("title", "text"))
    counts = (rows.lengths().tolist() for rows in (queries.views["tfidf"], queries.known))
    by_query = [
        (title, text, n_terms, n_terms / (title + text + 1), n_known, title + text > 0)
        for title, text, n_terms, n_known in zip(*lengths, *counts, strict=True)
    ]
    table = np.array(by_query, np.float32).reshape(-1, len(_QUERY_FEATURES))
    return {_QUERY_FEATURES: table.take(pairs.rows, axis=0).T}
