"""Error replies. Every failure is sent as `application/problem+json` (RFC 9457)."""

import logging
import re
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from tagwright.errors import DataError, SettingsError, TagwrightError
from tagwright.server.schemas import MAX_BODY_BYTES, MAX_UPLOAD_BYTES

SEND_JSON = "send the body with the header Content-Type: application/json"

_MEDIA_TYPE = "application/problem+json"
_DESCRIPTIONS = {
    400: "The body cannot be parsed. Annif's routes also give this for a wrong field.",
    401: "The token is missing or wrong.",
    403: "A local server was called by a name other than localhost, or Annif's `learn` lacks the token.",
    404: "There is no such model.",
    413: f"The body has over {MAX_BODY_BYTES:,} bytes, or an upload over {MAX_UPLOAD_BYTES:,}.",
    415: "The body is not declared as `application/json`.",
    422: "A field has the wrong type or is past its limit, a key is misspelt or misplaced, "
    "or a file cannot be decoded.",
    503: "The feedback log cannot be used, as on a full disk. Send the request again later.",
}
_COLUMN_OPTION_HINT = re.compile(r", or [a-z ]+ with --column \w+=$")
"""The end of a reader's message, which offers a remedy that only the command line has."""

logger = logging.getLogger(__name__)


class Problem(HTTPException):
    """A refusal of a request, whose `detail` names what is wrong and the remedy."""

    def __init__(
        self, status: int, detail: str, title: str | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(status, detail, headers)
        self.title = title or HTTPStatus(status).phrase

    def response(self) -> JSONResponse:
        body = {"type": "about:blank", "title": self.title, "status": self.status_code, "detail": self.detail}
        return JSONResponse(body, self.status_code, self.headers, _MEDIA_TYPE)


BUG = Problem(500, "this is a bug in tagwright; the server's log says where")
REFUSALS = (HTTPException, RequestValidationError, ClientDisconnect, TagwrightError)
"""The exceptions that `handle_error` words. Any other is a bug."""


def add_error_handlers(app: FastAPI) -> None:
    for kind in REFUSALS:
        app.add_exception_handler(kind, handle_error)
    app.add_exception_handler(Exception, lambda *_: BUG.response())  # Starlette then raises it again.


def error_responses(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """Describe these errors in the form that a route's `responses` takes."""
    content = {_MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": _DESCRIPTIONS[status], "content": content} for status in statuses}


def invalid_json(reason: str, position: int) -> Problem:
    return Problem(400, f"the body is not JSON: {reason} (character {position})")


def invalid_field(location: Sequence[int | str], error: Mapping[str, Any]) -> Problem:
    """Word one of pydantic's errors. It names the field and the rule, and never repeats the value."""
    # pydantic ends a location with the member of a union that it tried, which is not a field.
    field = ".".join(str(part) for part in location if not str(part).startswith("constrained-"))
    is_not_object = error["type"] in ("model_type", "model_attributes_type")  # These name a Python class.
    rule = "send a JSON object" if is_not_object else error["msg"].removeprefix("Value error, ")
    return Problem(422, f"{field or 'the body'}: {rule}")


def is_annif(request: Request) -> bool:
    return bool(request.scope["path"].startswith("/v1/"))


async def handle_error(request: Request, error: Exception) -> JSONResponse:
    problem = _to_problem(error)
    if is_annif(request) and problem.status_code in (415, 422):  # Annif gives 400 for every bad request.
        problem = Problem(400, problem.detail)
    return problem.response()


def _to_problem(error: Exception) -> Problem:
    match error:
        case Problem():
            return error
        case HTTPException():
            return Problem(error.status_code, error.detail, headers=error.headers)
        case ClientDisconnect():  # The tag box drops a request when the author types on.
            return Problem(400, "the connection closed before the body had arrived")
        case RequestValidationError():
            first = error.errors()[0]
            if first["type"] == "json_invalid":
                return invalid_json(first["ctx"]["error"], first["loc"][-1])
            if isinstance(first.get("input"), bytes):
                return Problem(415, SEND_JSON)
            return invalid_field(first["loc"][1:], first)
        case DataError() | SettingsError():
            return Problem(422, _COLUMN_OPTION_HINT.sub("", str(error)))
    # The message names the operator's files, so it goes to the log and not to the client.
    logger.error(error)
    return Problem(503, "the feedback log cannot be used, perhaps since the disk is full; try again later")
