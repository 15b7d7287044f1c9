from dataclasses import replace

import numpy as np
import pytest

from tagwright.core.runtime import Runtime
from tagwright.io.schema import ReadOptions
from tagwright.tools.compare import cache
from tagwright.tools.compare.cache import RunCache
from tagwright.tools.compare.runs import RunOptions, measure_run, parse_methods
from tagwright.tools.compare.splits import read_splits

CONDITIONS = RunOptions.parse(Runtime(1))
MP, CENTROID = parse_methods(["mp", "centroid"], {})


@pytest.fixture(scope="module")
def splits(examples):
    return read_splits([examples / "cooking.jsonl"], [], 2, None, ReadOptions(), Runtime(1))


@pytest.fixture(scope="module")
def run(splits):
    return replace(measure_run(splits, splits.folds[0], MP, CONDITIONS), warnings=["a warning"])


def test_a_run_is_found_only_for_its_method_and_split(splits, run, tmp_path):
    RunCache(tmp_path, splits, CONDITIONS).save_run(MP, 0, run)
    reopened = RunCache(tmp_path, splits, CONDITIONS)
    loaded = reopened.load_run(replace(MP, label="renamed"), 0)
    assert (loaded.metrics, loaded.costs, loaded.warnings) == (run.metrics, run.costs, run.warnings)
    assert np.array_equal(loaded.post_metrics.parts, run.post_metrics.parts)
    assert (reopened.load_run(MP, 1), reopened.load_run(CENTROID, 0)) == (None, None)


def test_the_timeout_and_the_plotted_metric_are_not_in_the_key(splits, run, tmp_path):
    RunCache(tmp_path, splits, CONDITIONS).save_run(MP, 0, run)
    assert RunCache(tmp_path, splits, RunOptions.parse(Runtime(1), metric="P@1", timeout=9)).load_run(MP, 0)


def test_a_change_to_any_source_file_hides_the_run(splits, run, tmp_path, monkeypatch):
    assert (cache._SOURCE_FOLDER / "tagger.py").is_file()
    monkeypatch.setattr(cache, "_SOURCE_FOLDER", tmp_path)
    (tmp_path / "kernels").mkdir()
    (tmp_path / "kernels" / "solver.py").write_text("rounds = 1")
    RunCache(tmp_path, splits, CONDITIONS).save_run(MP, 0, run)
    assert RunCache(tmp_path, splits, CONDITIONS).load_run(MP, 0)
    (tmp_path / "kernels" / "solver.py").write_text("rounds = 2")
    assert not RunCache(tmp_path, splits, CONDITIONS).load_run(MP, 0)


def test_a_change_to_an_encoders_files_hides_the_run(splits, run, tmp_path):
    (encoder := tmp_path / "encoder").mkdir()
    (encoder / "model.safetensors").write_text("weights")
    (config,) = parse_methods(["auto"], {"auto.encoder": str(encoder)})
    run_cache = RunCache(tmp_path, splits, CONDITIONS)
    run_cache.save_run(config, 0, run)
    assert run_cache.load_run(config, 0)
    (encoder / "model.safetensors").write_text("other weights")
    assert not run_cache.load_run(config, 0)
