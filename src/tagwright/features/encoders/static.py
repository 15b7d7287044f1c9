"""An encoder's static form: a vector for each token, summed over the text. It needs no PyTorch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np

from tagwright.arrays import Floats, Stored
from tagwright.core.extras import require_extra
from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.core.strings import Strings
from tagwright.features.encoders.texts import post_texts, tokenisable
from tagwright.kernels.linalg import l2_normalise
from tagwright.kernels.quantised import QuantisedVectors
from tagwright.kernels.sparse import Csr

if TYPE_CHECKING:
    from tagwright.features.encoders.transformer import Transformer

TOKENS = 512
_TEXTS_PER_JOB = 2048
_POSTS_COUNTED = 20_000
_PRIOR_USES = 1000
"""Spread over all tokens, so that a few posts cannot decide what is common."""


@dataclass(frozen=True, eq=False)
class Static:
    tokenizer: Annotated[Strings, Stored("tokenizer")]
    """Its JSON."""
    table: Annotated[QuantisedVectors, Stored("table")]
    """By token: what it means alone, less what all tokens share, and weighted by its rarity."""
    tokens: Annotated[int, Stored("tokens")]

    @classmethod
    def distil(cls, transformer: "Transformer", posts: Posts, tokens: int, runtime: Runtime) -> Self:
        vectors = transformer.encode_vocabulary(runtime).astype(np.float32)
        plain = cls(Strings.build([transformer.tokenizer.to_str()]), QuantisedVectors.of(vectors[:1]), tokens)
        texts = post_texts(posts)[:: len(posts) // _POSTS_COUNTED + 1]
        uses = plain._counts(texts, len(vectors)).column_counts()
        rarity = np.log((len(texts) + 2) / (uses + 1)).astype(np.float32)
        vectors -= np.average(vectors, axis=0, weights=(uses + _PRIOR_USES / len(uses)) * rarity)
        return replace(plain, table=QuantisedVectors.of(vectors * rarity[:, None]))

    def of_posts(self, posts: Posts, runtime: Runtime) -> Floats:
        """A title counts as much as its whole text."""
        return l2_normalise(sum(self.of_tags(posts.strings(field), runtime) for field in ("title", "text")))

    def of_tags(self, texts: Sequence[str], runtime: Runtime) -> Floats:
        def run(rows: range) -> Floats:
            counts = self._counts(texts[rows.start : rows.stop], len(self.table.codes))
            return l2_normalise(self.table.sums(counts._replace(values=np.sqrt(counts.values))))

        return np.concatenate(runtime.map(run, runtime.chunks(len(texts), _TEXTS_PER_JOB)))

    def _counts(self, texts: Sequence[str], width: int) -> Csr:
        cut = [tokenisable(text, self.tokens) for text in texts]
        ids = [
            each.ids[: self.tokens] for each in self._opened.encode_batch_fast(cut, add_special_tokens=False)
        ]
        rows = np.arange(len(ids)).repeat(np.fromiter(map(len, ids), np.int64))
        return Csr.from_pairs(
            rows, np.array([token for each in ids for token in each], np.int64), len(ids), width
        )

    @cached_property
    def _opened(self) -> Any:
        require_extra("neural", "a model with a static encoder", "tokenizers")
        from tokenizers import Tokenizer

        return Tokenizer.from_str(self.tokenizer[0])
