"""HetRec 2011's tag assignments, such as `user_taggedartists.dat`.

Tags and items are numbers there. Their names come from `tags.dat`, and from `artists.dat`, `bookmarks.dat` or
`movies.dat`, in the same folder. A tag with no name keeps its number.
"""

import re
from collections.abc import Mapping
from dataclasses import replace

from tagwright.io.files import File, open_file
from tagwright.io.formats.csv import HEADER_SEARCH_ROWS, CsvReader
from tagwright.io.inputs import Records
from tagwright.io.reader import Reader
from tagwright.io.schema import Schema, normalise_name

# A table that also has the tags' names is left to the CSV reader.
_HEADER = re.compile(r"(?=.*userid)(?=.*tagid)(?!.*tag(?!id)).*?(artist|bookmark|movie)id")
_MAX_HEADER_LENGTH = 200
_NAMES = Schema(
    {"id": ("tagid", "id"), "name": ("tagvalue", "value", "name", "title")},
    "name the first two columns id and name",
)


class HetRecReader(Reader):
    name = "HetRec"

    def recognises(self, file: File) -> bool:
        return not file.preview.startswith(("{", "[", "<")) and bool(_find_item_type(file))

    def read_posts(self, file: File) -> Records:
        item_type = _find_item_type(file)
        tag_names, titles = _read_names(file, "tags.dat"), _read_names(file, f"{item_type}s.dat")
        names_in_use, unnamed = set(tag_names.values()), set()
        for line, row in CsvReader().read_posts(file):
            # Every cell is a whole number, which a spreadsheet or a frame may have saved as 12.0.
            cells = {normalise_name(key).removeprefix("date"): row[key].removesuffix(".0") for key in row}
            item, tag_id = cells.get(f"{item_type}id", ""), cells.get("tagid", "")
            if tag_id not in tag_names:
                unnamed.add(tag_id)
            # Tag number 2008 is not the tag that is named "2008".
            tag = tag_names.get(tag_id) or (f"#{tag_id}" if tag_id in names_in_use else tag_id)
            triple = {"user": cells.get("userid"), "item": item, "tag": tag, "time": _format_time(cells)}
            yield line, triple | {"title": titles.get(item)} if titles else triple
        if unnamed:
            file.note(
                f"tags that keep their number, having no name in a tags.dat beside it: {len(unnamed):,}"
            )


def _find_item_type(file: File) -> str:
    """Return "artist", "bookmark" or "movie", or "" if there is no HetRec header."""
    top = file.preview.splitlines()[:HEADER_SEARCH_ROWS]
    matches = (_HEADER.match(normalise_name(line)) for line in top if len(line) < _MAX_HEADER_LENGTH)
    return next((match[1] for match in matches if match), "")


def _read_names(file: File, file_name: str) -> dict[str, str]:
    """Return the names by number from a file in the same folder, if it is there."""
    if not (path := file.find_sibling(file_name)):
        return {}
    # Last.fm's artists are published in UTF-8, though its tags need --encoding.
    options = replace(file.options, encoding=None) if file_name == "artists.dat" else file.options
    names: dict[str, str] = {}
    with open_file(path, options) as table:
        table.can_skip = False
        for line, row in CsvReader().read_table(table, _NAMES):
            if len(columns := _NAMES.match(row)) < len(_NAMES.names):
                raise table.error(f"has no id or no name; {_NAMES.remedy}", line)
            names[row[columns["id"]]] = row[columns["name"]]
    file.note(f"names are read from {path.name}")
    return names


def _format_time(cells: Mapping[str, str]) -> str:
    if not cells.get("year"):
        return cells.get("timestamp", "")
    date = "-".join(cells.get(part, "1").zfill(2) for part in ("year", "month", "day"))
    time = ":".join(cells.get(part, "").zfill(2) for part in ("hour", "minute", "second"))
    return f"{date}T{time}"
