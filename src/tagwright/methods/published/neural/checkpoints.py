"""A network's training on disk, so that an interrupted run goes on from its last pass."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn
from xxhash import xxh3_128

from tagwright.core.cache import cache_folder
from tagwright.core.dataset import Dataset
from tagwright.core.files import atomic_write
from tagwright.core.runtime import Runtime
from tagwright.features.dense import Dense
from tagwright.features.media.records import Records
from tagwright.methods.settings import Settings

logger = logging.getLogger(__name__)


class Checkpoint:
    """Named by all that decides the result, so it is never taken up by another run."""

    def __init__(self, network: nn.Module, dataset: Dataset, settings: Settings, runtime: Runtime) -> None:
        digest = xxh3_128(repr((network, settings, runtime.seed, runtime.device)).encode())
        for array in _arrays((*network.state_dict().values(), dataset.tags, *dataset.views.values())):
            digest.update(np.ascontiguousarray(array).data)
        digest.update(ascii([dataset.posts.columns.get(field) for field in ("user", "time")]).encode())
        self._path = cache_folder("checkpoints") / f"{digest.hexdigest()}.safetensors"

    def read(self) -> dict[str, Tensor]:
        """Nothing where there is none, or a damaged one."""
        try:
            return load_file(self._path)
        except (OSError, SafetensorError):
            return {}

    def write(self, tensors: dict[str, Tensor]) -> None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(self._path) as file:
                file.write(save({name: each.cpu().contiguous().clone() for name, each in tensors.items()}))
        except OSError as error:
            logger.warning(f"No checkpoint is kept in {self._path.parent}: {error.strerror}.")

    def delete(self) -> None:
        with suppress(OSError):
            self._path.unlink()


def _arrays(parts: Any) -> Iterator[Any]:
    for part in parts:
        if isinstance(part, tuple):
            yield from _arrays(part)
        elif isinstance(part, Records):
            yield from part.runs()
        elif isinstance(part, Dense):
            yield from (part.posts, part.of_tags())
        else:
            yield part.cpu().numpy() if isinstance(part, Tensor) else part
