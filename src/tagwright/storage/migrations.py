"""Bring model files and feedback logs of earlier formats up to the current one, a version at a time.

A model is migrated in memory whenever it is loaded, and a log on disk by its first write. To add a format,
raise `FORMAT_VERSION` or `LOG_VERSION`, add one step to its table here, and write a sample for the tests.
"""

import sqlite3
from typing import Any

import numpy as np

from tagwright.arrays import Array, add_prefix, to_arrays
from tagwright.core.folding import Folding
from tagwright.core.strings import Strings
from tagwright.storage.tensor_file import FORMAT_VERSION
from tagwright.storage.transactions import WriteTransaction

LOG_VERSION = 2
LOG_APPLICATION_ID = int.from_bytes(b"tagw")

_LOG_1_SCHEMA = (
    f"PRAGMA application_id = {LOG_APPLICATION_ID}",
    "CREATE TABLE state (epoch INTEGER NOT NULL, stamp INTEGER NOT NULL)",
    "INSERT INTO state VALUES (random(), 0)",
    """CREATE TABLE feedback (
        number INTEGER PRIMARY KEY AUTOINCREMENT, stamp INTEGER NOT NULL, key TEXT NOT NULL UNIQUE,
        user TEXT NOT NULL, item TEXT NOT NULL, time REAL NOT NULL, posted TEXT NOT NULL)""",
    """CREATE TABLE uses (
        tag TEXT, number INTEGER, stamp INTEGER NOT NULL, PRIMARY KEY (tag, number)) WITHOUT ROWID""",
    """CREATE TABLE edits (
        stamp INTEGER, action TEXT, tag TEXT, target TEXT, PRIMARY KEY (stamp, action, tag, target))""",
)
_LOG_2_TABLES = (
    "posts (number INTEGER PRIMARY KEY, id INTEGER, content INTEGER)",
    "erasures (stamp INTEGER NOT NULL, user TEXT NOT NULL, tags TEXT NOT NULL, edits TEXT NOT NULL)",
    "model (file TEXT NOT NULL)",
    "model_tags (hash TEXT NOT NULL)",
)
_LOG_2_SCHEMA = (
    *(f"CREATE TABLE {table}" for table in _LOG_2_TABLES),
    "CREATE INDEX posts_by_id ON posts (id)",
    "CREATE INDEX posts_by_content ON posts (content)",
    "CREATE INDEX feedback_by_stamp ON feedback (stamp)",
    "ALTER TABLE state ADD COLUMN rows INTEGER",
    "ALTER TABLE state ADD COLUMN last INTEGER",
    "UPDATE state SET epoch = random()",
)
_N_ROWS_TO_INDEX = 10_000
"""Other writers wait for a migration, and only live corrections need the index, so old rows go without."""


def migrate_model(record: dict[str, Any], arrays: dict[str, Array]) -> None:
    """Change the record and the arrays of a model file, in place, into those of the current format."""
    # A tag edit could rewrite a file of format 1 under the number 2, without adding what that format has.
    version = record["format"] if "provenance.post_hashes" in arrays else 1
    for old_version in range(version, FORMAT_VERSION):
        _MODEL_STEPS[old_version](record, arrays)
    _add_network_weights(arrays)  # Some files of format 3 lack them too.
    _keep_title_weight(record.get("settings", {}))
    _drop_dense_patience(record)
    record["format"] = FORMAT_VERSION


def migrate_log(connection: sqlite3.Connection, version: int) -> None:
    """Bring a log up to the current format within a write transaction. An empty file has version 0."""
    for old_version in range(version, LOG_VERSION):
        _LOG_STEPS[old_version](connection)
        connection.execute(f"PRAGMA user_version = {old_version + 1}")


def emulate_current_log(connection: sqlite3.Connection, version: int) -> None:
    """Let the current queries read an older log without changing it, until the transaction ends."""
    if version == 1:
        for table in _LOG_2_TABLES:
            connection.execute(f"CREATE TEMP TABLE {table}")


def _model_1_to_2(record: dict[str, Any], arrays: dict[str, Array]) -> None:
    """Add erasures and provenance. Who used each tag, and which rows were learnt, stay unknown."""
    if "feedback" in record:
        record["feedback"] = {"edits": [], "erasures": []} | record["feedback"]
    arrays["provenance.post_hashes"] = np.empty(0, np.uint64)


def _model_2_to_3(record: dict[str, Any], arrays: dict[str, Array]) -> None:
    """Record that tags and words are folded by case alone. Each part that folds is known by one array."""
    markers = "recipe.title_share", "counts.bits", "tokens.most", "phrase_counts.posts"
    for name in ["vocabulary.index.folded", *(name for name in arrays if name.endswith(markers))]:
        arrays[f"{name.rpartition('.')[0]}.folding"] = np.asarray(Folding.CASE)


def _model_3_to_4(record: dict[str, Any], arrays: dict[str, Array]) -> None:
    """Describe each block of a label tree as a group with one page, and keep its whole beam."""
    settings = record.get("settings", {})
    for method, own in ((record.get("method"), settings), *settings.get("sources", {}).items()):
        if method in ("label-tree", "personal-tree"):
            own["beam_floor"] = 0
    for prefix in [name.removesuffix(".block_weights") for name in arrays if name.endswith(".block_weights")]:
        sizes = np.diff(arrays[f"{prefix}.block_weights"]).astype(np.uint32)
        added = {
            "node_groups": arrays[f"{prefix}.node_blocks"],
            "scales": arrays[f"{prefix}.scales"].repeat(32).reshape(-1, 32),
            "pages": np.column_stack([np.zeros_like(sizes), sizes]),
            "page_bits": np.asarray(0),
            "lane_bits": np.asarray(5),
        }
        arrays |= add_prefix(prefix, added)


def _keep_title_weight(settings: dict[str, Any]) -> None:
    """Stop a network from before `title_weight` from taking the default that word vectors now give it."""
    for each in (settings, *settings.get("sources", {}).values()):
        if each.get("word_vectors"):
            each.setdefault("title_weight", 1)


def _drop_dense_patience(record: dict[str, Any]) -> None:
    """Remove the setting that `dense-classifier` had for stopping early."""
    settings = record.get("settings", {})
    is_alone = record.get("method") == "dense-classifier"
    (settings if is_alone else settings.get("sources", {}).get("dense-classifier", {})).pop("patience", None)


def _add_network_weights(arrays: dict[str, Array]) -> None:
    """Give a network's parts the weights that they lack, with values that change no score."""
    additions = (  # A weight by which the part is known, and the name and value of the new one.
        ("tags.of_user.weight", "tags.user_to_post.weight", np.zeros((64, 64))),
        ("tags.of_user.weight", "tags.slope", 0.01),
        ("user.posts_of_tags", "user.max_item_length", np.inf),
        ("tags.making.weight", "tags.ranks_by_all_beams", 0),
    )
    for prefix in [key.removesuffix(".names.utf8") for key in arrays if key.endswith("weights.names.utf8")]:
        names = list(Strings(arrays[f"{prefix}.names.utf8"], arrays[f"{prefix}.names.offsets"]))
        for marker, name, value in additions:
            if marker in names and name not in names:
                arrays[f"{prefix}.parameters.{len(names)}.values"] = np.asarray(value, np.float32)
                names.append(name)
                arrays |= add_prefix(f"{prefix}.names", to_arrays(Strings.build(names)))


def _log_0_to_1(connection: sqlite3.Connection) -> None:
    for statement in _LOG_1_SCHEMA:
        connection.execute(statement)


def _log_1_to_2(connection: sqlite3.Connection) -> None:
    """Add erasures, the index of rows by post, and the record of the log's model."""
    for statement in _LOG_2_SCHEMA:
        connection.execute(statement)
    WriteTransaction(connection).index_rows(_N_ROWS_TO_INDEX)


_MODEL_STEPS = {1: _model_1_to_2, 2: _model_2_to_3, 3: _model_3_to_4}
_LOG_STEPS = {0: _log_0_to_1, 1: _log_1_to_2}
