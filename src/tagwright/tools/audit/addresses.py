"""How a row of findings names its post, and how the post is found again."""

import re
from collections import defaultdict
from functools import cached_property
from itertools import pairwise

from tagwright.core.posts import Posts
from tagwright.tools.audit.mangling import Originals, respellings, squeezed

_BY_NUMBER = re.compile(r"(?s)post ([0-9]{1,12})|(.+) \(post ([0-9]{1,12})\)")
_HEADING_LENGTH = 70
_FEATURES_QUOTED = 8


class Addresses:
    """A post goes by its id. Where that is lacking or could mean another post, its number is added."""

    def __init__(self, posts: Posts) -> None:
        self._ids = posts.strings("id")
        self._headings = _headings_of(posts)
        self._rows_of: dict[str, list[int]] = defaultdict(list)
        for row, post_id in enumerate(self._ids):
            self._rows_of[post_id].append(row)
        self._originals = Originals(filter(None, self._rows_of))

    def of(self, row: int) -> str:
        post_id = self._ids[row]
        if len(self._rows_of[post_id]) == 1 and self.find(post_id, self.heading(row)) == [row]:
            return self.by_number(row) if _BY_NUMBER.fullmatch(post_id) else post_id
        return self.by_number(row)

    def by_number(self, row: int) -> str:
        return f"{self._ids[row]} (post {row + 1})" if self._ids[row].strip() else f"post {row + 1}"

    def heading(self, row: int) -> str:
        """The post's first words, which tell a reviewer what it is about, and us that it is the same post."""
        return self._headings[row]

    def find(self, address: str, heading: str = "") -> list[int]:
        """The rows of all the posts that it may mean, among those with the heading, if one is given."""
        heading = _straightened(heading)
        headed = self._rows_by_heading.get(heading, []) if heading else None
        if numbered := _BY_NUMBER.fullmatch(address):
            row = int(numbered[1] or numbered[3]) - 1
            if 0 <= row < len(self._ids) and squeezed(numbered[2] or "") in respellings(self._ids[row]):
                return [row] if headed is None or row in headed else []
        ids = self._originals.of(address)
        if headed is not None and len(headed) < len(ids):
            return [row for row in headed if self._ids[row] in ids]
        rows = sorted(row for post_id in ids for row in self._rows_of[post_id])
        return [row for row in rows if not heading or heading in _forms(self._headings[row])]

    @cached_property
    def _rows_by_heading(self) -> dict[str, list[int]]:
        rows_of = defaultdict(list)
        for row, heading in enumerate(self._headings):
            for form in _forms(heading):
                rows_of[form].append(row)
        return rows_of


def _forms(heading: str) -> set[str]:
    return set(map(_straightened, respellings(heading)))


def _straightened(heading: str) -> str:
    """An editor may have curled its apostrophes."""
    return squeezed(heading).replace("’", "'").replace("‘", "'")


def _headings_of(posts: Posts) -> list[str]:
    if posts.features is None:
        return list(map(_heading, *map(posts.strings, ("title", "text", "user", "item"))))
    indices, spans = posts.features.indices, pairwise(posts.features.indptr.tolist())
    return [f"features {indices[start:stop][:_FEATURES_QUOTED].tolist()}" for start, stop in spans]


def _heading(title: str, text: str, user: str, item: str) -> str:
    words = title.strip() or text.strip() or " on ".join(filter(None, (user, item)))
    seen = "".join(sign if sign.isprintable() else " " for sign in words[: 2 * _HEADING_LENGTH])
    seen = squeezed(seen).replace('"', "'")
    return seen if len(seen) <= _HEADING_LENGTH else seen[:_HEADING_LENGTH].rstrip() + "..."
