"""`auto`, the default method: fast methods retrieve candidate tags, and a learnt ranker scores them.

    queries -> Sources.retrieve -> Candidates -> Ranker.predict -> Ranking

Training fits the sources several times. First it does so in folds, so that the ranker learns from features
of posts that the sources never saw. Then it fits them on all the posts, for use.
"""

from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain
from typing import Annotated, Self

import numpy as np

from tagwright.arrays import Array, Arrays, Floats, Ids, Stored, from_arrays, to_arrays
from tagwright.core.calibration import HeldOut
from tagwright.core.dataset import Dataset
from tagwright.core.metrics import inverse_propensities
from tagwright.core.ranking import PADDING, Ranking
from tagwright.core.runtime import Runtime
from tagwright.methods.auto.prior import load_known_tag_stages
from tagwright.methods.auto.ranker import Ranker
from tagwright.methods.auto.settings import AutoSettings, check_sources, choose_quotas, select_sources
from tagwright.methods.auto.sources import Sources
from tagwright.methods.base import Card, Footprint, Method, is_small
from tagwright.methods.proposals import BATCH_SIZE, TagEvidence, UserHistory, map_batches, pairs_to_table
from tagwright.methods.registry import AUTO_SOURCES, find_method


@dataclass(frozen=True)
class Auto(Method):
    """The fitted sources, and the ranker that scores their candidates."""

    name = "auto"
    summary = "Combines words, media, tag names, known tags and users' habits. Its scores are probabilities."
    card = Card(
        "Choose it unless training time or model size matters more than accuracy. It works in two steps: "
        "fast methods propose 40 to 150 candidate tags, and then a ranker turns what they know of "
        "each candidate into a probability.",
    )
    Settings = AutoSettings
    views = ("tfidf",)
    needs_posts = False
    reads_known_tags = True
    supports_cluster = True
    validates_itself = True
    denoise_threshold = 0.5  # The ranker tolerates most noise, and learns from tags that are hard to see.

    settings: AutoSettings
    sources: Annotated[Sources, Stored("panel")]
    ranker: Annotated[Ranker, Stored("ranker")]
    validation_results: Annotated[HeldOut | None, Stored("exam")]

    @classmethod
    def fit(cls, dataset: Dataset, settings: AutoSettings, runtime: Runtime) -> Self:
        # Imported here, because a suggestion needs neither.
        from tagwright.methods.auto.ranker_data import collect_ranker_data
        from tagwright.methods.auto.ranker_training import fit_ranker, validate_ranker

        names = select_sources(dataset, settings)
        check_sources(names, dataset, settings)
        for name in names:
            dataset = find_method(name).prepare(dataset, runtime)
        small, quotas = is_small(dataset), choose_quotas(names, dataset)
        fit_sources = partial(Sources.fit, names, settings, use_prior=small, quotas=quotas)

        ranker_data = collect_ranker_data(dataset, fit_sources, runtime)
        pretrained = load_known_tag_stages() if small and "co-occurrence" in names else ()
        ranker = fit_ranker(ranker_data, pretrained, runtime)
        ranker = replace(ranker, tag_bias=_rare_tag_bias(dataset, settings.rare_tags))
        validation_results = validate_ranker(ranker, ranker_data, runtime)
        del ranker_data  # It is large, and the sources need the room.

        sources = fit_sources(dataset.drop_emptied_posts(), runtime)
        settings = settings.model_copy(update={"sources": sources.dump_settings()})
        return cls(settings, sources, ranker, validation_results)

    def rank(self, queries: Dataset, k: int, runtime: Runtime) -> Ranking:
        # Threads share out batches. Within one, each source has too little work to repay them.
        if len(queries) > (BATCH_SIZE if runtime.threads == 1 else 1):
            batches = map_batches(lambda batch, serial: self.rank(batch, k, serial), queries, runtime)
            return Ranking.stack(batches)
        candidates = self.sources.retrieve(queries, runtime)
        ranking = self.ranker.rank(candidates, k)
        return self._fill(ranking, queries, runtime) if PADDING in ranking.tags[:, -1].tolist() else ranking

    def score(self, queries: Dataset, tags: Ids, runtime: Runtime) -> Floats:
        def score_batch(batch: Dataset, runtime: Runtime) -> Floats:
            candidates = self.sources.retrieve(batch, runtime, extra_tags=tags)
            scores = self.ranker.predict(candidates)
            return pairs_to_table(scores[np.isin(candidates.pairs.columns, tags)], len(batch), tags)

        return np.concatenate(map_batches(score_batch, queries, runtime))

    def explain(self, query: Dataset, tags: Ids, runtime: Runtime) -> list[TagEvidence]:
        by_source = [source.method.explain(query, tags, runtime) for source in self.sources]
        return [reduce(TagEvidence.merge, of_tag) for of_tag in zip(*by_source, strict=True)]

    def embed(self, queries: Dataset) -> dict[str, Floats]:
        return {kind: each for source in self.sources for kind, each in source.method.embed(queries).items()}

    def user_history(self) -> UserHistory | None:
        return next(filter(None, (source.method.user_history() for source in self.sources)), None)

    def held_out(self) -> HeldOut | None:
        return self.validation_results

    def is_calibrated(self) -> bool:
        return self.sources.prior is not None or self.validation_results is not None

    @classmethod
    def views_for(cls, settings: AutoSettings) -> tuple[str, ...]:
        names = (*AUTO_SOURCES, *settings.include)
        by_source = (find_method(name).views_for(settings.source_settings(name)) for name in names)
        return tuple(dict.fromkeys(chain(cls.views, *by_source)))

    @classmethod
    def footprint(cls, dataset: Dataset, settings: AutoSettings, runtime: Runtime) -> Footprint | None:
        """Return the largest source's footprint, since the large ones are fitted one after another."""
        footprints = [
            Footprint(own.bytes, f"its source {name} takes that, so leave it out or {own.remedy}")
            for name in select_sources(dataset, settings)
            if (own := find_method(name).footprint(dataset, settings.source_settings(name), runtime))
        ]
        return max(footprints, default=None)

    def state(self) -> dict[str, Array]:
        return to_arrays(self, omit=("settings", "sources")) | self.sources.state()

    @classmethod
    def restore(cls, settings: AutoSettings, state: Arrays) -> Self:
        return from_arrays(cls, state, settings=settings, sources=Sources.restore(settings, state))

    def _fill(self, ranking: Ranking, queries: Dataset, runtime: Runtime) -> Ranking:
        """Fill rows whose candidates ran out with the first source's further tags, at lower scores."""
        k = ranking.tags.shape[1]
        further = next(iter(self.sources)).method.rank(queries, k, runtime)
        is_new = ~further.found_in(ranking.to_csr(len(queries.vocabulary)))
        lowest = np.where(ranking.tags == PADDING, np.float32(1), ranking.scores).min(1, keepdims=True)
        tags = np.concatenate([ranking.tags, np.where(is_new, further.tags, np.int32(PADDING))], axis=1)
        scores = np.concatenate([ranking.scores, further.scores * lowest / 2], axis=1)
        return Ranking.sorted(tags, scores).cut(k)


def _rare_tag_bias(dataset: Dataset, strength: float) -> Floats | None:
    """Return what the setting `rare_tags` adds to each tag's logit: its log rarity, less the mean."""
    if not strength or not len(dataset.tags.indices):
        return None
    rarity = np.log(inverse_propensities(dataset.tags.column_counts(), len(dataset)))
    bias: Floats = (strength * (rarity - rarity[dataset.tags.indices].mean())).astype(np.float32)
    return bias
