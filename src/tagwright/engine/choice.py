"""A caller's options, resolved against one model: names into tag numbers, a precision into a threshold."""

import difflib
import logging
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tagwright.arrays import Ids
from tagwright.core.strings import UNKNOWN
from tagwright.engine.labels import Labels
from tagwright.engine.options import as_tags, checked_k, checked_threshold
from tagwright.errors import SettingsError
from tagwright.storage.model import Model

logger = logging.getLogger(__name__)

_NO_TAGS = np.empty(0, np.int32)
_SEARCHED_FOR_TYPOS = 20_000


class Choice(NamedTuple):
    k: int
    threshold: float = 0.0
    only: Ids | None = None
    """Rising, and with none that is excluded or deprecated."""
    exclude: Ids = _NO_TAGS
    explain: bool = False
    language: str | None = None


class Chooser:
    def __init__(self, model: Model, labels: Labels) -> None:
        self._model = model
        self._labels = labels
        # A service sends the same options with post after post.
        self._allowed = lru_cache(16)(self._find_allowed)
        self._threshold_for = lru_cache(64)(self._find_threshold)

    def choose(
        self,
        k: int,
        threshold: float | None = None,
        precision: float | None = None,
        only: Iterable[str] | None = None,
        exclude: Iterable[str] | None = None,
        explain: bool = False,
        language: str | None = None,
    ) -> Choice:
        k, lowest = checked_k(k), checked_threshold(threshold)
        if precision is not None:
            if threshold is not None:
                raise SettingsError("precision picks a threshold itself; give one or the other")
            lowest = self._threshold_for(checked_threshold(precision, "precision"), k)
        if not isinstance(language, str | None):
            raise SettingsError(f"language must be a code, such as 'en', not {language!r}")
        excluded = _NO_TAGS
        if names := as_tags(exclude):
            excluded = self._numbers(self._labels.understood(names, language))
        allowed = (
            None if only is None else np.setdiff1d(self._allowed(as_tags(only), language), excluded, True)
        )
        return Choice(k, lowest, allowed, excluded, bool(explain), language)

    def _numbers(self, names: tuple[str, ...]) -> Ids:
        return self._model.vocabulary.encode([names]).indices.astype(np.int32)

    def _find_allowed(self, typed: tuple[str, ...], language: str | None) -> Ids:
        names = self._labels.understood(typed, language)
        vocabulary, numbers = self._model.vocabulary, self._numbers(names)
        lacking = [names[place] for place in np.flatnonzero(vocabulary.index.find_all(names) == UNKNOWN)]
        if lacking:
            others = f" and {len(lacking) - 1:,} more" if len(lacking) > 1 else ""
            problem = f"the model has no tag {lacking[0]!r}{others}; {self.remedy(lacking[0], '--only')}"
            if not len(numbers):
                raise SettingsError(f"only allows nothing: {problem}")
            logger.warning(f"Left out of the allowed tags: {problem}")
        return numbers[~vocabulary.deprecated[numbers]]

    def remedy(self, name: str, option: str) -> str:
        """For a tag that the model lacks."""
        if "," in name:
            return f"give each tag by itself, as in {option} bread {option} yeast"
        commonest = np.argsort(-self._model.tag_counts, kind="stable")[:_SEARCHED_FOR_TYPOS]
        close = difflib.get_close_matches(name, map(self._model.vocabulary.name, commonest.tolist()), n=1)
        return f"did you mean {close[0]!r}?" if close else "to add a tag, list it in the vocabulary and train"

    def _find_threshold(self, precision: float, k: int) -> float:
        held_out = self._model.method.held_out()
        if held_out is None:
            raise SettingsError(
                f"precision needs held-out posts, and this {self._model.method.name} model has none; "
                "give a threshold, or train auto on more posts"
            )
        cuts, threshold = held_out.precision_curve(k), held_out.threshold_for(precision, k)
        if threshold is None:
            best = np.floor(100 * cuts.precisions.max(initial=0)) / 100
            remedy = f"ask for {best:g} or less" if best else "give a threshold"
            raise SettingsError(f"no threshold gave precision {precision:g} on the held-out posts; {remedy}")
        note = f"Threshold {threshold:.3f}: on {len(held_out.scores):,} held-out posts it kept"
        if above := np.count_nonzero(cuts.thresholds >= threshold):
            kept, right = cuts.kept[above - 1], cuts.precisions[above - 1]
            logger.info(f"{note} {kept:,} suggestions, of which {right:.1%} were right.")
        else:
            logger.warning(f"{note} no suggestion. To get some, ask for less, or train on more posts.")
        return threshold
