import json
import os
import tracemalloc

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file

from tagwright.errors import ModelFileError
from tagwright.storage.tensor_file import FORMAT_VERSION, read_tensors, write_tensors

ARRAYS = {
    "bytes": np.arange(3, dtype=np.uint8),
    "empty": np.zeros((0, 32), np.float32),
    "flags": np.array([True, False]),
    "halves": np.array([0.5, 2], np.float16),
    "number": np.asarray(7),
    "strided": np.arange(12, dtype=np.float32).reshape(3, 4).T,
    "wide": np.array([2**64 - 1], np.uint64),
}


def write(path, record, arrays):
    with path.open("wb") as file:
        write_tensors(file, record, arrays)
    return path


@pytest.fixture
def path(tmp_path):
    return write(tmp_path / "a.model", {"note": "café"}, ARRAYS)


def refusal(path):
    with pytest.raises(ModelFileError) as raised:
        read_tensors(path)
    assert str(path) in str(raised.value)
    return str(raised.value)


def test_arrays_come_back_aligned_and_as_kernels_take_them(path):
    record, arrays = read_tensors(path)
    assert record == {"format": FORMAT_VERSION, "note": "café"}
    assert arrays.keys() == ARRAYS.keys()
    for name, array in arrays.items():
        np.testing.assert_array_equal(array, ARRAYS[name], strict=True)
        assert type(array) is np.ndarray
        assert array.flags.writeable
        assert array.flags.c_contiguous
        assert array.size == 0 or array.ctypes.data % 64 == 0


def test_changing_a_mapped_array_leaves_the_file_alone(path):
    before = path.read_bytes()
    read_tensors(path)[1]["bytes"][:] = 9
    assert path.read_bytes() == before


def test_the_safetensors_library_reads_it(path):
    with safe_open(path, "np") as file:
        assert list(file.metadata()) == ["tagwright"]
        assert json.loads(file.metadata()["tagwright"]) == {"format": FORMAT_VERSION, "note": "café"}
        for name, array in ARRAYS.items():
            np.testing.assert_array_equal(file.get_tensor(name), array, strict=True)


def test_neither_writing_nor_reading_copies_an_array(tmp_path):
    weights = np.ones(2_000_000, np.float32)
    tracemalloc.start()
    try:
        read_tensors(write(tmp_path / "big.model", {}, {"weights": weights}))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < weights.nbytes / 10


def test_a_change_to_any_byte_is_caught(path):
    whole = path.read_bytes()
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
        refusal(path)


def test_a_cut_or_lengthened_file_is_caught(path):
    whole = path.read_bytes()
    for length in range(40, len(whole), 37):
        path.write_bytes(whole[:length])
        assert "cut short" in refusal(path)
    path.write_bytes(whole + b"\n")
    assert "too long" in refusal(path)


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    assert "upgrade tagwright" in refusal(write(tmp_path / "new.model", {"format": FORMAT_VERSION + 1}, {}))


@pytest.mark.parametrize("content", [b"", b"PK", b'{"text": "a post", "tags": ["a"]}\n' * 9])
def test_other_files_are_not_models(path, content):
    path.write_bytes(content)
    assert "not a tagwright model" in refusal(path)


def test_another_programs_safetensors_file_is_not_a_model(path):
    save_file({"weights": np.ones(3)}, path, {"format": "pt"})
    assert "not a tagwright model" in refusal(path)


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    assert "no such file" in refusal(tmp_path / "absent.model")
    assert "directory" in refusal(tmp_path)


def test_a_pipe_is_not_called_damaged(tmp_path):
    os.mkfifo(tmp_path / "stream")
    assert "is a pipe" in refusal(tmp_path / "stream")
