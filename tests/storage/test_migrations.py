import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import tagwright
from tagwright.engine.edit import TagEditor
from tagwright.storage.feedback_log import FeedbackLog
from tagwright.storage.migrations import LOG_VERSION, migrate_log, migrate_model
from tagwright.storage.model import Model
from tagwright.storage.tensor_file import FORMAT_VERSION, read_tensors, write_tensors

SAMPLES = Path(__file__).parent / "samples"


def test_a_model_of_format_1_gains_what_format_2_requires():
    record, arrays = read_tensors(SAMPLES / "log-v1" / "sample.model")
    assert (record["format"], "erasures" in record["feedback"]) == (1, False)
    migrate_model(record, arrays)
    assert (record["format"], record["feedback"]["erasures"]) == (FORMAT_VERSION, [])
    assert [edit[1:] for edit in record["feedback"]["edits"]] == [["merge", "loaves", "bread"]]
    assert len(arrays["provenance.post_hashes"]) == 0


def test_a_model_of_format_1_that_an_edit_renumbered_still_opens(tmp_path):
    old = SAMPLES / "v1" / "label-tree.model"
    record, arrays = read_tensors(old)
    with (tmp_path / "a.model").open("wb") as file:
        write_tensors(file, record | {"format": 2}, arrays)
    assert tagwright.load(tmp_path / "a.model").suggest("loaf") == tagwright.load(old).suggest("loaf") != []


def test_an_older_tree_keeps_its_whole_beam():
    assert tagwright.load(SAMPLES / "v1" / "label-tree.model").info()["settings"]["beam_floor"] == 0
    assert (
        Model.load(SAMPLES / "v3" / "auto.model").method.settings.source_settings("label-tree").beam_floor
        == 0
    )


def test_an_edit_rewrites_a_model_in_the_current_format(tmp_path):
    path = shutil.copytree(SAMPLES / "log-v1", tmp_path / "copy") / "sample.model"
    TagEditor(path).block(["bread"])
    record, arrays = read_tensors(path)
    assert (record["format"], "provenance.post_hashes" in arrays) == (FORMAT_VERSION, True)


def test_the_stored_record_of_feedback_is_written_as_it_was_read():
    path = SAMPLES / "log-v2" / "sample.model"
    stored = read_tensors(path)[0]["feedback"]
    assert all(stored.values())
    assert json.loads(json.dumps(Model.load(path).record()["feedback"])) == stored


@pytest.mark.parametrize("version", range(1, LOG_VERSION + 1))
def test_a_migrated_log_has_the_schema_of_a_new_one(version, tmp_path):
    path = Path(shutil.copy(SAMPLES / f"log-v{version}" / "sample.model.feedback", tmp_path))
    with FeedbackLog(path).begin_write():
        pass
    with closing(sqlite3.connect(path)) as migrated, closing(sqlite3.connect(":memory:")) as new:
        migrate_log(new, 0)
        for query in ("SELECT name, sql FROM sqlite_master ORDER BY name", "PRAGMA user_version"):
            assert migrated.execute(query).fetchall() == new.execute(query).fetchall()
