"""A file that holds many posts, or a folder of such files, whose format has an editor in `io.editors`."""

import io
import re
from ast import literal_eval
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tagwright.errors import DataError
from tagwright.io.editors.base import Editor
from tagwright.io.editors.original import Original
from tagwright.io.editors.registry import IN_PLACE
from tagwright.io.files import File
from tagwright.io.formats.folder import FolderReader
from tagwright.io.places.base import Changes, Refuse
from tagwright.io.places.files import FileChange, FilePlace
from tagwright.io.reader import Reader
from tagwright.io.registry import detect_reader
from tagwright.io.tag_cells import holds_triples

_SIGNS = re.compile(r'[,;|，；、"\[\]{}<>]')  # They bear on how a column of tags is split.
_MAX_READINGS = 40  # Of one file, in search of the changes that spoil it. The limit keeps the time linear.


class RecordsPlace(FilePlace):
    """Tables, bibliographies, catalogue records and bookmarks. Each new file is read back as a check."""

    def __init__(self, file: File, reader: Reader) -> None:
        super().__init__(file, reader)
        self._rows: dict[Path, dict[int, int]] = {}  # Each post's row in its own file, by its row in all.
        for row, path in enumerate(self.files):
            rows = self._rows.setdefault(path, {})
            rows[row] = len(rows)
        self._editors: dict[Path, Editor | str] = {}

    @classmethod
    def accepts(cls, file: File, reader: Reader) -> bool:
        return isinstance(reader, FolderReader) or (type(reader) in IN_PLACE and not file.report.gzipped)

    @property
    def is_writable(self) -> bool:
        """Only reading shows what a folder holds, and whether several rows make one post."""
        formats = set(self.report.format.removeprefix("folder of ").split(", "))
        is_plain = any(path.suffix.lower() != ".gz" for path in self._rows) or not self._rows
        return formats <= {reader.name for reader in IN_PLACE} and is_plain and not holds_triples(self.report)

    def check_tag(self, row: int, tag: str) -> str | None:
        if self._shares_style and (not self._shared_separator or _SIGNS.search(tag)):
            return "it could change how the folder's other tags are split; give --tag-separator"
        editor = self._get_editor(path := self.files[row])
        return None if isinstance(editor, str) else editor.check_tag(self._rows[path][row], tag)

    def plan(self, changes: Changes, refuse: Refuse) -> Iterator[FileChange]:
        for path in dict.fromkeys(self.files[row] for row in changes):
            rows = {own: row for row, own in self._rows[path].items() if row in changes}
            if isinstance(editor := self._get_editor(path), str):
                content, problems = b"", dict.fromkeys(rows, editor)
            else:
                content, problems = _edit(editor, {own: changes[row] for own, row in rows.items()})
            for own, reason in problems.items():
                refuse(rows.pop(own), reason)
            if isinstance(editor, Editor) and content != editor.original.content:
                yield FileChange(path, editor.original.content, content, tuple(rows.values()))

    @property
    def _shares_style(self) -> bool:
        """Whether the way to split strings of tags is inferred from several files together."""
        return len(self._rows) > 1 and "tags" in self.report.separators and not self.options.tag_separator

    @property
    def _shared_separator(self) -> str | None:
        name = self.report.separators.get("tags", "")
        return literal_eval(name) if self._shares_style and name.startswith("'") else None

    def _get_editor(self, path: Path) -> Editor | str:
        """Return a file's editor, or why it has none."""
        if path not in self._editors:
            try:
                self._editors[path] = self._open_editor(path)
            except (DataError, OSError) as error:
                self._editors[path] = str(error)
        return self._editors[path]

    def _open_editor(self, path: Path) -> Editor:
        content = path.read_bytes()
        options = replace(self.options, tag_separator=self.options.tag_separator or self._shared_separator)
        file = File(path.name, path, io.BytesIO(content), options)
        file.quiet, reader = True, detect_reader(file)
        if not self.is_writable or file.report.gzipped or type(reader) not in IN_PLACE:
            raise file.error("cannot be edited in place; give -o tags.csv for a table to import")
        original, tags = Original(file, content, reader), self.posts.tag_lists()
        if self.has_changed(path):
            raise file.error("has changed since it was read; run the command again")
        if list(original.posts.tag_lists()) != [tags[row] for row in self._rows[path]]:
            raise file.error("has other posts or tags when it is read alone; name the file itself")
        if len(original.lines) != len(original.posts):
            raise file.error("has a post on the same line as a bad row; give each a line of its own")
        original.tag_column = original.tag_column or self.report.columns.get("tags", "")
        editor = IN_PLACE[type(reader)](original)
        editor.text  # noqa: B018  # It raises if the encoding would not keep every byte.
        return editor


def _edit(editor: Editor, changes: Changes) -> tuple[bytes, dict[int, str]]:
    """Return a file with as many of the changes as read back well, and why each other one is left out.

    How a column's tags are separated is inferred from all its cells, so one change can spoil the whole file.
    Such changes are found by halving, with the plainest tried first.
    """
    problems: dict[int, str] = {}
    content, accepted, n_readings = editor.original.content, list[int](), 0
    tags = editor.original.posts.tag_lists()

    def rank(row: int) -> tuple[int, bool]:
        return len(set(_SIGNS.findall("".join(changes[row].added)))), len(changes[row].apply(tags[row])) != 1

    groups = [sorted(changes, key=rank)]
    while groups and n_readings < _MAX_READINGS:
        group = groups.pop()
        for editor.is_explicit in (False, True) if editor.separator else (False,):  # noqa: B020
            new = editor.edit({row: changes[row] for row in (*accepted, *group)}, problems.__setitem__)
            tried = {row: changes[row] for row in (*accepted, *group) if row not in problems}
            n_readings += 1
            if not (misread := editor.original.find_misread(new, tried)):
                content, accepted = new, list(tried)
                break
        else:
            if misread < set(group):
                groups.append([row for row in group if row not in misread])
            elif len(group) > 1:
                groups += group[len(group) // 2 :], group[: len(group) // 2]
    written, reason = set(accepted), "the file would not read back with its new tags"
    if editor.separator and not editor.options.tag_separator:
        reason += f"; give --tag-separator {editor.separator!r}"
    return content, {row: problems.get(row, reason) for row in changes if row not in written}
