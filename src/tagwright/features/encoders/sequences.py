"""What a loaded transformer does under any runtime: it tokenises texts, and caches their vectors.

Vectors are cached by the runtime, the weights and a hash of the tokens, so the cache holds no text.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from xxhash import xxh3_128_hexdigest

from tagwright.arrays import Array, Floats, Ids
from tagwright.core.cache import DiskCache
from tagwright.core.runtime import Runtime, encode_with_eta
from tagwright.features.encoders.base import trim_for_tokenizer

_CHUNK_TEXTS = 4096


class SequenceEncoder(ABC):
    """A transformer that turns a sequence of tokens into one vector.

    Attributes:
        tokenizer: A `tokenizers.Tokenizer` that neither pads nor truncates.
        post_prompt: The prefix of a post. The model's files call that a query.
        tag_prompt: The prefix of a tag, which they call a document.
        max_tokens: The length of the longest text that it can read.
        dimensions: The size of a vector.
    """

    tokenizer: Any
    post_prompt: str
    tag_prompt: str
    max_tokens: int
    dimensions: int

    def encode(
        self, texts: Sequence[str], prompt: str, max_tokens: int, runtime: Runtime, noun: str
    ) -> Floats:
        """Return (texts, dimensions) vectors of length 1, or 0 for an empty text.

        Each text is read after the `prompt`. The progress bar calls them `noun`, such as "posts".
        """
        vectors = np.zeros((len(texts), self.dimensions), np.float32)
        rows = [row for row, text in enumerate(texts) if text]
        sequences = self.tokenise([texts[row] for row in rows], prompt, max_tokens)
        vectors[rows] = self._encode_sequences(sequences, prompt, runtime, noun)
        return vectors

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

    def count_prompt_tokens(self, prompt: str) -> int:
        """Return how many tokens a prompt has, with the special ones before it. Some poolings skip them."""
        if not prompt:
            return 0
        ordinary = np.flatnonzero(np.equal(self.tokenizer.encode(prompt).special_tokens_mask, 0))
        return int(ordinary.max(initial=-1)) + 1

    @abstractmethod
    def fingerprint(self) -> str:
        """Hash all that decides the vector of a sequence: the runtime, the weights and the pooling."""

    @abstractmethod
    def _make_batches(self, rows: list[int], sequences: Sequence[Ids]) -> Iterator[list[int]]:
        """Split the rows into the jobs of the threads."""

    @abstractmethod
    def _encode_batch(self, sequences: list[Ids], prompt: str) -> Array:
        """Return the (sequences, dimensions) unit vectors of a batch, computed on the calling thread."""

    def _encode_alone(self, token_ids: Ids, prompt: str, threads: int) -> Array:
        """Return the vector that `_encode_batch` would, for a text that has the threads to itself."""
        vector: Array = self._encode_batch([token_ids], prompt)[0]
        return vector

    def _encode_sequences(self, sequences: Sequence[Ids], prompt: str, runtime: Runtime, noun: str) -> Array:
        """Return a float16 vector for each sequence. Duplicates and cached ones are not computed."""
        if len(sequences) == 1 and len(sequences[0]):
            return self._encode_alone(sequences[0], prompt, runtime.threads).astype(np.float16)[None]
        vectors = np.zeros((len(sequences), self.dimensions), np.float16)
        keys = [xxh3_128_hexdigest(token_ids.tobytes()) for token_ids in sequences]
        first_rows: dict[str, int] = {}
        originals = [first_rows.setdefault(key, row) for row, key in enumerate(keys)]
        use_cache = runtime.use_cache and len(keys) > 1
        cache = DiskCache(f"text {self.fingerprint()}" if use_cache else "", enabled=use_cache)
        missing = []
        for key, row in first_rows.items():
            if (cached := cache.get(key)) is not None:
                vectors[row] = np.frombuffer(cached, np.float16)
            elif len(sequences[row]):
                missing.append(row)

        def encode_batch(rows: list[int]) -> None:
            vectors[rows] = self._encode_batch([sequences[row] for row in rows], prompt)
            cache.set_many({keys[row]: vectors[row].tobytes() for row in rows})

        batches = list(self._make_batches(missing, sequences))
        encode_with_eta(encode_batch, batches, runtime, noun, len(missing), cache.is_writable)
        return vectors[originals]
