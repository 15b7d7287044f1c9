"""A row for the log, from the arguments of `learn`."""

import math
import re
import time
from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any

from tagwright.core.posts import MEDIA_FIELDS, STRING_FIELDS, Posts
from tagwright.core.vocabulary import tag_key
from tagwright.engine.one_post import one_post, with_media
from tagwright.engine.options import as_tags
from tagwright.errors import DataError
from tagwright.storage.feedback_rows import Feedback

LONGEST_TAG = 500
MOST_TAGS = 1000

_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
_NAMES = [field for field in STRING_FIELDS if field not in ("title", "text")]


def feedback_of(post: Mapping[str, Any] | str, accepted: Iterable[str], rejected: Iterable[str]) -> Feedback:
    given = _fields(post)
    media = with_media(Posts(1), **{field: given.pop(field) for field in MEDIA_FIELDS if field in given})
    names = {field: given.get(field) for field in _NAMES}
    read = one_post(given.get("text"), given.get("title"), given.get("known"), given.get("time"), **names)
    posted = {field: _as_json(value) for field, value in given.items()}
    # The log holds a file's path, for retraining, but never its bytes.
    posted |= {field: path for field, (path,) in media.columns.items() if path and isinstance(path, str)}
    if "known" in posted:
        posted["known"] = list(read.tag_lists("known")[0])
    posted |= {"accepted": _tags(accepted, "accepted"), "rejected": _tags(rejected, "rejected")}
    if not posted["accepted"] and not posted["rejected"]:
        raise DataError("there is nothing to learn; give a tag that was accepted or rejected")
    if {*map(tag_key, posted["accepted"])} & {*map(tag_key, posted["rejected"])}:
        raise DataError("a tag is both accepted and rejected; give it once")
    user, item = (storable(read.strings(field)[0], field) for field in ("user", "item"))
    (written,) = read.times().tolist()
    return Feedback(posted, user, item, time.time() if math.isnan(written) else written)


def checked_key(key: str | None) -> str | None:
    if key is not None and (not isinstance(key, str) or not key):
        raise DataError("key must be a string that is not empty, such as a UUID")
    return key and storable(key, "key")


def checked_tag(tag: str, place: str) -> str:
    if not tag.strip() or len(tag) > LONGEST_TAG:
        raise DataError(
            f"in {place}, a tag must have from 1 to {LONGEST_TAG} characters, not {len(tag.strip())}"
        )
    return storable(tag, place)


def storable(text: str, place: str) -> str:
    if _HALF_CHARACTER.search(text):
        raise DataError(f"in {place}, a character is cut in half; send whole Unicode characters")
    return text


def _fields(post: Mapping[str, Any] | str) -> dict[str, Any]:
    """Under the names that files may give them too, such as `body`. `accepted` stands for the post's tags."""
    from tagwright.io.schema import POSTS  # Here, because a suggestion needs no reader.

    if isinstance(post, str):
        return {"text": post}
    if not isinstance(post, Mapping):
        raise DataError(f"a post is a text, or a dict such as {{'text': ...}}, not {type(post).__name__}")
    field_of = {key: field for field, key in POSTS.match(post).items() if field != "tags"}
    return {field_of[key]: value for key, value in post.items() if key in field_of and _is_given(value)}


def _is_given(value: Any) -> bool:
    return value is not None and not (isinstance(value, float) and math.isnan(value))


def _as_json(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    return value if isinstance(value, str | int | float) else str(value)


def _tags(given: Iterable[str] | None, place: str) -> list[str]:
    if not isinstance(given, Iterable | None) or isinstance(given, bytes | Mapping):
        raise DataError(f"{place} must be a list of tags, not {type(given).__name__}")
    if len(tags := as_tags(given)) > MOST_TAGS:
        raise DataError(f"{place} has {len(tags):,} tags; give {MOST_TAGS:,} at most")
    return [checked_tag(tag, place) for tag in tags]
