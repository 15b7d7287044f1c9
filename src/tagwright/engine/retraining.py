"""A new model from an old one's method, settings, vocabulary, feedback and tag edits."""

import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from tagwright.core.posts import Posts, missing_tags_hint
from tagwright.core.runtime import Progress
from tagwright.core.strings import UNKNOWN, hash_strings
from tagwright.core.vocabulary import TagEntry, Vocabulary, tag_key
from tagwright.engine.options import Reading, as_tags, runtime_of
from tagwright.engine.training import Material, fitted, read_material, settings_of, train, with_encoder
from tagwright.engine.vocabulary_notes import warn_of_replacement
from tagwright.errors import DataError, FeedbackError, ModelFileError
from tagwright.feedback.amended import Amended, in_force
from tagwright.feedback.history import FeedbackHistory, gather_history
from tagwright.feedback.posts import Joined, with_feedback
from tagwright.io.read import read_posts
from tagwright.io.schema import ReadOptions
from tagwright.methods.registry import find_method
from tagwright.methods.settings import ENCODER_SETTINGS
from tagwright.storage.feedback_rows import Edit, Erasure
from tagwright.storage.model import Model
from tagwright.storage.model_log import ModelLog
from tagwright.storage.provenance import Learnt, LearntRows, RareTagUsers
from tagwright.tagger import Tagger

logger = logging.getLogger(__name__)


def retrain(
    source: Path,
    output: Path,
    posts: Any = None,
    method: str | None = None,
    *,
    vocabulary: Any = None,
    include: Iterable[str] | None = None,
    encoder: str | None = None,
    settings: Mapping[str, Any] | None = None,
    threads: int | None = None,
    seed: int | None = None,
    device: str | None = None,
    cluster: str | None = None,
    progress: Progress | None = None,
    **reading: Unpack[Reading],
) -> Tagger:
    """Like `train`, with the `source` model's choices for those left out. The result is to go to `output`.

    It goes on following the source's log, so saving it takes along whatever has arrived meanwhile.
    """
    old = Model.load(source)
    if posts is None:
        _check_without_data(old, source, output)
    runtime = runtime_of(threads, old.seed if seed is None else seed, progress, device, cluster)
    method_type = find_method(method or old.method.name)
    stored = old.record()["settings"] if method_type.name == old.method.name else {}
    parsed = settings_of(method_type, *_over(stored, as_tags(include), with_encoder(encoder, settings or {})))
    data, entries = read_material(posts, vocabulary, ReadOptions(**reading), runtime)
    if vocabulary is None:
        entries = _entries(old.vocabulary)
    else:
        warn_of_replacement(_entries(old.vocabulary), entries)
    history = gather_history(old, source, output)
    if data is not None and data.features is not None:
        history = history._replace(watermark=0, rows={})  # They have no such features, so they go on voting.
    kept = _without_erased(data or Posts(0), history.erasures)
    joined = _joined(kept, entries, history)
    if data is not None:
        _check_data(data, len(kept), joined.posts, old, source)
    # Those of a model at the output join when it is saved there. They must not reach the source's log.
    old = ModelLog(old, source).updated_model()
    edits, erasures = old.edits, old.erasures
    del old  # Windows cannot replace a file that is mapped.
    model = fitted(Material(joined.posts or (data and kept), entries), method_type, parsed, runtime)
    model = replace(model, edits=edits, erasures=erasures)
    return Tagger(_with_history(model, history, joined, len(joined.posts) - len(kept)), runtime, source)


def train_over(output: Path, posts: Any = None, **options: Any) -> Tagger:
    """Like `train`, but without the posts of the users who were erased from a model at `output`."""
    erasures: frozenset[Erasure] = frozenset()
    with suppress(ModelFileError, FeedbackError):  # There may be no model, or a damaged one.
        erasures = ModelLog(Model.load(output), output).updated_model().erasures
    if erasures and posts is not None:
        reading = ReadOptions(**{key: options[key] for key in Reading.__annotations__ if key in options})
        posts = _without_erased(read_posts(posts, reading, spill=True), erasures)
    return train(posts, **options)


def _check_without_data(old: Model, source: Path, output: Path) -> None:
    if own := old.posts - old.learnt.posts:
        problem = f"{source} does not keep the {own:,} posts of its data"
        if output.exists() and output.samefile(source):
            raise DataError(f"{problem}, and would lose them; name that data again, or give another -o")
        logger.warning(f"With no DATA, only feedback is learnt: {problem}.")


def _check_data(data: Posts, kept: int, everything: Posts, old: Model, source: Path) -> None:
    """Feedback or a vocabulary would let the training go on, and pass for a success."""
    if not len(data):
        raise DataError(f"DATA has no posts; give all the posts to learn from, since {source} keeps none")
    # Feedback may be what gives the data's posts their tags.
    tagged, own = sum(map(bool, islice(everything.tag_lists(), kept))), old.posts - old.learnt.posts
    if 2 * tagged >= own:
        return
    if not any(data.tag_lists()):
        raise DataError(
            f"no post of DATA has tags, and {source} keeps neither its posts nor how they were read; "
            f"{missing_tags_hint(data.has_media())}"
        )
    logger.warning(
        f"DATA has {tagged:,} tagged posts, but {source} learnt from {own:,}, which it does not keep. "
        "To add to them, name the earlier data too."
    )


def _over(
    stored: dict[str, Any], include: tuple[str, ...], given: Mapping[str, Any]
) -> tuple[tuple[str, ...], dict[str, Any]]:
    """`include` adds to the stored methods. The setting of that name replaces them, settings and all."""
    guests = stored.pop("include", ())
    if given.get("encoder") == "":
        stored = {key: value for key, value in stored.items() if key not in ENCODER_SETTINGS}
    if "include" in given and "sources" in stored:
        stored["sources"] = {name: own for name, own in stored["sources"].items() if name not in guests}
        guests = ()
    return tuple(dict.fromkeys((*guests, *include))), stored | dict(given)


def _without_erased(data: Posts, erasures: Iterable[Erasure]) -> Posts:
    """Leave out the posts of erased users, unless they are dated after the erasure."""
    seconds = {erasure.user: erasure.stamp / 1e6 for erasure in sorted(erasures)}
    if not seconds or not data.has("user"):
        return data
    erased_at = np.array([seconds.get(user, np.nan) for user in hash_strings(data.strings("user")).tolist()])
    kept = np.flatnonzero(np.isnan(erased_at) | (data.times() > erased_at))
    if len(kept) < len(data):
        logger.warning(f"Left out of training: {len(data) - len(kept):,} posts of users who were erased.")
    return data.take(kept)


def _joined(data: Posts, entries: list[TagEntry], history: FeedbackHistory) -> Joined:
    """Join the data and the feedback. Merged tags are trained apart, so that the merge can be undone."""
    told = ((*row.accepted, *row.known) for row in history.rows.values())
    edited = Amended.of(Vocabulary.build([*data.tag_lists(), *told], entries), history.edits)
    identify = cache(lambda tag: number if (number := edited.find(tag)) >= 0 else tag_key(tag))
    joined = with_feedback(data, history.rows, history.in_data, identify)
    posts, uses = joined.posts, joined.uses
    if history.rows:
        logger.info(f"{len(history.rows):,} rows of feedback gave {len(posts) - len(data):,} further posts.")
    if name := _first_names(history.edits, Vocabulary.build([], entries)):
        renamed = [tuple(map(name, tags)) for tags in posts.tag_lists()]
        posts = replace(posts, columns={**posts.columns, "tags": renamed})
        uses = [(user, [*map(name, tags)]) for user, tags in uses]
    return joined._replace(posts=posts, uses=uses)


def _first_names(edits: Collection[Edit], listed: Vocabulary) -> Callable[[str], str] | None:
    """Return a function from any name of a renamed tag to its first, which it is trained under."""
    first: dict[str, str] = {}
    taken: set[str] = set()
    for edit in in_force(edits):
        taken.add(tag_key(edit.tag))
        if (
            edit.action == "rename"
            and tag_key(edit.target) not in taken
            and listed.find(edit.target) == UNKNOWN
        ):
            first.setdefault(tag_key(edit.target), first.get(tag_key(edit.tag), edit.tag))

    def first_name(tag: str) -> str:
        return first.get(tag_key(tag), tag)

    return cache(first_name) if first else None


def _with_history(model: Model, history: FeedbackHistory, joined: Joined, new_posts: int) -> Model:
    """Record in a new model what it has learnt from the feedback."""
    if not history.rows:
        return model
    stamps = np.array([*history.rows], np.int64)
    users = hash_strings([row.user for row in history.rows.values()])
    voting = [stamp for stamp in joined.without_tags if not history.rows[stamp].accepted]
    provenance = replace(
        model.provenance,
        rare_tag_users=RareTagUsers.of(joined.uses, model.vocabulary),
        learnt_rows=LearntRows(stamps, users, np.isin(stamps, [*joined.in_data]), np.isin(stamps, voting)),
    )
    return replace(model, provenance=provenance, learnt=Learnt(history.watermark, new_posts))


def _entries(vocabulary: Vocabulary) -> list[TagEntry]:
    """The rows of the vocabulary file that it was built from."""
    return [
        TagEntry(
            vocabulary.name(tag),
            vocabulary.description(tag),
            vocabulary.aliases(tag),
            tuple(_handle(vocabulary, parent) for parent in vocabulary.parents.row(tag).tolist()),
            vocabulary.identifier(tag),
            vocabulary.notation(tag),
            vocabulary.labels(tag),
            bool(vocabulary.deprecated[tag]),
        )
        for tag in range(vocabulary.n_listed)
    ]


def _handle(vocabulary: Vocabulary, tag: int) -> str:
    return vocabulary.identifier(tag) or vocabulary.name(tag)
