"""The "dense" view: a text encoder's vectors for posts and tags. A method never calls an encoder itself."""

import logging
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from xxhash import xxh3_64_intdigest

from tagwright.arrays import Arrays, Floats, Hashes, Mask, Stored, to_offsets
from tagwright.core.dataset import Dataset
from tagwright.core.extras import require_extra
from tagwright.core.posts import Posts
from tagwright.core.pytorch import Weights
from tagwright.core.runtime import Runtime
from tagwright.core.strings import Strings
from tagwright.errors import DataError
from tagwright.features.base import EncoderSpec, View, ViewFeatures, ViewSpec, register_view
from tagwright.features.encoders.base import (
    EXAMPLE_ENCODER,
    EncoderReference,
    post_texts,
    resolve_encoder,
    tag_texts,
)
from tagwright.features.encoders.static import StaticEncoder
from tagwright.features.text import TFIDF
from tagwright.kernels.sparse import Csr

if TYPE_CHECKING:
    from tagwright.features.encoders.transformer import Transformer

logger = logging.getLogger(__name__)

DENSE = "dense"

_VECTOR_SHARE = 0.5
"""The vector's share of a row's squared length, when it is appended to the TF-IDF columns."""
_TOKEN_BUDGET = 4_000_000
"""For all the training posts together. It takes 12 small layers a quarter of an hour on 2 cores."""
_TOKEN_LIMITS = (512, 256, 128, 64, 32)
_SAMPLE_POSTS = 2000
_MAX_FINETUNING_POSTS = 20_000
_POSTS_FOR_MEANS = 200
"""Untagged posts are encoded to make up this number, which is enough to tell a tag's usual cosine."""


@dataclass(frozen=True, eq=False)
class PretrainedEncoder(EncoderReference["Transformer"]):
    """A transformer that encodes texts.

    Attributes:
        max_tokens: How many of a text's first tokens it reads.
        tuned: The weights that fine-tuning has changed, if any.
        prefix: One string to read before every text, or None to use the prompts that its files name.
    """

    max_tokens: Annotated[int, Stored("tokens")]
    tuned: Annotated[Weights | None, Stored("tuned")] = None
    prefix: Annotated[Strings | None, Stored("prefix")] = None

    def encode_posts(self, posts: Posts, runtime: Runtime) -> Floats:
        """Return (posts, dimensions) vectors of length 1, or 0 for a post without text."""
        transformer, texts = self.load(runtime.device), post_texts(posts)
        return transformer.encode(texts, transformer.post_prompt, self.max_tokens, runtime, "posts")

    def encode_tags(self, texts: list[str], runtime: Runtime) -> Floats:
        transformer = self.load(runtime.device)
        return transformer.encode(texts, transformer.tag_prompt, self.max_tokens, runtime, "tags")

    def _read(self, device: str, offline: bool) -> "Transformer":
        require_extra("neural", "a model with an encoder")
        from tagwright.features.encoders.transformer import Transformer, load_model

        name, revision = self.reference
        prefix = None if self.prefix is None else self.prefix[0]
        return Transformer(load_model(name, revision, offline), device, self.tuned, prefix=prefix)


TextEncoder = PretrainedEncoder | StaticEncoder


@dataclass(frozen=True)
class DenseFeatures:
    """An encoder's vectors for some posts.

    Attributes:
        encoder: The encoder that made them.
        posts: (posts, dimensions). Each has length 1, or 0 for a post without text.
        text_hashes: (posts,). A hash of the text that each vector was made from.
        finetuned_on: (posts,). Whether the encoder was trained on a post, which then cannot be held out.
        tags: (tags, dimensions). The tags' vectors, which only a training set has.
        background: (posts, dimensions). The vectors of some untagged posts, which only a training set has.
    """

    encoder: TextEncoder
    posts: Floats
    text_hashes: Hashes
    finetuned_on: Mask
    tags: Floats | None = None
    background: Floats | None = None

    @classmethod
    def encode(cls, encoder: TextEncoder, posts: Posts, runtime: Runtime) -> Self:
        vectors = encoder.encode_posts(posts, runtime)
        return cls(encoder, vectors, _hash_texts(posts), np.zeros(len(posts), np.bool_))

    def tag_vectors(self) -> Floats:
        """Return `tags`, for a caller that has a training set."""
        assert self.tags is not None
        return self.tags

    def take(self, rows: Any) -> "DenseFeatures":
        return self._select(np.asarray(rows, np.int64))

    def slice(self, rows: range) -> "DenseFeatures":
        return self._select(np.s_[rows.start : rows.stop])

    def reencode_changed(self, posts: Posts, runtime: Runtime) -> "DenseFeatures":
        """Return the vectors of the same posts, after some of their texts have changed."""
        text_hashes, vectors = _hash_texts(posts), self.posts.copy()
        changed = np.flatnonzero(text_hashes != self.text_hashes)
        vectors[changed] = self.encoder.encode_posts(posts.take(changed), runtime)
        return replace(self, posts=vectors, text_hashes=text_hashes)

    def _select(self, rows: Any) -> "DenseFeatures":
        return replace(
            self,
            posts=self.posts[rows],
            text_hashes=self.text_hashes[rows],
            finetuned_on=self.finetuned_on[rows],
        )


@register_view
@dataclass(frozen=True)
class EncoderView(View):
    """A text encoder's vectors, as `DenseFeatures` or, for a method that reads only TF-IDF, as more columns.

    Attributes:
        pretrained: The encoder, unless it is static.
        static: The encoder, if it is static.
        extends_tfidf: True if the vectors are appended to the TF-IDF columns.
    """

    provides = (DENSE,)
    order = 2
    reads_text = True
    refit_per_fold = False

    pretrained: Annotated[PretrainedEncoder | None, Stored("pretrained")] = None
    static: Annotated[StaticEncoder | None, Stored("static")] = None
    extends_tfidf: Annotated[bool | None, Stored("joined")] = None

    @classmethod
    def fit(cls, dataset: Dataset, spec: ViewSpec, runtime: Runtime) -> tuple[Self, ViewFeatures] | None:
        if not spec.encoder:
            return None
        encoder, finetuned_on = _fit_encoder(dataset, spec.encoder, runtime)
        view = cls(static=encoder) if isinstance(encoder, StaticEncoder) else cls(pretrained=encoder)
        dense = DenseFeatures.encode(encoder, dataset.posts, runtime)
        if DENSE not in spec.names:
            return replace(view, extends_tfidf=True), {
                TFIDF: append_vectors(dataset.views[TFIDF], dense.posts)
            }
        tag_vectors = encoder.encode_tags(tag_texts(dataset.vocabulary), runtime)
        untagged = dataset.background.sample(max(_POSTS_FOR_MEANS - len(dataset), 0), runtime.random(1))
        background = encoder.encode_posts(untagged, runtime) if len(untagged) else None
        return view, {
            DENSE: replace(dense, finetuned_on=finetuned_on, tags=tag_vectors, background=background)
        }

    def transform(self, posts: Posts, earlier: ViewFeatures, runtime: Runtime) -> ViewFeatures:
        encoder = self.pretrained or self.static
        assert encoder
        dense = DenseFeatures.encode(encoder, posts, runtime)
        return {TFIDF: append_vectors(earlier[TFIDF], dense.posts)} if self.extends_tfidf else {DENSE: dense}

    @classmethod
    def is_stored_in(cls, arrays: Arrays) -> bool:
        return "pretrained.tokens" in arrays or "static.tokens" in arrays


def append_vectors(tfidf: Csr, vectors: Floats) -> Csr:
    """Return the TF-IDF matrix with unit vectors as further columns, and rows of length 1 again."""
    rows, columns = np.nonzero(vectors)
    row_ends = tfidf.indptr[1:][rows]
    tfidf_scale, vector_scale = (1 - _VECTOR_SHARE) ** 0.5, _VECTOR_SHARE**0.5
    return Csr(
        tfidf.indptr + to_offsets(np.bincount(rows, minlength=tfidf.height)),
        np.insert(tfidf.indices, row_ends, columns + tfidf.width),
        np.insert(tfidf.values * tfidf_scale, row_ends, vectors[rows, columns] * vector_scale),
        tfidf.width + vectors.shape[1],
    )


def _fit_encoder(dataset: Dataset, spec: EncoderSpec, runtime: Runtime) -> tuple[TextEncoder, Mask]:
    """Load the encoder, and distil or fine-tune it if asked. Also return which posts it was fine-tuned on."""
    if len(dataset) and not dataset.posts.has_text():
        media_hint = " (that of pictures is --set vision_encoder=NAME)" if dataset.posts.has_media() else ""
        raise DataError(
            "an encoder needs titles or texts, which this data lacks; "
            f"leave out --encoder, or name the column with --column text=NAME{media_hint}"
        )
    with runtime.progress("Opening the encoder", None):
        from tagwright.features.encoders.finetuning import finetune
        from tagwright.features.encoders.transformer import (
            Transformer,
            default_prefix,
            load_checked_model,
            load_model,
        )

        reference = resolve_encoder(spec.name, EXAMPLE_ENCODER)
        model = load_checked_model(*reference)
        prefix = default_prefix(reference[0], model) if spec.prefix is None else spec.prefix
        transformer = Transformer(model, runtime.device, prefix=prefix)
    finetuned_on, tuned = np.zeros(len(dataset), np.bool_), None
    if spec.static:
        return StaticEncoder.distil(transformer, dataset.posts, spec.tokens, runtime), finetuned_on
    texts = post_texts(dataset.posts)
    max_tokens = min(spec.tokens or _choose_token_limit(transformer, texts), transformer.max_tokens)
    if spec.finetune:
        # Half of the posts are left out, to show `auto` how far it can trust the vectors of new posts.
        rows = runtime.random().permutation(np.flatnonzero(list(map(bool, texts))))
        finetuned_on[rows[: min(len(rows) // 2, _MAX_FINETUNING_POSTS)]] = True
    if finetuned_on.any():
        tuned = finetune(reference, prefix, dataset.take(np.flatnonzero(finetuned_on)), max_tokens, runtime)
        transformer = Transformer(load_model(*reference), runtime.device, tuned, prefix=prefix)
    stored_prefix = None if prefix is None else Strings.build([prefix])
    encoder = PretrainedEncoder(
        Strings.build(reference), transformer.signature(), max_tokens, tuned, stored_prefix
    )
    return encoder.with_loaded(transformer, runtime.device), finetuned_on


def _choose_token_limit(transformer: "Transformer", texts: list[str]) -> int:
    """Return the highest of `_TOKEN_LIMITS` that keeps the texts within `_TOKEN_BUDGET`."""
    sample = texts[:: len(texts) // _SAMPLE_POSTS + 1]
    limits = np.minimum(_TOKEN_LIMITS, transformer.max_tokens)
    sequences = transformer.tokenise(sample, transformer.post_prompt, limits[0])
    lengths = np.fromiter(map(len, sequences), np.int64)
    totals = np.minimum(lengths, limits[:, None]).sum(1) * len(texts) / max(len(sample), 1)
    limit = int(limits[totals <= _TOKEN_BUDGET].max(initial=limits[-1]))
    if limit < limits[0] and (lengths > limit).any():
        logger.info(f"To save time, the encoder reads {limit} tokens of a post; encoder_tokens sets that.")
    return limit


def _hash_texts(posts: Posts) -> Hashes:
    pairs = zip(posts.strings("title"), posts.strings("text"), strict=True)
    texts = (f"{title}\0{text}".encode(errors="replace") for title, text in pairs)
    return np.fromiter(map(xxh3_64_intdigest, texts), np.uint64, len(posts))
