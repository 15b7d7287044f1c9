"""Erasing a user from a model and its feedback."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.core.strings import UNKNOWN, hash_strings
from tagwright.core.vocabulary import tag_key
from tagwright.engine.selection import Selector
from tagwright.storage.feedback_log import FeedbackLog
from tagwright.storage.feedback_rows import Erasure, Feedback
from tagwright.storage.model import Model
from tagwright.storage.model_log import ModelLog
from tagwright.storage.saving import write_changes_into_file


class Erased(NamedTuple):
    rows: int
    tags: int
    """How many of the model's own tags only this user had used."""
    had_history: bool


def erase_user(path: Path, user: str) -> Erased:
    """Delete a user's rows, their history in the model, and the tags that only they used.

    The model file and the log both record the erasure, so that no copy of the log can undo it. Copies of the
    rows also go from any log that a moved or deleted model has left in the same folder.
    """
    log = ModelLog(Model.load(path, mapped=False), path)
    before, user_hash = log.updated_model(), int(hash_strings([user])[0])
    with log.copy_in_memory().reading() as reader:
        rows = {stamp: row for stamp, _, row in reader.everything()} if reader else {}
    theirs = {stamp: row for stamp, row in rows.items() if row.user == user}
    tags = () if before.provenance.rare_tag_users else _tags_of_their_own(before, user, theirs)
    after = before.with_erasures([Erasure(0, user_hash, tags)])
    edits = _edits_of_their_tags(before, after, user, [*rows.values()])
    with log.writing() as writer:
        erasure = Erasure(writer.next_stamp(), user_hash, tags, edits)
        count = writer.erase([erasure])
    write_changes_into_file(path)
    log.file.scrub()
    gone = int(after.vocabulary.deprecated.sum() - before.vocabulary.deprecated.sum())
    old, new = before.method.state(), after.method.state()
    had_history = any(not np.array_equal(old[name], new[name]) for name in old if name.endswith("hashes"))
    return Erased(count, gone, had_history)


def erase_from_log(log: FeedbackLog, user: str) -> int:
    """Delete a user's rows from a log that has no model, and return how many there were."""
    with log.writing() as writer:
        count = writer.erase([Erasure(writer.next_stamp(), int(hash_strings([user])[0]))])
    log.scrub()
    return count


def _edits_of_their_tags(before: Model, after: Model, user: str, rows: list[Feedback]) -> tuple[int, ...]:
    """Return the digests of the renames and merges that would keep alive a tag that only this user had.

    A block stays, since it must hold whoever uses the tag next.
    """
    theirs, others = (
        {
            tag_key(tag)
            for row in rows
            if (row.user == user) == is_theirs
            for tag in (*row.accepted, *row.known)
        }
        for is_theirs in (True, False)
    )
    was_renamed: dict[str, bool] = {}  # By new name: whether it is that of one of their own tags.

    def is_their_own(tag: str) -> bool:
        was_used = tag_key(tag) in theirs or before.vocabulary.find(tag) != UNKNOWN
        is_gone = tag_key(tag) not in others and after.vocabulary.find(tag) == UNKNOWN
        return was_renamed.get(tag_key(tag), was_used and is_gone)

    digests = []
    for edit in sorted(edit for edit in before.edits if edit.target):
        if edit.action == "rename":
            was_renamed[tag_key(edit.target)] = is_their_own(edit.tag) and tag_key(edit.target) not in others
        if is_their_own(edit.target) or (edit.action == "merge" and is_their_own(edit.tag)):
            digests.append(edit.digest())
    return tuple(digests)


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
    tags = np.arange(vocabulary.n_listed, len(vocabulary), dtype=np.int32)
    if not len(tags):
        return ()
    query = Selector(model, None).queries(Posts(1, {"user": [user]}), runtime)
    names = [
        vocabulary.name(tag)
        for tag, grounds in zip(tags.tolist(), model.method.explain(query, tags, runtime), strict=True)
        if 0 < model.tag_counts[tag] <= max(in_rows[tag], grounds.user_uses)
    ]
    return tuple(hash_strings(list(map(tag_key, names))).tolist())
