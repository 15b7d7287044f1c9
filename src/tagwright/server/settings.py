"""What the operator has asked for, checked once and then handed to every worker."""

import ipaddress
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from tagwright.errors import SettingsError

TOKEN_VARIABLE = "TAGWRIGHT_TOKEN"
TOKEN_PATTERN = r"[!-~]+"
METRICS_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"

_ORIGIN = re.compile(r"(https?)://([a-z0-9_.-]+|\[[0-9a-f:]+\])(:\d+)?/?")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


@dataclass(frozen=True)
class Settings:
    models: Mapping[str, Path]
    """By name. The first answers where a request names none."""
    host: str = "127.0.0.1"
    port: int = 8000
    workers: int = 1
    origins: tuple[str, ...] = ()
    token: str = field(default="", repr=False)
    """Empty until the server has made one, where the operator has set none."""
    token_was_made: bool = False
    private: bool = False
    """Whether reading needs the token too."""

    def __post_init__(self) -> None:
        if self.token and not re.fullmatch(TOKEN_PATTERN, self.token):
            raise SettingsError(f"{TOKEN_VARIABLE} must fit in a header; use ASCII without spaces")


def named_models(paths: Iterable[Path]) -> dict[str, Path]:
    models: dict[str, Path] = {}
    for path in paths:
        if path.stem in models:
            raise SettingsError(f"{models[path.stem]} and {path} would both be {path.stem!r}; rename one")
        models[path.stem] = path
    return models


def as_origin(given: str) -> str:
    """As a browser writes it in the Origin header."""
    found = _ORIGIN.fullmatch(given.lower())
    if not found:
        raise SettingsError(f"--allow-origin takes one site, such as https://example.org, not {given!r}")
    scheme, host, port = found.groups("")
    return f"{scheme}://{host}{'' if port == _DEFAULT_PORTS[scheme] else port}"


@lru_cache(64)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
