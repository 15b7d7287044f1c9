"""From tagged posts to a tagger."""

import logging
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Unpack, get_args

from tagwright.core.posts import Posts
from tagwright.core.runtime import Progress, Runtime
from tagwright.core.vocabulary import TagEntry
from tagwright.engine.options import Reading, as_tags, runtime_of
from tagwright.engine.tagged import check_tagged
from tagwright.engine.training_data import training_data
from tagwright.engine.vocabulary_notes import warn_of_unknown_parents, warn_of_unlisted_tags
from tagwright.errors import DataError, SettingsError
from tagwright.io.read import read_posts, read_vocabulary
from tagwright.io.schema import ReadOptions
from tagwright.methods.base import Method
from tagwright.methods.fitting import fit_method, plan_views
from tagwright.methods.registry import DEFAULT_METHOD, find_method
from tagwright.methods.settings import Settings, Untagged, resolve_paths
from tagwright.storage.model import Model
from tagwright.storage.provenance import Provenance
from tagwright.tagger import Tagger

logger = logging.getLogger(__name__)


class Material(NamedTuple):
    posts: Posts | None
    entries: list[TagEntry]
    """The rows of a vocabulary file."""


def train(
    posts: Any = None,
    method: str = DEFAULT_METHOD,
    *,
    vocabulary: Any = None,
    include: Iterable[str] | None = None,
    encoder: str | os.PathLike[str] | None = None,
    untagged: str | None = None,
    settings: Mapping[str, Any] | None = None,
    threads: int | None = None,
    seed: int = 0,
    device: str | None = None,
    cluster: str | None = None,
    progress: Progress | None = None,
    **reading: Unpack[Reading],
) -> Tagger:
    """Learn to suggest tags.

    `posts` and `vocabulary` are each a path, several paths, dicts, or a pandas or Polars frame. Several
    vocabulary files are merged, and tags that they lack are learnt too.
    `auto` can do with a vocabulary alone, and also weighs the evidence of the methods named in `include`.
    `settings` are the method's own, which `tagwright methods` lists. `threads` defaults to all cores.
    `encoder` is a name on Hugging Face or a folder. It and networks train on `device`, by default the CPU.
    `untagged` says what a post without tags means: `"unknown"` (it is not tagged yet), `"none"` (no tag
    fits it), or by default `"auto"`, which tells from the data.
    `cluster` is the address of a Dask scheduler, whose workers train label trees.
    """
    runtime = runtime_of(threads, seed, progress, device, cluster)
    method_type = find_method(method)
    parsed = settings_of(method_type, include, with_untagged(untagged, with_encoder(encoder, settings or {})))
    material = read_material(posts, vocabulary, ReadOptions(**reading), runtime)
    return Tagger(fitted(material, method_type, parsed, runtime), replace(runtime, cluster=""))


def settings_of(method: type[Method], include: Iterable[str] | None, given: Mapping[str, Any]) -> Settings:
    return method.Settings.parse(resolve_paths(_including(include, given, method)))


def with_encoder(encoder: str | os.PathLike[str] | None, settings: Mapping[str, Any]) -> Mapping[str, Any]:
    if encoder is None:
        return settings
    if "encoder" in settings:
        raise SettingsError("--encoder and the setting encoder are the same thing; give one of them")
    return {**settings, "encoder": str(encoder)}


def with_untagged(untagged: str | None, settings: Mapping[str, Any]) -> Mapping[str, Any]:
    if untagged is None:
        return settings
    if untagged not in get_args(Untagged):
        raise SettingsError(f"--untagged takes auto, unknown or none, not {untagged!r}")
    if "untagged" in settings:
        raise SettingsError("--untagged and the setting untagged are the same thing; give one of them")
    return {**settings, "untagged": untagged}


def read_material(source: Any, listed: Any, options: ReadOptions, runtime: Runtime) -> Material:
    if options.language and listed is None:
        logger.warning("--language has no effect without --vocabulary, among whose labels it chooses.")
    with runtime.progress("Reading", None):
        entries = [] if listed is None else read_vocabulary(listed, options)
        is_read = source is None or isinstance(source, Posts)
        return Material(source if is_read else read_posts(source, options, spill=True), entries)


def fitted(material: Material, method: type[Method], settings: Settings, runtime: Runtime) -> Model:
    posts = _checked(material.posts, bool(material.entries), method)
    plan = plan_views(method, settings)
    views, dataset, notes = training_data(posts, material.entries, plan, settings.untagged, runtime)
    for note in notes:
        logger.warning(note)
    # A model counts the tagged posts as they were given, repeats included.
    tagged = len(posts) if posts.features is not None else sum(map(bool, posts.tag_lists()))
    whole = len(dataset) == tagged and not dataset.untagged_weight
    counts = (dataset.tags if whole else dataset.vocabulary.encode(posts.tag_lists())).column_counts()
    warn_of_unknown_parents(material.entries, dataset.vocabulary)
    warn_of_unlisted_tags(material.entries, dataset.vocabulary, counts)
    learnt = fit_method(method, dataset, settings, runtime)
    provenance = Provenance.of(posts, dataset.vocabulary)
    return Model(dataset.vocabulary, views, learnt, counts, tagged, runtime.seed, provenance)


def _including(
    include: Iterable[str] | None, settings: Mapping[str, Any], method: type[Method]
) -> Mapping[str, Any]:
    if not (names := [name.strip() for name in ",".join(as_tags(include)).split(",") if name.strip()]):
        return settings
    if "include" not in method.Settings.model_fields:
        raise SettingsError(f"{method.name} cannot take in other methods; leave out --with, or --method")
    if "include" in settings:
        raise SettingsError("--with and the setting include are the same thing; give one of them")
    return {**settings, "include": names}


def _checked(posts: Posts | None, listed: bool, method: type[Method]) -> Posts:
    """No posts at all where there is none to learn from, and the method can do with the `listed` tags."""
    if posts is not None and (any(posts.tag_lists()) or not listed or method.needs_posts):
        check_tagged(posts, "training")
        return posts
    if not listed:
        raise DataError("there is nothing to learn from; give tagged posts, a vocabulary, or both")
    if method.needs_posts:
        raise DataError(f"{method.name} needs tagged posts; give some, or use auto with the vocabulary alone")
    if posts is not None:
        logger.warning(
            "No post has tags, so only the vocabulary is used. "
            "If they are in another column, name it with --column tags=NAME."
        )
    return Posts(0)
