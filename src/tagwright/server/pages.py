"""The page, the tag box's script and the API's reference. None loads anything from elsewhere."""

import json
from functools import cache
from importlib.resources import files
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

_POLICY = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; media-src blob:; "
        "connect-src 'self'; form-action 'none'; base-uri 'none'; frame-ancestors 'none'"
    )
}
_BRIEFLY_CACHED = {"Cache-Control": "max-age=300"}
_PARTS_OF_THE_BOX = ("dom.js", "service.js", "completer.js", "reasons.js", "suggestions.js", "box.js")

_templates = Environment(loader=PackageLoader(__package__, "web"), autoescape=True, undefined=StrictUndefined)

router = APIRouter(include_in_schema=False)


@router.get("/")
def page(request: Request) -> Response:
    state = request.app.state
    media = any(served.model.views.media for served in state.models.values())
    return _rendered("page.html", models=list(state.models), reads_media=media)


@router.get("/docs")
def reference(request: Request) -> Response:
    return _rendered("reference.html", api=request.app.openapi())


@router.get("/tagwright.js")
def tag_box() -> Response:
    """One plain script, so that a site needs no CORS to load it and no style sheet beside it."""
    parts = [f"const STYLE = {json.dumps(_text('box/box.css'))};"]
    parts += [_text(f"box/{name}") for name in _PARTS_OF_THE_BOX]
    script = "\n".join(['(() => {\n"use strict";', *parts, "})();"])
    return Response(script, headers=_BRIEFLY_CACHED, media_type="text/javascript")


@router.get("/page.js")
def page_script() -> Response:
    return Response(_text("page.js"), headers=_BRIEFLY_CACHED, media_type="text/javascript")


@router.get("/page.css")
def page_style() -> Response:
    return Response(_text("page.css"), headers=_BRIEFLY_CACHED, media_type="text/css")


@router.get("/icon.svg")
def icon() -> Response:
    return Response(_text("icon.svg"), headers=_BRIEFLY_CACHED, media_type="image/svg+xml")


def _rendered(template: str, **values: Any) -> Response:
    return HTMLResponse(_templates.get_template(template).render(values), headers=_POLICY)


@cache
def _text(name: str) -> str:
    return (files(__package__) / "web" / name).read_text("utf-8")
