"""Every failure as `application/problem+json` (RFC 9457)."""

import logging
import re
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from tagwright.errors import DataError, SettingsError, TagwrightError

MEDIA_TYPE = "application/problem+json"
SCHEMA = {
    "title": "Problem",
    "type": "object",
    "properties": {
        "type": {"type": "string"},
        "title": {"type": "string"},
        "status": {"type": "integer"},
        "detail": {"type": "string", "description": "What is wrong, and the remedy."},
    },
    "required": ["type", "title", "status", "detail"],
}
_MEANINGS = {
    400: "The request cannot be read.",
    401: "The token is missing or wrong.",
    403: "This is not allowed from where the request came.",
    404: "There is no such model.",
    413: "The body is too large.",
    415: "The body is not declared as JSON.",
    422: "A field is of the wrong type or past its limit.",
    503: "The feedback log cannot be used. Send the request again later.",
}
_OPTION_REMEDY = re.compile(r", or [a-z ]+ with --column \w+=$")
"""The readers offer a second remedy that only the command line has."""

logger = logging.getLogger(__name__)


class Problem(HTTPException):
    def __init__(
        self, status: int, detail: str, title: str | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(status, detail, headers)
        self.title = title or HTTPStatus(status).phrase

    def response(self) -> JSONResponse:
        body = {"type": "about:blank", "title": self.title, "status": self.status_code, "detail": self.detail}
        return JSONResponse(body, self.status_code, self.headers, MEDIA_TYPE)


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": _MEANINGS[status], "content": content} for status in statuses}


def answer_with_problems(app: FastAPI) -> None:
    for kind in (HTTPException, RequestValidationError, TagwrightError):
        app.add_exception_handler(kind, _answer)


def is_annif(request: Request) -> bool:
    return bool(request.scope["path"].startswith("/v1/"))


async def _answer(request: Request, error: Exception) -> JSONResponse:
    problem = _as_problem(error)
    if is_annif(request) and problem.status_code in (415, 422):
        problem = Problem(400, problem.detail)
    return problem.response()


def _as_problem(error: Exception) -> Problem:
    match error:
        case Problem():
            return error
        case HTTPException():
            return Problem(error.status_code, error.detail, headers=error.headers)
        case RequestValidationError():
            return _invalid(error.errors()[0])
        case DataError() | SettingsError():
            return Problem(422, _OPTION_REMEDY.sub("", str(error)))
    logger.error(error)
    # The message names the operator's files, which are not the client's business.
    return Problem(503, "the feedback log cannot be used, perhaps since the disk is full; try again later")


def _invalid(error: Mapping[str, Any]) -> Problem:
    """Names the place and the rule, and never repeats the value."""
    if error["type"] == "json_invalid":
        return Problem(400, f"the body is not JSON: {error['ctx']['error']} (character {error['loc'][-1]})")
    if isinstance(error.get("input"), bytes):
        return Problem(415, "send the body with the header Content-Type: application/json")
    # pydantic ends the place with the member of a union that it tried, which is no field.
    fields = [str(part) for part in error["loc"][1:] if not str(part).startswith("constrained-")]
    return Problem(422, f"{'.'.join(fields) or 'the body'}: {error['msg'].removeprefix('Value error, ')}")
