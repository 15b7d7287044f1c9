"""Fits, applies and stores all the views of a model together."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

from tagwright.arrays import Array, Arrays, add_prefix, from_arrays, strip_prefix, to_arrays
from tagwright.core.dataset import Dataset
from tagwright.core.posts import MEDIA_FIELDS, RECORDING_FIELDS, VECTOR, Posts
from tagwright.core.runtime import Runtime
from tagwright.core.vocabulary import TagEntry, Vocabulary
from tagwright.errors import DataError

# Importing a view's module registers it.
from tagwright.features import ready, text, vectors, words  # noqa: F401
from tagwright.features.base import VIEW_TYPES, View, ViewFeatures, ViewSpec, ViewType
from tagwright.features.encoders import view as encoder_view  # noqa: F401
from tagwright.features.media import view as media_view  # noqa: F401
from tagwright.features.media import vocabulary_view  # noqa: F401
from tagwright.features.media.base import SOUND
from tagwright.features.speech.view import SpeechView, transcribe_posts

logger = logging.getLogger(__name__)


def fit_views(
    posts: Posts, entries: list[TagEntry], spec: ViewSpec, runtime: Runtime, background: Posts | None = None
) -> tuple["Views", Dataset]:
    """Fit the views that a method needs, and return them with the dataset that the method is fitted to.

    The vocabulary holds the posts' tags and the `entries` of any vocabulary file. The `background` is
    as in `Dataset`.
    """
    if unknown := set(spec.names).difference(*(view_type.provides for view_type in VIEW_TYPES)):
        raise ValueError(f"unknown views: {', '.join(sorted(unknown))}")
    background = background or Posts(0)
    if spec.speech_model:
        posts = transcribe_posts(posts, spec.speech_model, SOUND in spec.names, runtime)
        background = transcribe_posts(background, spec.speech_model, True, runtime)
    dataset = Dataset.encode(posts, Vocabulary.build(posts.tag_lists(), entries), {})
    dataset, fitted = replace(dataset, background=background), []
    for view_type in VIEW_TYPES:
        if result := view_type.fit(dataset, spec, runtime):
            view, features = result
            fitted.append(view)
            dataset = replace(dataset, views={**dataset.views, **features})
    views = Views(tuple(fitted))
    return views, views.offer_vectorizer(dataset)


@dataclass(frozen=True)
class Views:
    """The fitted views of one model, in the order in which they run."""

    fitted: tuple[View, ...] = ()

    @classmethod
    def fit(cls, posts: Posts, names: Collection[str], runtime: Runtime) -> tuple["Views", ViewFeatures]:
        """Fit the named views to a fold's posts, except those that are not `refit_per_fold`."""
        skipped = {name for each in VIEW_TYPES if not each.refit_per_fold for name in each.provides}
        spec = ViewSpec(tuple(name for name in names if name not in skipped))
        views, dataset = fit_views(posts, [], spec, runtime)
        return views, dict(dataset.views)

    def encode(self, posts: Posts, vocabulary: Vocabulary, runtime: Runtime) -> Dataset:
        """Turn posts into queries: transcribe them, compute their features and number their known tags."""
        posts = self.transcribe(posts, runtime)
        return Dataset.encode(posts, vocabulary, self.compute(posts, runtime))

    def transcribe(self, posts: Posts, runtime: Runtime) -> Posts:
        """Add what is said in the posts' recordings to their texts, if the model has a use for that."""
        if not any(map(posts.has, RECORDING_FIELDS)) or not (speech := self.get(SpeechView)):
            return posts
        unread = set(RECORDING_FIELDS).difference(self.media_fields())
        reads_recordings = not any(any(posts.media(field)) for field in unread)
        return transcribe_posts(posts, speech.model[0], reads_recordings, runtime)

    def compute(self, posts: Posts, runtime: Runtime) -> ViewFeatures:
        """Return the features of a batch by name. A row depends on its own post alone."""
        if posts.features is not None and any(view.reads_text for view in self.fitted):
            raise DataError(
                "this model was trained on text, but these posts hold ready features; "
                "give posts with a title or a text"
            )
        features: ViewFeatures = {}
        for view in self.fitted:
            features |= view.transform(posts, features, runtime)
        return features

    def get(self, view_type: type[ViewType]) -> ViewType | None:
        """Return the model's view of this type, if it has one."""
        return next((view for view in self.fitted if isinstance(view, view_type)), None)

    def offer_vectorizer(self, dataset: Dataset) -> Dataset:
        """Return a dataset that has these views' features, with its `vectorize` to match."""
        view = self.get(text.TfidfView)
        has_only_terms = view and dataset.views[text.TFIDF].width == len(view.idf)
        return replace(dataset, vectorize=view.vectorize if view and has_only_terms else None)

    def media_fields(self) -> list[str]:
        """Return the media fields that the model computes features of."""
        return [field for view in self.fitted for field in view.media_fields()]

    def speech_fields(self) -> list[str]:
        """Return the media fields that the model transcribes."""
        return list(RECORDING_FIELDS) if self.get(SpeechView) else []

    def check(self, posts: Posts) -> None:
        """Refuse queries that a view cannot use, such as one with a vector of another length."""
        for view in self.fitted:
            view.check(posts)

    def check_media(self, posts: Posts) -> None:
        """Log a warning if the posts hold nothing but media or vectors that the model does not read."""
        given = {field for field in (*MEDIA_FIELDS, VECTOR) if any(posts.media(field))}
        read = self.media_fields() + [VECTOR] * bool(self.get(vectors.VectorView))
        is_unread = given and given.isdisjoint([*read, *self.speech_fields()])
        if is_unread and not posts.has_text() and not any(posts.strings("item")):
            remedy = f"give it {' or '.join(read)}" if read else "train it on some, or give a text"
            logger.warning(f"This model has learnt from no {' or '.join(sorted(given))}; {remedy}.")

    def warm_up(self, runtime: Runtime) -> None:
        """Load now whatever a service's first request would otherwise have to wait for."""
        for view in self.fitted:
            view.warm_up(runtime)

    def to_arrays(self) -> dict[str, Array]:
        return {name: array for view in self.fitted for name, array in _flatten(view).items()}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """Undo `to_arrays`. An array belongs to the first view that reads it, since views can be nested."""
        fitted = []
        for view_type in VIEW_TYPES:
            if view_type.is_stored_in(arrays):
                own = strip_prefix(view_type.prefix, arrays) if view_type.prefix else arrays
                fitted.append(view := from_arrays(view_type, own))
                arrays = {name: arrays[name] for name in arrays.keys() - _flatten(view).keys()}
        return cls(tuple(fitted))


def _flatten(view: View) -> dict[str, Array]:
    return add_prefix(view.prefix, to_arrays(view)) if view.prefix else to_arrays(view)
