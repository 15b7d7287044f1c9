"""All the feedback that a retraining must learn, gathered from wherever the old model has left it."""

from pathlib import Path
from typing import NamedTuple

from tagwright.errors import FeedbackError
from tagwright.storage.feedback_log import SUFFIX
from tagwright.storage.feedback_rows import Edit, Erasure, Feedback
from tagwright.storage.log_files import leftover_logs
from tagwright.storage.log_reader import LogReader
from tagwright.storage.model import Model
from tagwright.storage.model_log import ModelLog
from tagwright.storage.tensor_file import starts_as_model


class FeedbackHistory(NamedTuple):
    watermark: int
    rows: dict[int, Feedback]
    """By stamp, oldest first."""
    edits: frozenset[Edit]
    erasures: frozenset[Erasure]
    in_data: set[int]
    """The stamps of the rows that earlier data agreed with."""


def gather_history(old: Model, source: Path, output: Path) -> FeedbackHistory:
    """Read the log of the model at `source`, and that of any model at `output`, which is about to join it.

    Raises:
        FeedbackError: If the old model has learnt from feedback that cannot be found.
    """
    log = ModelLog(old, source)
    _recover_learnt_rows(log, source)
    both = log.copy_in_memory()
    with both.writing() as writer:
        log.claim(writer)
    if output.is_file() and starts_as_model(output) and not output.samefile(source):
        replaced = ModelLog(Model.load(output), output)
        both.merge(replaced.copy_in_memory())
        with both.writing() as writer:
            replaced.claim(writer)
    learnt = old.provenance.learnt_rows
    with both.reading() as reader:
        assert reader
        return FeedbackHistory(
            reader.stamp(),
            {stamp: row for stamp, _, row in sorted(reader.everything(), key=lambda each: each[0])},
            frozenset(reader.edits()),
            frozenset(reader.erasures()),
            set(learnt.stamps[learnt.data_agreed].tolist()) if learnt else set(),
        )


def _recover_learnt_rows(log: ModelLog, source: Path) -> None:
    """Add to the model's log any leftover log in its folder that has learnt rows which its own lacks."""
    if not (missing := _missing(log)):
        return
    for leftover in leftover_logs(source):
        with leftover.copy_in_memory().reading() as reader:
            if reader and not missing.isdisjoint(_stamps(reader)):
                with log.writing() as writer:
                    writer.merge(reader)
    if _missing(log):
        raise FeedbackError(
            f"{source} has learnt from feedback that is not in {source}{SUFFIX}, and would forget it; "
            f"copy its log into that folder, under any name that ends in {SUFFIX}, or if those rows are "
            "lost, train over it once without --from"
        )


def _missing(log: ModelLog) -> set[int]:
    """Return the stamps of the rows that the model has learnt, and that its log lacks."""
    model = log.updated_model()
    with log.reading() as reader:
        stamps, has_erased = (reader.stamps(), reader.has_lost_rows()) if reader else (set(), False)
    if model.provenance.learnt_rows:
        return model.learnt_stamps() - stamps
    # Format 1 records only the watermark, which is the stamp of the last row or edit.
    watermark, posts = model.learnt
    only_edits = not posts and any(edit.stamp == watermark for edit in model.edits)
    is_there = has_erased or min(stamps, default=watermark + 1) <= watermark
    return set() if is_there or only_edits else model.learnt_stamps()


def _stamps(reader: LogReader) -> set[int]:
    return reader.stamps() | {edit.stamp for edit in reader.edits()}
