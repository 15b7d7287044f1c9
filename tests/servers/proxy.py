"""A loopback HTTP proxy in front of a test server, which lists the requests and injects faults.

with Proxy(server.url) as proxy:
    proxy.inject(429, times=2, headers={"Retry-After": "1"})
    proxy.inject(500, method="POST", after=True)  # The write takes effect, and its reply is lost.
    proxy.inject(DROP, path="/issues", skip=3, action=server.kill)
    ...  # Point the program at proxy.url, and then look at proxy.requests.
"""

import http.client
import json
import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

DROP = "drop"
PASS = "pass"
ALWAYS = math.inf
_HOP_BY_HOP = {"connection", "content-length", "keep-alive", "transfer-encoding"}


@dataclass
class Request:
    method: str
    path: str  # With the query, decoded.
    headers: dict[str, str]  # The names are in lower case.
    body: bytes
    status: int | str | None = None


@dataclass
class Fault:
    """What to do to the requests that have this method, and this text in their path or query.

    Of those it lets `skip` go by, and then strikes one in `every`, `times` times.
    """

    status: int | str  # An HTTP status; DROP to close the connection; PASS to run only the action.
    method: str | None = None
    path: str = ""
    skip: int = 0
    every: int = 1
    times: float = 1
    after: bool = False  # Whether the server gets the request first.
    headers: dict[str, str] = field(default_factory=dict)
    action: Callable[[], object] | None = None  # Called as it strikes: to kill the server, or edit a post.
    matched: int = 0
    struck: int = 0

    def strikes(self, request: Request) -> bool:
        if self.method not in (None, request.method) or self.path not in request.path:
            return False
        self.matched += 1
        place = self.matched - self.skip - 1
        if place < 0 or place % self.every or self.struck >= self.times:
            return False
        self.struck += 1
        return True


class Proxy:
    """Passes requests on with their Host header unchanged. While the server is down, it drops them."""

    def __init__(self, target: str):
        self.target = urlsplit(target)
        if self.target.hostname not in ("127.0.0.1", "localhost"):
            raise ValueError(f"{target} is not a test server on loopback")
        self.requests: list[Request] = []
        self._faults: list[Fault] = []
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.proxy = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def address(self, server) -> str:
        """The server's PLACE, by way of this proxy."""
        return server.address.replace(f"http://{self.target.netloc}", self.url)

    def inject(self, status, **options) -> Fault:
        """Add a fault, with the options of `Fault`. The earliest one that strikes a request wins."""
        fault = Fault(status, **options)
        with self._lock:
            self._faults.append(fault)
        return fault

    def reset(self):
        """Forget the faults and the requests."""
        with self._lock:
            self._faults, self.requests = [], []

    @property
    def writes(self) -> list[Request]:
        return [request for request in self.requests if request.method not in ("GET", "HEAD")]

    def record(self, request: Request) -> Fault | None:
        with self._lock:
            self.requests.append(request)
            return next((fault for fault in self._faults if fault.strikes(request)), None)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, unquote(self.path), headers, body)
        fault = self.server.proxy.record(request)
        reply = self.forward(request) if fault and fault.after else None
        if fault and fault.action:
            fault.action()
        if fault is None or fault.status == PASS:
            reply = reply or self.forward(request)
        else:
            headers = {"Content-Type": "application/json"} | fault.headers
            reply = fault.status, headers.items(), json.dumps({"message": "injected"}).encode()
        request.status, headers, body = reply
        if request.status == DROP:
            self.close_connection = True
            return
        self.send_response_only(request.status)
        for name, value in headers:
            if name.lower() not in _HOP_BY_HOP:
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        try:
            self.end_headers()
            self.wfile.write(body)
        except ConnectionError:  # The test killed the client.
            self.close_connection = True

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def forward(self, request):
        target = self.server.proxy.target
        connection = http.client.HTTPConnection(target.hostname, target.port, timeout=120)
        headers = {name: value for name, value in request.headers.items() if name not in _HOP_BY_HOP}
        try:
            connection.request(request.method, self.path, request.body or None, headers)
            response = connection.getresponse()
            return response.status, response.getheaders(), response.read()
        except (OSError, http.client.HTTPException):
            return DROP, [], b""
        finally:
            connection.close()

    def log_message(self, *_):
        pass
