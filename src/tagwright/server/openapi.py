"""The OpenAPI document: what FastAPI derives from the routes, and what it cannot know."""

from collections.abc import Callable
from typing import Any

from tagwright.server import problems, uploads
from tagwright.server.settings import TOKEN_VARIABLE

_TOKEN = {"type": "http", "scheme": "bearer", "description": f"{TOKEN_VARIABLE}, or else MODEL.token."}
_WRITING = ("feedback", "annif_learn")


def describe(derive: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    document = derive()
    document["components"]["securitySchemes"] = {"token": _TOKEN}
    schemas = document["components"]["schemas"]
    schemas["Problem"] = problems.SCHEMA
    schemas["Upload"] = uploads.SCHEMA
    bodies = document["paths"]["/suggest"]["post"]["requestBody"]["content"]
    bodies[uploads.MEDIA_TYPE] = {"schema": {"$ref": "#/components/schemas/Upload"}}
    # FastAPI lists its own 422 for a route that declares none, but we never send that.
    for name in ("HTTPValidationError", "ValidationError"):
        schemas.pop(name, None)
    for operation in (each for path in document["paths"].values() for each in path.values()):
        responses = operation["responses"]
        if "application/json" in responses.get("422", {}).get("content", ()):
            del responses["422"]
        if "403" in responses:
            writes = operation["operationId"] in _WRITING
            operation["security"] = [{"token": []}] if writes else [{}, {"token": []}]
    return document


def part_under(prefix: str, document: dict[str, Any]) -> dict[str, Any]:
    """Describe only the routes under `prefix`, with paths relative to it, as Annif's document has them."""
    paths = {
        path.removeprefix(prefix): operations
        for path, operations in document["paths"].items()
        if path.startswith(f"{prefix}/")
    }
    return document | {"servers": [{"url": prefix}], "paths": paths}
