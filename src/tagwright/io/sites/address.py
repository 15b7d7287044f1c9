"""The address of a site, such as `github:owner/repo`, which may stand wherever a path does."""

import hashlib
import ipaddress
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from tagwright.errors import SettingsError

FORMS = {"github": "github:OWNER/REPO", "gitea": "gitea:URL/OWNER/REPO", "wordpress": "wordpress:URL"}
CREDENTIALS = {
    "github": ("GITHUB_TOKEN",),
    "gitea": ("GITEA_TOKEN",),
    "wordpress": ("WORDPRESS_USER", "WORDPRESS_PASSWORD"),
}
"""The environment's names for a token, or for a user and a password."""

_REPOSITORY = r"(?!\.+/)[\w.-]+/(?!\.+$)[\w.-]+?"


class Address(NamedTuple):
    """Where a site is.

    Attributes:
        kind: A key of `FORMS`.
        url: The site's root, with no closing slash. For GitHub it is that of the API.
        repository: `owner/repo` in lower case, or "" for a blog.
        name: The address as the user gave it, for messages.
    """

    kind: str
    url: str
    repository: str
    name: str

    @property
    def slug(self) -> str:
        """A name for the site's files, which is the same however the address is spelt."""
        location = f"{self.url.partition('://')[2]}/{self.repository}"
        words = "-".join(re.findall(r"[a-z0-9.]+", location.lower()))[:80]
        return f"{self.kind}-{words}-{hashlib.sha256(location.encode()).hexdigest()[:8]}"


def parse_address(path: Path) -> Address | None:
    """Return the site that a path names, or None if it names a file or a folder.

    Raises:
        SettingsError: If the address is malformed, holds credentials, or would send them unencrypted.
    """
    kind, colon, rest = path.as_posix().partition(":")
    kind = kind.lower().replace("forgejo", "gitea")
    if not colon or kind not in (*FORMS, "http", "https") or os.path.lexists(path):
        return None
    if kind not in FORMS:
        raise SettingsError(f"a URL needs the kind of its site before it: {', '.join(FORMS.values())}")
    rest = re.sub(r"(?i)^(https?):/+", r"\1://", rest)  # A path has lost the second slash.
    repository = ""
    if kind == "wordpress":
        url = re.sub(r"/(wp-admin|wp-json|wp-login\.php|index\.php)(/.*)?$", "", rest)
    elif match := re.fullmatch(rf"(?:(.+)/)?({_REPOSITORY})(?:\.git)?", rest, re.ASCII):
        url, repository = match[1] or "", match[2].lower()
    else:
        raise SettingsError(f"a repository's address has the form {FORMS[kind]}")
    if kind == "github":
        url = _find_github_api(url and _check_url(url, kind))
    return Address(kind, _check_url(url, kind), repository, f"{kind}:{rest}")


def check_credentials_have_one_site(paths: Iterable[Path]) -> None:
    """Refuse two servers of one kind while there are credentials for it, since both would get them."""
    urls: dict[str, str] = {}
    for kind, url, *_ in filter(None, map(parse_address, paths)):
        if urls.setdefault(kind, url) != url and os.environ.get(secret := CREDENTIALS[kind][-1]):
            raise SettingsError(
                f"{secret} would go to both {urls[kind]} and {url}; unset it, or read one site at a time"
            )


def name_place(path: Path) -> str:
    """Return what messages call a file, a folder or a site."""
    return address.name if (address := parse_address(path)) else str(path)


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _find_github_api(url: str) -> str:
    if not url:
        return os.environ.get("GITHUB_API_URL") or "https://api.github.com"
    scheme, host, path, *_ = urlsplit(url)
    if path and path != "/api/v3":
        raise SettingsError(
            f"a repository's address has the form {FORMS['github']}, or github:URL/OWNER/REPO"
        )
    if host.removeprefix("www.") == "github.com" or host.endswith((".github.com", ".ghe.com")):
        return f"{scheme}://api.{host.removeprefix('www.').removeprefix('api.')}"
    return f"{scheme}://{host}/api/v3"


def _check_url(url: str, kind: str) -> str:
    """Return a URL in one spelling. No message repeats it before it is known to hold no secret."""
    if "@" in url:
        raise SettingsError("an address must not hold credentials; give them in the environment")
    try:
        parts = urlsplit(url if "://" in url else f"https://{url}")
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or re.search(r"[\s?#\\]", url):
        raise SettingsError(f"the address has the form {FORMS[kind]}, with a URL such as https://example.org")
    url = f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/')}"
    if parts.scheme == "http" and not is_loopback(url):
        raise SettingsError(f"{url} is plain HTTP, which is only for this machine; use https://")
    return url
