"""Retrain a model: gather its feedback, merge that into the data, train, and record what was learnt."""

import logging
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cache
from itertools import compress, islice
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tagwright.core.folding import Folding
from tagwright.core.posts import Posts, missing_tags_hint
from tagwright.core.runtime import Runtime
from tagwright.core.strings import UNKNOWN, hash_strings
from tagwright.core.vocabulary import TagEntry, TagIndex, Vocabulary, tag_key
from tagwright.engine.keyword_paths import add_keyword_paths, list_keyword_paths
from tagwright.engine.listed_tags import list_entries
from tagwright.engine.options import to_tag_tuple
from tagwright.engine.regression import find_regression
from tagwright.engine.train import parse_settings, quote_examples, read_training_input, train_model
from tagwright.errors import DataError, FeedbackError
from tagwright.feedback.judgements import MergedPosts, merge_feedback
from tagwright.feedback.vocabulary import EditedVocabulary, select_active_edits
from tagwright.io.schema import ReadOptions
from tagwright.methods.base import Method
from tagwright.methods.new_tags.no_tags import NoTags
from tagwright.methods.registry import DEFAULT_METHOD, find_method
from tagwright.methods.settings import ENCODER_SETTINGS, Settings
from tagwright.storage.feedback_log import LOG_SUFFIX
from tagwright.storage.feedback_rows import Edit, Erasure, Feedback
from tagwright.storage.model import LearntRows, Model, RareTagUsers
from tagwright.storage.model_log import ModelLog, find_leftover_logs
from tagwright.storage.tensor_file import is_model_file

logger = logging.getLogger(__name__)

_ENTRY_DETAILS = {
    "id": "id",
    "text": "description",
    "aliases": "aliases",
    "parents": "parents",
    "notation": "notation",
    "labels": "labels",
    "deprecated": "deprecation",
    "group": "group",
}
"""The fields of a `TagEntry`, and what a message calls each."""


class _History(NamedTuple):
    """All the feedback that a retraining must learn."""

    watermark: int
    rows: dict[int, Feedback]
    """By stamp, oldest first."""
    edits: set[Edit]
    erasures: set[Erasure]
    agreed_stamps: set[int]
    """The rows that earlier data agreed with."""


def retrain_model(
    source: Path,
    output: Path,
    posts: Any,
    vocabulary: Any,
    method_name: str | None,
    include: Iterable[str] | None,
    given_settings: Mapping[str, Any],
    seed: int | None,
    options: ReadOptions,
    runtime: Runtime,
    allow_worse: bool,
) -> Model:
    """Train a new model on the data and an old model's feedback. The old one supplies whatever is None."""
    old = Model.load(source)
    if posts is None:
        _check_no_data_is_lost(old, source, output)
    if seed is None:
        runtime = replace(runtime, seed=old.seed)
    method = find_method(
        method_name or (DEFAULT_METHOD if isinstance(old.method, NoTags) else old.method.name)
    )
    settings = _inherit_settings(old, method, to_tag_tuple(include), given_settings)
    data, entries = read_training_input(posts, vocabulary, options, runtime)
    if vocabulary is None:
        entries = list_entries(old.vocabulary)
    else:
        _warn_of_lost_entries(list_entries(old.vocabulary), entries)

    history = _gather_history(old, source, output)
    if data is not None and data.features is not None:
        history = history._replace(watermark=0, rows={})  # Rows have no ready features, so they go on voting.
    kept = drop_erased_posts(data or Posts(0), history.erasures)
    merged = _merge_history(kept, entries, history, settings.vocabulary_only)
    if data is not None:
        _check_data(data, len(kept), merged.posts, old, source)

    # The edits of a model at the output join when this one is saved. They must not reach the source's log.
    old = ModelLog(old, source).updated_model()
    _warn_of_wider_blocks(old)
    edits, erasures, paths = old.edits, old.erasures, list_keyword_paths(old.vocabulary)
    del old  # Windows cannot replace a file that is mapped.
    model = train_model(merged.posts or (data and kept), entries, method, settings, runtime)
    if data is not None and not allow_worse:
        _check_not_worse(model, merged.posts or kept, history.erasures, source, runtime)
    with_paths = add_keyword_paths(model.vocabulary, kept, entries, paths, edits)
    model = replace(model, vocabulary=with_paths, edits=edits, erasures=erasures)
    model = record_erasures(model, history.erasures)
    return _record_history(model, history, merged, len(merged.posts) - len(kept)) if history.rows else model


def drop_erased_posts(posts: Posts, erasures: Iterable[Erasure]) -> Posts:
    """Leave out the posts of erased users, unless they are dated after the erasure."""
    seconds = {erasure.user_hash: erasure.stamp / 1e6 for erasure in sorted(erasures)}
    if not seconds or not posts.has("user"):
        return posts
    erased_at = np.array([seconds.get(user, np.nan) for user in hash_strings(posts.strings("user")).tolist()])
    kept = np.flatnonzero(np.isnan(erased_at) | (posts.times() > erased_at))
    if len(kept) < len(posts):
        n_erased = len(posts) - len(kept)
        logger.warning(f"Left out of training: {n_erased:,} of {len(posts):,} posts, by erased users.")
    return posts.take(kept)


def record_erasures(model: Model, erasures: Collection[Erasure]) -> Model:
    """Record in a new model that it was trained without these users."""
    stamps = np.array(sorted(erasure.stamp for erasure in erasures), np.int64)
    return replace(model, provenance=replace(model.provenance, erasure_stamps=stamps)) if erasures else model


def _check_no_data_is_lost(old: Model, source: Path, output: Path) -> None:
    if n_data_posts := old.n_posts - old.n_feedback_posts:
        problem = f"{source} does not keep the {n_data_posts:,} posts of its data"
        if output.exists() and output.samefile(source):
            raise DataError(f"{problem}, and would lose them; name that data again, or give another -o")
        logger.warning(f"With no DATA, only feedback is learnt: {problem}.")
    elif old.phrase_counts and old.phrase_counts.n_posts > old.n_posts:
        logger.warning(
            f"With no DATA, the untagged posts that {source} had read are left out; name them again."
        )


def _inherit_settings(
    old: Model, method: type[Method], include: tuple[str, ...], given: Mapping[str, Any]
) -> Settings:
    """Lay the given settings over the old model's. Another method inherits only `vocabulary_only`.

    The argument `include` adds to the old model's methods. The setting of that name replaces them.
    """
    stored = old.record()["settings"]
    if method.name != old.method.name:
        stored = {"vocabulary_only": stored["vocabulary_only"]}
    included = stored.pop("include", ())
    if given.get("encoder") == "":
        stored = {key: value for key, value in stored.items() if key not in ENCODER_SETTINGS}
    if "include" in given and "sources" in stored:
        for name in included:
            stored["sources"].pop(name, None)
        included = ()
    return parse_settings(method, dict.fromkeys((*included, *include)), stored | dict(given))


def _warn_of_lost_entries(old: list[TagEntry], new: list[TagEntry]) -> None:
    by_name = {name: entry for entry in new[::-1] for name in (entry.id, entry.tag) if name}
    pairs = [(entry, by_name.get(entry.id) or by_name.get(entry.tag)) for entry in old]
    losses = []
    if gone := [before.tag for before, after in pairs if after is None]:
        losses.append(f"the rows of {len(gone):,} of its {len(old):,} tags, such as {quote_examples(gone)}")
    for field, word in _ENTRY_DETAILS.items():
        is_lost = (after and getattr(before, field) and not getattr(after, field) for before, after in pairs)
        if count := sum(map(bool, is_lost)):
            losses.append(f"the {word} of {count:,}")
    if losses:
        logger.warning(
            f"--vocabulary replaces the old model's vocabulary, which loses {'; '.join(losses)}. "
            "To add to it instead, give its file too, with another --vocabulary."
        )


def _warn_of_wider_blocks(old: Model) -> None:
    """Name the tags that the new model's folding makes one with a blocked tag."""
    vocabulary = EditedVocabulary.from_edits(old.vocabulary, old.edits)
    if not vocabulary.blocked or vocabulary.folding is Folding.VARIANTS:
        return
    blocked = TagIndex.build([TagEntry(vocabulary.name(tag_id)) for tag_id in vocabulary.blocked])
    allowed = np.flatnonzero(~vocabulary.deprecated).tolist()
    names = [vocabulary.name(tag_id) for tag_id in allowed if tag_id >= vocabulary.n_listed]
    if reached := list(compress(names, blocked.find_all(names) != UNKNOWN)):
        logger.warning(
            f"Tags that now count as a spelling of a blocked tag, and are blocked: {len(reached):,}, such as "
            f"{quote_examples(reached)}. To have one suggested again, run `tagwright tags MODEL unblock TAG`."
        )


def _gather_history(old: Model, source: Path, output: Path) -> _History:
    """Read the log of the model at `source`, and that of any model at `output`, which is about to join it."""
    log = ModelLog(old, source)
    _recover_learnt_rows(log, source)
    combined = log.copy_in_memory()
    with combined.begin_write() as writer:
        log.claim(writer)
    if output.is_file() and is_model_file(output) and not output.samefile(source):
        replaced = ModelLog(Model.load(output), output)
        combined.merge(replaced.copy_in_memory())
        with combined.begin_write() as writer:
            replaced.claim(writer)
    rows, learnt = dict(sorted(combined.read_rows(), key=itemgetter(0))), old.provenance.learnt_rows
    agreed_stamps = set(learnt.stamps[learnt.data_agreed].tolist()) if learnt else set()
    with combined.begin_read() as reader:
        assert reader
        return _History(reader.last_stamp(), rows, reader.edits(), reader.erasures(), agreed_stamps)


def _recover_learnt_rows(log: ModelLog, source: Path) -> None:
    """If the log lacks rows that the model has learnt, merge in the leftover logs that have them."""
    if not (missing := _find_missing_stamps(log)):
        return
    for leftover in find_leftover_logs(source):
        with leftover.copy_in_memory().begin_read() as reader:
            if reader and missing & (reader.row_stamps() | {edit.stamp for edit in reader.edits()}):
                with log.begin_write() as writer:
                    writer.merge(reader)
    if _find_missing_stamps(log):
        raise FeedbackError(
            f"{source} has learnt from feedback that is not in {source}{LOG_SUFFIX}, and would forget it; "
            f"copy its log into that folder, under any name that ends in {LOG_SUFFIX}, or if those rows are "
            "lost, train over it once without --from"
        )


def _find_missing_stamps(log: ModelLog) -> set[int]:
    """Return the stamps of the rows that the model has learnt, and that its log lacks."""
    model = log.updated_model()
    with log.begin_read() as reader:
        stamps, has_erased = (reader.row_stamps(), reader.has_deleted_rows()) if reader else (set(), False)
    if model.provenance.learnt_rows:
        return model.learnt_stamps() - stamps
    # With no list of rows, there is only the watermark, which is the stamp of the last row or edit.
    only_edits = not model.n_feedback_posts and any(edit.stamp == model.watermark for edit in model.edits)
    has_old_rows = any(stamp <= model.watermark for stamp in stamps)
    return set() if has_erased or has_old_rows or only_edits else model.learnt_stamps()


def _merge_history(
    data: Posts, entries: list[TagEntry], history: _History, vocabulary_only: bool
) -> MergedPosts:
    """Merge the feedback into the data. Merged tags are trained apart, so that the merge can be undone."""
    given = ((*row.accepted, *row.known) for row in history.rows.values())
    vocabulary = Vocabulary.build([*data.tag_lists(), *given], entries)
    edited = EditedVocabulary.from_edits(vocabulary, history.edits)
    identify = cache(lambda tag: tag_id if (tag_id := edited.find(tag)) >= 0 else tag_key(tag))
    merged = merge_feedback(data, history.rows, history.agreed_stamps, identify)
    if history.rows:
        n_added = len(merged.posts) - len(data)
        logger.info(f"Rows of feedback: {len(history.rows):,}. Posts that they add to the data: {n_added:,}.")
    listed = Vocabulary.build([], entries)
    first_names = _find_first_names(history.edits, listed)
    if vocabulary_only:
        first_names |= _find_listed_names(history.edits, listed)
    if not first_names:
        return merged

    @cache
    def first_name(tag: str) -> str:
        return first_names.get(tag_key(tag), tag)

    tag_lists = [tuple(map(first_name, tags)) for tags in merged.posts.tag_lists()]
    return merged._replace(
        posts=replace(merged.posts, columns={**merged.posts.columns, "tags": tag_lists}),
        uses=[(user, [*map(first_name, tags)]) for user, tags in merged.uses],
    )


def _find_first_names(edits: Collection[Edit], listed: Vocabulary) -> dict[str, str]:
    """Map the key of each later name of a renamed tag to its first name, which it is trained under."""
    first_names: dict[str, str] = {}
    edited: set[str] = set()
    for edit in select_active_edits(edits):
        old, new = tag_key(edit.tag), tag_key(edit.target)
        edited.add(old)
        if edit.action == "rename" and new not in edited and listed.find(edit.target) == UNKNOWN:
            first_names.setdefault(new, first_names.get(old, edit.tag))
    return first_names


def _find_listed_names(edits: Collection[Edit], listed: Vocabulary) -> dict[str, str]:
    """Map the key of each unlisted name that edits lead to a listed tag to that tag, so its posts count."""
    edited = EditedVocabulary.from_edits(listed, edits)
    return {
        key: listed.identifier(tag_id) or listed.name(tag_id)
        for key in edited.index.added
        if 0 <= (tag_id := edited.find(key)) < len(listed)
    }


def _check_data(data: Posts, n_kept: int, merged: Posts, old: Model, source: Path) -> None:
    """Catch empty or misread data. With feedback or a vocabulary, training would pass for a success."""
    if not len(data):
        raise DataError(f"DATA has no posts; give all the posts to learn from, since {source} keeps none")
    n_tagged = sum(map(bool, islice(merged.tag_lists(), n_kept)))  # Feedback may be what tags the data.
    n_before = old.n_posts - old.n_feedback_posts
    if 2 * n_tagged >= n_before:
        return
    if not any(data.tag_lists()):
        raise DataError(
            f"no post of DATA has tags, and {source} keeps neither its posts nor how they were read; "
            f"{missing_tags_hint(data.has_media())}"
        )
    logger.warning(
        f"DATA has {n_tagged:,} tagged posts, but {source} learnt from {n_before:,}, which it does not keep. "
        "To add to them, name the earlier data too."
    )


def _check_not_worse(
    new: Model, posts: Posts, erasures: set[Erasure], source: Path, runtime: Runtime
) -> None:
    """Refuse a clearly worse model, unless it is needed to clear what an erased user taught the old one."""
    old = Model.load(source)
    if not (regression := find_regression(old, new, posts, runtime)):
        return
    known = old.provenance.erasure_stamps
    if all(known is not None and erasure.stamp in known for erasure in erasures):
        raise DataError(
            f"the new model is clearly worse than {source} ({regression}), so nothing was written; "
            "check DATA and its tags, or give --allow-worse"
        )
    logger.warning(
        f"The new model is clearly worse than {source} ({regression}). It is written all the same, since a "
        "user has been erased. Check DATA and its tags."
    )


def _record_history(model: Model, history: _History, merged: MergedPosts, n_feedback_posts: int) -> Model:
    """Record in a new model which rows it has learnt, so that only the others vote."""
    stamps = np.array([*history.rows], np.int64)
    voting = [stamp for stamp in merged.untagged_stamps if not history.rows[stamp].accepted]
    learnt_rows = LearntRows(
        stamps,
        users=hash_strings([row.user for row in history.rows.values()]),
        data_agreed=np.isin(stamps, [*merged.agreed_stamps]),
        still_votes=np.isin(stamps, voting),
    )
    rare_tag_users = RareTagUsers.collect(merged.uses, model.vocabulary)
    provenance = replace(model.provenance, rare_tag_users=rare_tag_users, learnt_rows=learnt_rows)
    return replace(
        model, provenance=provenance, watermark=history.watermark, n_feedback_posts=n_feedback_posts
    )
