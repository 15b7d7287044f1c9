"""The `View` protocol and its registry.

A view turns posts into one kind of features. It is fitted once, stored with the model, and applied to every
batch of queries. To add one, write a frozen dataclass that derives from `View`, give each field a `Stored`
name, decorate it with `register_view`, and import its module in `views.py`.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

from tagwright.arrays import Arrays, strip_prefix
from tagwright.core.dataset import Dataset
from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime

ViewFeatures = dict[str, Any]
"""Features by name, as in `Dataset.views`. Each has a row for each post, and `take` and `slice` methods."""


class EncoderSpec(NamedTuple):
    """The text encoder that the user asked for.

    Attributes:
        name: A name on Hugging Face, or a folder.
        static: Whether to distil it into a table of token vectors.
        finetune: Whether to train its top layers on the tags first.
        tokens: How many of a post's first tokens it reads. By default, that depends on the size of the data.
        prefix: What it reads before each text. By default, that depends on the encoder.
    """

    name: str
    static: bool = False
    finetune: bool = False
    tokens: int | None = None
    prefix: str | None = None


class ViewSpec(NamedTuple):
    """The features that a method needs.

    Attributes:
        names: The names under which it looks for them in `Dataset.views`.
        encoder: The text encoder, if any. Unless "dense" is among the names, its vectors extend "tfidf".
        vision_encoder: The encoder of pictures and clips, if not the default one.
        presence_only: Whether the method only asks which features a post has, and ignores their values.
        appends_vectors: Whether the posts' own vectors, if they have any, are to extend "tfidf".
        speech_model: The Whisper model that adds recordings' words to the text, or "" for none.
    """

    names: tuple[str, ...]
    encoder: EncoderSpec | None = None
    vision_encoder: str = ""
    presence_only: bool = False
    appends_vectors: bool = False
    speech_model: str = ""


class View(ABC):
    """A fitted transformation of posts into features.

    Attributes:
        provides: The names of the features that a method can ask it for.
        prefix: What the names of its arrays start with in a model file. This is part of the file format.
        order: Views run in rising order, so one that builds on another's features needs a higher number.
        reads_text: Whether it needs titles and texts, and so cannot be given ready features.
        refit_per_fold: Whether each fold fits it afresh, so that it knows nothing of the held-out posts.
    """

    provides: ClassVar[tuple[str, ...]]
    prefix: ClassVar[str] = ""
    order: ClassVar[int] = 0
    reads_text: ClassVar[bool] = False
    refit_per_fold: ClassVar[bool] = True

    @classmethod
    @abstractmethod
    def fit(cls, dataset: Dataset, spec: ViewSpec, runtime: Runtime) -> tuple[Self, ViewFeatures] | None:
        """Fit the view, if the method wants it and the posts have its input.

        Args:
            dataset: The training posts, with the features of the earlier views.
            spec: What the method needs.
            runtime: How to run the work.

        Returns:
            The fitted view and the training posts' features, or None if the model does without this view.
        """

    @abstractmethod
    def transform(self, posts: Posts, earlier: ViewFeatures, runtime: Runtime) -> ViewFeatures:
        """Compute the features of a batch. A row must depend on its own post alone.

        Args:
            posts: The batch.
            earlier: The features that the earlier views computed for it.
            runtime: How to run the work.

        Returns:
            The features to add to those, or to put in their place.
        """

    @classmethod
    def is_stored_in(cls, arrays: Arrays) -> bool:
        """Return whether a model's arrays include this view. A view without a `prefix` overrides this."""
        return bool(strip_prefix(cls.prefix, arrays))

    def check(self, posts: Posts) -> None:  # noqa: B027
        """Raise `DataError` if a user's queries hold something that it would pass over in silence."""

    def media_fields(self) -> list[str]:
        """Return the media fields that it reads."""
        return []

    def warm_up(self, runtime: Runtime) -> None:  # noqa: B027
        """Load now whatever the first post that needs it would have to wait for."""


ViewType = TypeVar("ViewType", bound=View)

VIEW_TYPES: list[type[View]] = []
"""The registered views, in the order in which they run."""


def register_view(view_type: type[ViewType]) -> type[ViewType]:
    """Add a view to the registry. Use this as a class decorator."""
    VIEW_TYPES.append(view_type)
    VIEW_TYPES.sort(key=lambda each: (each.order, each.prefix))
    return view_type
