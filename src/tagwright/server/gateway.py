"""What every request passes through: the limit on its body, the count, and the last resort for a bug."""

import logging
import time
import traceback
from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tagwright.server import limits, metrics, uploads
from tagwright.server.problems import Problem

logger = logging.getLogger(__name__)


class Gateway:
    def __init__(self, app: ASGIApp, routes: Collection[str]) -> None:
        self._app = app
        self._routes = routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        start, status = time.perf_counter(), 0

        async def noting(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-content-type-options", b"nosniff")]
            await send(message)

        try:
            await self._app(scope, _limited(scope, receive), noting)
        except Exception as error:
            # Without the exception's message, which may quote the post.
            frames = "".join(traceback.format_tb(error.__traceback__))
            logger.error(f"{type(error).__name__} in {self._route(scope)}:\n{frames}")
            if not status:
                failure = Problem(500, "this is a bug in tagwright; the server's log says where")
                await failure.response()(scope, receive, noting)
        metrics.count_request(self._route(scope), status, time.perf_counter() - start)

    def _route(self, scope: Scope) -> str:
        path = getattr(scope.get("route"), "path", "")
        return path if path in self._routes else metrics.OTHER_ROUTE


def _limited(scope: Scope, receive: Receive) -> Receive:
    """Refuses before reading where the length is declared, and else as soon as it is passed."""
    headers = Headers(scope=scope)
    declared, received = int(headers.get("content-length", 0)), 0
    has_files = scope["path"] == "/suggest" and headers.get("content-type", "").startswith(uploads.MEDIA_TYPE)
    most = limits.UPLOAD_BYTES if has_files else limits.BODY_BYTES

    async def limited() -> Message:
        nonlocal received
        if declared <= most:
            message = await receive()
            received += len(message.get("body", b""))
            if received <= most:
                return message
        raise Problem(413, f"the body may have at most {most:,} bytes; send less at a time")

    return limited
