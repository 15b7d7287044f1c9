"""A model as it stands at one moment, with its feedback and tag edits. One call uses one throughout."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from tagwright.core.posts import Posts
from tagwright.core.ranking import PADDING, Ranking
from tagwright.core.runtime import Runtime
from tagwright.engine.choice import Choice, Chooser
from tagwright.engine.explaining import explain
from tagwright.engine.labels import Labels
from tagwright.engine.probe import Probe
from tagwright.engine.selection import Selector
from tagwright.engine.suggestion import Suggestion, named
from tagwright.feedback.overlay import Overlay
from tagwright.storage.model import Model


@dataclass(frozen=True, eq=False)
class Standing:
    model: Model
    """With the overlay's vocabulary, if there is one. Only the selector may ask its method for tags."""
    overlay: Overlay | None
    labels: Labels
    chooser: Chooser
    selector: Selector

    @classmethod
    def of(cls, model: Model, overlay: Overlay | None) -> "Standing":
        if overlay:
            model = replace(model, vocabulary=overlay.vocabulary, tag_counts=overlay.trained.counts)
        labels = Labels(model.vocabulary)
        return cls(model, overlay, labels, Chooser(model, labels), Selector(model, overlay))

    def with_overlay(self, overlay: Overlay) -> "Standing":
        """What was worked out about the tags is kept while they stay the same."""
        if overlay.vocabulary is not self.model.vocabulary:
            return Standing.of(overlay.model, overlay)
        return replace(self, overlay=overlay, selector=Selector(self.model, overlay))

    def suggestions(
        self, posts: Posts, ranking: Ranking, choice: Choice, runtime: Runtime
    ) -> Iterator[list[Suggestion]]:
        for row, (tags, scores) in enumerate(
            zip(ranking.tags.tolist(), ranking.scores.tolist(), strict=True)
        ):
            hits = [
                self.named(tag, score, choice.language)
                for tag, score in zip(tags, scores, strict=True)
                if tag != PADDING and score >= choice.threshold
            ]
            if choice.explain and hits:
                probe = Probe.of(self.selector, posts.take([row]), ranking.tags[row, : len(hits)], runtime)
                for hit, explanation in zip(hits, explain(probe), strict=True):
                    hit.explanation = explanation
            yield hits

    def named(self, tag: int, score: float, language: str | None) -> Suggestion:
        return named(self.labels.shown(tag, language), score, self.model.vocabulary.identifier(tag))
