"""The JSON that the routes take and give."""

from functools import cache
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, model_validator

from tagwright.core.posts import MEDIA_FIELDS
from tagwright.server import limits, stray_keys

Name = Annotated[str, Field(max_length=limits.NAME_CHARACTERS)]
Title = Annotated[str, Field(max_length=limits.TITLE_CHARACTERS)]
Text = Annotated[str, Field(max_length=limits.TEXT_CHARACTERS)]
Share = Annotated[float, Field(ge=0, le=1)]
PostTags = Annotated[list[Name], Field(max_length=limits.POST_TAGS, fail_fast=True)]
ListedTags = Annotated[list[Name], Field(max_length=limits.LISTED_TAGS, fail_fast=True)]

UPLOAD = "upload"
"""The context in which a question is checked that comes with files."""
_IN_THE_ADDRESS = {"model": "choose the model in the address, as in ?model=NAME"}


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False, use_attribute_docstrings=True)


@cache
def _keys(shape: type[Strict]) -> tuple[str, ...]:
    return tuple(shape.model_fields)


class Options(Strict):
    k: int = Field(5, ge=1, le=limits.K)
    """The most tags to suggest for a post."""
    threshold: Share | None = None
    """The lowest score to keep."""
    precision: Share | None = None
    """In place of `threshold`: the lowest one that gave this precision on held-out posts."""
    only: ListedTags | None = None
    """Choose among these tags only."""
    exclude: ListedTags | None = None
    language: Name | None = None
    """Show tags by the vocabulary's labels in this language."""
    explain: bool = False
    """Give each tag an `explanation`, which costs about a hundred suggestions."""

    def options(self) -> dict[str, Any]:
        return {option: getattr(self, option) for option in _OPTIONS}

    def _check_cost(self, posts: list["SignedPost"]) -> Self:
        most = limits.EXPLAINED_HITS if self.explain else limits.BATCH_HITS
        if len(posts) * self.k > most:
            raise ValueError(f"posts times k may be at most {most:,}{' with explain' * self.explain}")
        if self.explain and sum(post.characters() for post in posts) > limits.EXPLAINED_CHARACTERS:
            raise ValueError(f"explain takes at most {limits.EXPLAINED_CHARACTERS:,} characters")
        return self


class Post(Strict):
    elsewhere: ClassVar[dict[str, str]] = {
        **_IN_THE_ADDRESS,
        **dict.fromkeys(_keys(Options), "give it beside posts, for the whole batch"),
        "language": "a post's own language is 'lang', and that of the tags' labels goes beside posts",
    }

    id: Name | int | None = None
    """Echoed as a string, and never evidence."""
    title: Title | None = None
    text: Text | None = None
    """Plain text, Markdown or HTML."""
    known: PostTags | None = None
    """Tags already chosen. They count as evidence, and are not suggested."""
    user: Name | int | None = None
    item: Name | int | None = None
    """What is tagged, where several users tag the same thing."""
    time: Name | float | None = None
    """Such as 2024-01-31T09:30:00Z, or seconds since 1970."""
    lang: Name | None = None
    """The language that the post is written in."""
    category: Name | int | None = None

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any, info: ValidationInfo) -> Any:
        if not isinstance(given, dict):
            return given
        if any(given.get(field) is not None for field in MEDIA_FIELDS):
            raise ValueError(
                "the server opens no path or URL; upload an image, video or audio to /suggest, as a form"
            )
        stray_keys.refuse_mistaken(given, _keys(cls), cls.elsewhere)
        if info.context != UPLOAD and given.keys().isdisjoint(_POST_FIELDS):
            stray_keys.refuse_any(given, _keys(cls), f"a post needs one of {', '.join(_POST_FIELDS)}")
        return given

    def posted(self) -> dict[str, Any]:
        """The fields of a post that were given, without what a subclass adds."""
        return {field: value for field in _POST_FIELDS if (value := getattr(self, field)) is not None}

    def fields(self) -> dict[str, Any]:
        """The same, with a number that names something as a string."""
        return {field: str(value) if type(value) is int else value for field, value in self.posted().items()}

    def characters(self) -> int:
        return len(self.title or "") + len(self.text or "")


_POST_FIELDS, _OPTIONS = _keys(Post), _keys(Options)


class SignedPost(Post):
    user_signature: Name | None = None
    """Makes `user` count without the token: the hex HMAC-SHA256 of `user:NAME`, keyed with the token."""


class Question(Options, SignedPost):
    elsewhere = _IN_THE_ADDRESS
    model_config = ConfigDict(json_schema_extra={"examples": [{"text": "My sourdough loaf is flat", "k": 3}]})

    @model_validator(mode="after")
    def _affordable(self) -> Self:
        return self._check_cost([self])


class Batch(Options):
    posts: list[SignedPost] = Field(max_length=limits.BATCH_POSTS, fail_fast=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            stray_keys.refuse_mistaken(given, _keys(cls), _IN_THE_ADDRESS)
            stray_keys.refuse_any(given, _keys(cls), f"a batch takes {', '.join(_keys(cls))}")
        return given

    @model_validator(mode="after")
    def _affordable(self) -> Self:
        return self._check_cost(self.posts)


class Feedback(Post):
    elsewhere = _IN_THE_ADDRESS | {"key": "send it as the header Idempotency-Key"}
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"text": "Flat loaf", "accepted": ["bread"], "rejected": ["cake"]}]}
    )

    accepted: PostTags | None = None
    """The tags that the post was given, new ones included."""
    rejected: PostTags | None = None
    """Suggestions that were turned down."""


class Hit(Strict):
    tag: str
    score: Share
    id: str = Field(default_factory=str)
    """The tag's URI or code, where the vocabulary gives one."""
    explanation: dict[str, Any] = Field(default_factory=dict)
    """With `explain`: the `words`, `similar_posts`, `known` tags and habits behind the score."""


class Result(Strict):
    id: str | None
    tags: list[Hit]
    """Best first."""
    notice: str = Field(default_factory=str)
    """Present where the `user` was ignored, or similar posts were left out, for want of the token."""


class Results(Strict):
    results: list[Result]
    """In the order of the posts."""


class Completions(Strict):
    tags: list[Hit]


class Receipt(Strict):
    recorded: bool
    """False where the idempotency key had been seen, so that nothing was added."""


class ModelHealth(Strict):
    name: str
    method: str
    tags: int
    modified: str
    """When the file that is being served was written."""
    current: bool
    """False while the file on disk is another: one that is being loaded, or that was refused."""


class Health(Strict):
    status: Literal["ready"]
    version: str
    models: list[ModelHealth]
