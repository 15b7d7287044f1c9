"""A question that comes as a form, with a picture, a clip or a sound."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.datastructures import FormData, UploadFile
from starlette.requests import ClientDisconnect

from tagwright.core.posts import MEDIA_FIELDS
from tagwright.server import limits
from tagwright.server.problems import Problem
from tagwright.server.shapes import UPLOAD, Question

MEDIA_TYPE = "multipart/form-data"
SCHEMA = {
    "title": "Upload",
    "type": "object",
    "description": "These files, and a Question's fields as text. A list repeats its name for each tag.",
    "properties": {field: {"type": "string", "format": "binary"} for field in MEDIA_FIELDS},
}

_LISTS = ("known", "only", "exclude")
_MOST_FIELDS = 2 * limits.LISTED_TAGS + limits.POST_TAGS + 100


@asynccontextmanager
async def uploaded(request: Request) -> AsyncIterator[tuple[Question, dict[str, UploadFile]]]:
    """The files' names are never used, and the files are gone when the block ends."""
    try:
        form = await request.form(
            max_files=len(MEDIA_FIELDS), max_fields=_MOST_FIELDS, max_part_size=limits.BODY_BYTES
        )
    except ClientDisconnect:
        raise Problem(400, "the connection closed before the body had arrived") from None
    try:
        files = _files(form)
        yield _question(form, UPLOAD if files else None), files
    finally:
        await form.close()


def _question(form: FormData, context: str | None) -> Question:
    texts = FormData([(key, value) for key, value in form.multi_items() if isinstance(value, str) and value])
    given: dict[str, Any] = {key: texts.getlist(key) if key in _LISTS else texts[key] for key in texts}
    try:
        return Question.model_validate(given, strict=False, context=context)
    except ValidationError as error:
        first = error.errors()[0]
        raise RequestValidationError([{**first, "loc": ("body", *first["loc"])}]) from None


def _files(form: FormData) -> dict[str, UploadFile]:
    """A browser sends a file with no name and no bytes where none was chosen."""
    sent = [(key, each) for key, each in form.multi_items() if not isinstance(each, str)]
    files = [(key, each) for key, each in sent if each.size or each.filename]
    if any(key not in MEDIA_FIELDS for key, _ in files) or len(dict(files)) < len(files):
        raise Problem(422, "send each file once, under the name image, video or audio")
    if empty := [key for key, each in files if not each.size]:
        raise Problem(422, f"the {empty[0]} is empty; send another file")
    return dict(files)
