"""The application that each worker runs: FastAPI with the routes, and what every request passes first."""

import logging
import time
import traceback
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from fastapi import FastAPI, Request
from fastapi.middleware.cors import CORSMiddleware
from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send

import tagwright
from tagwright.core.runtime import available_threads
from tagwright.server import monitoring, openapi, pages, routes, schemas
from tagwright.server.annif import routes as annif_routes
from tagwright.server.messages import get_header, media_type
from tagwright.server.models import ServedModel, refresh_in_background
from tagwright.server.problems import BUG, REFUSALS, Problem, add_error_handlers, handle_error
from tagwright.server.settings import ServerSettings

_ROUTERS = (routes.suggest_router, routes.router, monitoring.router, annif_routes.router, pages.router)
_COUNTED_PATHS = {
    route.path
    for router in _ROUTERS
    for route in router.routes
    if isinstance(route, APIRoute) and route.include_in_schema
}
_SUGGEST_ROUTES = {route.path: route for route in routes.suggest_router.routes if isinstance(route, APIRoute)}

logger = logging.getLogger(__name__)


def create_app(settings: ServerSettings, copies: Mapping[str, Path]) -> ASGIApp:
    """Build the application, and open and warm up its models.

    Args:
        settings: The operator's options.
        copies: The first private copy of each model file, by name.
    """
    api = _create_api()
    threads = max(1, available_threads() // settings.workers)
    models = {
        name: ServedModel(name, source, copies[name], threads) for name, source in settings.models.items()
    }
    api.state = SimpleNamespace(settings=settings, models=models)  # type: ignore[assignment]  # It is faster.
    monitoring.create_series(sorted(_COUNTED_PATHS), settings.models)
    add_error_handlers(api)
    if not settings.origins:
        return _Application(api)
    return CORSMiddleware(
        _Application(api),
        allow_origins=settings.origins,
        allow_methods=["GET", "POST"],
        allow_headers=["Authorization", "Idempotency-Key"],
        allow_private_network=True,
    )


def openapi_document() -> dict[str, Any]:
    """Return the document that `/openapi.json` serves, without opening a model."""
    return _create_api().openapi()


def _create_api() -> FastAPI:
    app = FastAPI(
        title="tagwright",
        version=tagwright.__version__,
        description=openapi.DESCRIPTION,
        lifespan=_lifespan,
        docs_url=None,  # FastAPI's own pages load their scripts from another site.
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        form_limits={"max_part_size": schemas.MAX_BODY_BYTES},
        telemetry={"tracing": False, "metrics": False, "logs": False},  # It would record users' input.
    )
    for router in _ROUTERS:
        app.include_router(router)
    generate = app.openapi
    app.openapi = cache(lambda: openapi.complete_document(generate()))  # type: ignore[method-assign]
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    with refresh_in_background(list(app.state.models.values())):
        yield
    app.state.models.clear()  # The copies must be unmapped before their folder is deleted.


class _Application:
    """Limits each request's body, has the request answered, counts it, and turns a bug into a 500 reply."""

    def __init__(self, api: FastAPI) -> None:
        self._api = api

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._api(scope, receive, send)
            return
        start, status = time.perf_counter(), 0

        async def send_and_record(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-content-type-options", b"nosniff")]
            await send(message)

        try:
            await self._answer(scope, _limit_body(scope, receive), send_and_record)
        except Exception as error:
            # The exception's message is left out, since it may quote the post.
            frames = "".join(traceback.format_tb(error.__traceback__))
            logger.error(f"{type(error).__name__} in {_route_label(scope)}:\n{frames}")
            if not status:
                await BUG.response()(scope, receive, send_and_record)
        monitoring.count_request(_route_label(scope), status, time.perf_counter() - start)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Call a route for suggestions directly, since FastAPI's way to it takes long beside a suggestion."""
        if scope["method"] != "POST" or not (route := _SUGGEST_ROUTES.get(scope["path"])):
            await self._api(scope, receive, send)
            return
        scope["app"], scope["route"] = self._api, route
        request = Request(scope, receive)
        try:
            response = await route.endpoint(request)
        except REFUSALS as error:
            response = await handle_error(request, error)
        await response(scope, receive, send)


def _route_label(scope: Scope) -> str:
    path = getattr(scope.get("route"), "path", "")
    return path if path in _COUNTED_PATHS else monitoring.OTHER_ROUTE


def _limit_body(scope: Scope, receive: Receive) -> Receive:
    """Wrap `receive` to refuse a large body: unread if its length is declared, or else on passing the limit.

    Starlette's own limit replies in plain text, and cannot allow more for an upload to the same route.
    """
    declared, received = int(get_header(scope, b"content-length") or 0), 0
    is_upload = scope["path"] == "/suggest" and media_type(scope) == routes.FORM_TYPE
    max_bytes = schemas.MAX_UPLOAD_BYTES if is_upload else schemas.MAX_BODY_BYTES

    async def receive_within_limit() -> Message:
        nonlocal received
        if declared <= max_bytes:
            message = await receive()
            received += len(message.get("body", b""))
            if received <= max_bytes:
                return message
        raise Problem(413, f"the body may have at most {max_bytes:,} bytes; send less at a time")

    return receive_within_limit
