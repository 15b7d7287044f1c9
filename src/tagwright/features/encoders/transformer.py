"""Loads a sentence-transformers model and encodes texts with it.

Only texts of one length share a batch, so there is no padding, and no vector depends on its batch. Vectors
are cached by the model's weights and a hash of the tokens, so the cache holds no text.
"""

import copy
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from xxhash import xxh3_128_hexdigest

from tagwright.arrays import Array, Floats, Ids
from tagwright.core.cache import DiskCache, make_key
from tagwright.core.pytorch import Weights, fastest_dtype, get_device, hash_weights, limit_torch_threads
from tagwright.core.runtime import Runtime, encode_with_eta
from tagwright.errors import SettingsError
from tagwright.features.encoders.base import EXAMPLE_ENCODER, open_encoder_files, trim_for_tokenizer

_CPU_BATCH_TOKENS = 768
_GPU_BATCH_TOKENS = 16_384
_CHUNK_TEXTS = 4096
_MAX_TOKENS = 8192
_SIGNATURE_TEXT = "Which tags suit this post? Welche Schlagwörter passen? 42 个"
_E5_NAME = re.compile(r"(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?", re.IGNORECASE)


class Transformer:
    """A loaded text encoder.

    Args:
        model: The result of `load_model`, which this object takes over.
        device: Where to run it.
        tuned: Weights to use in place of the model's own.
        full_precision: Whether to keep 32 bits even where 16 would be faster.
        prefix: What to read before every text, in place of the prompts that the model's files name.

    Attributes:
        post_prompt: The prefix of a post. The model's files call that a query.
        tag_prompt: The prefix of a tag, which they call a document.
        max_tokens: The length of the longest text that it can read.
        dimensions: The size of a vector.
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
        self.post_prompt, self.tag_prompt = read_prompts(model) if prefix is None else (prefix, prefix)
        # The model's files may name no limit, or one that it has no positions for.
        n_positions = getattr(model.transformers_model.config, "max_position_embeddings", None)
        self.max_tokens = int(min(filter(None, (model.max_seq_length, n_positions, _MAX_TOKENS))))
        self.dimensions: int = model.get_embedding_dimension()
        self.tokenizer = copy.deepcopy(model.tokenizer.backend_tokenizer)
        self.tokenizer.no_truncation()
        changed = tuned.to_dict() if tuned else {}
        model.load_state_dict({name: torch.tensor(values) for name, values in changed.items()}, strict=False)
        self.device = get_device(device)
        dtype = torch.float32 if full_precision else fastest_dtype(self.device)
        self.model = model.to(self.device, dtype)
        self._cache_namespace = f"text {make_key(fingerprint, dtype, self.dimensions, *changed.values())}"

    def encode(
        self, texts: Sequence[str], prompt: str, max_tokens: int, runtime: Runtime, noun: str
    ) -> Floats:
        """Return (texts, dimensions) vectors of length 1, or 0 for an empty text.

        Each text is read after the `prompt`. The progress bar calls them `noun`, such as "posts".
        """
        vectors = np.zeros((len(texts), self.dimensions), np.float32)
        rows = np.flatnonzero(list(map(bool, texts)))
        sequences = self.tokenise([texts[row] for row in rows.tolist()], prompt, max_tokens)
        vectors[rows] = self._encode_sequences(sequences, prompt, runtime, noun)
        return vectors

    def signature(self) -> Floats:
        """Return the vector of a fixed text, which identifies this encoder on any machine."""
        return self.encode([_SIGNATURE_TEXT], self.post_prompt, self.max_tokens, Runtime(1), "")

    def encode_vocabulary(self, runtime: Runtime) -> Array:
        """Return (tokens, dimensions): the vector of each token, as if it were a whole text."""
        example = self.tokenizer.encode(".")
        ordinary = np.flatnonzero(np.equal(example.special_tokens_mask, 0))
        before, after = example.ids[: ordinary[0]], example.ids[ordinary[-1] + 1 :]
        token_ids = range(self.tokenizer.get_vocab_size())
        sequences = [np.array([*before, token_id, *after], np.int32) for token_id in token_ids]
        return self._encode_sequences(sequences, "", runtime, "tokens")

    def tokenise(self, texts: Sequence[str], prompt: str, max_tokens: int) -> list[Ids]:
        """Return up to `max_tokens` token ids for each text, including the model's special tokens."""
        max_ordinary, sequences = max_tokens - self.tokenizer.num_special_tokens_to_add(False), []
        for start in range(0, len(texts), _CHUNK_TEXTS):
            chunk = [
                trim_for_tokenizer(prompt + text, max_tokens) for text in texts[start : start + _CHUNK_TEXTS]
            ]
            for encoding in self.tokenizer.encode_batch_fast(chunk, add_special_tokens=False):
                encoding.truncate(max_ordinary)
                sequences.append(np.array(self.tokenizer.post_process(encoding).ids, np.int32))
        return sequences

    def forward(self, token_ids: Array, mask: Array | None, prompt: str) -> torch.Tensor:
        """Turn (texts, tokens) ids into (texts, dimensions) unit vectors. Padded texts need a `mask`."""
        mask = np.ones_like(token_ids) if mask is None else mask
        inputs: dict[str, Any] = {
            "input_ids": torch.tensor(token_ids, dtype=torch.long, device=self.device),
            "attention_mask": torch.tensor(mask, dtype=torch.long, device=self.device),
        }
        if prompt:  # Some poolings leave out the prompt, with the special tokens before it.
            ordinary = np.flatnonzero(np.equal(self.tokenizer.encode(prompt).special_tokens_mask, 0))
            inputs["prompt_length"] = int(ordinary.max(initial=-1)) + 1
        # The model's files may ask for only the first part of each vector.
        vectors = self.model(inputs)["sentence_embedding"][:, : self.dimensions]
        return torch.nn.functional.normalize(vectors.float())

    def _encode_sequences(self, sequences: Sequence[Ids], prompt: str, runtime: Runtime, noun: str) -> Array:
        """Return a float16 vector for each sequence. Duplicates and cached ones are not computed."""
        vectors = np.zeros((len(sequences), self.dimensions), np.float16)
        keys = [xxh3_128_hexdigest(token_ids.tobytes()) for token_ids in sequences]
        first_rows: dict[str, int] = {}
        originals = [first_rows.setdefault(key, row) for row, key in enumerate(keys)]
        cache = DiskCache(self._cache_namespace, enabled=runtime.use_cache and len(keys) > 1)
        missing = []
        for key, row in first_rows.items():
            if (cached := cache.get(key)) is not None:
                vectors[row] = np.frombuffer(cached, np.float16)
            elif len(sequences[row]):
                missing.append(row)

        def encode_batch(rows: list[int]) -> None:
            with limit_torch_threads(1), torch.inference_mode():
                token_ids = np.array([sequences[row] for row in rows])
                vectors[rows] = self.forward(token_ids, None, prompt).cpu().numpy()
            cache.set_many({keys[row]: vectors[row].tobytes() for row in rows})

        batches = list(self._batch_by_length(missing, sequences))
        with limit_torch_threads(1):
            encode_with_eta(encode_batch, batches, runtime, noun, len(missing), cache.is_writable)
        return vectors[originals]

    def _batch_by_length(self, rows: list[int], sequences: Sequence[Ids]) -> Iterator[list[int]]:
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


def read_prompts(model: Any) -> tuple[str, str]:
    """Return the prefixes that a model's files ask for, before a post and before a tag."""
    prompts = model.prompts
    default = prompts.get(model.default_prompt_name) or ""
    tag_prompt = next(filter(None, map(prompts.get, ("document", "passage", "corpus"))), default)
    return prompts.get("query") or default, tag_prompt


def default_prefix(name: str, model: Any) -> str | None:
    """Return the prefix that an encoder was trained with but does not name in its files, if it is known.

    The cards of the E5 models ask for "query: " wherever vectors serve as features.
    """
    return "query: " if _E5_NAME.fullmatch(Path(name).name) and not any(read_prompts(model)) else None


def _hash_model(model: Any) -> str:
    """Hash all that decides a vector: the weights, the pooling and the prompts."""
    configs = [module.get_config_dict() for module in list(model)[1:]]
    pooling = [(config.get("pooling_mode"), config.get("include_prompt")) for config in configs]
    return make_key(hash_weights(model), pooling, read_prompts(model))
