"""The default method: other methods propose tags, and a ranker weighs their evidence."""

from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain
from typing import Annotated, Self

import numpy as np

from tagwright.arrays import (
    Array,
    Arrays,
    Floats,
    Ids,
    Stored,
    add_prefix,
    from_arrays,
    strip_prefix,
    to_arrays,
)
from tagwright.core.calibration import HeldOut
from tagwright.core.dataset import Dataset
from tagwright.core.metrics import inverse_propensities
from tagwright.core.ranking import PADDING, Ranking
from tagwright.core.runtime import Runtime
from tagwright.methods.auto.casting import checked_roles, roles_for
from tagwright.methods.auto.panel import Panel
from tagwright.methods.auto.ranker import Ranker
from tagwright.methods.auto.settings import AutoSettings
from tagwright.methods.base import Card, Footprint, Method
from tagwright.methods.proposals import TagEvidence, map_batches, pairs_to_table
from tagwright.methods.registry import find_method


@dataclass(frozen=True)
class Auto(Method):
    name = "auto"
    summary = "Weighs words, media, tag names, known tags and habits. Scores are probabilities."
    card = Card(
        "Choose it unless training time or model size matters more than accuracy. It consults other "
        "methods, and a ranker turns their evidence into probabilities; [its own page](auto.md) says how.",
    )
    Settings = AutoSettings
    views = ("tfidf", "dense", "picture", "frames", "sound")
    supports_cluster = True
    needs_posts = False
    validates_itself = True
    denoise_threshold = (
        0.5  # Its ranker shrugs off most noise, and learns from the tags that are hard to see.
    )

    settings: AutoSettings
    panel: Annotated[Panel, Stored("panel")]
    ranker: Annotated[Ranker, Stored("ranker")]
    exam: Annotated[HeldOut | None, Stored("exam")]

    @classmethod
    def views_for(cls, settings: AutoSettings) -> tuple[str, ...]:
        guests = (find_method(name).views_for(settings.source_settings(name)) for name in settings.include)
        return tuple(dict.fromkeys(chain(cls.views, *guests)))

    @classmethod
    def footprint(cls, dataset: Dataset, settings: AutoSettings, runtime: Runtime) -> Footprint | None:
        """That of its largest source, since they are fitted one after another."""
        footprints = [
            Footprint(own.bytes, f"its source {name} takes that, so leave it out or {own.remedy}")
            for name in roles_for(dataset, settings)
            if (own := find_method(name).footprint(dataset, settings.source_settings(name), runtime))
        ]
        return max(footprints, default=None)

    @classmethod
    def fit(cls, dataset: Dataset, settings: AutoSettings, runtime: Runtime) -> Self:
        # Imported here, because it brings in LightGBM and scikit-learn.
        from tagwright.methods.auto.training import train_ranker

        fit_panel = partial(Panel.fit, checked_roles(dataset, settings), settings)
        ranker, exam = train_ranker(dataset, fit_panel, _favour(dataset, settings.rare_tags), runtime)
        panel = fit_panel(dataset.drop_emptied_posts(), runtime)
        return cls(settings.model_copy(update={"sources": panel.settings()}), panel, ranker, exam)

    def rank(self, queries: Dataset, k: int, runtime: Runtime) -> Ranking:
        def run(job: Dataset, alone: Runtime) -> Ranking:
            ranking = self.ranker.rank(self.panel.hear(job, alone), k)
            return self._filled(ranking, job, alone) if PADDING in ranking.tags[:, -1] else ranking

        return Ranking.stack(map_batches(run, queries, runtime))

    def score(self, queries: Dataset, tags: Ids, runtime: Runtime) -> Floats:
        def run(job: Dataset, alone: Runtime) -> Floats:
            hearing = self.panel.hear(job, alone, also=tags)
            scores = self.ranker.scores(hearing)
            return pairs_to_table(scores[np.isin(hearing.pairs.columns, tags)], len(job), tags)

        return np.concatenate(map_batches(run, queries, runtime))

    def explain(self, query: Dataset, tags: Ids, runtime: Runtime) -> list[TagEvidence]:
        by_source = [member.method.explain(query, tags, runtime) for member in self.panel.members]
        return [reduce(TagEvidence.merge, of_tag) for of_tag in zip(*by_source, strict=True)]

    def held_out(self) -> HeldOut | None:
        return self.exam

    def state(self) -> dict[str, Array]:
        return to_arrays(self, omit=("settings", "panel")) | add_prefix("panel", self.panel.state())

    @classmethod
    def restore(cls, settings: AutoSettings, state: Arrays) -> Self:
        return from_arrays(
            cls, state, settings=settings, panel=Panel.restore(settings, strip_prefix("panel", state))
        )

    def _filled(self, ranking: Ranking, queries: Dataset, runtime: Runtime) -> Ranking:
        """Where the candidates run out, the first source's further tags follow, with lower scores still."""
        k = ranking.tags.shape[1]
        further = self.panel.members[0].method.rank(queries, k, runtime)
        lowest = np.where(ranking.tags == PADDING, np.float32(1), ranking.scores).min(1, keepdims=True)
        fresh = ~further.found_in(ranking.to_csr(len(queries.vocabulary)))
        tags = np.concatenate([ranking.tags, np.where(fresh, further.tags, np.int32(PADDING))], axis=1)
        return Ranking.sorted(
            tags, np.concatenate([ranking.scores, further.scores * lowest / 2], axis=1)
        ).cut(k)


def _favour(dataset: Dataset, strength: float) -> Floats | None:
    if not strength or not len(dataset.tags.indices):
        return None
    rarity = np.log(inverse_propensities(dataset.tags.column_counts(), len(dataset)))
    favour: Floats = (strength * (rarity - rarity[dataset.tags.indices].mean())).astype(np.float32)
    return favour
