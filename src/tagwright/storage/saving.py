"""Writing a model together with its feedback, so that the two stay one thing."""

import logging
import os
from pathlib import Path

from tagwright.data.atomic import is_stream
from tagwright.data.outputs import check_output
from tagwright.errors import DataError, FeedbackError, ModelFileError, SettingsError
from tagwright.storage.feedback_log import FeedbackLog
from tagwright.storage.feedback_rows import Edit, Erasure
from tagwright.storage.log_files import file_identity, set_aside
from tagwright.storage.model import MODEL_FILE, Model
from tagwright.storage.model_log import ModelLog
from tagwright.storage.tensor_file import starts_as_model

logger = logging.getLogger(__name__)


class _FileReplaced(Exception):
    """Another process has replaced a model file since this one read it."""


def save_with_log(source: ModelLog, path: Path, overwrite: bool) -> None:
    """Write a model to `path`, and add its feedback to the log beside that.

    A model that is replaced hands on its feedback, edits and erasures. A log with no model is set aside.

    Args:
        source: The model, with the log that it follows now.
        path: Where to write the model.
        overwrite: Whether a file there may be replaced even if it is not a model.
    """
    try:
        check_output(path, MODEL_FILE, overwrite=overwrite)
    except (DataError, SettingsError) as error:
        raise ModelFileError(str(error)) from None
    model = source.updated_model()
    if is_stream(path):
        model.save(path)
        return
    target = FeedbackLog.beside(path)
    is_source = _same_file(source.file, target)
    if _is_model(path):
        edits, erasures = _hand_over(path, model)
        model = model.with_edits(edits).with_erasures(erasures)
    elif (
        target.path and target.exists() and not is_source and not _is_within(target, source.copy_in_memory())
    ):
        set_aside(target.path, "was left by a model that is no longer there")
    model.save(path, overwrite)
    if not is_source:
        target.merge(source.copy_in_memory())
    _record_model(ModelLog(model, path))


def write_changes_into_file(path: Path) -> None:
    """Rewrite a model file with the edits and erasures of its log, so that they go wherever the file goes."""
    while True:
        identity = file_identity(path)
        log = ModelLog(Model.load(path, mapped=False), path)
        model = log.updated_model()

        def is_unchanged(identity: str | None = identity) -> None:
            if file_identity(path) != identity:
                raise _FileReplaced

        try:
            model.save(path, last_check=is_unchanged)
        except _FileReplaced:
            continue
        with ModelLog(model, path).writing():  # This records the new file in the log.
            return


def _hand_over(path: Path, successor: Model) -> tuple[frozenset[Edit], frozenset[Erasure]]:
    """Give the log of the model at `path` to its successor, and return that model's edits and erasures."""
    try:
        old = Model.load(path)
    except ModelFileError:  # It is damaged, so only its log can be kept.
        old = successor
    try:
        log = ModelLog(old, path)
        if log.file.exists() or old.edits or old.erasures:
            with log.writing() as writer:
                ModelLog(successor).claim(writer)
                return frozenset(writer.edits()), frozenset(writer.erasures())
    except FeedbackError as error:  # That must not cost the model that has just been trained.
        logger.warning(error)
    return old.edits, old.erasures


def _record_model(log: ModelLog) -> None:
    if log.file.exists():
        try:
            with log.writing():
                pass
        except FeedbackError as error:
            logger.warning(error)


def _is_model(path: Path) -> bool:
    return path.is_file() and starts_as_model(path)


def _same_file(one: FeedbackLog, other: FeedbackLog) -> bool:
    return bool(one.path and other.path and os.path.realpath(one.path) == os.path.realpath(other.path))


def _is_within(part: FeedbackLog, whole: FeedbackLog) -> bool:
    """Whether one log has nothing that the other lacks, like the copy that a staged model leaves behind."""
    try:
        with part.reading() as small, whole.reading() as large:
            if not small or not large:
                return not small
            return (
                small.stamps() <= large.stamps()
                and small.edits() <= large.edits()
                and small.erasures() <= large.erasures()
            )
    except FeedbackError:
        return False
