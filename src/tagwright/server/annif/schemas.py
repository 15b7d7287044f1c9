"""The forms and the JSON of Annif's API. The docstrings are published in the OpenAPI document."""

from typing import Any

from pydantic import BaseModel, Field

from tagwright.server.schemas import MAX_NAME_CHARACTERS, MAX_POST_TAGS, Name, Score, StrictModel, Text, Title

_MAX_BATCH_DOCUMENTS = 32
_MAX_URI_CHARACTERS = 12 * MAX_NAME_CHARACTERS  # Percent-encoding may turn one character into 12.


class SubjectOptions(BaseModel, use_attribute_docstrings=True):
    """The options of a request for subjects. They arrive as text, so they are not checked strictly."""

    limit: int = Field(10, ge=0)
    """Suggest at most this many subjects for a document."""
    threshold: Score = 0
    """Leave out subjects that score below this."""
    language: Name = ""
    """The language of the labels. The default is the project's."""


class SuggestForm(SubjectOptions):
    """One document, with the options."""

    text: Text = ""
    """The document's text. It must be sent, but may be empty."""
    metadata_title: Title = ""
    """The document's title."""
    metadata_user: Name = ""
    """Who is indexing. This counts only with the token or with the user's signature."""
    metadata_user_signature: Name = ""
    """Makes the user count without the token."""

    def document(self) -> "Document":
        metadata = {field: getattr(self, f"metadata_{field}") for field in Metadata.model_fields}
        return Document(text=self.text, metadata=Metadata(**metadata))


class Metadata(StrictModel):
    """The metadata that is used. Other keys are ignored."""

    title: Title = ""
    """The document's title."""
    user: Name = ""
    """Who is indexing. This counts only with the token or with the user's signature."""
    user_signature: Name = ""
    """Makes `user` count without the token."""


class Document(StrictModel):
    """A text to suggest subjects for."""

    text: Text
    """The document's text."""
    document_id: Name | None = None
    """Your id for the document, which is echoed."""
    metadata: Metadata = Field(default_factory=Metadata)
    """Its title and user."""

    def fields(self) -> dict[str, Any]:
        """Return the document as the fields of a post."""
        metadata = self.metadata.model_dump(exclude_defaults=True, exclude={"user_signature"})
        return {"text": self.text, **metadata}


class Documents(StrictModel):
    """A batch of documents."""

    documents: list[Document] = Field(max_length=_MAX_BATCH_DOCUMENTS, fail_fast=True)
    """The documents to suggest subjects for."""


class Subject(StrictModel):
    """A subject that a document has been given."""

    uri: str = Field(max_length=_MAX_URI_CHARACTERS)
    """The subject's URI. Give a new tag as `urn:tagwright:tag:NAME`."""


class IndexedDocument(Document):
    """A document to learn from."""

    text: Text = ""
    """The document's text."""
    subjects: list[Subject] = Field(default_factory=list, max_length=MAX_POST_TAGS, fail_fast=True)
    """Its right subjects."""


class LanguageRequest(StrictModel):
    """A text, and the languages that it may be in."""

    text: Text
    """The text, of which only the beginning is read."""
    languages: list[Name] = Field(min_length=1, max_length=5)
    """The codes of the languages to choose among, such as `en`."""


class ApiInfo(StrictModel):
    """The API's name and version."""

    title: str
    """Always `Annif REST API`."""
    version: str
    """The version of tagwright."""


class Vocab(StrictModel):
    """A model's tags, as a vocabulary."""

    vocab_id: str
    """The model's name."""
    languages: list[str]
    """The languages of the tags' labels, or `und` if they have none."""
    size: int
    """The number of tags."""
    loaded: bool
    """Always true."""


class Vocabs(StrictModel):
    """The vocabularies that are being served."""

    vocabs: list[Vocab]
    """One for each model."""


class Backend(StrictModel):
    """A model's method."""

    backend_id: str
    """The method's name."""


class Project(StrictModel):
    """A model, as a project."""

    project_id: str
    """The model's file name without its suffix."""
    name: str
    """The same as `project_id`."""
    language: str
    """The language that the tags are named in, or `und` if that is unknown."""
    backend: Backend
    """The method that the model was trained with."""
    vocab: Vocab
    """The model's tags."""
    vocab_language: str
    """The same as `language`."""
    is_trained: bool
    """Always true."""
    modification_time: str
    """When the model file was written."""
    metadata_fields: list[str]
    """The metadata that counts as evidence."""


class Projects(StrictModel):
    """The projects that are being served."""

    projects: list[Project]
    """One for each model."""


class SubjectHit(StrictModel):
    """One suggested subject."""

    uri: str
    """The tag's id in the vocabulary, or the tag itself if it is a URI, or else `urn:tagwright:tag:NAME`."""
    label: str
    """The tag's name, or its label in the requested language."""
    notation: str | None
    """The tag's notation, if the vocabulary gives one."""
    score: float
    """How sure the model is, from 0 to 1."""


class SubjectHits(StrictModel):
    """The suggestions for one text."""

    results: list[SubjectHit]
    """The subjects, best first. There are none if the text has no word that the model can use."""
    notice: str = Field(default_factory=str)
    """Present if the user was ignored, because neither the token nor a signature was sent."""


class DocumentHits(SubjectHits):
    """The suggestions for one document of a batch."""

    document_id: str | None
    """The document's id, or null if it had none."""


class LanguageHit(StrictModel):
    """One language's score."""

    language: str | None
    """The language's code. Null stands for none of the languages that were asked about."""
    score: float
    """Its share of a total score of 1."""


class LanguageHits(StrictModel):
    """The scores of the languages."""

    results: list[LanguageHit]
    """The languages, likeliest first."""
