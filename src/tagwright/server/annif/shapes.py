"""The forms and the JSON of Annif's API."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

from tagwright.server import limits
from tagwright.server.shapes import Name, Share, Strict, Text, Title

BATCH_DOCUMENTS = 32


class SubjectOptions(BaseModel, use_attribute_docstrings=True):
    limit: int = Field(10, ge=0)
    threshold: Share = 0
    language: Name = ""
    """Of the labels. Default: the project's."""


class SuggestForm(SubjectOptions):
    text: Text = ""
    """It must be sent, but may be empty."""
    metadata_title: Title = ""
    metadata_user: Name = ""
    metadata_user_signature: Name = ""

    def document(self) -> "Document":
        metadata = {field: getattr(self, f"metadata_{field}") for field in Metadata.model_fields}
        return Document(text=self.text, metadata=Metadata(**metadata))


class Metadata(Strict):
    title: Title = ""
    user: Name = ""
    user_signature: Name = ""
    """Makes `user` count without the token."""


class Document(Strict):
    text: Text
    document_id: Name | None = None
    metadata: Metadata = Field(default_factory=Metadata)

    def post(self) -> dict[str, Any]:
        return {"text": self.text} | self.metadata.model_dump(
            exclude_defaults=True, exclude={"user_signature"}
        )


class Documents(Strict):
    documents: list[Document] = Field(max_length=BATCH_DOCUMENTS, fail_fast=True)


class Subject(Strict):
    uri: Annotated[str, Field(max_length=12 * limits.NAME_CHARACTERS)]  # A character may take 12 to escape.


class IndexedDocument(Document):
    text: Text = ""
    subjects: list[Subject] = Field(default_factory=list, max_length=limits.POST_TAGS, fail_fast=True)


class LanguageQuestion(Strict):
    text: Text
    languages: list[Name] = Field(min_length=1, max_length=5)


class ApiInfo(Strict):
    title: str
    version: str


class Vocab(Strict):
    vocab_id: str
    languages: list[str]
    size: int
    loaded: bool


class Vocabs(Strict):
    vocabs: list[Vocab]


class Backend(Strict):
    backend_id: str


class Project(Strict):
    project_id: str
    name: str
    language: str
    backend: Backend
    vocab: Vocab
    vocab_language: str
    is_trained: bool
    modification_time: str
    metadata_fields: list[str]


class Projects(Strict):
    projects: list[Project]


class SubjectHit(Strict):
    uri: str
    label: str
    notation: str | None
    score: float


class SubjectHits(Strict):
    results: list[SubjectHit]
    notice: str = Field(default_factory=str)
    """Present where the `user` was ignored, for want of the token or a signature."""


class DocumentHits(SubjectHits):
    document_id: str | None


class LanguageHit(Strict):
    language: str | None
    """Null scores 1 where the text is in none of the languages asked about, and otherwise 0."""
    score: float


class LanguageHits(Strict):
    results: list[LanguageHit]
