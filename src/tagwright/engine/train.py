"""Train a model: parse the settings, read the input, choose the posts, fit the views and fit the method."""

import logging
import os
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

import numpy as np

from tagwright.arrays import Offsets
from tagwright.core.duplicates import add_content_hashes
from tagwright.core.exclusive_tags import find_exclusive_tags
from tagwright.core.posts import TRANSCRIPT, Posts
from tagwright.core.runtime import Runtime
from tagwright.core.strings import UNKNOWN
from tagwright.core.vocabulary import TagEntry, Vocabulary
from tagwright.engine.keyword_paths import add_keyword_paths
from tagwright.engine.listed_tags import drop_unlisted_tags
from tagwright.engine.options import to_tag_tuple
from tagwright.engine.tag_ids import add_tag_ids
from tagwright.engine.training_data import check_tagged, prepare_training_data
from tagwright.errors import DataError, SettingsError
from tagwright.features.phrases.counts import PhraseCounts
from tagwright.io.inputs import quote
from tagwright.io.read import read_vocabulary
from tagwright.io.schema import ReadOptions
from tagwright.io.vocabulary import is_synonym_list
from tagwright.kernels.exclusions import NO_GROUP
from tagwright.kernels.sparse import Csr
from tagwright.methods.base import Method
from tagwright.methods.fitting import fit_method, plan_views
from tagwright.methods.new_tags.existing import list_common_names
from tagwright.methods.new_tags.no_tags import NoTags
from tagwright.methods.new_tags.style import weigh_plurals
from tagwright.methods.registry import DEFAULT_METHOD
from tagwright.methods.settings import Settings, Untagged, resolve_paths
from tagwright.storage.model import Model, Provenance
from tagwright.storage.peoples_tags import read_with_peoples_tags

if TYPE_CHECKING:
    from tagwright.core.cluster import Cluster

logger = logging.getLogger(__name__)

_N_EXAMPLES = 3


class TrainingInput(NamedTuple):
    posts: Posts | None
    entries: list[TagEntry]
    """The rows of the vocabulary files."""


def add_shortcuts(
    settings: Mapping[str, Any] | None,
    encoder: str | os.PathLike[str] | None,
    untagged: str | None,
    vocabulary_only: bool | None,
) -> dict[str, Any]:
    """Add the settings that also have arguments of their own."""
    if untagged is not None and untagged not in get_args(Untagged):
        raise SettingsError(f"--untagged takes auto, unknown or none, not {untagged!r}")
    merged = dict(settings or {})
    for key, value in (("encoder", encoder), ("untagged", untagged), ("vocabulary_only", vocabulary_only)):
        if value is not None:
            if key in merged:
                option = key.replace("_", "-")
                raise SettingsError(f"--{option} and the setting {key} are the same thing; give one of them")
            merged[key] = str(value)
    return merged


def parse_settings(method: type[Method], include: Iterable[str] | None, given: Mapping[str, Any]) -> Settings:
    """Validate a method's settings, with `include` as the further methods that it takes in."""
    if names := [name.strip() for name in ",".join(to_tag_tuple(include)).split(",") if name.strip()]:
        if "include" not in method.Settings.model_fields:
            raise SettingsError(f"{method.name} cannot take in other methods; leave out --with, or --method")
        if "include" in given:
            raise SettingsError("--with and the setting include are the same thing; give one of them")
        given = {**given, "include": names}
    return method.Settings.parse(resolve_paths(given))


def connect_readers(
    method: type[Method], settings: Settings, runtime: Runtime
) -> AbstractContextManager["Cluster | None"]:
    """Connect to the cluster for all of the training, if the posts' texts and features can stay on it."""
    if not (runtime.cluster and method.takes_remote_matrix) or settings.denoise or settings.encoder_spec():
        return nullcontext()
    from tagwright.core.cluster import connect_cluster

    return connect_cluster(runtime.cluster)


def read_training_input(
    posts: Any, vocabulary: Any, options: ReadOptions, runtime: Runtime, cluster: "Cluster | None" = None
) -> TrainingInput:
    """Read the posts, on the `cluster` if possible, and the vocabulary files. Either may be None."""
    if options.language and vocabulary is None:
        logger.warning("--language has no effect without --vocabulary, among whose labels it chooses.")
    with runtime.progress("Reading", None):
        entries = [] if vocabulary is None else read_vocabulary(vocabulary, options)
        is_read = posts is None or isinstance(posts, Posts)
        return TrainingInput(
            posts if is_read else read_with_peoples_tags(posts, options, spill=True, cluster=cluster), entries
        )


def train_model(
    posts: Posts | None, entries: list[TagEntry], method: type[Method], settings: Settings, runtime: Runtime
) -> Model:
    """Train a model on tagged posts, on the `entries` of a vocabulary, or on both.

    With neither, the default method gives way to one that only proposes new tags, if the posts have text.

    Raises:
        DataError: If there is nothing that the method can learn from.
    """
    given = Posts(0) if posts is None else add_content_hashes(posts, runtime)
    given_entries, entries = entries, add_tag_ids(entries, given, adds_tags=not settings.vocabulary_only)
    listed, untagged, notes = drop_unlisted_tags(given, entries, settings)
    for note in notes:
        logger.warning(note)
    if method.name == DEFAULT_METHOD and not entries and _has_only_text(given):
        method, settings = NoTags, _fall_back_on_new_tags(settings)
    posts = _check_input(None if posts is None else listed, bool(entries), method)
    plan = plan_views(method, settings)
    views, dataset, notes = prepare_training_data(posts, entries, plan, untagged, runtime)
    for note in notes:
        logger.warning(note)

    # A model counts the tagged posts as they were given, duplicates included.
    vocabulary = (
        replace(dataset.vocabulary, is_closed=True) if settings.vocabulary_only else dataset.vocabulary
    )
    vocabulary = add_keyword_paths(vocabulary, given, entries)
    n_tagged = len(posts) if posts.features is not None else sum(map(bool, given.tag_lists()))
    has_every_post = len(dataset) == n_tagged and not dataset.untagged_weight
    tag_counts = (dataset.tags if has_every_post else vocabulary.encode(posts.tag_lists())).column_counts()
    _warn_of_unknown_parents(entries, vocabulary)
    _warn_of_unlisted_tags(given_entries, vocabulary, tag_counts)
    _warn_of_broken_groups(vocabulary, dataset.tags)

    # These come before the method, so that their working memory is not added to its weights.
    texts = dataset.posts if any(dataset.posts.strings(TRANSCRIPT)) else given
    phrase_counts = _count_phrases(texts, vocabulary, tag_counts)
    exclusive_tags = find_exclusive_tags(dataset.tags)
    provenance = Provenance.from_posts(given, vocabulary)
    fitted = fit_method(method, dataset, settings, runtime)
    model = Model(vocabulary, views, fitted, tag_counts, n_tagged, runtime.seed, provenance)
    return replace(model, phrase_counts=phrase_counts, exclusive_tags=exclusive_tags)


def quote_examples(tags: Iterable[str]) -> str:
    """Quote the first few tags for a message."""
    return ", ".join(map(quote, list(tags)[:_N_EXAMPLES]))


def _has_only_text(posts: Posts) -> bool:
    """Return whether posts have text but no tags. A photo's caption is no ground for a model of phrases."""
    return not any(posts.tag_lists()) and posts.has_text() and not posts.has_media()


def _fall_back_on_new_tags(settings: Settings) -> Settings:
    logger.warning(
        "No post has tags and there is no vocabulary, so this model only proposes new tags: phrases of the "
        "post. If the tags are in another column, name it with --column tags=NAME. "
        "To choose among a fixed list, make one with `tagwright discover`."
    )
    if settings != settings.parse({}):
        logger.warning("The settings have no effect without tags; give them again when you train with some.")
    return Settings.parse({})


def _count_phrases(posts: Posts, vocabulary: Vocabulary, tag_counts: Offsets) -> PhraseCounts | None:
    if vocabulary.is_closed or not posts.has_text():
        return None
    return PhraseCounts.count(posts, weigh_plurals(list_common_names(vocabulary, tag_counts)))


def _check_input(posts: Posts | None, has_vocabulary: bool, method: type[Method]) -> Posts:
    """Return the posts to train on. None of them need be tagged if the vocabulary alone will do."""
    if posts is not None and method is NoTags:
        return posts
    if posts is not None and (any(posts.tag_lists()) or not has_vocabulary or method.needs_posts):
        check_tagged(posts, "training")
        return posts
    if not has_vocabulary:
        raise DataError("there is nothing to learn from; give tagged posts, a vocabulary, or both")
    if method.needs_posts:
        raise DataError(f"{method.name} needs tagged posts; give some, or use auto with the vocabulary alone")
    if posts is None or posts.features is not None:
        return Posts(0)
    logger.warning(
        "No post has a tag to learn, so the tags are learnt from the vocabulary and from the posts that "
        "mention them. If the tags are in another column, name it with --column tags=NAME."
    )
    return posts


def _warn_of_unknown_parents(entries: list[TagEntry], vocabulary: Vocabulary) -> None:
    parents = list(dict.fromkeys(parent for entry in entries for parent in entry.parents))
    if unknown := [parents[at] for at in np.flatnonzero(vocabulary.index.find_all(parents) == UNKNOWN)]:
        logger.warning(
            f"Parents left out, since they are neither listed nor on a post: {len(unknown):,}, "
            f"such as {quote(unknown[0])}. To keep one, give it a row in the vocabulary."
        )


def _warn_of_broken_groups(vocabulary: Vocabulary, tags: Csr) -> None:
    if vocabulary.groups is None:
        return
    groups = np.pad(vocabulary.groups, (0, tags.width - vocabulary.n_listed), constant_values=NO_GROUP)
    grouped = tags.where(groups[tags.indices] != NO_GROUP)
    uses = Csr.from_pairs(grouped.entry_rows(), groups[grouped.indices], tags.height, tags.width)
    if len((broken := uses.where(uses.values > 1)).indices):
        commonest = vocabulary.group(int(np.argmax(groups == broken.column_counts().argmax())))
        logger.warning(
            f"Posts with several tags of one group: {np.count_nonzero(broken.lengths()):,}, most often of "
            f"{quote(commonest)}. Only one tag of a group is offered for a post; if its tags can go "
            "together, empty their cells in the vocabulary's column 'group'."
        )


def _warn_of_unlisted_tags(entries: list[TagEntry], vocabulary: Vocabulary, tag_counts: Offsets) -> None:
    unlisted = tag_counts[vocabulary.n_listed :]
    if is_synonym_list(entries) or not unlisted.size:  # A list of synonyms makes no claim to have every tag.
        return
    commonest = vocabulary.n_listed + np.argsort(-unlisted, kind="stable")[:_N_EXAMPLES]
    logger.warning(
        f"Tags of the posts that the vocabulary lacks: {unlisted.size:,}, such as "
        f"{quote_examples(map(vocabulary.name, commonest.tolist()))}. They are learnt and suggested too. "
        "A model from `tagwright train --vocabulary-only` leaves them out, and "
        "`tagwright tags MODEL block TAG` blocks one of them."
    )
