"""Turn the arguments of `Tagger.learn` into a row for the feedback log, and export a log's rows again."""

import math
import re
import time
from collections.abc import Iterable, Mapping
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from tagwright.core.files import is_stream
from tagwright.core.folding import Folding
from tagwright.core.posts import MEDIA_FIELDS, STRING_FIELDS, VECTOR, Posts
from tagwright.core.vectors import list_numbers
from tagwright.core.vocabulary import tag_key
from tagwright.engine.options import add_media, add_vector, make_post, to_tag_tuple
from tagwright.errors import DataError, SettingsError
from tagwright.io.outputs import OutputKind, check_output, open_output
from tagwright.storage.feedback_rows import Feedback
from tagwright.storage.model_log import open_log

MAX_TAG_LENGTH = 500
MAX_TAGS = 1000

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_NAME_FIELDS = [field for field in STRING_FIELDS if field not in ("title", "text")]


def parse_feedback(
    post: Mapping[str, Any] | str, accepted: Iterable[str], rejected: Iterable[str], folding: Folding
) -> Feedback:
    """Check one piece of feedback, and return it as a row. See `Tagger.learn` for the arguments."""
    given = match_fields(post)
    media = add_media(Posts(1), **{field: given.pop(field) for field in MEDIA_FIELDS if field in given})
    (vector,) = add_vector(Posts(1), given.pop(VECTOR, None)).strings(VECTOR)
    names = {field: given.get(field) for field in _NAME_FIELDS}
    parsed = make_post(given.get("text"), given.get("title"), given.get("known"), given.get("time"), **names)

    posted = {field: _to_json(value) for field, value in given.items()}
    # The log holds a file's path, for retraining, but never its bytes.
    posted |= {field: path for field, (path,) in media.columns.items() if path and isinstance(path, str)}
    if vector:
        posted[VECTOR] = list_numbers(vector)
    if "known" in posted:
        posted["known"] = list(parsed.tag_lists("known")[0])
    posted |= {"accepted": _check_tags(accepted, "accepted"), "rejected": _check_tags(rejected, "rejected")}
    if not posted["accepted"] and not posted["rejected"]:
        raise DataError("there is nothing to learn; give a tag that was accepted or rejected")
    key = partial(tag_key, folding=folding)
    if {*map(key, posted["accepted"])} & {*map(key, posted["rejected"])}:
        raise DataError("a tag is both accepted and rejected; give it once")

    user, item = (check_unicode(parsed.strings(field)[0], field) for field in ("user", "item"))
    (post_time,) = parsed.times().tolist()
    return Feedback(posted, user, item, time.time() if math.isnan(post_time) else post_time)


def read_feedback(path: Path) -> list[dict[str, Any]]:
    """Return the rows of a model's log, or of a log with no model, as they were posted, oldest first."""
    return [row.posted for _, row in open_log(path).read_rows()]


def export_feedback(path: Path, output: Path, overwrite: bool = False) -> int:
    """Write the rows of `read_feedback` as JSON lines that only their owner can read, and count them."""
    from tagwright.io.results import is_json_lines_file, write_json_lines

    if output.suffix.lower() != ".jsonl" and not is_stream(output):
        raise SettingsError(f"feedback is exported as JSON lines; end the name of {output} in .jsonl")
    log = open_log(path)
    rows = [row.posted for _, row in log.read_rows()]
    # An export may be the only copy of a lost log's rows, so an empty one does not replace it.
    is_export = partial(is_json_lines_file, is_row=lambda row: {"accepted", "rejected"} <= row.keys())
    name = "an unedited export of feedback"
    kind = OutputKind(name, "feedback.jsonl", is_export if rows else None, private=True, checksummed=True)
    check_output(output, kind, overwrite=overwrite, inputs=[log.path or path])
    with open_output(output, kind, overwrite=overwrite) as file:
        write_json_lines(file, rows)
    return len(rows)


def check_key(key: str | None) -> str | None:
    if key is not None and (not isinstance(key, str) or not key):
        raise DataError("key must be a string that is not empty, such as a UUID")
    return key and check_unicode(key, "key")


def check_tag(tag: str, place: str) -> str:
    """Refuse a tag that is blank or too long. `place` names the argument, for the message."""
    if not tag.strip() or len(tag) > MAX_TAG_LENGTH:
        raise DataError(
            f"in {place}, a tag must have from 1 to {MAX_TAG_LENGTH} characters, not {len(tag.strip())}"
        )
    return check_unicode(tag, place)


def check_unicode(text: str, place: str) -> str:
    """Refuse text that has no UTF-8, which SQLite could not store."""
    if _LONE_SURROGATE.search(text):
        raise DataError(f"in {place}, a character is cut in half; send whole Unicode characters")
    return text


def _check_tags(given: Iterable[str] | None, place: str) -> list[str]:
    if not isinstance(given, Iterable | None) or isinstance(given, bytes | Mapping):
        raise DataError(f"{place} must be a list of tags, not {type(given).__name__}")
    if len(tags := to_tag_tuple(given)) > MAX_TAGS:
        raise DataError(f"{place} has {len(tags):,} tags; give {MAX_TAGS:,} at most")
    return [check_tag(tag, place) for tag in tags]


def match_fields(post: Mapping[str, Any] | str) -> dict[str, Any]:
    """Return a post's fields but its tags, also from the other names that files give them, such as `body`."""
    from tagwright.io.schema import POSTS  # A suggestion needs no reader.

    if isinstance(post, str):
        return {"text": post}
    if not isinstance(post, Mapping):
        raise DataError(f"a post is a text, or a dict such as {{'text': ...}}, not {type(post).__name__}")
    fields = {key: field for field, key in POSTS.match(post).items() if field != "tags"}
    return {fields[key]: value for key, value in post.items() if key in fields and not _is_missing(value)}


def _is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def _to_json(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    return value if isinstance(value, str | int | float) else str(value)
