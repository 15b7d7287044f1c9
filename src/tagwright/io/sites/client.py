"""Requests to one site: credentials, redirects, rate limits and retries."""

import logging
import os
import random
import re
import time
import weakref
from base64 import b64encode
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple, TypeVar
from urllib.parse import parse_qsl

import httpx2

from tagwright.errors import DataError, SettingsError
from tagwright.io.markup import strip_html
from tagwright.io.sites.address import CREDENTIALS, FORMS, Address, is_loopback

logger = logging.getLogger(__name__)

_MAX_TRIES, _MAX_CONNECTION_TRIES, _MAX_REDIRECTS = 8, 4, 5
_FIRST_PAUSE, _MAX_WAIT, _TIMEOUT = 0.25, 300, 30
_MAX_MESSAGE = 200

_Result = TypeVar("_Result")


class SiteError(DataError):
    """A site has refused a request, with this HTTP `status` and this `reply`."""

    def __init__(self, message: str, status: int = 0, reply: Any = None) -> None:
        super().__init__(message)
        self.status, self.reply = status, reply


class SiteMoved(SiteError):
    """A site redirects to another host, where no request is sent."""


class SiteUnavailable(SiteError):
    """A site is down or busy, so that the request may work later. It may have asked for a `wait`."""

    def __init__(self, message: str, status: int = 0, wait: float = 0) -> None:
        super().__init__(message, status)
        self.wait, self.is_final = wait, False


class Reply(NamedTuple):
    status: int
    json: Any
    headers: Mapping[str, str]
    next: dict[str, str] | None
    """The query of the next page, from the Link header."""
    url: str
    """Where the reply came from after any redirects, without the query."""


class Client:
    """Sends requests to one site, and to no other host.

    Args:
        address: The site.
        headers: What to send with each request.
        write_interval: The fewest seconds between two writes.
        rate_limit_pause: The seconds to wait at a rate limit that names no time. They double while it lasts.

    Attributes:
        server_time: The time of the latest reply, by the server's clock.
    """

    def __init__(
        self,
        address: Address,
        headers: Mapping[str, str] | None = None,
        write_interval: float = 0,
        rate_limit_pause: float = 0,
    ) -> None:
        variables = CREDENTIALS[address.kind]
        self._address, self._variables = address, " and ".join(variables)
        self._write_interval, self._next_write = write_interval, 0.0
        self._rate_limit_pause = rate_limit_pause
        self._n_rate_limits: Counter[str] = Counter()  # By method, since writes have limits of their own.
        authorization, self._secrets = _read_credentials(variables)
        self.server_time = 0.0
        self._http = httpx2.Client(
            headers={
                "User-Agent": "tagwright",
                "Accept": "application/json",
                **({"Authorization": authorization} if authorization else {}),
                **(headers or {}),
            },
            timeout=_TIMEOUT,
            trust_env=not is_loopback(address.url),  # A proxy would see plain HTTP's credentials.
        )
        weakref.finalize(self, self._http.close)

    def check_can_write(self) -> None:
        if not self._secrets:
            raise SettingsError(f"writing to {self._address.name} needs credentials; set {self._variables}")

    def get(self, path: str, query: Mapping[str, Any] | None = None, accept: Collection[int] = ()) -> Reply:
        """Send a GET request, and again while the site is down or busy."""
        return self.retry(lambda: self.send("GET", path, query, accept=accept))

    def retry(self, attempt: Callable[[], _Result]) -> _Result:
        """Call a function until it no longer raises `SiteUnavailable`, with growing pauses."""
        n_tries = 0
        while True:
            try:
                return attempt()
            except SiteUnavailable as error:
                n_tries += 1
                max_tries = _MAX_TRIES if error.status else _MAX_CONNECTION_TRIES
                if error.is_final or error.wait > _MAX_WAIT or n_tries >= max_tries:
                    error.is_final = True  # Or else an outer loop would multiply the tries.
                    raise
                if error.wait >= 10:
                    logger.warning(f"{self._address.name} asks for a pause of {error.wait:.0f} s. Waiting.")
                time.sleep(max(error.wait, _FIRST_PAUSE * 2 ** (n_tries - 1) * random.uniform(0.75, 1)))

    def send(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any] | None = None,
        body: Any = None,
        accept: Collection[int] = (),
    ) -> Reply:
        """Send one request to a path under the site's URL. The statuses in `accept` are returned as such."""
        url = httpx2.URL(self._address.url + path, params=query)
        for _ in range(_MAX_REDIRECTS):
            response = self._request(method, url, body)
            if not response.has_redirect_location or response.status_code in accept:
                return self._read(response, accept)
            url, origin = url.join(response.headers["Location"]), url
            if (url.scheme, url.netloc, url.userinfo) != (origin.scheme, origin.netloc, b""):
                target = self._redact(f"{url.scheme}://{url.netloc.decode()}{url.path}")
                problem = f"redirects to {target}, where no credentials are sent; give its present address"
                raise SiteMoved(f"{self._address.name} {problem}", response.status_code)
        raise SiteError(f"{self._address.name} redirects in a loop; check the address")

    @contextmanager
    def parsing(self) -> Iterator[None]:
        """Blame the site for a reply that does not have the form that its API describes."""
        try:
            yield
        except (DataError, SettingsError):
            raise
        except (AttributeError, LookupError, TypeError, ValueError):
            problem = f"does not answer as a {self._address.kind} site does; check the address"
            raise SiteError(f"{self._address.name} {problem}") from None

    def _request(self, method: str, url: httpx2.URL, body: Any) -> httpx2.Response:
        if method != "GET" and self._write_interval:
            time.sleep(max(self._next_write - time.monotonic(), 0))
            self._next_write = time.monotonic() + self._write_interval
        try:
            response = self._http.request(method, url, json=body)
        except httpx2.HTTPError as error:
            reason = self._redact(str(error) or type(error).__name__)
            raise SiteUnavailable(
                f"cannot reach {self._address.name} ({reason}); check the address, or try again later"
            ) from None
        self.server_time = _parse_date(response.headers.get("Date", "")) or time.time()
        return response

    def _read(self, response: httpx2.Response, accept: Collection[int]) -> Reply:
        status, name = response.status_code, self._address.name
        try:
            content = None if status == 204 else response.json()
        except (ValueError, RecursionError):
            if response.is_success:  # A page that says "back soon", or an empty reply, is not an empty list.
                raise SiteUnavailable(f"{name} does not answer in JSON; check the address") from None
            content = None
        said = self._redact(str(content.get("message") or "")) if isinstance(content, dict) else ""
        if (wait := self._find_wait(response, said)) is not None:
            when = f"in {wait / 60:.0f} minutes" if wait > 120 else "later"
            hint = "" if self._secrets or status >= 500 else f", or set {self._variables}"
            problem = "fails" if status >= 500 else "limits the rate of requests"
            remedy = f"run the command again {when}{hint}, and it goes on from here"
            raise SiteUnavailable(f"{name} {problem} (HTTP {status}); {remedy}", status, wait)
        if not response.is_success and status not in accept:
            remedy = f"check {self._variables}" if self._secrets else f"set {self._variables}"
            if status not in (401, 403):
                remedy = f"check that the address has the form {FORMS[self._address.kind]}, and {remedy}"
            reason = f"HTTP {status}" + (f", {strip_html(said)[:_MAX_MESSAGE]!r}" if said else "")
            raise SiteError(f"{name} refuses the request ({reason}); {remedy}", status, content)
        self._n_rate_limits.pop(response.request.method, None)
        link = response.links.get("next", {}).get("url")
        # Only its query is taken, since a server behind a proxy may not know its own address.
        query = dict(parse_qsl(link.partition("?")[2])) if link else None
        return Reply(status, content, response.headers, query, str(response.url).partition("?")[0])

    def _find_wait(self, response: httpx2.Response, message: str) -> float | None:
        """Return the seconds to wait before trying again, or None if trying again would not help."""
        status, headers = response.status_code, response.headers
        if status not in (403, 408, 429) and status < 500:
            return None
        waits = []
        if re.fullmatch(r"\d+(\.\d+)?", after := headers.get("Retry-After", "").strip()):
            waits.append(float(after))
        elif date := _parse_date(after):
            waits.append(date - self.server_time)
        if headers.get("X-RateLimit-Remaining") == "0" and headers.get("X-RateLimit-Reset", "").isdecimal():
            waits.append(int(headers["X-RateLimit-Reset"]) - self.server_time + 1)
        if waits:
            return max(*waits, 0)
        if status == 429 or "rate limit" in message.lower():
            self._n_rate_limits[method := response.request.method] += 1
            return self._rate_limit_pause * 2.0 ** min(self._n_rate_limits[method] - 1, 5)
        return None if status == 403 else 0

    def _redact(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text


def _read_credentials(variables: tuple[str, ...]) -> tuple[str, list[str]]:
    """Return the Authorization header, and the secrets in it. Both are empty if none are set."""
    values = [os.environ.get(name, "").strip() for name in variables]
    if not any(values):
        return "", []
    for name, value in zip(variables, values, strict=True):
        if not value:
            raise SettingsError(f"{name} is not set; set both {' and '.join(variables)}")
        if not value.isprintable() or (len(values) == 1 and not value.isascii()):
            raise SettingsError(f"{name} has a character that no credentials have; copy it again")
    if len(values) == 1:
        return f"Bearer {values[0]}", values
    encoded = b64encode(":".join(values).encode()).decode()
    return f"Basic {encoded}", [encoded, values[-1]]


def _parse_date(text: str) -> float:
    with suppress(ValueError):
        date = parsedate_to_datetime(text)
        return (date if date.tzinfo else date.replace(tzinfo=UTC)).timestamp()
    return 0
