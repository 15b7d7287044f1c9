"""The settings of `auto`, and the choice of sources that follows from them and from the data."""

import logging
import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BeforeValidator, Field

from tagwright.core.dataset import Dataset
from tagwright.core.extras import require_extra
from tagwright.errors import SettingsError
from tagwright.methods.base import Role, is_small
from tagwright.methods.registry import AUTO_SOURCES, find_method
from tagwright.methods.settings import Range, Settings, suggest_name
from tagwright.methods.sources.name_match import FEW_NAMES

logger = logging.getLogger(__name__)

_FEW_TAGS = 1024
# With many posts, the tree's best tags hold most of what the other sources of words would add.
_CANDIDATES_AMONG_MANY = {"label-tree": 40, "neighbours": 20, "name-match": 25, "triggers": 0, "mp": 0}
_CANDIDATES_AMONG_FEW = {"label-tree": 36, "neighbours": 0, "name-match": FEW_NAMES, "triggers": 0, "mp": 0}
_DEPTH = 100


class Quota(NamedTuple):
    """How many tags a source ranks, and how many of the best become candidates."""

    depth: int
    n_candidates: int


def _split_names(names: Any) -> Any:
    return [name.strip() for name in names.split(",") if name.strip()] if isinstance(names, str) else names


_Names = Annotated[tuple[str, ...], BeforeValidator(_split_names)]


class AutoSettings(Settings):
    """The settings of `auto`. Those of a source are given with its name, as in `label-tree.trees`."""

    rare_tags: float = Field(
        0,
        ge=-3,
        le=3,
        description="How much to favour rare tags. Try 0.5 to 1; scores are then no longer probabilities.",
    )
    include: _Names = Field((), description="Further methods to use as sources, separated by commas.")
    omit: _Names = Field((), description="Sources to leave out, separated by commas.")
    sources: dict[str, dict[str, Any]] = Field(
        {}, description="The sources' own settings. Give each as method.key, as in label-tree.trees=3."
    )

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        plain = {key: value for key, value in values.items() if "." not in key}
        for key in plain.keys() - cls.model_fields.keys():
            for name in AUTO_SOURCES:
                if key in find_method(name).Settings.model_fields:
                    raise SettingsError(f"unknown setting {key!r}; did you mean '{name}.{key}'?")
        settings = super().parse(plain)
        sources = {name: dict(given) for name, given in settings.sources.items()}
        for key, value in values.items():
            if "." in key:
                name, _, source_key = key.partition(".")
                sources.setdefault(name, {})[source_key] = value
        settings = settings.model_copy(update={"sources": sources})
        settings._check_names()
        return settings

    @classmethod
    def ranges(cls) -> dict[str, Range]:
        """Return the ranges of the sources whose roles ask to be tuned."""
        return {
            f"{method.name}.{key}": values
            for method in map(find_method, AUTO_SOURCES)
            if method.role.tuned
            for key, values in method.Settings.ranges().items()
        }

    def source_names(self) -> list[str]:
        """Return the sources that these settings allow, whatever the data."""
        return [name for name in dict.fromkeys((*AUTO_SOURCES, *self.include)) if name not in self.omit]

    def source_settings(self, name: str) -> Settings:
        """Return a source's settings: its defaults, overridden by its role's and then by the user's."""
        method = find_method(name)
        try:
            return method.Settings.parse({**method.role.settings, **self.sources.get(name, {})})
        except SettingsError as error:
            raise SettingsError(f"{name}: {error}") from None

    def _check_names(self) -> None:
        if "auto" in self.include:
            raise SettingsError("auto cannot be a source of itself; leave it out of the methods to include")
        for name in self.include:
            find_method(name)
        available = [*AUTO_SOURCES, *self.include]
        for name in (*self.omit, *self.sources):
            if name not in available:
                raise SettingsError(f"{name!r} is not among auto's sources; {suggest_name(name, available)}")
        for name, given in self.sources.items():
            for key in given.keys() & Settings.model_fields.keys():
                raise SettingsError(f"{key} is for all of auto's sources at once; leave out '{name}.'")
            self.source_settings(name)


def select_sources(dataset: Dataset, settings: AutoSettings) -> list[str]:
    """Return the sources whose needs the data meets, and that suit it or were included by name."""
    return [
        name
        for name in settings.source_names()
        if not _describe_unmet_need(name, dataset, settings)
        and (name in settings.include or find_method(name).role.suits(dataset))
    ]


def needs_few_candidates(dataset: Dataset) -> bool:
    """Return whether the posts are so many and the tags so few that the sources rank the right ones high."""
    return len(dataset.vocabulary) <= _FEW_TAGS and not is_small(dataset)


def choose_quotas(names: Sequence[str], dataset: Dataset | None = None) -> dict[str, Quota]:
    """Return each source's quota: that of its role, or a smaller one if that is enough for the `dataset`."""
    counts, depth = {name: find_method(name).role.n_candidates for name in names}, _DEPTH
    if dataset and not is_small(dataset):
        beside_tree = _CANDIDATES_AMONG_MANY
        if needs_few_candidates(dataset):
            counts, depth = {name: math.ceil(count / 2) for name, count in counts.items()}, _DEPTH // 2
            beside_tree = dict(_CANDIDATES_AMONG_FEW)
            if not dataset.tags.column_counts().all():
                del beside_tree["name-match"]  # Only its name can find a tag that no post has.
        if "label-tree" in names:
            counts = {name: beside_tree.get(name, count) for name, count in counts.items()}
    if not any(counts.values()):
        counts = dict.fromkeys(names, Role().n_candidates)
    quotas = {name: Quota(depth if count else 0, count) for name, count in counts.items()}
    if counts.get("name-match", depth) <= FEW_NAMES:  # Its features do not depend on its ranking.
        quotas["name-match"] = Quota(counts["name-match"], counts["name-match"])
    return quotas


def check_sources(selected: list[str], dataset: Dataset, settings: AutoSettings) -> None:
    """Refuse a selection that is empty or lacks a library, and warn of included methods left out."""
    if not selected:
        raise SettingsError("none of auto's sources is left to learn from this data; omit fewer")
    for name in settings.include:
        if name not in selected and name not in settings.omit:
            need = _describe_unmet_need(name, dataset, settings)
            logger.warning(f"auto leaves out {name}, which needs {need}.")
    for name in selected:
        if extra := find_method(name).extra:
            require_extra(extra, name)


def _describe_unmet_need(name: str, dataset: Dataset, settings: AutoSettings) -> str | None:
    method = find_method(name)
    if method.needs_posts and not len(dataset):
        return "tagged posts"
    need = method.unmet_need(dataset, settings.source_settings(name))
    return need.description if need else None
