"""A new model from an old one's method, settings, vocabulary, feedback and tag edits."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, Unpack

from tagwright.data.posts import Posts, how_to_give_tags
from tagwright.data.readers import ReadOptions
from tagwright.data.vocabulary import TagEntry, Vocabulary, tag_key
from tagwright.errors import DataError
from tagwright.jobs.runtime import Progress
from tagwright.methods.protocol import ENCODER_SETTINGS
from tagwright.methods.registry import find_method
from tagwright.storage.feedback_log import FeedbackLog
from tagwright.storage.feedback_rows import Edit, Feedback, Learnt
from tagwright.storage.model import Model
from tagwright.tagger.feedback.amended import Amended
from tagwright.tagger.feedback.posts import with_feedback
from tagwright.tagger.options import Reading, as_tags, runtime_of
from tagwright.tagger.tagger import Tagger
from tagwright.tagger.training import Material, fitted, read_material, settings_of, with_encoder
from tagwright.tagger.vocabulary_notes import warn_of_replacement

logger = logging.getLogger(__name__)


class _History(NamedTuple):
    watermark: int
    rows: list[Feedback]
    edits: tuple[Edit, ...]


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
    everything, learnt = _joined(data or Posts(0), entries, _history(old, source, output))
    if data is not None:
        _check_data(data, everything, old, source)
    model = fitted(Material(everything or data, entries), method_type, parsed, runtime)
    return Tagger(replace(model, learnt=learnt), runtime, FeedbackLog.beside(source, learnt.watermark))


def _check_without_data(old: Model, source: Path, output: Path) -> None:
    if own := old.posts - old.learnt.posts:
        problem = f"{source} does not keep the {own:,} posts of its data"
        if output.exists() and output.samefile(source):
            raise DataError(f"{problem}, and would lose them; name that data again, or give another -o")
        logger.warning(f"With no DATA, only feedback is learnt: {problem}.")


def _check_data(data: Posts, everything: Posts, old: Model, source: Path) -> None:
    """Feedback or a vocabulary would let the training go on, and pass for a success."""
    if not len(data):
        raise DataError(f"DATA has no posts; give all the posts to learn from, since {source} keeps none")
    # Feedback may be what gives the data's posts their tags.
    tagged, own = sum(map(bool, islice(everything.tag_lists(), len(data)))), old.posts - old.learnt.posts
    if 2 * tagged >= own:
        return
    if not any(data.tag_lists()):
        raise DataError(
            f"no post of DATA has tags, and {source} keeps neither its posts nor how they were read; "
            f"{how_to_give_tags(data.has_media())}"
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


def _history(old: Model, source: Path, output: Path) -> _History:
    """The source's log as it is now. A log beside the output is about to join it, so that counts too."""
    both = FeedbackLog()
    FeedbackLog.beside(source).copy_to(both)
    with both.reading() as reader:
        watermark = reader.stamp() if reader else 0
    if FeedbackLog.beside(output).path != FeedbackLog.beside(source).path:
        FeedbackLog.beside(output).copy_to(both)
    with both.reading() as reader:
        stamped = sorted(reader.everything(), key=lambda each: each[0]) if reader else []
        edits = {*old.learnt.edits, *(reader.edits() if reader else ())}
    return _History(watermark, [row for stamp, _, row in stamped if stamp <= watermark], (*sorted(edits),))


def _joined(data: Posts, entries: list[TagEntry], history: _History) -> tuple[Posts, Learnt]:
    """The data and the feedback, with one name for all the tags that were merged."""
    if data.features is not None:
        # Feedback has no such features, so it stays in the overlay.
        history = history._replace(watermark=0, rows=[])
    told = ((*row.accepted, *row.posted.get("known", ())) for row in history.rows)
    base = Vocabulary.build(chain(data.tag_lists(), told), entries)
    edited = Amended.of(base, history.edits)

    @cache
    def name(tag: str) -> str:
        number = edited.find(tag)
        if number == base.find(tag):
            return tag
        return _handle(base, number) if number < len(base) else edited.name(number)

    same = cache(lambda tag: number if (number := edited.find(tag)) >= 0 else tag_key(tag))
    posts = with_feedback(data, history.rows, same) if history.rows else data
    if history.edits:
        renamed = [tuple(map(name, tags)) for tags in posts.tag_lists()]
        posts = replace(posts, columns={**posts.columns, "tags": renamed})
    if history.rows:
        logger.info(f"{len(history.rows):,} rows of feedback gave {len(posts) - len(data):,} further posts.")
    return posts, Learnt(history.watermark, len(posts) - len(data), history.edits)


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
        for tag in range(vocabulary.listed)
    ]


def _handle(vocabulary: Vocabulary, tag: int) -> str:
    return vocabulary.identifier(tag) or vocabulary.name(tag)
