"""Reading a request and writing a reply, in less time than Starlette's general classes take."""

from typing import Any

from fastapi.responses import JSONResponse
from pydantic_core import to_json
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope


class JsonReply(JSONResponse):
    """A reply whose JSON is written by pydantic's compiled code."""

    def render(self, content: Any) -> bytes:
        return to_json(content)


def get_header(scope: Scope, name: bytes) -> str:
    """Return the first header with this name, which is in lower case, or "" if there is none."""
    for key, value in scope["headers"]:
        if key == name:
            return str(value, "latin-1")
    return ""


def media_type(scope: Scope) -> str:
    """Return the type of a request's body, without parameters such as its character set."""
    return get_header(scope, b"content-type").partition(";")[0].strip().lower()


async def read_body(receive: Receive) -> bytes:
    """Return a request's whole body, or raise `ClientDisconnect`."""
    chunks = []
    while (message := await receive())["type"] == "http.request":
        chunks.append(message.get("body", b""))
        if not message.get("more_body"):
            return b"".join(chunks)
    raise ClientDisconnect
