"""The one training loop, which the presets and `galaxc` share.

- Adam's learning rate warms up linearly, and then falls linearly to 0.
- Each step scores the batch's own tags and a sample of negatives, not every tag.
- Early stopping keeps the epoch with the best nDCG@5 on a few validation posts. A small dataset has none to
  spare, so it trains for all its epochs.
- A checkpoint goes to the disk cache between epochs, so that the same command resumes an interrupted run.
  A run that finishes deletes it.

The same data and seed give the same network on the same machine with the same number of threads.
Training can use an accelerator, but the result is always plain arrays that suggest on the CPU.
"""

import logging
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR

from tagwright.arrays import Array, Offsets
from tagwright.core.cache import DiskCache, make_key
from tagwright.core.dataset import Dataset
from tagwright.core.metrics import JudgedRanking
from tagwright.core.pytorch import bucket_by_length, fastest_dtype, get_device, limit_torch_threads
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime, log_eta
from tagwright.errors import SettingsError
from tagwright.features.encoders.view import DenseFeatures
from tagwright.features.media.base import MediaFeatures
from tagwright.kernels.sparse import Csr
from tagwright.kernels.top_k import top_k_columns
from tagwright.methods.trainer.losses import Targets, sample_targets
from tagwright.methods.trainer.settings import TrainerSettings
from tagwright.methods.trainer.weights import seeded

logger = logging.getLogger(__name__)

_MIN_POSTS_FOR_VALIDATION, _VALIDATION_SHARE, _MAX_VALIDATION_POSTS = 500, 0.03, 1000
_VALIDATION_BATCH = 128
_WARMUP_SHARE = 0.05
_N_TIMED_STEPS = 25
_CHECKPOINT_SECONDS = 20


class Task(ABC):
    """A network and its objective: all that the trainer needs to know about a method."""

    network: nn.Module
    example_budget: int
    """About how many posts the default number of epochs should show the network in all."""

    @abstractmethod
    def loss(self, rows: Offsets, targets: Targets, random: np.random.Generator) -> Tensor:
        """Return the mean loss for one batch.

        Args:
            rows: (posts,), the batch's rows in the dataset.
            targets: The tags to score, with their labels.
            random: The source of any sampling outside PyTorch.
        """

    @abstractmethod
    def scores(self, rows: Offsets) -> Tensor:
        """Return (rows, all tags) scores in [0, 1] for validation posts, treating them as queries."""

    def refresh(self, random: np.random.Generator) -> None:  # noqa: B027
        """Update what the network caches about the data. This runs before training and after each epoch."""

    def parameter_groups(self, rate: float) -> list[dict[str, Any]]:
        """Return the optimiser's parameter groups, given the setting `rate`."""
        return [{"params": [p for p in self.network.parameters() if p.requires_grad], "lr": rate}]

    def lengths(self) -> Offsets | None:
        """Return each post's length, if batches of similar lengths are cheaper."""
        return None


@dataclass(frozen=True)
class ValidationSplit:
    """The rows of a dataset's tagged posts, divided for training and for early stopping."""

    train: Offsets
    validation: Offsets

    @classmethod
    def from_dataset(cls, dataset: Dataset, runtime: Runtime) -> Self:
        rows = runtime.random().permutation(np.flatnonzero(dataset.tags.lengths()))
        if dense := dataset.views.get("dense"):
            # A fine-tuned encoder has learnt some posts' tags, so validate on the others.
            rows = rows[np.argsort(dense.finetuned_on[rows], kind="stable")]
        n_validation = 0
        if len(rows) >= _MIN_POSTS_FOR_VALIDATION:
            n_validation = min(round(_VALIDATION_SHARE * len(rows)), _MAX_VALIDATION_POSTS)
        return cls(np.sort(rows[n_validation:]), np.sort(rows[:n_validation]))

    def train_tags(self, dataset: Dataset) -> Csr:
        """Return the (posts, tags) matrix with the validation posts' rows left empty."""
        return dataset.tags.where(np.isin(dataset.tags.entry_rows(), self.train))


@dataclass
class EarlyStopping:
    """Tracks the validation score of each epoch, and the weights of the best one."""

    patience: int
    scores: list[float] = field(default_factory=list)
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    def record(self, score: float, network: nn.Module) -> None:
        self.scores.append(score)
        if self._epochs_since_best() == 0:
            self.best_weights = {name: tensor.clone() for name, tensor in network.state_dict().items()}

    def should_stop(self) -> bool:
        return bool(self.scores) and self._epochs_since_best() >= max(self.patience, 1)

    def _epochs_since_best(self) -> int:
        return len(self.scores) - 1 - int(np.argmax(self.scores))


class Trainer:
    """Trains a task's network in place, on the runtime's device."""

    def __init__(
        self,
        task: Task,
        dataset: Dataset,
        split: ValidationSplit,
        settings: TrainerSettings,
        runtime: Runtime,
    ) -> None:
        self._task, self._split, self._settings, self._runtime = task, split, settings, runtime
        self._tags = dataset.tags
        self._frequencies = dataset.tags.column_counts() / max(len(dataset), 1)
        self._cache = DiskCache("networks")
        self._checkpoint_key = _checkpoint_key(task.network, dataset, settings, runtime)
        self._device = get_device(runtime.device)
        self._network = task.network.to(self._device)
        self._optimiser = torch.optim.Adam(task.parameter_groups(settings.rate), fused=True)
        self._stopping = EarlyStopping(settings.patience)
        self._batch_size = settings.batch_size(len(split.train))
        self._n_epochs = settings.n_epochs(len(split.train), task.example_budget)
        self._steps_per_epoch = math.ceil(len(split.train) / self._batch_size)

    def train(self, name: str) -> None:
        """Train, and leave the network on the CPU with the weights of its best epoch.

        Args:
            name: What progress messages call the network.

        Raises:
            SettingsError: If training diverges.
        """
        with limit_torch_threads(self._runtime.threads):
            self._refresh(n_epochs_done=0)
            epochs = range(self._resume(), self._n_epochs)
            scheduler = self._make_scheduler(epochs.start)
            n_steps = len(epochs) * self._steps_per_epoch
            with self._runtime.progress(f"Training {name}", n_steps) as advance:
                progress, saved_at = _Progress(name, n_steps, advance), time.monotonic()
                for epoch in epochs:
                    if self._stopping.should_stop():
                        break
                    self._train_epoch(epoch, scheduler, progress)
                    self._refresh(n_epochs_done=epoch + 1)
                    # Without validation posts, each epoch counts as better than the one before.
                    score = self._validate() if len(self._split.validation) else epoch
                    logger.debug(f"Epoch {epoch + 1}: {score:.4f}")
                    self._stopping.record(score, self._network)
                    if time.monotonic() - saved_at >= _CHECKPOINT_SECONDS:
                        self._save_checkpoint()
                        saved_at = time.monotonic()
        self._network.load_state_dict(self._stopping.best_weights)
        self._network.cpu()
        self._cache.delete(self._checkpoint_key)

    def _make_scheduler(self, first_epoch: int) -> LambdaLR:
        n_steps = max(self._n_epochs * self._steps_per_epoch, 1)

        def rate_factor(step: int) -> float:
            done = (first_epoch * self._steps_per_epoch + step + 0.5) / n_steps
            return min(done / _WARMUP_SHARE, 1 - done)

        return LambdaLR(self._optimiser, rate_factor)

    def _train_epoch(self, epoch: int, scheduler: LambdaLR, progress: "_Progress") -> None:
        # Each epoch has its own seed, so a resumed run needs no saved random state.
        random = self._runtime.random(1, epoch)
        self._network.train()
        with seeded(int(random.integers(2**62))):
            for rows in self._shuffled_batches(random):
                self._train_step(rows, random)
                scheduler.step()
                progress.step()
        if not all(parameter.isfinite().all() for parameter in self._network.parameters()):
            raise SettingsError(f"training diverged; lower the setting rate from {self._settings.rate:g}")

    def _train_step(self, rows: Offsets, random: np.random.Generator) -> None:
        tags = self._tags.take(rows)
        targets = sample_targets(tags, self._frequencies, self._settings.negatives, random, self._device)
        with self._autocast():
            loss = self._task.loss(rows, targets, random)
        self._optimiser.zero_grad()
        loss.backward()
        self._optimiser.step()

    def _shuffled_batches(self, random: np.random.Generator) -> list[Offsets]:
        rows = random.permutation(self._split.train)
        if (lengths := self._task.lengths()) is not None:
            rows = bucket_by_length(rows, lengths, self._batch_size)
        batches = np.array_split(rows, max(self._steps_per_epoch, 1))
        return [batches[index] for index in random.permutation(self._steps_per_epoch)]

    def _refresh(self, n_epochs_done: int) -> None:
        self._network.eval()
        with torch.no_grad(), self._autocast():
            self._task.refresh(self._runtime.random(2, n_epochs_done))

    def _validate(self) -> float:
        """Return nDCG@5 on the validation posts."""
        rows, rankings = self._split.validation, []
        with torch.no_grad(), self._autocast():
            for batch in np.array_split(rows, math.ceil(len(rows) / _VALIDATION_BATCH)):
                rankings.append(
                    Ranking.from_top_k(top_k_columns(self._task.scores(batch).float().cpu().numpy(), 5))
                )
        judged = JudgedRanking.from_ranking(
            Ranking.stack(rankings), self._tags.take(rows), np.ones(self._tags.width)
        )
        return judged.by_row(5)["nDCG"].value()

    def _autocast(self) -> torch.autocast:
        return torch.autocast("cpu", enabled=fastest_dtype(self._device) != torch.float32)

    def _save_checkpoint(self) -> None:
        groups = {
            "validation": {"scores": torch.tensor(self._stopping.scores, dtype=torch.float64)},
            "latest": self._network.state_dict(),
            "best": self._stopping.best_weights,
            **self._optimiser.state_dict()["state"],  # Adam's moments, by the index of their parameter.
        }
        arrays = {
            f"{group}/{name}": tensor.cpu().numpy()
            for group, tensors in groups.items()
            for name, tensor in tensors.items()
        }
        self._cache.set_arrays(self._checkpoint_key, arrays)

    def _resume(self) -> int:
        """Load this run's checkpoint if there is one, and return the number of epochs that it had done."""
        if not (arrays := self._cache.get_arrays(self._checkpoint_key)):
            return 0
        groups: dict[str, dict[str, Tensor]] = {}
        for key, array in arrays.items():
            group, name = key.split("/")
            groups.setdefault(group, {})[name] = torch.from_numpy(array)
        self._stopping.scores = groups.pop("validation")["scores"].tolist()
        self._stopping.best_weights = groups.pop("best")
        self._network.load_state_dict(groups.pop("latest"))
        moments = {int(index): tensors for index, tensors in groups.items()}
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": moments})
        n_done = len(self._stopping.scores)
        self._refresh(n_done)
        logger.warning(f"Going on from a checkpoint, after pass {n_done} of {self._n_epochs}.")
        return n_done


class _Progress:
    """Advances the progress bar, and forecasts how long training will take from its first few steps."""

    def __init__(self, name: str, n_steps: int, advance: Callable[[int], None]) -> None:
        self._name, self._n_steps, self._advance = name, n_steps, advance
        self._times: list[float] = []

    def step(self) -> None:
        if len(self._times) < _N_TIMED_STEPS:
            self._times.append(time.perf_counter())
            if len(self._times) == _N_TIMED_STEPS:
                seconds = float(np.median(np.diff(self._times))) * (self._n_steps - _N_TIMED_STEPS)
                log_eta(f"Training {self._name} will take", seconds)
        self._advance(1)


def _checkpoint_key(network: nn.Module, dataset: Dataset, settings: TrainerSettings, runtime: Runtime) -> str:
    """Hash all that decides the result, so that no other run can take up this one's checkpoint."""
    arrays = _flatten((*network.state_dict().values(), dataset.tags, *dataset.views.values()))
    columns = [dataset.posts.columns.get(name) for name in ("user", "time")]
    return make_key(network, settings, runtime.seed, runtime.device, columns, *map(make_key, arrays))


def _flatten(values: Iterable[Any]) -> Iterator[Array]:
    for value in values:
        if isinstance(value, tuple):
            yield from _flatten(value)
        elif isinstance(value, MediaFeatures):
            yield from value.chunks()
        elif isinstance(value, DenseFeatures):
            yield from (value.posts, value.tag_vectors())
        else:
            yield value.cpu().numpy() if isinstance(value, Tensor) else value
