"""Send a reply's head and body in one packet.

Uvicorn writes them one after the other, which takes two system calls and wakes the client twice.
"""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class HttpConnection(HttpToolsProtocol):
    """Uvicorn's HTTP protocol, over a `JoiningTransport`."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._joining = JoiningTransport(transport, self.loop)
        super().connection_made(cast(asyncio.Transport, self._joining))

    def eof_received(self) -> None:
        self._joining.flush()  # The event loop closes the inner transport next.
        super().eof_received()


class JoiningTransport:
    """Wraps a transport, and joins what is written to it in one turn of the event loop."""

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._loop = transport, loop
        self._unsent: list[bytes] = []
        self.is_closing = transport.is_closing  # Each reply asks, and `__getattr__` is slow.

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, content: bytes) -> None:
        if not self._unsent:
            self._loop.call_soon(self.flush)
        self._unsent.append(content)

    def close(self) -> None:
        self.flush()
        self._transport.close()

    def flush(self) -> None:
        content, self._unsent = b"".join(self._unsent), []
        if not self.is_closing():
            self._transport.write(content)
