"""Finished runs on disk, each under a digest of everything that decides its result."""

import io
import json
import logging
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_128, xxh3_128_hexdigest

from tagwright.core.atomic import replacing
from tagwright.core.media import stamp
from tagwright.core.metrics.bootstrap import Marks
from tagwright.core.posts import MEDIA_FIELDS, Posts
from tagwright.methods.setting_paths import stamps
from tagwright.tools.compare.contenders import Contender
from tagwright.tools.compare.run import Conditions, Run
from tagwright.tools.compare.software import software_of
from tagwright.tools.compare.splits import Splits

logger = logging.getLogger(__name__)

_DAMAGE = (OSError, ValueError, KeyError, TypeError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)
_ROWS_AT_ONCE = 4096


class Cache:
    """A missing or damaged file only means that its run is made again."""

    def __init__(self, folder: Path, splits: Splits, conditions: Conditions) -> None:
        self.folder = folder
        self._ks = tuple(conditions.ks)
        self._warned = False
        train = _digest(_contents(splits.train))
        test = train if splits.test is splits.train else _digest(_contents(splits.test))
        entries = _digest(ascii(entry).encode() for entry in splits.entries)
        untagged = _digest(_contents(splits.untagged))
        common = json.dumps([train, test, untagged, entries, asdict(conditions)]).encode()
        self._splits = [_digest(iter([common, *(rows.tobytes() for rows in fold)])) for fold in splits.folds]

    def run(self, contender: Contender, split: int) -> Run | None:
        with suppress(*_DAMAGE), self._path(contender, split, ".npz").open("rb") as file:
            stored = np.load(file, allow_pickle=False)
            marks = Marks(stored["posts"], self._ks, stored["parts"])
            return Run(marks=marks, **json.loads(stored["record"].item()))
        return None

    def keep(self, contender: Contender, split: int, run: Run) -> None:
        record = json.dumps({"metrics": run.metrics, "costs": run.costs, "notes": run.notes})
        packed = io.BytesIO()
        np.savez_compressed(packed, record=record, posts=run.marks.posts, parts=run.marks.parts)
        self._write(self._path(contender, split, ".npz"), packed.getvalue())

    def too_short(self, contender: Contender, split: int) -> float:
        """A time limit that is known not to be enough."""
        with suppress(*_DAMAGE):
            return float(self._path(contender, split, ".timeout").read_text())
        return 0

    def keep_timeout(self, contender: Contender, split: int, seconds: float) -> None:
        self._write(self._path(contender, split, ".timeout"), repr(seconds).encode())

    def _path(self, contender: Contender, split: int, suffix: str) -> Path:
        settings = contender.settings.model_dump(mode="json")
        parts = [self._splits[split], software_of(contender.method), settings, list(stamps(settings))]
        key = json.dumps(parts, sort_keys=True)
        return self.folder / f"{contender.method.name}-{xxh3_128_hexdigest(key.encode())}{suffix}"

    def _write(self, path: Path, contents: bytes) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with replacing(path) as file:
                file.write(contents)
        except OSError as error:
            if not self._warned:
                logger.warning(
                    f"Cannot write to {self.folder} ({error.strerror}), so no run is kept for resuming. "
                    "--cache FOLDER names another place."
                )
            self._warned = True


def _contents(posts: Posts) -> Iterator[bytes]:
    for name in sorted(posts.columns):
        column = list(map(stamp, posts.media(name))) if name in MEDIA_FIELDS else posts.columns[name]
        for start in range(0, len(posts), _ROWS_AT_ONCE):
            yield json.dumps([name, list(column[start : start + _ROWS_AT_ONCE])], default=float).encode()
    if posts.feature_names:
        yield json.dumps(posts.feature_names).encode()
    part: Any
    for part in posts.features or ():
        yield np.asarray(part).tobytes()


def _digest(parts: Iterator[bytes]) -> str:
    digest = xxh3_128()
    for part in parts:
        digest.update(len(part).to_bytes(8))
        digest.update(part)
    return digest.hexdigest()
