"""The "dense" view: a text encoder's vectors for posts and tags. A method never calls an encoder itself."""

from collections.abc import Callable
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
from tagwright.features.encoders.defaults import AUTO_ENCODER, choose_encoder, choose_token_limit
from tagwright.features.encoders.onnx_encoder import OnnxEncoder
from tagwright.features.encoders.static import StaticEncoder
from tagwright.features.text import TFIDF
from tagwright.kernels.sparse import Csr

if TYPE_CHECKING:
    from tagwright.features.encoders.opening import OpenedEncoder
    from tagwright.features.encoders.transformer import Transformer

DENSE = "dense"

_VECTOR_SHARE = 0.5
"""The vector's share of a row's squared length, when it is appended to the TF-IDF columns."""
_MAX_FINETUNING_POSTS = 20_000
_POSTS_FOR_MEANS = 200
"""Untagged posts are encoded to make up this number, which is enough to tell a tag's usual cosine."""


@dataclass(frozen=True, eq=False)
class PretrainedEncoder(EncoderReference["Transformer"]):
    """A transformer that encodes texts in PyTorch.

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
        require_extra("neural", "this model's encoder", "torch", "sentence_transformers")
        from tagwright.features.encoders.transformer import Transformer, load_model

        name, revision = self.reference
        prefix = None if self.prefix is None else self.prefix[0]
        return Transformer(load_model(name, revision, offline), device, self.tuned, prefix=prefix)


TextEncoder = OnnxEncoder | PretrainedEncoder | StaticEncoder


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
        n_training_posts: How many posts with text the training set has. A fold of it keeps this number.
        sum_tokens: `OnnxEncoder.sum_tokens`, if the encoder has that form and a table.
    """

    encoder: TextEncoder
    posts: Floats
    text_hashes: Hashes
    finetuned_on: Mask
    tags: Floats | None = None
    background: Floats | None = None
    n_training_posts: int = 0
    sum_tokens: Callable[[list[str], Runtime], Floats] | None = None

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
        pretrained: The encoder in PyTorch, if it was trained with on a GPU, or if it has no other form.
        static: The encoder, if it is static.
        extends_tfidf: True if the vectors are appended to the TF-IDF columns.
        onnx: The encoder in 8 bits, which is the usual form.
        chosen: The encoder's name, if `--encoder auto` chose it.
    """

    provides = (DENSE,)
    order = 2
    reads_text = True
    refit_per_fold = False

    pretrained: Annotated[PretrainedEncoder | None, Stored("pretrained")] = None
    static: Annotated[StaticEncoder | None, Stored("static")] = None
    extends_tfidf: Annotated[bool | None, Stored("joined")] = None
    onnx: Annotated[OnnxEncoder | None, Stored("onnx")] = None
    chosen: Annotated[Strings | None, Stored("chosen")] = None

    @classmethod
    def fit(
        cls, dataset: Dataset, spec: ViewSpec, runtime: Runtime
    ) -> tuple["EncoderView", ViewFeatures] | None:
        if not spec.encoder:
            return None
        view, finetuned_on = _fit_encoder(dataset, spec.encoder, runtime)
        encoder, dense = view.select(runtime.device), view._encode(dataset.posts, runtime)
        if DENSE not in spec.names:
            return replace(view, extends_tfidf=True), {
                TFIDF: append_vectors(dataset.views[TFIDF], dense.posts)
            }
        tag_vectors = encoder.encode_tags(tag_texts(dataset.vocabulary), runtime)
        untagged = dataset.background.sample(max(_POSTS_FOR_MEANS - len(dataset), 0), runtime.random(1))
        background = encoder.encode_posts(untagged, runtime) if len(untagged) else None
        dense = replace(dense, finetuned_on=finetuned_on, tags=tag_vectors, background=background)
        return view, {DENSE: replace(dense, n_training_posts=int(dense.posts.any(1).sum()))}

    def transform(self, posts: Posts, earlier: ViewFeatures, runtime: Runtime) -> ViewFeatures:
        dense = self._encode(posts, runtime)
        return {TFIDF: append_vectors(earlier[TFIDF], dense.posts)} if self.extends_tfidf else {DENSE: dense}

    def warm_up(self, runtime: Runtime) -> None:
        for _ in range(2):  # The second text starts any threads.
            self.select(runtime.device).encode_tags(["a"], runtime)

    def select(self, device: str) -> TextEncoder:
        """Return the form of the encoder that is fastest on a device."""
        on_cpu = self.static or self.onnx
        encoder = on_cpu or self.pretrained if device == "cpu" else self.pretrained or on_cpu
        assert encoder
        return encoder

    @classmethod
    def is_stored_in(cls, arrays: Arrays) -> bool:
        return any(f"{form}.tokens" in arrays for form in ("onnx", "pretrained", "static"))

    def _encode(self, posts: Posts, runtime: Runtime) -> DenseFeatures:
        dense = DenseFeatures.encode(self.select(runtime.device), posts, runtime)
        return replace(dense, sum_tokens=self.onnx.sum_tokens) if self.onnx and self.onnx.table else dense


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


def _fit_encoder(dataset: Dataset, spec: EncoderSpec, runtime: Runtime) -> tuple[EncoderView, Mask]:
    """Load the encoder, and distil or fine-tune it if asked. Also return which posts it was fine-tuned on."""
    if len(dataset) and not dataset.posts.has_text():
        media_hint = " (that of pictures is --set vision_encoder=NAME)" if dataset.posts.has_media() else ""
        raise DataError(
            "an encoder needs titles or texts, which this data lacks; "
            f"leave out --encoder, or name the column with --column text=NAME{media_hint}"
        )
    texts, finetuned_on = post_texts(dataset.posts), np.zeros(len(dataset), np.bool_)
    with runtime.progress("Opening the encoder", None):
        # Imported here, because it brings in the library that writes ONNX.
        from tagwright.features.encoders.opening import OpenedEncoder

        name, chosen = spec.name, None
        if name == AUTO_ENCODER:
            name = choose_encoder(texts + post_texts(dataset.background), tag_texts(dataset.vocabulary))
            chosen = Strings.build([name])
        opened = OpenedEncoder(resolve_encoder(name, EXAMPLE_ENCODER), spec.prefix, runtime)
        encoder = opened.load()
    if spec.static:
        static = StaticEncoder.distil(encoder, dataset.posts, spec.tokens, runtime)
        return EncoderView(static=static, chosen=chosen), finetuned_on
    max_tokens = min(spec.tokens or choose_token_limit(encoder, texts), encoder.max_tokens)
    if spec.finetune:
        # Half of the posts are left out, to show `auto` how far it can trust the vectors of new posts.
        rows = runtime.random().permutation(np.flatnonzero(list(map(bool, texts))))
        finetuned_on[rows[: min(len(rows) // 2, _MAX_FINETUNING_POSTS)]] = True
    if finetuned_on.any():
        from tagwright.features.encoders.finetuning import finetune

        posts = dataset.take(np.flatnonzero(finetuned_on))
        opened = replace(opened, tuned=finetune(opened.reference, opened.prefix, posts, max_tokens, runtime))
    return replace(_make_view(opened, max_tokens), chosen=chosen), finetuned_on


def _make_view(opened: "OpenedEncoder", max_tokens: int) -> EncoderView:
    onnx = opened.onnx and replace(opened.onnx, max_tokens=max_tokens).with_loaded(opened.onnx.load())
    if onnx and not opened.uses_accelerator:
        return EncoderView(onnx=onnx)
    transformer, prefix = (
        opened.transformer,
        None if opened.prefix is None else Strings.build([opened.prefix]),
    )
    pretrained = PretrainedEncoder(
        Strings.build(opened.reference), transformer.signature(), max_tokens, opened.tuned, prefix
    )
    return EncoderView(pretrained.with_loaded(transformer, opened.runtime.device), onnx=onnx)


def _hash_texts(posts: Posts) -> Hashes:
    pairs = zip(posts.strings("title"), posts.strings("text"), strict=True)
    texts = (f"{title}\0{text}".encode(errors="replace") for title, text in pairs)
    return np.fromiter(map(xxh3_64_intdigest, texts), np.uint64, len(posts))
