"""The static form of an encoder: a vector for each token, summed over a text.

The table and the tokeniser go into the model file, so suggesting needs neither the encoder nor PyTorch.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np

from tagwright.arrays import Floats, Stored
from tagwright.core.extras import require_extra
from tagwright.core.posts import TEXT_FIELDS, Posts
from tagwright.core.runtime import Runtime
from tagwright.core.strings import Strings
from tagwright.features.encoders.base import post_texts, trim_for_tokenizer
from tagwright.features.encoders.sequences import SequenceEncoder
from tagwright.kernels.linalg import l2_normalise
from tagwright.kernels.quantised import QuantisedVectors
from tagwright.kernels.sparse import Csr

_DEFAULT_MAX_TOKENS = 512
_TEXTS_PER_JOB = 2048
_SAMPLE_POSTS = 20_000
_PRIOR_COUNT = 1000
"""This is spread over all the tokens, so that a few posts cannot decide which ones are common."""


@dataclass(frozen=True, eq=False)
class StaticEncoder:
    """An encoder that looks tokens up in a table.

    Attributes:
        tokenizer_json: The tokeniser, as one string.
        table: (tokens, dimensions). Each token's vector, centred and then weighted by its IDF.
        max_tokens: How many of a text's first tokens it reads.
    """

    tokenizer_json: Annotated[Strings, Stored("tokenizer")]
    table: Annotated[QuantisedVectors, Stored("table")]
    max_tokens: Annotated[int, Stored("tokens")]

    @classmethod
    def distil(
        cls, transformer: SequenceEncoder, posts: Posts, max_tokens: int | None, runtime: Runtime
    ) -> Self:
        """Encode each token of a transformer's vocabulary alone, and weight it by its rarity in the posts."""
        vectors = transformer.encode_vocabulary(runtime).astype(np.float32)
        tokenizer_json = Strings.build([transformer.tokenizer.to_str()])
        max_tokens = max_tokens or _DEFAULT_MAX_TOKENS
        texts = post_texts(posts)[:: len(posts) // _SAMPLE_POSTS + 1]
        post_counts = _count_tokens(texts, transformer.tokenizer, max_tokens, len(vectors)).column_counts()
        idf = np.log((len(texts) + 2) / (post_counts + 1)).astype(np.float32)
        vectors -= np.average(vectors, axis=0, weights=(post_counts + _PRIOR_COUNT / len(vectors)) * idf)
        return cls(tokenizer_json, QuantisedVectors.from_floats(vectors * idf[:, None]), max_tokens)

    def encode_posts(self, posts: Posts, runtime: Runtime) -> Floats:
        """Return (posts, dimensions) vectors of length 1, in which a title counts as much as its text."""
        return l2_normalise(sum(self.encode_tags(posts.strings(field), runtime) for field in TEXT_FIELDS))

    def encode_tags(self, texts: Sequence[str], runtime: Runtime) -> Floats:
        return sum_tokens(texts, self._tokenizer, self.table, self.max_tokens, runtime)

    @cached_property
    def _tokenizer(self) -> Any:
        require_extra("encoders", "a model with a static encoder", "tokenizers")
        from tokenizers import Tokenizer

        return Tokenizer.from_str(self.tokenizer_json[0])


def sum_tokens(
    texts: Sequence[str], tokenizer: Any, table: QuantisedVectors, max_tokens: int, runtime: Runtime
) -> Floats:
    """Return (texts, dimensions) vectors of length 1. A token counts by the root of its frequency."""

    def encode(rows: range) -> Floats:
        counts = _count_tokens(texts[rows.start : rows.stop], tokenizer, max_tokens, len(table.codes))
        return l2_normalise(table.weighted_sums(counts._replace(values=np.sqrt(counts.values))))

    return np.concatenate(runtime.map(encode, runtime.chunks(len(texts), _TEXTS_PER_JOB)))


def _count_tokens(texts: Sequence[str], tokenizer: Any, max_tokens: int, n_tokens: int) -> Csr:
    trimmed = [trim_for_tokenizer(text, max_tokens) for text in texts]
    encodings = tokenizer.encode_batch_fast(trimmed, add_special_tokens=False)
    sequences = [encoding.ids[:max_tokens] for encoding in encodings]
    rows = np.arange(len(texts)).repeat(np.fromiter(map(len, sequences), np.int64))
    token_ids = np.array([token_id for sequence in sequences for token_id in sequence], np.int64)
    has_row = token_ids < n_tokens  # A tokeniser may have added tokens that the table lacks.
    return Csr.from_pairs(rows[has_row], token_ids[has_row], len(texts), n_tokens)
