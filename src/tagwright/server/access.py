"""Who may read, who may write, and who may ask as a user."""

import base64
import hmac
from contextlib import suppress
from urllib.parse import urlsplit

from fastapi import Request

from tagwright.server.problems import Problem, is_annif
from tagwright.server.settings import TOKEN_VARIABLE, Settings, is_loopback


async def may_read(request: Request) -> None:
    settings: Settings = request.app.state.settings
    if has_token(request):
        return
    if settings.private:
        raise _unauthorized()
    # A server that nobody has set up for other machines must not answer a page from elsewhere that points
    # its own name at this one (DNS rebinding).
    if settings.token_was_made and is_loopback(settings.host) and not _names_loopback(request):
        raise Problem(
            403,
            f"this server answers only as localhost; for another name, start it with {TOKEN_VARIABLE} set",
        )


async def may_write(request: Request) -> None:
    if not has_token(request):
        refusal = _unauthorized()
        raise Problem(403, refusal.detail, "Learning not allowed") if is_annif(request) else refusal


def has_token(request: Request) -> bool:
    token: str = request.app.state.settings.token
    return bool(token) and hmac.compare_digest(_credential(request), token.encode())


def is_signed(request: Request, user: str, signature: str) -> bool:
    """Whether `signature` is the HMAC-SHA256 of `user:` and the name, in hex, with the token as its key."""
    token: str = request.app.state.settings.token
    expected = hmac.digest(token.encode(), f"user:{user}".encode(errors="surrogatepass"), "sha256").hex()
    return bool(token) and signature.isascii() and hmac.compare_digest(signature.lower(), expected)


def _names_loopback(request: Request) -> bool:
    with suppress(ValueError):
        return is_loopback(urlsplit(f"//{request.headers.get('host', '')}").hostname or "")
    return False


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
