"""Which column holds which field."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

_PUNCTUATION = re.compile(r"[\s_\-\ufeff]+")
_VERDICTS = {"accepted", "rejected"}
"""Both mark a row of exported feedback. Alone, `accepted` is more often a flag or a date than tags."""


@lru_cache(maxsize=1024)
def plain(name: Any) -> str:
    """The form in which column names match: `User ID`, `user_id` and `UserId` are one name."""
    return _PUNCTUATION.sub("", str(name)).casefold()


@dataclass(frozen=True)
class Schema:
    names: Mapping[str, tuple[str, ...]]
    """The plain names that each field's column goes by, the likeliest first."""
    remedy: str
    """What to do about a table that has none of them."""
    chosen: Mapping[str, str] = field(default_factory=dict)
    """The columns that the user has named."""

    def match(self, columns: Iterable[Any]) -> dict[str, Any]:
        """The column of each field that has one."""
        # Of `Text` and `text`, the one spelt as it was asked for wins.
        asked = {*self.names, *self.chosen.values()}
        found: dict[str, Any] = {}
        for column in columns:
            if column in asked or plain(column) not in found:
                found[plain(column)] = column
        matched = {
            key: found[plain(name)] for key, name in self.chosen.items() if name and plain(name) in found
        }
        free = {name: column for name, column in found.items() if column not in matched.values()}
        for key, names in self.names.items():
            if key not in self.chosen:
                for name in names:
                    if name in free:
                        matched[key] = free[name]
                        break
        if "tags" in self.names.keys() - {*matched, *self.chosen} and free.keys() >= _VERDICTS:
            matched["tags"] = free["accepted"]
        return matched


POSTS = Schema(
    {
        "id": ("id", "postid", "documentid"),
        "item": ("item", "itemid", "resource", "resourceid", "movieid", "artistid", "bookmarkid"),
        "title": ("title", "headline", "posttitle"),
        "text": ("text", "body", "content", "abstract", "description", "postcontent", "abstractnote"),
        "tags": (
            *("tags", "subjecturis", "keywords", "labels", "subjects", "topics", "hashtags"),
            *("tag", "keyword", "label", "tagid", "targetind", "posttags", "authorkeywords", "manualtags"),
        ),
        "known": ("known",),
        "user": ("user", "userid", "owneruserid", "username"),
        "time": ("time", "timestamp", "date", "createdat", "creationdate"),
        "lang": ("lang", "language"),
        "category": ("category",),
        "image": ("image", "imagepath", "picture", "photo"),
        "video": ("video", "videopath"),
        "audio": ("audio", "audiopath"),
    },
    "name the columns title, text and tags, or say which is which, as in --column text=NAME",
)

VOCABULARY = Schema(
    {
        "tag": ("tag", "name", "label"),
        "text": ("text", "description"),
        "aliases": ("aliases", "synonyms"),
        "parents": ("parents", "parent", "broader"),
        "id": ("id", "uri"),
        "notation": ("notation",),
        "labels": ("labels",),
        "deprecated": ("deprecated",),
    },
    "head a vocabulary's column of names 'tag', and any others 'id' (a URI or code), 'text', 'aliases', "
    "'parents', 'notation', 'labels' or 'deprecated'",
)
