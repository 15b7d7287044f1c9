"""The JSON that the routes take and return, and the limits on a request.

The docstrings of these classes and their fields are published in the OpenAPI document.
"""

from functools import cache
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, model_validator

from tagwright.core.posts import MEDIA_FIELDS
from tagwright.core.vectors import MAX_VECTOR_LENGTH
from tagwright.server.unknown_keys import reject_mistaken_keys, reject_unknown_keys

MAX_BODY_BYTES = 5_000_000
MAX_UPLOAD_BYTES = 100_000_000
MAX_TEXT_CHARACTERS = 1_000_000
MAX_TITLE_CHARACTERS = 10_000
MAX_NAME_CHARACTERS = 500
MAX_POST_TAGS = 200
MAX_FILTER_TAGS = 10_000
MAX_K = 1_000
MAX_BATCH_POSTS = 1_000
MAX_BATCH_HITS = 100_000
MAX_EXPLAINED_HITS = 25
MAX_EXPLAINED_CHARACTERS = 50_000

Name = Annotated[str, Field(max_length=MAX_NAME_CHARACTERS)]
Title = Annotated[str, Field(max_length=MAX_TITLE_CHARACTERS)]
Text = Annotated[str, Field(max_length=MAX_TEXT_CHARACTERS)]
Score = Annotated[float, Field(ge=0, le=1)]
Vector = Annotated[list[float], Field(max_length=MAX_VECTOR_LENGTH, fail_fast=True)]
PostTags = Annotated[list[Name], Field(max_length=MAX_POST_TAGS, fail_fast=True)]
FilterTags = Annotated[list[Name], Field(max_length=MAX_FILTER_TAGS, fail_fast=True)]

WITH_FILES = "with files"
"""The validation context of a post that comes with uploaded files, and so needs no other field."""
_MODEL_IN_URL = {"model": "choose the model in the address, as in ?model=NAME"}


class StrictModel(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False, use_attribute_docstrings=True)


@cache
def _keys(schema: type[StrictModel]) -> tuple[str, ...]:
    return tuple(schema.model_fields)


class RequestOptions(StrictModel):
    """The options of a request for suggestions, which apply to all of its posts."""

    k: int = Field(5, ge=1, le=MAX_K)
    """Suggest at most this many tags for a post."""
    threshold: Score | None = None
    """Leave out tags that score below this."""
    precision: Score | None = None
    """Instead of `threshold`, use the lowest one that reached this precision on held-out posts."""
    only: FilterTags | None = None
    """Choose only among these tags. Each is scored, however low it would rank."""
    exclude: FilterTags | None = None
    """Never suggest these tags."""
    language: Name | None = None
    """Show each tag by the vocabulary's label in this language, where it has one."""
    explain: bool = False
    """Give each tag an `explanation`, which costs as much as several dozen suggestions."""
    new_tags: bool = False
    """Also propose phrases of the post that are not yet tags. Each is marked `new`."""

    def options(self) -> dict[str, Any]:
        """Return the options as keywords for `Tagger.suggest`."""
        return {option: getattr(self, option) for option in _OPTIONS}

    def _check_cost(self, posts: list["SignedPost"]) -> Self:
        max_hits = MAX_EXPLAINED_HITS if self.explain else MAX_BATCH_HITS
        if len(posts) * self.k > max_hits:
            raise ValueError(f"posts times k may be at most {max_hits:,}{' with explain' * self.explain}")
        if self.explain and sum(post.n_characters for post in posts) > MAX_EXPLAINED_CHARACTERS:
            raise ValueError(f"explain takes at most {MAX_EXPLAINED_CHARACTERS:,} characters")
        return self


class Post(StrictModel):
    """The fields of a post. A method uses those that it can."""

    misplaced_keys: ClassVar[dict[str, str]] = {
        **_MODEL_IN_URL,
        **dict.fromkeys(_keys(RequestOptions), "give it beside posts, for the whole batch"),
        "language": "a post's own language is 'lang', and that of the tags' labels goes beside posts",
    }

    id: Name | int | None = None
    """Your id for the post. It is echoed as a string, and lets later feedback on it replace earlier."""
    title: Title | None = None
    """The post's title."""
    text: Text | None = None
    """The post's text: plain, Markdown or HTML."""
    known: PostTags | None = None
    """Tags that the post already has. They count as evidence, and are not suggested."""
    user: Name | int | None = None
    """Who is tagging. This counts only with the token or with the user's signature."""
    item: Name | int | None = None
    """What is being tagged, where several users tag the same thing."""
    time: Name | float | None = None
    """When the post was written, such as 2024-01-31T09:30:00Z, or in seconds since 1970."""
    lang: Name | None = None
    """The language that the post is written in."""
    category: Name | int | None = None
    """The post's category, such as its section of a forum."""
    vector: Vector | None = None
    """The post's embedding, made as those of the training posts were."""

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, body: Any, info: ValidationInfo) -> Any:
        if not isinstance(body, dict):
            return body
        if any(body[field] is not None for field in body.keys() & MEDIA_FIELDS):
            raise ValueError(
                "the server opens no path or URL; upload an image, video or audio to /suggest, as a form"
            )
        reject_mistaken_keys(body, _keys(cls), cls.misplaced_keys)
        if info.context != WITH_FILES and body.keys().isdisjoint(_POST_FIELDS):
            reject_unknown_keys(body, _keys(cls), f"a post needs one of {', '.join(_POST_FIELDS)}")
        return body

    @property
    def n_characters(self) -> int:
        return len(self.title or "") + len(self.text or "")

    def raw_fields(self) -> dict[str, Any]:
        """Return the post's fields as they were sent, without the options that a subclass adds."""
        return {field: value for field in _POST_FIELDS if (value := getattr(self, field)) is not None}

    def fields(self) -> dict[str, Any]:
        """Return the post's fields, with numeric ids and names as strings."""
        return {
            name: str(value) if type(value) is int else value for name, value in self.raw_fields().items()
        }


_POST_FIELDS, _OPTIONS = _keys(Post), _keys(RequestOptions)


class SignedPost(Post):
    """One post of a batch."""

    user_signature: Name | None = None
    """Makes `user` count without the token: the hex HMAC-SHA256 of `user:NAME`, keyed with the token."""


class SuggestRequest(RequestOptions, SignedPost):
    """One post, with the options."""

    misplaced_keys = _MODEL_IN_URL
    model_config = ConfigDict(json_schema_extra={"examples": [{"text": "My sourdough loaf is flat", "k": 3}]})

    @property
    def posts(self) -> list[SignedPost]:
        return [self]

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        return self._check_cost(self.posts)


class BatchRequest(RequestOptions):
    """Several posts, with the options for all of them. Any other key is refused."""

    posts: list[SignedPost] = Field(max_length=MAX_BATCH_POSTS, fail_fast=True)
    """The posts to suggest tags for."""

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, body: Any) -> Any:
        if isinstance(body, dict):
            reject_mistaken_keys(body, _keys(cls), _MODEL_IN_URL)
            reject_unknown_keys(body, _keys(cls), f"a batch takes {', '.join(_keys(cls))}")
        return body

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        return self._check_cost(self.posts)


class FeedbackRequest(Post):
    """A post, with the tags that someone accepted and rejected for it."""

    misplaced_keys = _MODEL_IN_URL | {"key": "send it as the header Idempotency-Key"}
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"text": "Flat loaf", "accepted": ["bread"], "rejected": ["cake"]}]}
    )

    accepted: PostTags | None = None
    """The tags that the post was given. A tag that the model lacks becomes a new one."""
    rejected: PostTags | None = None
    """The suggestions that were turned down."""


class Hit(StrictModel):
    """One suggested tag."""

    tag: str
    """The tag's name."""
    score: Score
    """How sure the model is. For a completion, it is the share of posts that have the tag."""
    id: str = Field(default_factory=str)
    """The tag's URI or code. It is present where the vocabulary gives one."""
    new: bool = Field(default_factory=bool)
    """Present, and true, if the tag is a phrase of the post that the model does not have as a tag."""
    explanation: dict[str, Any] = Field(default_factory=dict)
    """With `explain`: the `words`, `similar_posts`, `known` tags, `user` and `item` behind the score."""


class Result(StrictModel):
    """The suggestions for one post."""

    id: str | None
    """The post's id, or null if it had none."""
    tags: list[Hit]
    """The suggested tags, best first."""
    notice: str = Field(default_factory=str)
    """Present if the `user` was ignored, or similar posts were left out, for want of the right token."""


class BatchResult(StrictModel):
    """The suggestions for a batch."""

    results: list[Result]
    """A result for each post, in the order of the posts."""


class Completions(StrictModel):
    """The tags that match what has been typed."""

    tags: list[Hit]
    """The matching tags, commonest first."""


class FeedbackReceipt(StrictModel):
    """The acknowledgement of feedback, which is on disk by then."""

    recorded: bool
    """False if the idempotency key had been seen before, so that nothing was added."""


class ModelHealth(StrictModel):
    """The state of one model."""

    name: str
    """The model's file name without its suffix."""
    method: str
    """The method that it was trained with."""
    tags: int
    """How many tags it was trained with."""
    modified: str
    """When the file that is being served was written."""
    current: bool
    """False while the file on disk is a different one, which is being loaded or was refused."""


class Health(StrictModel):
    """The state of the server."""

    status: Literal["ready"]
    """Always `ready`, since the server answers nothing before that."""
    version: str
    """The version of tagwright."""
    models: list[ModelHealth]
    """The models that are being served. The first is the default."""
