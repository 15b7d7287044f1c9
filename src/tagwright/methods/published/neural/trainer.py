"""The one loop that trains every network."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from tagwright.arrays import Offsets
from tagwright.core.dataset import Dataset
from tagwright.core.metrics import JudgedRanking
from tagwright.core.pytorch import bucket_by_length, fastest_dtype, get_device, limit_torch_threads
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime, log_eta
from tagwright.errors import SettingsError
from tagwright.kernels.sparse import Csr
from tagwright.kernels.top_k import top_k_columns
from tagwright.methods.published.neural.checkpoints import Checkpoint
from tagwright.methods.published.neural.losses import Targets
from tagwright.methods.published.neural.settings import TrainerSettings
from tagwright.methods.published.neural.weights import seeded

logger = logging.getLogger(__name__)

_POSTS_FOR_EXAM, _EXAM_SHARE, _LARGEST_EXAM = 500, 0.03, 1000
_EXAM_BATCH = 128
_WARMING_SHARE = 0.05
_STEPS_TIMED = 25
_CHECKPOINT_SECONDS = 20


class Task(ABC):
    """A network, and what it is to learn from the posts of a data set."""

    network: nn.Module
    example_budget: int
    """How many visits to posts the default passes add up to."""

    @abstractmethod
    def loss(self, rows: Offsets, targets: Targets, random: np.random.Generator) -> Tensor: ...

    @abstractmethod
    def scores(self, rows: Offsets) -> Tensor:
        """(rows, tags) in [0, 1], as if these held-out posts were queries."""

    def settle(self, random: np.random.Generator) -> None:  # noqa: B027
        """Before the first pass and after each: bring up to date what the network keeps of the data."""

    def parameter_groups(self, rate: float) -> list[dict[str, object]]:
        return [{"params": [each for each in self.network.parameters() if each.requires_grad], "lr": rate}]

    def lengths(self) -> Offsets | None:
        """By post, where a batch is cheaper if its posts are alike in this."""
        return None


@dataclass(frozen=True)
class Split:
    learnt: Offsets
    validation: Offsets
    """These say when to stop, so no encoder has learnt them. Few posts are all learnt from."""

    @classmethod
    def of(cls, dataset: Dataset, runtime: Runtime) -> "Split":
        rows = runtime.random().permutation(np.flatnonzero(dataset.tags.lengths()))
        if dense := dataset.views.get("dense"):
            rows = rows[np.argsort(dense.taught[rows], kind="stable")]
        held = min(round(_EXAM_SHARE * len(rows)), _LARGEST_EXAM) if len(rows) >= _POSTS_FOR_EXAM else 0
        return cls(np.sort(rows[held:]), np.sort(rows[:held]))

    def learnt_tags(self, dataset: Dataset) -> Csr:
        """With empty rows for the held-out posts."""
        return dataset.tags.where(np.isin(dataset.tags.entry_rows(), self.learnt))


class Trainer:
    def __init__(
        self, course: Task, dataset: Dataset, split: Split, settings: TrainerSettings, runtime: Runtime
    ) -> None:
        self._course, self._split, self._settings, self._runtime = course, split, settings, runtime
        self._tags, self._shares = dataset.tags, dataset.tags.column_counts() / max(len(dataset), 1)
        self._checkpoint = Checkpoint(course.network, dataset, settings, runtime)
        self._device = get_device(runtime.device)
        self._network = course.network.to(self._device)
        self._optimiser = torch.optim.Adam(course.parameter_groups(settings.rate), fused=True)
        self._rates = [group["lr"] for group in self._optimiser.param_groups]
        self._batch = settings.batch_for(len(split.learnt))
        self._passes = settings.passes_for(len(split.learnt), course.example_budget)
        self._steps = -(-len(split.learnt) // self._batch)
        """In a pass."""
        self._marks: list[float] = []
        self._best: dict[str, Tensor] = {}
        self._clock: list[float] = []
        """When each of this run's first steps ended."""

    def train(self, name: str) -> None:
        """Leaves the network on the CPU, as it was after its best pass."""
        with limit_torch_threads(self._runtime.threads):
            self._settle(0)
            self._resume()
            first, saved = len(self._marks), time.monotonic()
            with self._runtime.progress(f"Training {name}", (self._passes - first) * self._steps) as advance:
                while len(self._marks) < self._passes and not self._stalled():
                    self._take_pass(len(self._marks), advance, name)
                    if time.monotonic() - saved >= _CHECKPOINT_SECONDS:
                        self._checkpoint.write(self._state())
                        saved = time.monotonic()
        self._network.load_state_dict(self._best)
        self._network.cpu()
        self._checkpoint.delete()

    def _stalled(self) -> bool:
        return len(self._marks) - 1 - int(np.argmax(self._marks or [0])) >= self._settings.patience

    def _take_pass(self, number: int, advance: Callable[[int], None], name: str) -> None:
        random, total = self._runtime.random(1, number), self._passes * self._steps
        self._network.train()
        with seeded(int(random.integers(2**62))):
            for step, rows in enumerate(self._batches(random), number * self._steps):
                self._step(rows, (step + 0.5) / total, random)
                self._forecast(name, total - step)
                advance(1)
        if not all(each.isfinite().all() for each in self._network.parameters()):
            raise SettingsError(f"training diverged; lower the setting rate from {self._settings.rate:g}")
        self._settle(number + 1)
        self._marks.append(self._exam() if len(self._split.validation) else number)
        logger.debug(f"Pass {number + 1}: {self._marks[-1]:.4f}")
        if np.argmax(self._marks) == number:
            self._best = {name: each.clone() for name, each in self._network.state_dict().items()}

    def _forecast(self, name: str, steps_left: int) -> None:
        if len(self._clock) < _STEPS_TIMED:
            self._clock.append(time.perf_counter())
            if len(self._clock) == _STEPS_TIMED:
                log_eta(f"Training {name} will take", float(np.median(np.diff(self._clock))) * steps_left)

    def _step(self, rows: Offsets, done: float, random: np.random.Generator) -> None:
        for group, rate in zip(self._optimiser.param_groups, self._rates, strict=True):
            group["lr"] = rate * min(done / _WARMING_SHARE, 1 - done)
        targets = Targets.drawn(
            self._tags.take(rows), self._shares, self._settings.negatives, random, self._device
        )
        with self._fast():
            loss = self._course.loss(rows, targets, random)
        self._optimiser.zero_grad()
        torch.autograd.backward(loss)
        self._optimiser.step()

    def _fast(self) -> torch.autocast:
        return torch.autocast("cpu", enabled=fastest_dtype(self._device) != torch.float32)

    def _batches(self, random: np.random.Generator) -> list[Offsets]:
        order = random.permutation(self._split.learnt)
        if (lengths := self._course.lengths()) is not None:
            order = bucket_by_length(order, lengths, self._batch)
        batches = np.array_split(order, max(self._steps, 1))
        return [batches[at] for at in random.permutation(self._steps)]

    def _settle(self, passes: int) -> None:
        self._network.eval()
        with torch.no_grad(), self._fast():
            self._course.settle(self._runtime.random(2, passes))

    def _exam(self) -> float:
        held, rankings = self._split.validation, []
        with torch.no_grad(), self._fast():
            for rows in np.array_split(held, -(-len(held) // _EXAM_BATCH)):
                rankings.append(Ranking.of(top_k_columns(self._course.scores(rows).float().cpu().numpy(), 5)))
        judged = JudgedRanking.of(Ranking.stack(rankings), self._tags.take(held), np.ones(self._tags.width))
        return judged.by_row(5)["nDCG"].value()

    def _state(self) -> dict[str, Tensor]:
        moments = self._optimiser.state_dict()["state"]
        return {
            "marks": torch.tensor(self._marks, dtype=torch.float64),
            **{f"now {name}": each for name, each in self._network.state_dict().items()},
            **{f"best {name}": each for name, each in self._best.items()},
            **{f"adam {at} {name}": each for at, own in moments.items() for name, each in own.items()},
        }

    def _resume(self) -> None:
        if not (state := self._checkpoint.read()):
            return
        names, moments = list(self._network.state_dict()), self._optimiser.state_dict()
        for key in filter(lambda key: key.startswith("adam "), state):
            _, at, name = key.split()
            moments["state"].setdefault(int(at), {})[name] = state[key].clone()
        self._optimiser.load_state_dict(moments)
        self._network.load_state_dict({name: state[f"now {name}"] for name in names})
        self._best, self._marks = {name: state[f"best {name}"] for name in names}, state["marks"].tolist()
        self._settle(len(self._marks))
        logger.warning(f"Going on from a checkpoint, after pass {len(self._marks)} of {self._passes}.")
