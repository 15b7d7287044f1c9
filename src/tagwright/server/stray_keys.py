"""Which unknown keys of a request are mistakes.

A post may carry a site's own keys, as a row of a data file may, and those are ignored. A key that was plainly
meant to count is refused, or the answer would pass for one to the question that was intended.
"""

from collections.abc import Mapping
from difflib import get_close_matches
from functools import lru_cache
from itertools import islice

from tagwright.io.readers.fields import POSTS, plain

_FIELD_OF = {name: field for field, names in POSTS.names.items() for name in names}
# Looking for a near name is slow, so a request with endless keys must not have them all tried.
_MOST_TRIED = 32
_LONGEST = 40


def refuse_mistaken(
    given: Mapping[str, object], known: tuple[str, ...], elsewhere: Mapping[str, str]
) -> None:
    """`elsewhere` has the remedy for keys that belong in another part of the request."""
    for key in islice((key for key in given if key not in known), _MOST_TRIED):
        if key in elsewhere:
            raise ValueError(_unknown(key, elsewhere[key]))
        # Beside a `text`, a `description` is a key of the site's own.
        if (meant := _meant(key[:_LONGEST], known)) and meant not in given:
            raise ValueError(_unknown(key, f"did you mean {meant!r}?"))


def refuse_any(given: Mapping[str, object], known: tuple[str, ...], remedy: str) -> None:
    for key, value in given.items():
        if key not in known and value is not None:
            meant = _meant(key[:_LONGEST], known)
            raise ValueError(_unknown(key, f"did you mean {meant!r}?" if meant else remedy))


@lru_cache(maxsize=1024)
def _meant(key: str, known: tuple[str, ...]) -> str | None:
    field = _FIELD_OF.get(name := plain(key), name)
    if field == "tags" and "accepted" in known:
        return "accepted"
    for each in (name, field):
        if each in known:
            return each
    # A longer word is no slip of the pen, and nor is `uid` one for `id`.
    alike = [each for each in known if len(each) > 2 and abs(len(each) - len(name)) < 2]
    return next(iter(get_close_matches(name, alike, n=1, cutoff=0.8)), None)


def _unknown(key: str, remedy: str) -> str:
    return f"the key {key[:_LONGEST]!r} is not known here; {remedy}"
