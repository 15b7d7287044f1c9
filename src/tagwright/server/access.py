"""Who may read, who may write, and what a reader without the token may learn.

A user's suggestions show which tags they favour, so `user` counts only with the token or with that user's
signature. An explanation's similar posts name training posts, so they are listed only with the token.
"""

import base64
import hmac
import ipaddress
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from fastapi import Request

from tagwright.server.messages import get_header
from tagwright.server.problems import Problem, is_annif
from tagwright.server.settings import TOKEN_VARIABLE, ServerSettings

_SEND_TOKEN = "send the server's token in the header Authorization: Bearer TOKEN"
_WRONG_TOKEN = f"the token is wrong; use the one in the server's MODEL.token file or {TOKEN_VARIABLE}"
_CHALLENGE = {"WWW-Authenticate": "Bearer"}
_TOKEN_IGNORED = "The token is wrong, and was ignored."
_USER_IGNORED = "The user was ignored, since the request has neither the token nor that user's signature."
_SIMILAR_POSTS_HIDDEN = "Similar posts are listed only with the token."


async def require_reader(request: Request) -> None:
    """Refuse a request that may not read. This is `async` so that FastAPI runs it without a thread."""
    if _has_token(request):
        return
    settings: ServerSettings = request.app.state.settings
    if settings.private:
        raise Problem(401, _ask_for_token(request), headers=_CHALLENGE)
    host = get_header(request.scope, b"host")
    # A server that nobody has set up for other machines must not answer a web page that points its own
    # host name at this machine (DNS rebinding).
    if settings.token_generated and _is_loopback(settings.host) and not _is_loopback(_host_name(host)):
        raise Problem(
            403,
            f"this server answers only as localhost; for another name, start it with {TOKEN_VARIABLE} set",
        )


async def require_writer(request: Request) -> None:
    """Refuse a request that lacks the token."""
    if _has_token(request):
        return
    if is_annif(request):
        raise Problem(403, _ask_for_token(request), "Learning not allowed")
    raise Problem(401, _ask_for_token(request), headers=_CHALLENGE)


class AuthorisedPost(NamedTuple):
    """A post, reduced to what its sender may ask about."""

    fields: dict[str, Any]
    has_token: bool
    notice: str = ""
    """What the reply must say about a token or a field that was ignored."""

    def redact(self, result: dict[str, Any]) -> dict[str, Any]:
        """Return the post's result without what its sender may not see, and with a `notice` that says so."""
        notice = self.notice
        explanations = [hit["explanation"] for hit in result["tags"] if "explanation" in hit]
        if explanations and not self.has_token:
            # Even without ids, a similarity of 1 would confirm a guess at a training post's text.
            for explanation in explanations:
                explanation["similar_posts"] = []
            notice = f"{notice} {_SIMILAR_POSTS_HIDDEN}".lstrip()
        return result | {"notice": notice} if notice else result


def authorise_post(request: Request, fields: dict[str, Any], signature: str | None) -> AuthorisedPost:
    """Drop a post's `user`, unless the request has the token or `signature` is that user's."""
    has_token, user = _has_token(request), fields.get("user")
    notice = _TOKEN_IGNORED if not has_token and _credential(request) else ""
    if has_token or not user or _is_signed(request, user, signature or ""):
        return AuthorisedPost(fields, has_token, notice)
    anonymous = {name: value for name, value in fields.items() if name != "user"}
    return AuthorisedPost(anonymous, has_token, f"{notice} {_USER_IGNORED}".lstrip())


def _ask_for_token(request: Request) -> str:
    return _WRONG_TOKEN if _credential(request) else _SEND_TOKEN


def _has_token(request: Request) -> bool:
    if (has_token := request.scope.get("has_token")) is None:  # Each post of a request asks again.
        token: str = request.app.state.settings.token
        has_token = bool(token) and hmac.compare_digest(_credential(request), token.encode())
        request.scope["has_token"] = has_token
    return bool(has_token)


def _credential(request: Request) -> bytes:
    """Return the bearer token, or else the Basic password, which is all that Annif's client can send."""
    scheme, _, value = get_header(request.scope, b"authorization").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.strip().encode() if scheme.lower() == "bearer" else b""


def _is_signed(request: Request, user: str, signature: str) -> bool:
    """Return whether `signature` is the hex HMAC-SHA256 of `user:NAME`, with the token as its key."""
    token: str = request.app.state.settings.token
    expected = hmac.digest(token.encode(), f"user:{user}".encode(errors="surrogatepass"), "sha256").hex()
    return bool(token) and signature.isascii() and hmac.compare_digest(signature.lower(), expected)


@lru_cache(64)
def _host_name(header: str) -> str:
    with suppress(ValueError):
        return urlsplit(f"//{header}").hostname or ""
    return ""


@lru_cache(64)
def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
