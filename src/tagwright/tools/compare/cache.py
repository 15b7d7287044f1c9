"""The cache of finished runs.

A run's key is a digest of all that decides its result: the posts, the vocabulary, the split, the method and
its settings, the files that those name, the conditions, and the code. An entry holds metrics for each test
post, but no text and no model. A missing or damaged entry only means that its run is made again.
"""

import json
from collections.abc import Iterator
from importlib.metadata import distributions
from pathlib import Path

import numpy as np

from tagwright.core.bootstrap import PerPostMetrics
from tagwright.core.cache import DiskCache, make_key
from tagwright.core.media import stat_media
from tagwright.core.posts import MEDIA_FIELDS, Posts
from tagwright.methods.settings import stat_files
from tagwright.tools.compare.runs import MethodConfig, Run, RunOptions
from tagwright.tools.compare.splits import Splits

_SOURCE_FOLDER = Path(__file__).parents[2]
_LIBRARIES = ("numpy", "numba", "scipy", "scikit-learn", "lightgbm", "torch", "transformers")
_CHUNK_ROWS = 4096


class RunCache:
    """Stores and finds the runs of one comparison, by method and split number."""

    def __init__(self, folder: Path | None, splits: Splits, conditions: RunOptions) -> None:
        self._cache = DiskCache("compare", folder)
        self._ks = tuple(conditions.ks)
        train = _hash_posts(splits.train)
        test = train if splits.test is splits.train else _hash_posts(splits.test)
        data = train, test, _hash_posts(splits.untagged), make_key(*splits.entries)
        runtime = conditions.runtime
        evaluation = self._ks, conditions.reveal, conditions.propensity
        common = make_key(data, evaluation, runtime.threads, runtime.seed, runtime.device, _hash_code())
        self._split_keys = [make_key(common, *fold) for fold in splits.folds]

    def load_run(self, config: MethodConfig, split: int) -> Run | None:
        if not (stored := self._cache.get_arrays(self._key("run", config, split))):
            return None
        post_metrics = PerPostMetrics(stored["posts"], self._ks, stored["parts"])
        return Run(post_metrics=post_metrics, **json.loads(stored["summary"].item()))

    def save_run(self, config: MethodConfig, split: int, run: Run) -> None:
        summary = json.dumps({"metrics": run.metrics, "costs": run.costs, "warnings": run.warnings})
        arrays = {
            "summary": np.array(summary),
            "posts": run.post_metrics.posts,
            "parts": run.post_metrics.parts,
        }
        self._cache.set_arrays(self._key("run", config, split), arrays)

    def load_timeout(self, config: MethodConfig, split: int) -> float:
        """Return a time limit that the run is known to exceed, or 0."""
        return float(self._cache.get(self._key("timeout", config, split)) or 0)

    def save_timeout(self, config: MethodConfig, split: int, seconds: float) -> None:
        self._cache.set(self._key("timeout", config, split), repr(seconds).encode())

    def _key(self, kind: str, config: MethodConfig, split: int) -> str:
        settings = config.settings.model_dump(mode="json")
        method = config.method.name, json.dumps(settings, sort_keys=True), list(stat_files(settings))
        return make_key(kind, self._split_keys[split], method)


def _hash_posts(posts: Posts) -> str:
    features = map(np.asarray, posts.features or ())
    return make_key(*map(make_key, _serialise_columns(posts)), list(posts.feature_names), *features)


def _serialise_columns(posts: Posts) -> Iterator[bytes]:
    for name in sorted(posts.columns):
        column = list(map(stat_media, posts.media(name))) if name in MEDIA_FIELDS else posts.columns[name]
        for start in range(0, len(posts), _CHUNK_ROWS):
            yield json.dumps([name, list(column[start : start + _CHUNK_ROWS])], default=float).encode()


def _hash_code() -> str:
    """Hash the libraries' versions and all of our own source, since a checkout changes under one version."""
    versions = [found.version for name in _LIBRARIES for found in distributions(name=name)]
    return make_key(versions, *(path.read_bytes() for path in sorted(_SOURCE_FOLDER.rglob("*.py"))))
