import gc
import mmap
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

import tagwright
from tagwright import DataError, arrays, memory
from tagwright.kernels import sparse


@pytest.fixture
def limit_memory(monkeypatch):
    def limit_memory():
        monkeypatch.setattr(arrays, "_MIN_MAPPED_BYTES", 1000)
        monkeypatch.setattr(memory, "_MAX_SHARE_OF_FREE", 0)
        monkeypatch.setattr(memory, "_SPILL_BUFFER_BYTES", 1)

    return limit_memory


@pytest.mark.parametrize(("limit", "limited"), [("max\n", False), ("1\n", True)])
def test_a_containers_limit_counts(monkeypatch, tmp_path, limit, limited):
    (tmp_path / "memory.max").write_text(limit)
    monkeypatch.setattr(memory, "_CGROUP_LIMIT_FILE", tmp_path / "memory.max")
    assert (memory.free_memory() <= 1) == limited


def test_only_an_array_too_large_for_the_memory_is_mapped(limit_memory):
    assert arrays.allocate((500, 3), np.float32).flags.owndata
    limit_memory()
    array = arrays.allocate((500, 3), np.float32)
    array[:] = 2
    assert array.sum() == 3000
    assert isinstance(array.base.base.obj, mmap.mmap)


@pytest.mark.parametrize(
    "write", [lambda: memory.SpillFile().append(b"ab"), lambda: arrays.allocate((999,), np.int64)]
)
def test_a_full_disk_names_the_remedy(limit_memory, monkeypatch, write):
    limit_memory()
    for place in ("tempfile.TemporaryFile", "tagwright.memory.TemporaryFile"):
        monkeypatch.setattr(place, Mock(side_effect=OSError(28, "No space left")))
    with pytest.raises(DataError, match="No space left; set TMPDIR"):
        write()


@pytest.mark.skipif(sys.platform != "linux", reason="it needs /dev/full")
def test_a_spill_file_on_a_full_disk_closes_without_a_second_error(limit_memory, monkeypatch):
    limit_memory()
    monkeypatch.setattr("tempfile.TemporaryFile", lambda **_: Path("/dev/full").open("w+b"))  # noqa: SIM115
    monkeypatch.setattr(sys, "unraisablehook", unraisable := Mock())
    file = memory.SpillFile()
    with pytest.raises(DataError, match="set TMPDIR"):
        file.append(b"ab")
    del file
    gc.collect()
    unraisable.assert_not_called()


@pytest.mark.parametrize(("method", "settings"), [("label-tree", {"leaf_size": 3}), ("auto", {})])
def test_a_model_trained_from_disk_is_the_same_bit_for_bit(
    method, settings, examples, tmp_path, limit_memory, monkeypatch
):
    def train():
        tagwright.train(examples / "cooking.jsonl", method, settings=settings, threads=2).save(tmp_path / "m")
        return (tmp_path / "m").read_bytes()

    in_memory = train()
    limit_memory()
    monkeypatch.setattr("tagwright.io.columns.CHUNK_SIZE", 7)
    monkeypatch.setattr("tagwright.features.text._CHUNK_CHARACTERS", 500)
    monkeypatch.setattr("tagwright.features.term_counts._TERMS_PER_JOB", 500)
    monkeypatch.setattr("tagwright.core.parts._MIN_PART_SIZE", 1)
    monkeypatch.setattr("tagwright.core.checkpoints._MAX_HELD_BYTES", 2000)
    monkeypatch.setattr("tagwright.core.job_results._ITEMS_AT_ONCE", 50)
    monkeypatch.setattr("tagwright.io.parts._PIECE_BYTES", 3000)
    monkeypatch.setattr(sparse, "_CHUNK_ENTRIES", 100)
    assert train() == in_memory
