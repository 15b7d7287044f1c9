"""Telling which of a request's unknown keys are mistakes.

A post may carry a site's own keys, as a row of a data file may, and those are ignored. A key that was
plainly meant to count is refused, or else the reply would silently answer a different question.
"""

from collections.abc import Mapping
from difflib import get_close_matches
from functools import lru_cache
from itertools import islice

from tagwright.io.schema import POSTS, normalise_name

_FIELD_BY_ALIAS = {alias: field for field, aliases in POSTS.names.items() for alias in aliases}
_MAX_KEYS_CHECKED = 32
"""Looking for a similar name is slow, so a request with endless keys does not get them all checked."""
_MAX_KEY_CHARACTERS = 40


def reject_mistaken_keys(
    body: Mapping[str, object], expected: tuple[str, ...], misplaced: Mapping[str, str]
) -> None:
    """Raise `ValueError` for a key that is misspelt, or that belongs in another part of the request.

    Args:
        body: A JSON object from the request.
        expected: The keys that it may have.
        misplaced: The remedy for each key that belongs elsewhere.
    """
    for key in islice((key for key in body if key not in expected), _MAX_KEYS_CHECKED):
        if key in misplaced:
            raise _key_error(key, misplaced[key])
        # If the intended key is there too, as `text` beside `description`, this one is the site's own.
        if (intended := _guess_key(key[:_MAX_KEY_CHARACTERS], expected)) and intended not in body:
            raise _key_error(key, f"did you mean {intended!r}?")


def reject_unknown_keys(body: Mapping[str, object], expected: tuple[str, ...], remedy: str) -> None:
    """Raise `ValueError` for any key that is not expected, unless its value is null."""
    for key, value in body.items():
        if key not in expected and value is not None:
            intended = _guess_key(key[:_MAX_KEY_CHARACTERS], expected)
            raise _key_error(key, f"did you mean {intended!r}?" if intended else remedy)


@lru_cache(maxsize=1024)
def _guess_key(key: str, expected: tuple[str, ...]) -> str | None:
    """Return the expected key that `key` is a misspelling of, or a data file's name for."""
    name = normalise_name(key)
    field = _FIELD_BY_ALIAS.get(name, name)
    if field == "tags" and "accepted" in expected:
        return "accepted"
    for candidate in (name, field):
        if candidate in expected:
            return candidate
    # A much longer word is not a typo, and nor is `uid` a typo of `id`.
    candidates = [other for other in expected if len(other) > 2 and abs(len(other) - len(name)) < 2]
    return next(iter(get_close_matches(name, candidates, n=1, cutoff=0.8)), None)


def _key_error(key: str, remedy: str) -> ValueError:
    return ValueError(f"the key {key[:_MAX_KEY_CHARACTERS]!r} is not known here; {remedy}")
