"""Erasing a user from a model and its feedback."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tagwright.data.posts import Posts
from tagwright.data.strings import hash_all
from tagwright.data.vocabulary import tag_key
from tagwright.jobs.runtime import Runtime
from tagwright.storage.feedback_log import FeedbackLog
from tagwright.storage.feedback_rows import Erasure, Feedback
from tagwright.storage.model import Model
from tagwright.storage.model_log import ModelLog
from tagwright.storage.saving import write_changes_into_file
from tagwright.tagger.selection import Selector


class Erased(NamedTuple):
    rows: int
    tags: int
    """How many of the model's own tags only this user had used."""


def erase_user(path: Path, user: str) -> Erased:
    """Delete a user's rows, their history in the model, and the tags that only they used.

    The model file and the log both record the erasure, so that no copy of the log can undo it. Copies of the
    rows also go from any log that a moved or deleted model has left in the same folder.
    """
    log = ModelLog(Model.load(path, mapped=False), path)
    before = log.updated_model()
    tags = () if before.provenance.rare_tag_users else _tags_of_their_own(before, user, _rows_of(user, log))
    with log.writing() as writer:
        erasure = Erasure(writer.next_stamp(), int(hash_all([user])[0]), tags)
        count = writer.erase([erasure])
    write_changes_into_file(path)
    log.file.scrub()
    after = before.with_erasures([erasure])
    return Erased(count, int(after.vocabulary.deprecated.sum() - before.vocabulary.deprecated.sum()))


def erase_from_log(log: FeedbackLog, user: str) -> int:
    """Delete a user's rows from a log that has no model, and return how many there were."""
    with log.writing() as writer:
        count = writer.erase([Erasure(writer.next_stamp(), int(hash_all([user])[0]))])
    log.scrub()
    return count


def _rows_of(user: str, log: ModelLog) -> dict[int, Feedback]:
    with log.copy_in_memory().reading() as reader:
        return {stamp: row for stamp, _, row in reader.everything() if row.user == user} if reader else {}


def _tags_of_their_own(model: Model, user: str, rows: dict[int, Feedback]) -> tuple[int, ...]:
    """Hash the tags that only this user gave a model of format 1, which does not record who used a tag.

    Their uses are counted in the rows that the model learnt, and in any history that its method keeps.
    """
    vocabulary, runtime = model.vocabulary, Runtime(1)
    posts: dict[object, set[str]] = {}
    for stamp, row in rows.items():
        if stamp <= model.learnt.watermark:
            posts.setdefault(row.keys.id or row.keys.content or stamp, set()).update(row.known, row.accepted)
    in_rows = Counter(vocabulary.encode([[*tags] for tags in posts.values()]).indices.tolist())
    tags = np.arange(vocabulary.listed, len(vocabulary), dtype=np.int32)
    query = Selector(model, None).queries(Posts(1, {"user": [user]}), runtime)
    names = [
        vocabulary.name(tag)
        for tag, grounds in zip(tags.tolist(), model.method.grounds(query, tags, runtime), strict=True)
        if 0 < model.tag_counts[tag] <= max(in_rows[tag], grounds.user_uses)
    ]
    return tuple(hash_all(list(map(tag_key, names))).tolist())
