"""Who may read and who may write.

With no token, being on this machine is the only credential. A browser is on this machine too, so a page from
elsewhere must not borrow it: neither by posting here (`Origin`) nor by pointing its own name here (`Host`).
"""

import base64
import hmac
from contextlib import suppress
from urllib.parse import urlsplit

from fastapi import Request

from tagwright.server.problems import Problem, is_annif
from tagwright.server.settings import TOKEN_VARIABLE, Settings, is_loopback

_SET_A_TOKEN = f"start the server with {TOKEN_VARIABLE} set"
_SIGNS_OF_A_PROXY = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")


async def may_read(request: Request) -> None:
    settings: Settings = request.app.state.settings
    if settings.private and not _has_token(request, settings):
        raise _unauthorized()
    if not settings.token and is_loopback(settings.host) and not _names_loopback(request):
        raise Problem(403, f"this server answers only as localhost; for another name, {_SET_A_TOKEN}")


async def may_write(request: Request) -> None:
    if refusal := _refusal_to_write(request, request.app.state.settings):
        raise Problem(403, refusal.detail, "Learning not allowed") if is_annif(request) else refusal


def _refusal_to_write(request: Request, settings: Settings) -> Problem | None:
    if settings.token:
        return None if _has_token(request, settings) else _unauthorized()
    proxied = any(header in request.headers for header in _SIGNS_OF_A_PROXY)
    if proxied or not is_loopback(settings.host) or not _names_loopback(request):
        return Problem(403, f"feedback needs a token where other machines can send it; {_SET_A_TOKEN}")
    if request.headers.get("origin") not in (None, f"http://{request.headers['host']}", *settings.origins):
        return Problem(403, "another site's page may not send feedback; list the site with --allow-origin")
    return None


def _names_loopback(request: Request) -> bool:
    with suppress(ValueError):
        return is_loopback(urlsplit(f"//{request.headers.get('host', '')}").hostname or "")
    return False


def _has_token(request: Request, settings: Settings) -> bool:
    return hmac.compare_digest(_credential(request), settings.token.encode())


def _credential(request: Request) -> bytes:
    """A Basic password counts too, since Annif's client can send nothing else."""
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.strip().encode() if scheme.lower() == "bearer" else b""


def _unauthorized() -> Problem:
    detail = "send the server's token in the header Authorization: Bearer TOKEN"
    return Problem(401, detail, headers={"WWW-Authenticate": "Bearer"})
