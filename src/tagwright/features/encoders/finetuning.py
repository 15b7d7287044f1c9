"""Fine-tunes a text encoder, so that it puts a post near the texts of its own tags.

The top layers learn for one pass over the posts. The loss is a softmax over the tags of a batch's posts, so
each post's negatives are the other posts' tags.
"""

import time
from collections.abc import Sequence

import numpy as np
import torch

from tagwright.arrays import Ids, Offsets
from tagwright.core.dataset import Dataset
from tagwright.core.pytorch import Weights, bucket_by_length, fastest_dtype, limit_torch_threads
from tagwright.core.runtime import Runtime, log_eta
from tagwright.errors import SettingsError
from tagwright.features.encoders.base import post_texts, tag_texts
from tagwright.features.encoders.transformer import Transformer, load_model

_N_TUNED_LAYERS = 2
_BATCH_SIZE = 32
_LEARNING_RATE = 3e-4
_WARMUP_STEPS = 10
_LOGIT_SCALE = 20
_MAX_TAG_TOKENS = 16
_TIMED_STEPS = 4


def finetune(
    reference: tuple[str, str], prefix: str | None, dataset: Dataset, max_tokens: int, runtime: Runtime
) -> Weights:
    """Fine-tune a fresh copy of the encoder from `resolve_encoder`, and return its changed weights."""
    transformer = Transformer(load_model(*reference), runtime.device, full_precision=True, prefix=prefix)
    posts = transformer.tokenise(post_texts(dataset.posts), transformer.post_prompt, max_tokens)
    tags = transformer.tokenise(tag_texts(dataset.vocabulary), transformer.tag_prompt, _MAX_TAG_TOKENS)
    parameters, batches = _unfreeze_top_layers(transformer.model), _make_batches(posts, runtime.random())
    optimiser = torch.optim.AdamW(parameters.values(), _LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / _WARMUP_STEPS, 1 - step / len(batches))
    )
    use_autocast, started = fastest_dtype(transformer.device) != torch.float32, time.perf_counter()
    with limit_torch_threads(runtime.threads), runtime.progress("Fine-tuning", len(batches)) as advance:
        for step, rows in enumerate(batches):
            if step == _TIMED_STEPS:
                log_eta("Fine-tuning will take", (time.perf_counter() - started) * len(batches) / step)
            truth = dataset.tags.take(rows)
            tag_ids, columns = np.unique(truth.indices, return_inverse=True)
            with torch.autocast("cpu", enabled=use_autocast):
                post_vectors = _encode(transformer, [posts[row] for row in rows], transformer.post_prompt)
                tag_vectors = _encode(transformer, [tags[tag] for tag in tag_ids], transformer.tag_prompt)
            log_probabilities = (_LOGIT_SCALE * post_vectors @ tag_vectors.T).log_softmax(1)
            optimiser.zero_grad()
            torch.autograd.backward(-log_probabilities[truth.entry_rows(), columns].mean())
            optimiser.step()
            schedule.step()
            advance(1)
    return Weights.from_dict(
        {name: values.detach().half().cpu().numpy() for name, values in parameters.items()}
    )


def _unfreeze_top_layers(model: torch.nn.Module) -> dict[str, torch.nn.Parameter]:
    stacks = [module for module in model.modules() if isinstance(module, torch.nn.ModuleList)]
    if not stacks:
        raise SettingsError("this encoder has no stack of layers to tune; leave out finetune")
    max(stacks, key=len)[-_N_TUNED_LAYERS:].requires_grad_(True)
    return {name: parameter for name, parameter in model.named_parameters() if parameter.requires_grad}


def _make_batches(posts: Sequence[Ids], random: np.random.Generator) -> list[Offsets]:
    lengths = np.fromiter(map(len, posts), np.int64)
    order = bucket_by_length(random.permutation(len(posts)), lengths, _BATCH_SIZE)
    starts = random.permutation(range(0, len(order), _BATCH_SIZE))
    return [order[start : start + _BATCH_SIZE] for start in starts]


def _encode(transformer: Transformer, sequences: list[Ids], prompt: str) -> torch.Tensor:
    """Pad sequences to one length, and run them through the transformer."""
    lengths = np.fromiter(map(len, sequences), np.int64)
    mask = np.arange(lengths.max()) < lengths[:, None]
    token_ids = np.zeros(mask.shape, np.int64)
    token_ids[mask] = np.concatenate(sequences)
    return transformer.forward(token_ids, mask, prompt)
