"""A transformer at work. Texts of one length go through it together, so no vector depends on its batch."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain
from typing import Any

import numpy as np
import torch
from xxhash import xxh3_128_digest, xxh3_128_hexdigest

from tagwright.arrays import Array, Floats, Ids
from tagwright.core.pytorch import Weights, fastest_dtype, get_device, limit_torch_threads
from tagwright.core.runtime import Runtime, encode_with_eta
from tagwright.features.encoders.cache import VectorCache
from tagwright.features.encoders.loading import fingerprint_of, longest_of, prompts_of
from tagwright.features.encoders.texts import tokenisable

_TOKENS_PER_BATCH = {"cpu": 768}
_TOKENS_PER_ACCELERATED_BATCH = 16_384
_TEXTS_AT_ONCE = 4096
_SIGNED = "Which tags suit this post? Welche Schlagwörter passen? 42 个"


class Transformer:
    def __init__(
        self, model: Any, device: str = "cpu", tuned: Weights | None = None, exact: bool = False
    ) -> None:
        """Takes over a model as `open_model` gives it. If `exact`, it stays in 32 bits."""
        fingerprint = fingerprint_of(model)
        self.post_prompt, self.tag_prompt = prompts_of(model)
        self.longest = longest_of(model)
        self.width: int = model.get_embedding_dimension()
        self.tokenizer = copy.deepcopy(model.tokenizer.backend_tokenizer)
        self.tokenizer.no_truncation()
        changed = tuned.to_dict() if tuned else {}
        model.load_state_dict({name: torch.tensor(values) for name, values in changed.items()}, strict=False)
        self.device = get_device(device)
        precision = torch.float32 if exact else fastest_dtype(self.device)
        self.model = model.to(self.device, precision)
        self._cache_name = xxh3_128_hexdigest(
            f"{fingerprint} {precision} {self.width}".encode()
            + b"".join(each.tobytes() for each in changed.values())
        )

    def encode(self, texts: Sequence[str], prompt: str, tokens: int, runtime: Runtime, what: str) -> Floats:
        """Unit vectors, and zeros for empty texts. `what` names the texts to the user."""
        rows, vectors = np.flatnonzero(list(map(bool, texts))), np.zeros((len(texts), self.width), np.float32)
        sequences = self.tokenise([texts[row] for row in rows.tolist()], prompt, tokens)
        vectors[rows] = self.encode_tokens(sequences, prompt, runtime, what)
        return vectors

    def signature(self) -> Floats:
        """The vector of a fixed text, by which to know this encoder again on any machine."""
        return self.encode([_SIGNED], self.post_prompt, self.longest, Runtime(1), "")

    def encode_vocabulary(self, runtime: Runtime) -> Array:
        """Each token as if it were a whole text."""
        framed = self.tokenizer.encode(".")
        ordinary = np.flatnonzero(np.equal(framed.special_tokens_mask, 0))
        before, after = framed.ids[: ordinary[0]], framed.ids[ordinary[-1] + 1 :]
        tokens = range(self.tokenizer.get_vocab_size())
        sequences = [np.array([*before, token, *after], np.int32) for token in tokens]
        return self.encode_tokens(sequences, "", runtime, "tokens")

    def tokenise(self, texts: Sequence[str], prompt: str, tokens: int) -> list[Ids]:
        """The first `tokens` of each, counting those that the model puts around them."""
        room, sequences = tokens - self.tokenizer.num_special_tokens_to_add(False), []
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            some = [tokenisable(prompt + text, tokens) for text in texts[start : start + _TEXTS_AT_ONCE]]
            for encoding in self.tokenizer.encode_batch_fast(some, add_special_tokens=False):
                encoding.truncate(room)
                sequences.append(np.array(self.tokenizer.post_process(encoding).ids, np.int32))
        return sequences

    def encode_tokens(self, sequences: Sequence[Ids], prompt: str, runtime: Runtime, what: str) -> Array:
        vectors = np.zeros((len(sequences), self.width), np.float16)
        first: dict[bytes, int] = {}
        keys = [xxh3_128_digest(ids.tobytes()) for ids in sequences]
        originals = [first.setdefault(key, row) for row, key in enumerate(keys)]
        with closing(VectorCache(self._cache_name, runtime.use_cache and len(keys) > 1)) as cache:
            missing = []
            for key, row in first.items():
                if (found := cache.find(key)) is not None:
                    vectors[row] = found
                elif len(sequences[row]):
                    missing.append(row)

            def run(rows: list[int]) -> None:
                with limit_torch_threads(1), torch.inference_mode():
                    made = self.forward(np.array([sequences[row] for row in rows]), None, prompt)
                    vectors[rows] = made.cpu().numpy()
                cache.keep([keys[row] for row in rows], vectors[rows])

            batches = list(self._batches(missing, sequences))
            with limit_torch_threads(1):
                encode_with_eta(run, batches, runtime, what, len(missing), cache.works())
        return vectors[originals]

    def forward(self, ids: Array, mask: Array | None, prompt: str) -> torch.Tensor:
        """Unit vectors for (texts, tokens), which need a `mask` if they are padded."""
        features: dict[str, Any] = {
            "input_ids": torch.tensor(ids, dtype=torch.long, device=self.device),
            "attention_mask": torch.tensor(
                np.ones_like(ids) if mask is None else mask, dtype=torch.long, device=self.device
            ),
        }
        if prompt:  # Some poolings leave out the prompt, with the special tokens before it.
            ordinary = np.flatnonzero(np.equal(self.tokenizer.encode(prompt).special_tokens_mask, 0))
            features["prompt_length"] = int(ordinary.max(initial=-1)) + 1
        # Its files may ask for only the first part of each vector.
        return torch.nn.functional.normalize(
            self.model(features)["sentence_embedding"][:, : self.width].float()
        )

    def _batches(self, rows: list[int], sequences: Sequence[Ids]) -> Iterator[list[int]]:
        by_length = defaultdict(list)
        for row in rows:
            by_length[len(sequences[row])].append(row)
        tokens = _TOKENS_PER_BATCH.get(self.device.type, _TOKENS_PER_ACCELERATED_BATCH)
        return chain.from_iterable(_runs(alike, -(-tokens // length)) for length, alike in by_length.items())


def _runs(rows: list[int], size: int) -> Iterator[list[int]]:
    return (rows[start : start + size] for start in range(0, len(rows), size))
