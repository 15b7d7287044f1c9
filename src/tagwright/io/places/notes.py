"""Markdown notes as a place. Tags go where a note has them already, or else where its neighbours do."""

import codecs
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from tagwright.core.tag_change import TagChange
from tagwright.errors import DataError
from tagwright.io.files import File, list_files, open_file
from tagwright.io.formats.front_matter import split_front_matter
from tagwright.io.formats.note_folders import PLACEHOLDER
from tagwright.io.formats.notes import NOTE_SUFFIXES, NoteFields, NotesReader
from tagwright.io.inputs import BadRow
from tagwright.io.layout import follow_path
from tagwright.io.markdown import split_hashtags
from tagwright.io.places.base import Changes, Refuse
from tagwright.io.places.files import FileChange, FilePlace
from tagwright.io.places.front_matter_spans import TOML
from tagwright.io.places.note_editor import NoteEditor, Style
from tagwright.io.reader import Reader
from tagwright.io.schema import ColumnPath, normalise_name
from tagwright.io.tag_cells import ONE_TAG

_N_NEIGHBOURS = 25
_OTHER_HEADER = re.compile(r"(?i)(?:title|tags|date|slug|category|authors?): |[\w-]+:: ")
_MARKED_ENCODINGS = ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")  # UTF-32's starts as 16's.
_UNWRITABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


class _Reader(NotesReader):
    """Keeps the rules by which it read the notes, so that they are written by the same ones."""

    def choose_fields(self, *arguments: Any) -> NoteFields:
        self.fields = super().choose_fields(*arguments)
        return self.fields


class NotesPlace(FilePlace):
    def __init__(self, file: File, reader: Reader) -> None:
        super().__init__(file, own_reader := _Reader())
        self._fields, self._tags = own_reader.fields, self.posts.tag_lists()
        self._styles: dict[Path | None, Style] = {}

    @classmethod
    def accepts(cls, file: File, reader: Reader) -> bool:
        return isinstance(reader, NotesReader) and not file.report.gzipped

    def check_tag(self, row: int, tag: str) -> str | None:
        if _UNWRITABLE.search(tag):
            return "it has a control character"
        if tag != tag.strip() or re.match(r"#\w", tag):
            return "a note's tag cannot start with # or a space"
        if (self._fields.program == "Obsidian" or not self._fields.new_paths) and not _fits_inline(tag):
            return "an Obsidian tag needs a letter, and can have no space and no punctuation but _, - and /"
        if self.options.encoding and not tag.isascii():
            try:
                tag.encode(self._read(self.files[row])[2])
            except UnicodeError:
                return f"{self.options.encoding} cannot spell it"
            except (OSError, DataError):
                pass  # `plan` reports it.
        return None

    def plan(self, changes: Changes, refuse: Refuse) -> Iterator[FileChange]:
        rows_by_file = defaultdict[Path, list[int]](list)  # A link may give one note two names.
        for row, change in changes.items():
            if (rows := rows_by_file[self.files[row]]) and change != changes[rows[0]]:
                refuse(row, "it is the same file as another note")
            else:
                rows.append(row)
        for path, rows in rows_by_file.items():
            try:
                old, text, encoding = self._read(path)
                mark = "\ufeff" * text.startswith("\ufeff")
                if text.encode(encoding) != old:
                    raise BadRow(f"saving it as {encoding} would change other bytes")
                new = mark + self._edit(text.removeprefix(mark), rows[0], changes[rows[0]])
                if new != text:
                    yield FileChange(path, old, new.encode(encoding), tuple(rows))
            except (BadRow, DataError, OSError, UnicodeError) as problem:
                for row in rows:
                    refuse(row, str(problem))

    def _read(self, path: Path) -> tuple[bytes, str, str]:
        """Return a note's bytes, its text with any byte-order mark, and its encoding."""
        content = path.read_bytes()
        marked = (name for name in _MARKED_ENCODINGS if content.startswith("\ufeff".encode(name)))
        if not (encoding := next(marked, None)):
            with open_file(path, self.options) as file:
                encoding = codecs.lookup(file.encoding).name.removesuffix("-sig")
        return content, content.decode(encoding), encoding

    def _edit(self, text: str, row: int, change: TagChange) -> str:
        """Return the new text of a note, which has been read back, or raise `BadRow`."""
        values, _ = split_front_matter(text)
        expected = set(change.apply(self._tags[row]))
        usual = self._find_usual_style(self.files[row].parent)
        problem = "its tags cannot be changed without changing something else, as when they have an anchor"
        if self.has_changed(self.files[row]):
            raise BadRow("it has changed since it was read; run the command again")
        if not values and _OTHER_HEADER.match(text):
            raise BadRow("it starts with a header as Pelican's or Logseq's, which cannot be edited")
        # A string of tags, or a line of #tags, cannot hold every tag. A list can.
        for needs_list in (False, True):
            editor = NoteEditor(text)
            try:
                expected_body = self._change_body(editor, values, change, usual, needs_list)
                self._change_front_matter(editor, values, change, usual, needs_list)
                new_values, new_body = split_front_matter(editor.original)
            except BadRow as error:
                problem = str(error)
                continue
            except _list_parser_errors():
                continue
            if (
                {*self._list_tags(new_values), *self._fields.find_inline_tags(new_body)} == expected
                and self._drop_tags(new_values) == self._drop_tags(values)
                and new_body.lstrip("\n") == expected_body.lstrip("\n")
            ):
                return editor.original
        raise BadRow(problem)

    def _change_body(
        self, editor: NoteEditor, values: dict[str, Any], change: TagChange, usual: Style, needs_list: bool
    ) -> str:
        """Remove and add any `#tags`, and return the body."""
        if change.removed:
            for position, tag in reversed(self._locate_inline_tags(editor)):
                if not change.keeps(tag):
                    editor.remove_inline(position, tag)
        if change.added and self._adds_inline(values, usual, needs_list):
            editor.add_inline(change.added, self._locate_inline_tags(editor))
        return editor.text[editor.body_start :]

    def _adds_inline(self, values: dict[str, Any], usual: Style, needs_list: bool) -> bool:
        is_usual = not (usual.path or needs_list or self._fields.find_tag_paths(values))
        return is_usual or not self._fields.new_paths

    def _change_front_matter(
        self, editor: NoteEditor, values: dict[str, Any], change: TagChange, usual: Style, needs_list: bool
    ) -> None:
        paths, added = self._find_paths(values), change.added
        target = paths[0] if paths else usual.path or self._default_style.path
        if self._adds_inline(values, usual, needs_list):
            added = []
        for path in filter(None, dict.fromkeys([*paths, target])):
            value, new = follow_path(values, path), added if path == target else []
            held = self._split(path, value)
            if not new and all(map(change.keeps, held)):
                continue
            if isinstance(value, str) and PLACEHOLDER.match(value):
                raise BadRow("its tags are a template's placeholder")
            style = editor.get_style(path, usual)._replace(syntax=usual.syntax)
            if style.is_string:
                style = style._replace(separator=self._choose_separator(style))
                if needs_list or (new and not self._can_join(style)):
                    style = style._replace(is_string=False, separator=", ")
            if held and isinstance(value, str) and not style.is_string:
                editor.replace_string(path, [*filter(change.keeps, held), *new], style)
                continue
            separator = style.separator if len(held) > 1 else ""
            editor.remove(path, lambda tag: change.keeps(re.sub(r"^\s*#(?=\w)", "", tag)), separator)
            if new:
                editor.add(new, style)
            else:
                # Jekyll makes no page of a file without front matter.
                editor.prune(path, keeps_fences=self._fields.program == "Jekyll")

    def _choose_separator(self, style: Style) -> str:
        if (given := self.options.tag_separator) and given not in style.separator:
            return given
        return style.separator or (" " if self._fields.program == "Jekyll" else ", ")

    def _can_join(self, style: Style) -> bool:
        """Return whether the site's generator splits a string of tags as tagwright does."""
        name, program = normalise_name(style.path[-1]), self._fields.program
        if program == "Jekyll" and name in ("tag", "tags"):
            return name == "tags" and style.separator == " "
        return program not in ("Hugo", "Zola", "static") or name == "keywords"

    def _find_paths(self, values: dict[str, Any]) -> list[ColumnPath]:
        """Return the paths of a note's tags, starting with the one to add to."""
        first = "tag" if self._fields.program == "Jekyll" else "tags"  # Jekyll reads only that one of both.
        return sorted(
            self._fields.find_tag_paths(values),
            key=lambda path: (not follow_path(values, path), normalise_name(path[-1]) != first),
        )

    def _split(self, path: ColumnPath, value: Any) -> tuple[str, ...]:
        value, given = self._fields.split_tags(path[-1], value), self.options.tag_separator
        return ONE_TAG.parse(value.split(given) if isinstance(value, str) else value)

    def _list_tags(self, values: dict[str, Any]) -> list[str]:
        paths = self._fields.find_tag_paths(values)
        return [tag for path in paths for tag in self._split(path, follow_path(values, path))]

    def _drop_tags(self, values: dict[str, Any]) -> Any:
        for path in self._fields.find_tag_paths(values):
            values = _drop_path(values, path)
        return _drop_path(values, ("taxonomies", ""))  # It may have been empty.

    def _locate_inline_tags(self, editor: NoteEditor) -> list[tuple[int, str]]:
        """Return each `#tag` of the body with its position, which is found by writing it into the tag."""
        start, body = editor.body_start, editor.text[editor.body_start :]
        tags = set(self._fields.find_inline_tags(body))
        numbered = re.sub(r"#(?=[^\s#])", lambda sign: f"#{start + sign.start()}x", body) if tags else ""
        found = (name.partition("x") for name in self._fields.find_inline_tags(numbered))
        return [(int(position), tag) for position, _, tag in found if tag in tags]

    def _find_usual_style(self, folder: Path | None) -> Style:
        """Return the commonest style among a folder's tagged notes, or else among all of the place's."""
        if folder not in self._styles:
            notes = self._neighbours.get(folder, [])
            sample = notes[:: max(len(notes) // _N_NEIGHBOURS, 1)]
            styles = list(islice(filter(None, map(self._read_style, sample)), _N_NEIGHBOURS))
            if styles:
                style = _vote(styles)
            else:
                style = self._find_usual_style(None) if folder else self._default_style
            if folder and not style.path:  # The text is left alone unless #tags are usual in the whole place.
                style = self._find_usual_style(None)
            self._styles[folder] = style
        return self._styles[folder]

    @cached_property
    def _neighbours(self) -> dict[Path | None, list[Path]]:
        """The tagged notes of each folder, and all of them under None. One note has those beside it."""
        if not self.path.is_dir():
            return {None: [path for path in list_files(self.root) if path.suffix.lower() in NOTE_SUFFIXES]}
        by_folder = defaultdict[Path | None, list[Path]](list)
        for path in (path for path, tags in zip(self.files, self._tags, strict=True) if tags):
            by_folder[path.parent].append(path)
            by_folder[None].append(path)
        return by_folder

    @cached_property
    def _default_style(self) -> Style:
        path = next(iter(self._fields.new_paths), ())
        if self._fields.program == "Zola":
            return Style(
                TOML,
                path if self.options.columns and "tags" in self.options.columns else ("taxonomies", *path),
            )
        return Style(path=path, bullet="  - ")

    def _read_style(self, path: Path) -> Style | None:
        with suppress(BadRow, DataError, OSError, UnicodeError):
            text = self._read(path)[1].removeprefix("\ufeff")
            values, body = split_front_matter(text)
            if self._list_tags(values):
                return NoteEditor(text).get_style(self._find_paths(values)[0], Style())
            if self._fields.find_inline_tags(body):
                return self._default_style._replace(path=())
        return None


def _vote(styles: list[Style]) -> Style:
    """Return the commonest style of the commonest kind, since front matter has many and `#tags` have one."""
    is_inline = 2 * sum(not style.path for style in styles) > len(styles)
    return Counter(style for style in styles if is_inline != bool(style.path)).most_common(1)[0][0]


def _fits_inline(tag: str) -> bool:
    return split_hashtags(f"#{tag}")[0] == [tag]


def _list_parser_errors() -> tuple[type[Exception], ...]:
    """Return what the parsers raise if an edit has left the front matter invalid."""
    import yaml

    return ValueError, IndexError, yaml.YAMLError


def _drop_path(values: Any, path: ColumnPath) -> Any:
    """Return a mapping without what lies at a path, and without the mappings that this leaves empty."""
    if not isinstance(values, dict):
        return values
    rest = {key: _drop_path(value, path[1:]) if path[1:] else None for key, value in values.items()}
    return {
        key: rest[key] if is_on_path else value
        for key, value in values.items()
        if not (is_on_path := normalise_name(key) == normalise_name(path[0])) or rest[key]
    }
