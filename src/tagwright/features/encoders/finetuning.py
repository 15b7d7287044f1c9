"""Teaching an encoder's top layers to put posts near the texts of their own tags."""

import time
from collections.abc import Sequence

import numpy as np
import torch

from tagwright.arrays import Ids, Offsets
from tagwright.core.pytorch import Weights, bucket_by_length, fastest_dtype, limit_torch_threads
from tagwright.core.runtime import Runtime, log_eta
from tagwright.errors import SettingsError
from tagwright.features.encoders.transformer import Transformer
from tagwright.kernels.sparse import Csr

_LAYERS = 2
_BATCH = 32
_RATE = 3e-4
_SHARPNESS = 20
_BATCHES_TIMED = 4


def finetuned(
    transformer: Transformer, posts: Sequence[Ids], tags: Csr, tag_tokens: Sequence[Ids], runtime: Runtime
) -> Weights:
    """The changed weights, after one pass. The transformer, which must be in 32 bits, changes too."""
    parameters, batches = _top_layers(transformer.model), _batches(posts, runtime.random())
    optimiser = torch.optim.AdamW(parameters.values(), _RATE)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / 10, 1 - step / len(batches))
    )
    precision, started = fastest_dtype(transformer.device), time.perf_counter()
    with limit_torch_threads(runtime.threads), runtime.progress("Fine-tuning", len(batches)) as advance:
        for step, rows in enumerate(batches):
            if step == _BATCHES_TIMED:
                log_eta("Fine-tuning will take", (time.perf_counter() - started) * len(batches) / step)
            own = tags.take(rows)
            among, columns = np.unique(own.indices, return_inverse=True)
            with torch.autocast("cpu", enabled=precision != torch.float32):
                queries = _padded(transformer, [posts[row] for row in rows], transformer.post_prompt)
                sought = _padded(transformer, [tag_tokens[tag] for tag in among], transformer.tag_prompt)
            logs = (_SHARPNESS * queries @ sought.T).log_softmax(1)
            optimiser.zero_grad()
            torch.autograd.backward(-logs[own.entry_rows(), columns].mean())
            optimiser.step()
            schedule.step()
            advance(1)
    return Weights.of({name: each.detach().half().cpu().numpy() for name, each in parameters.items()})


def _top_layers(model: torch.nn.Module) -> dict[str, torch.nn.Parameter]:
    stacks = [each for each in model.modules() if isinstance(each, torch.nn.ModuleList)]
    if not stacks:
        raise SettingsError("this encoder has no stack of layers to tune; leave out finetune")
    max(stacks, key=len)[-_LAYERS:].requires_grad_(True)
    return {name: each for name, each in model.named_parameters() if each.requires_grad}


def _batches(posts: Sequence[Ids], random: np.random.Generator) -> list[Offsets]:
    order = bucket_by_length(random.permutation(len(posts)), np.fromiter(map(len, posts), np.int64), _BATCH)
    return [order[start : start + _BATCH] for start in random.permutation(range(0, len(order), _BATCH))]


def _padded(transformer: Transformer, sequences: list[Ids], prompt: str) -> torch.Tensor:
    lengths = np.fromiter(map(len, sequences), np.int64)
    mask = np.arange(lengths.max()) < lengths[:, None]
    ids = np.zeros(mask.shape, np.int64)
    ids[mask] = np.concatenate(sequences)
    return transformer.forward(ids, mask, prompt)
