"""Loads a sentence-transformers model and encodes texts with it in PyTorch.

Only texts of one length share a batch, so there is no padding, and no vector depends on its batch.
"""

import copy
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from sentence_transformers import SentenceTransformer

from tagwright.arrays import Array, Floats, Ids
from tagwright.core.cache import make_key
from tagwright.core.pytorch import Weights, fastest_dtype, get_device, hash_weights, limit_torch_threads
from tagwright.core.runtime import Runtime
from tagwright.errors import SettingsError
from tagwright.features.encoders.base import (
    EXAMPLE_ENCODER,
    MAX_TOKENS,
    PROBE_TEXTS,
    open_encoder_files,
    read_prompts,
)
from tagwright.features.encoders.sequences import SequenceEncoder

_CPU_BATCH_TOKENS = 768
_GPU_BATCH_TOKENS = 16_384


class Transformer(SequenceEncoder):
    """A text encoder that PyTorch runs.

    Args:
        model: The result of `load_model`, which this object takes over.
        device: Where to run it.
        tuned: Weights to use in place of the model's own.
        full_precision: Whether to keep 32 bits even where 16 would be faster.
        prefix: What to read before every text, in place of the prompts that the model's files name.
    """

    def __init__(
        self,
        model: Any,
        device: str = "cpu",
        tuned: Weights | None = None,
        full_precision: bool = False,
        prefix: str | None = None,
    ) -> None:
        fingerprint = _hash_model(model), prefix
        self.post_prompt, self.tag_prompt = _read_prompts(model) if prefix is None else (prefix, prefix)
        # The model's files may name no limit, or one that it has no positions for.
        n_positions = getattr(model.transformers_model.config, "max_position_embeddings", None)
        self.max_tokens = int(min(filter(None, (model.max_seq_length, n_positions, MAX_TOKENS))))
        self.dimensions = model.get_embedding_dimension()
        self.tokenizer = copy.deepcopy(model.tokenizer.backend_tokenizer)
        self.tokenizer.no_truncation()
        changed = tuned.to_dict() if tuned else {}
        model.load_state_dict({name: torch.tensor(values) for name, values in changed.items()}, strict=False)
        self.device = get_device(device)
        dtype = torch.float32 if full_precision else fastest_dtype(self.device)
        self.model = model.to(self.device, dtype)
        self._fingerprint = make_key(fingerprint, dtype, self.dimensions, *changed.values())

    def signature(self) -> Floats:
        """Return the vector of a fixed text, which identifies this encoder on any machine."""
        return self.encode(PROBE_TEXTS[:1], self.post_prompt, self.max_tokens, Runtime(1), "")

    def fingerprint(self) -> str:
        return self._fingerprint

    def forward(self, token_ids: Array, mask: Array | None, prompt: str) -> torch.Tensor:
        """Turn (texts, tokens) ids into (texts, dimensions) unit vectors. Padded texts need a `mask`."""
        mask = np.ones_like(token_ids) if mask is None else mask
        inputs: dict[str, Any] = {
            "input_ids": torch.tensor(token_ids, dtype=torch.long, device=self.device),
            "attention_mask": torch.tensor(mask, dtype=torch.long, device=self.device),
        }
        if prompt:
            inputs["prompt_length"] = self.count_prompt_tokens(prompt)
        # The model's files may ask for only the first part of each vector.
        vectors = self.model(inputs)["sentence_embedding"][:, : self.dimensions]
        return torch.nn.functional.normalize(vectors.float())

    def _encode_sequences(self, sequences: Sequence[Ids], prompt: str, runtime: Runtime, noun: str) -> Array:
        with limit_torch_threads(1):
            return super()._encode_sequences(sequences, prompt, runtime, noun)

    def _encode_batch(self, sequences: list[Ids], prompt: str) -> Array:
        with limit_torch_threads(1), torch.inference_mode():
            return self.forward(np.array(sequences), None, prompt).cpu().numpy()

    def _make_batches(self, rows: list[int], sequences: Sequence[Ids]) -> Iterator[list[int]]:
        rows_by_length = defaultdict(list)
        for row in rows:
            rows_by_length[len(sequences[row])].append(row)
        batch_tokens = _CPU_BATCH_TOKENS if self.device.type == "cpu" else _GPU_BATCH_TOKENS
        for length, group in rows_by_length.items():
            size = -(-batch_tokens // length)
            yield from (group[start : start + size] for start in range(0, len(group), size))


def load_model(name: str, revision: str, offline: bool = False) -> Any:
    """Load a `SentenceTransformer`, in 32 bits on the CPU. Code that comes with a model is never run."""
    with open_encoder_files(name, revision, "text", EXAMPLE_ENCODER) as source:
        model = SentenceTransformer(
            source,
            device="cpu",
            revision=revision or None,
            local_files_only=offline,
            model_kwargs={"dtype": torch.float32, "use_safetensors": True},
        )
        model.encode(".")  # Some faults in its files show only when it is used.
        model.tokenizer.backend_tokenizer.no_padding()
    if len(model.tokenizer) <= len(model.tokenizer.all_special_ids):
        raise SettingsError(f"the encoder {name} has no tokeniser; save that into its folder too")
    return model.eval().requires_grad_(False)


def load_checked_model(name: str, revision: str) -> Any:
    """Load a model twice, to check that it is whole: a weight that its files lack would start at random."""
    fingerprint, model = _hash_model(load_model(name, revision)), load_model(name, revision)
    if _hash_model(model) != fingerprint:
        raise SettingsError(
            f"the files of the encoder {name} lack some of its weights; save or download it again"
        )
    return model


def _read_prompts(model: Any) -> tuple[str, str]:
    return read_prompts(model.prompts, model.default_prompt_name)


def _hash_model(model: Any) -> str:
    """Hash all that decides a vector: the weights, the pooling and the prompts."""
    configs = [module.get_config_dict() for module in list(model)[1:]]
    pooling = [(config.get("pooling_mode"), config.get("include_prompt")) for config in configs]
    return make_key(hash_weights(model), pooling, _read_prompts(model))
