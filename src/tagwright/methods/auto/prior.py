"""The prior: a ranker that was trained in advance on other collections, and from which a model's own starts.

A few dozen posts cannot show how far to trust a name in a title, or the tags of a similar post. That is much
the same everywhere, so it was learnt once, from features that name no word and no tag.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from tagwright.arrays import Floats, Ids, Stored
from tagwright.core.dataset import Dataset
from tagwright.methods.auto.ranker import Ranker, Stage
from tagwright.methods.pretrained import load_pretrained
from tagwright.methods.proposals import Features
from tagwright.methods.registry import find_method

PRIOR = "prior"
"""The name of the pretrained file."""
COLLECTION_COLUMNS = "collection"
_FACTS = ("posts", "tags a post", "uses a tag")
_COVERED_SOURCES = frozenset(
    {
        "label-tree",
        "personal-tree",
        "softmax",
        "token-vectors",
        "neighbours",
        "centroid",
        "triggers",
        "mp",
        "co-occurrence",
        "pitf",
    }
    | {
        "name-match",
        "word-match",
        "self-training",
        "dense-ridge",
        "dense-classifier",
        "dense-tokens",
        "dense-neighbours",
        "dense-names",
    }
)
"""The prior reads these sources, or others that tell it much the same."""


@dataclass(frozen=True)
class Prior:
    """A copy of the pretrained ranker, and the facts about a collection that it reads."""

    ranker: Annotated[Ranker | None, Stored("ranker")]
    """`None` if the posts have no text, which it needs."""
    tag_counts: Annotated[Floats, Stored("tag_counts")]
    facts: Annotated[Floats, Stored("facts")]
    """The values of `_FACTS`."""

    @classmethod
    def fit(cls, dataset: Dataset, has_text: bool) -> Self:
        counts = dataset.tags.column_counts()
        n_uses = counts.sum()
        facts = (len(dataset), n_uses / max(len(dataset), 1), n_uses / max(np.count_nonzero(counts), 1))
        ranker = _load_stages(for_known_tags=False) if has_text else None
        return cls(ranker, counts.astype(np.float32), np.array(facts, np.float32))

    def describe(self, tags: Ids) -> Features:
        """Return the features of the collection, and of each of these tags within it."""
        return {_FACTS: self.facts[:, None].repeat(len(tags), axis=1), "uses": self.tag_counts[tags]}


def weigh_beside_prior(names: Sequence[str], has_ranker: bool) -> dict[str, float]:
    """Return the weights with which some sources join the prior, since it never saw evidence of their kind.

    Those are the sources for users and for media, and any that was included by name. A source with calibrated
    scores counts in full, and stands for the others that read its views.
    """
    methods = [find_method(name) for name in names if name not in _COVERED_SOURCES]
    calibrated = [method for method in methods if method.role.calibrated]
    if not (has_ranker or calibrated):
        return {}
    views = {view for method in calibrated for view in method.views}
    others = {method.name: method.role.weight for method in methods if views.isdisjoint(method.views)}
    return others | {method.name: 1.0 for method in calibrated}


def load_known_tag_stages() -> tuple[Stage, ...]:
    """Return the pretrained stage for known tags. It reads no words, so it suits any small collection."""
    return _load_stages(for_known_tags=True).stages


def _load_stages(for_known_tags: bool) -> Ranker:
    ranker = load_pretrained(PRIOR, Ranker)
    stages = (stage for stage in ranker.stages if stage.row_filter.for_known_tags == for_known_tags)
    return replace(ranker, stages=tuple(stages))
