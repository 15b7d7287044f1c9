"""The views of posts that a method reads: fitted once, stored with the model, computed once a batch."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple, Self

from tagwright.arrays import Stored
from tagwright.core.dataset import Dataset
from tagwright.core.posts import MEDIA_FIELDS, Posts, align_features
from tagwright.core.runtime import Runtime
from tagwright.core.strings import Strings
from tagwright.core.vocabulary import TagEntry, Vocabulary
from tagwright.errors import DataError
from tagwright.features.counts import Counts
from tagwright.features.dense import Dense
from tagwright.features.encoders.choice import EncoderChoice
from tagwright.features.encoders.pretrained import Pretrained
from tagwright.features.encoders.static import Static
from tagwright.features.encoders.texts import tag_texts
from tagwright.features.media.choice import FIELDS as MEDIA
from tagwright.features.media.views import MediaViews
from tagwright.features.scaling import Scaling
from tagwright.features.tfidf import Recipe, Tfidf
from tagwright.features.tokens import Tokens
from tagwright.kernels.sparse import Csr, normalise_rows

logger = logging.getLogger(__name__)

TFIDF = "tfidf"
COUNTS = "counts"
TOKENS = "tokens"
DENSE = "dense"
"""It is there only with an encoder."""


class Plan(NamedTuple):
    names: tuple[str, ...]
    encoder: EncoderChoice | None = None
    """Unless `dense` is among the names, its vectors become further columns of `tfidf`."""
    vision_encoder: str = ""
    counted: bool = False
    """Whether the method only asks which features a post has."""


@dataclass(frozen=True)
class Views:
    tfidf: Annotated[Tfidf | None, Stored("tfidf")] = None
    """Set where the `tfidf` view was fitted on titles and texts."""
    ready_width: Annotated[int | None, Stored("ready_width")] = None
    """Set where the views were fitted on ready features: how many there were."""
    counts: Annotated[Counts | None, Stored("counts")] = None
    tokens: Annotated[Tokens | None, Stored("tokens")] = None
    pretrained: Annotated[Pretrained | None, Stored("pretrained")] = None
    static: Annotated[Static | None, Stored("static")] = None
    joined: Annotated[bool | None, Stored("joined")] = None
    """Set where an encoder's vectors are columns of `tfidf`."""
    media: Annotated[MediaViews | None, Stored("media")] = None
    scaling: Annotated[Scaling | None, Stored("scaling")] = None
    """Set where ready features need more than rows of unit length."""
    feature_names: Annotated[Strings | None, Stored("feature_names")] = None
    """Set where ready features have names, by which those of any other file are matched."""

    @classmethod
    def fit(
        cls, posts: Posts, names: Collection[str], runtime: Runtime, counted: bool = False
    ) -> tuple[Self, dict[str, Any]]:
        """The named views of words or ready features, and the posts' own by name."""
        if unknown := set(names) - {TFIDF, COUNTS, TOKENS, DENSE, *MEDIA}:
            raise ValueError(f"unknown views: {', '.join(sorted(unknown))}")
        views = cls(
            counts=Counts() if COUNTS in names else None, tokens=Tokens() if TOKENS in names else None
        )
        if names and posts.features is not None:
            scaling = _fit_scaling(posts.features, posts.tag_lists(), counted)
            named = Strings.build(posts.feature_names) if posts.feature_names else None
            views = replace(views, ready_width=posts.features.width, scaling=scaling, feature_names=named)
        matrices = views.compute(posts, runtime)
        if TFIDF in names and posts.features is None:
            tfidf, matrices[TFIDF] = Tfidf.fit(posts, Recipe(), runtime)
            views = replace(views, tfidf=tfidf)
        return views, matrices

    def compute(self, posts: Posts, runtime: Runtime) -> dict[str, Any]:
        """The posts' views by name. A row depends on its post alone."""
        if self.ready_width is not None:
            rows = _ready_rows(posts, self.ready_width)
            if self.feature_names and posts.feature_names:
                rows = align_features(
                    rows, posts.feature_names, tuple(self.feature_names), "the training data"
                )
            if self.scaling:
                rows = scaled = self.scaling.apply(_with_width(rows, self.ready_width))
            else:
                scaled = normalise_rows(rows, self.ready_width)
            matrices = {TFIDF: scaled} | ({COUNTS: rows} if self.counts else {})
            return matrices | ({TOKENS: self.tokens.compute(posts, runtime)} if self.tokens else {})
        fitted = ((TFIDF, self.tfidf), (COUNTS, self.counts), (TOKENS, self.tokens))
        of_words, encoder = {name: view for name, view in fitted if view}, self.pretrained or self.static
        if (of_words or encoder) and posts.features is not None:
            raise DataError(
                "this model was trained on text, but these posts hold ready features; "
                "give posts with a title or a text"
            )
        found: dict[str, Any] = {name: view.compute(posts, runtime) for name, view in of_words.items()}
        if self.media:
            found |= self.media.compute(posts, runtime)
        return self._with_vectors(found, Dense.of(encoder, posts, runtime)) if encoder else found

    def media_fields(self) -> list[str]:
        return self.media.fields() if self.media else []

    def check_media(self, posts: Posts) -> None:
        """Warns where it cannot read all that the posts have to go by."""
        given, read = {field for field in MEDIA_FIELDS if any(posts.media(field))}, self.media_fields()
        if given and given.isdisjoint(read) and not posts.has_text() and not any(posts.strings("item")):
            remedy = f"give it {' or '.join(read)}" if read else "train it on some, or give a text"
            logger.warning(f"This model has learnt from no {' or '.join(sorted(given))}; {remedy}.")

    def _with_vectors(self, found: dict[str, Any], dense: Dense) -> dict[str, Any]:
        return found | ({TFIDF: dense.after(found[TFIDF])} if self.joined else {DENSE: dense})


def training_set(
    posts: Posts, entries: list[TagEntry], plan: Plan, runtime: Runtime
) -> tuple[Views, Dataset]:
    """The fitted views, and the posts as a method is to see them."""
    views, matrices = Views.fit(posts, plan.names, runtime, plan.counted)
    media, records = MediaViews.fit(posts, plan.names, plan.vision_encoder, runtime)
    views, matrices = replace(views, media=media), matrices | records
    dataset = Dataset.encode(posts, Vocabulary.build(posts.tag_lists(), entries), matrices)
    if not plan.encoder:
        return views, dataset
    # Imported here, because it brings in PyTorch.
    from tagwright.features.encoders.fitting import fit_encoder

    encoder, taught = fit_encoder(dataset, plan.encoder, runtime)
    views = (
        replace(views, static=encoder) if isinstance(encoder, Static) else replace(views, pretrained=encoder)
    )
    dense = replace(Dense.of(encoder, posts, runtime), taught=taught)
    if DENSE in plan.names:
        dense = replace(dense, tags=encoder.of_tags(tag_texts(dataset.vocabulary), runtime))
    else:
        views = replace(views, joined=True)
    return views, replace(dataset, views=views._with_vectors(matrices, dense))


def _fit_scaling(features: Csr, tag_lists: Sequence[Sequence[str]], counted: bool) -> Scaling | None:
    """Return None where rows of unit length are enough."""
    if not len(features.indices):
        return None
    scaling = Scaling.fit(features, Vocabulary.build(tag_lists).encode(tag_lists), counted)
    is_plain = scaling.column_sizes is None and scaling.means is None and not scaling.splits_signs
    return None if is_plain else scaling


def _with_width(rows: Csr, width: int) -> Csr:
    return (rows.where(rows.indices < width) if rows.width > width else rows)._replace(width=width)


def _ready_rows(posts: Posts, width: int) -> Csr:
    if posts.features is not None:
        return posts.features
    if posts.has_text():
        raise DataError(
            "this model was trained on ready features, so it cannot read text; "
            "give a file in the format of its training data"
        )
    return Csr.empty(len(posts), width)
