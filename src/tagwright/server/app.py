"""The routes put together, as one worker serves them."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import cache, partial
from pathlib import Path

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.routing import APIRoute

import tagwright
from tagwright.core.runtime import available_threads
from tagwright.server import limits, metrics, pages, routes, status
from tagwright.server.annif import routes as annif
from tagwright.server.gateway import Gateway
from tagwright.server.openapi import describe
from tagwright.server.problems import answer_with_problems
from tagwright.server.served import Served
from tagwright.server.settings import Settings
from tagwright.server.watching import watching

_ROUTERS = (routes.router, status.router, annif.router, pages.router)


def create_app(settings: Settings, copies: Mapping[str, Path]) -> FastAPI:
    """`copies` holds each model's snapshot. The models are warm by the time that this returns."""
    app = FastAPI(
        title="tagwright",
        version=tagwright.__version__,
        lifespan=_lifespan,
        docs_url=None,  # FastAPI's own pages load their scripts from elsewhere.
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        form_limits={"max_part_size": limits.BODY_BYTES},
        telemetry={"tracing": False, "metrics": False, "logs": False},  # It would record users' input.
    )
    threads = max(1, available_threads() // settings.workers)
    app.state.settings = settings
    app.state.models = {
        name: Served(name, source, copies[name], threads) for name, source in settings.models.items()
    }
    for router in _ROUTERS:
        app.include_router(router)
    app.openapi = cache(partial(describe, app.openapi))  # type: ignore[method-assign]
    answer_with_problems(app)
    _add_middleware(app, settings)
    return app


def _add_middleware(app: FastAPI, settings: Settings) -> None:
    paths = {
        route.path
        for router in _ROUTERS
        for route in router.routes
        if isinstance(route, APIRoute) and route.include_in_schema
    }
    metrics.prepare(sorted(paths), settings.models)
    app.add_middleware(Gateway, routes=paths)
    if settings.origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.origins,
            allow_methods=["GET", "POST"],
            allow_headers=["Authorization", "Idempotency-Key"],
            allow_private_network=True,
        )


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    with watching(list(app.state.models.values())):
        yield
    app.state.models.clear()  # The copies must be unmapped before their folder is deleted.
