"""The cache of finished runs.

A run's key is a digest of all that decides its result: the posts, the vocabulary, the split, the method and
its settings, the files that those name, the conditions, and the code. An entry holds metrics for each test
post, but no text and no model. A missing or damaged entry only means that its run is made again.
"""

import io
import json
import logging
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path

import numpy as np
from xxhash import xxh3_128

from tagwright.core.bootstrap import PerPostMetrics
from tagwright.core.cache import cache_folder
from tagwright.core.files import atomic_write
from tagwright.core.media import stat_media
from tagwright.core.posts import MEDIA_FIELDS, Posts
from tagwright.methods.settings import stat_files
from tagwright.tools.compare.runs import Conditions, MethodConfig, Run
from tagwright.tools.compare.splits import Splits

logger = logging.getLogger(__name__)

_SOURCE_FOLDER = Path(__file__).parents[2]
_LIBRARIES = ("numpy", "numba", "scipy", "scikit-learn", "lightgbm", "torch", "transformers")
_CHUNK_ROWS = 4096
_DAMAGE = (OSError, ValueError, KeyError, TypeError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)


class RunCache:
    """Stores and finds the runs of one comparison, by method and split number."""

    def __init__(self, folder: Path | None, splits: Splits, conditions: Conditions) -> None:
        self.folder = folder or cache_folder("compare")
        self._ks = tuple(conditions.ks)
        self._warned = False
        runtime = conditions.runtime
        train = _digest(_serialise_posts(splits.train))
        common = [
            train,
            train if splits.test is splits.train else _digest(_serialise_posts(splits.test)),
            _digest(_serialise_posts(splits.untagged)),
            _digest(ascii(entry).encode() for entry in splits.entries),
            _digest(_serialise_code()),
            (conditions.ks, conditions.reveal, conditions.propensity),
            (runtime.threads, runtime.seed, runtime.device),
        ]
        self._split_keys = [
            _digest([json.dumps(common).encode(), *(rows.tobytes() for rows in fold)])
            for fold in splits.folds
        ]

    def load_run(self, config: MethodConfig, split: int) -> Run | None:
        with suppress(*_DAMAGE), (self.folder / self._key("run", config, split)).open("rb") as file:
            stored = np.load(file, allow_pickle=False)
            post_scores = PerPostMetrics(stored["posts"], self._ks, stored["parts"])
            return Run(post_scores=post_scores, **json.loads(stored["record"].item()))
        return None

    def save_run(self, config: MethodConfig, split: int, run: Run) -> None:
        record = json.dumps({"metrics": run.metrics, "costs": run.costs, "warnings": run.warnings})
        packed = io.BytesIO()
        np.savez_compressed(packed, record=record, posts=run.post_scores.posts, parts=run.post_scores.parts)
        self._write(self._key("run", config, split), packed.getvalue())

    def load_timeout(self, config: MethodConfig, split: int) -> float:
        """Return a time limit that the run is known to exceed, or 0."""
        with suppress(*_DAMAGE):
            return float((self.folder / self._key("timeout", config, split)).read_text())
        return 0

    def save_timeout(self, config: MethodConfig, split: int, seconds: float) -> None:
        self._write(self._key("timeout", config, split), repr(seconds).encode())

    def _key(self, kind: str, config: MethodConfig, split: int) -> str:
        settings = config.settings.model_dump(mode="json")
        parts = [kind, self._split_keys[split], config.method.name, settings, list(stat_files(settings))]
        return _digest([json.dumps(parts, sort_keys=True).encode()])

    def _write(self, key: str, contents: bytes) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with atomic_write(self.folder / key) as file:
                file.write(contents)
        except OSError as error:
            if not self._warned:
                logger.warning(
                    f"Cannot write to {self.folder} ({error.strerror}), so no run is kept for resuming. "
                    "--cache FOLDER names another place."
                )
            self._warned = True


def _serialise_posts(posts: Posts) -> Iterator[bytes]:
    for name in sorted(posts.columns):
        column = list(map(stat_media, posts.media(name))) if name in MEDIA_FIELDS else posts.columns[name]
        for start in range(0, len(posts), _CHUNK_ROWS):
            yield json.dumps([name, list(column[start : start + _CHUNK_ROWS])], default=float).encode()
    if posts.feature_names:
        yield json.dumps(posts.feature_names).encode()
    yield from (np.asarray(part).tobytes() for part in posts.features or ())


def _serialise_code() -> Iterator[bytes]:
    """Yield the libraries' versions and our own source, since a checkout changes under one version."""
    yield from (found.version.encode() for name in _LIBRARIES for found in distributions(name=name))
    yield from (path.read_bytes() for path in sorted(_SOURCE_FOLDER.rglob("*.py")))


def _digest(parts: Iterable[bytes]) -> str:
    digest = xxh3_128()
    for part in parts:
        digest.update(len(part).to_bytes(8))
        digest.update(part)
    return digest.hexdigest()
