"""The fitted sources, and how they are heard on a batch of queries."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np

from tagwright.arrays import (
    Array,
    Arrays,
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
from tagwright.kernels.top_k import Pairs
from tagwright.methods.auto.hearing import Hearing
from tagwright.methods.auto.roles import Role
from tagwright.methods.auto.settings import AutoSettings
from tagwright.methods.base import Method
from tagwright.methods.proposals import Features
from tagwright.methods.registry import find_method
from tagwright.methods.settings import Settings
from tagwright.methods.sources.co_occurrence import CoOccurrence

_DEPTH = 100


@dataclass(frozen=True)
class Member:
    """A source with its role, which is stored so that new defaults leave old models as they were."""

    method: Annotated[Method, Stored("method")]
    order: Annotated[int, Stored("order")]
    proposes: Annotated[int, Stored("proposes")]
    depth: Annotated[int, Stored("depth")]
    """How many tags it is asked to rank."""
    weight: Annotated[float, Stored("weight")]


@dataclass(frozen=True)
class Panel:
    members: Annotated[tuple[Member, ...], Stored("members")]

    @classmethod
    def fit(
        cls, roles: Mapping[str, Role], settings: AutoSettings, dataset: Dataset, runtime: Runtime
    ) -> Self:
        members = []
        for order, (name, role) in enumerate(roles.items()):
            method = find_method(name).fit(dataset, settings.source_settings(name), runtime)
            members.append(Member(method, order, role.proposes, _DEPTH, role.weight))
        return cls(tuple(members))

    def hear(
        self, queries: Dataset, runtime: Runtime, *, also: Ids | None = None, eligible: Mask | None = None
    ) -> Hearing:
        """On the tags that are proposed and `eligible`, and on those in `also`: a row for all or for each."""
        advice = [(each, each.method.propose(queries, each.depth, runtime)) for each in self.members]
        tags = np.concatenate([said.ranking.tags[:, : each.proposes] for each, said in advice], axis=1)
        if eligible is not None:
            tags[~eligible[tags]] = PADDING
        if also is None:
            pairs, proposed = Pairs.distinct(tags), None
        else:
            asked = np.broadcast_to(also, (len(queries), also.shape[-1]))
            pairs = Pairs.distinct(np.concatenate([tags, asked], axis=1))
            proposed = pairs.positions_in(tags) >= 0

        evidence, doubt = _of_queries(queries, pairs), np.ones(len(pairs.rows), np.float32)
        for each, said in advice:
            found, name = said.features(pairs), each.method.name
            evidence |= {f"{name}: {key}": column for key, column in found.items()}
            doubt *= 1 - each.weight * found["score"]
        table = np.array(list(evidence.values()), np.float32)
        return Hearing(pairs, proposed, 1 - doubt, list(evidence), table, queries.known, self._company())

    def settings(self) -> dict[str, dict[str, Any]]:
        methods, shared = (each.method for each in self.members), set(Settings.model_fields)
        return {each.name: each.settings.model_dump(mode="json", exclude=shared) for each in methods}

    def state(self) -> dict[str, Array]:
        arrays: dict[str, Array] = {}
        for each in self.members:
            own = to_arrays(each, omit=("method",)) | add_prefix("method", each.method.state())
            arrays |= add_prefix(each.method.name, own)
        return arrays

    @classmethod
    def restore(cls, settings: AutoSettings, state: Arrays) -> Self:
        members = []
        for name in settings.sources:
            own = strip_prefix(name, state)
            method = find_method(name).restore(settings.source_settings(name), strip_prefix("method", own))
            members.append(from_arrays(Member, own, method=method))
        return cls(tuple(sorted(members, key=lambda each: each.order)))

    def _company(self) -> CoOccurrence | None:
        return next((each.method for each in self.members if isinstance(each.method, CoOccurrence)), None)


def _of_queries(queries: Dataset, pairs: Pairs) -> Features:
    title, text = (
        np.fromiter(map(len, queries.posts.strings(field)), np.int64) for field in ("title", "text")
    )
    terms = queries.views["tfidf"].lengths()
    found = {
        "title characters": title,
        "text characters": text,
        "terms": terms,
        "terms a character": terms / (title + text + 1),
        "known tags": queries.known.lengths(),
    }
    return {f"query: {name}": column[pairs.rows] for name, column in found.items()}
