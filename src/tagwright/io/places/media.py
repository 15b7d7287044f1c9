"""Pictures, clips and sounds as a place. Their tags go to XMP sidecars, and never to the originals."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from tagwright.core.media import PATH_SEPARATOR, RAW_SUFFIXES, UnreadableError
from tagwright.core.posts import KEYWORD_PATHS
from tagwright.core.tag_change import TagChange
from tagwright.core.vocabulary import tag_key
from tagwright.io.files import File
from tagwright.io.formats.media import MediaReader
from tagwright.io.media.keywords import Keywords, collect_keys
from tagwright.io.media.sidecars import find_same_kind, find_writable_sidecars, list_named_sidecars
from tagwright.io.media.xmp import EMPTY_PACKET
from tagwright.io.media.xmp_editor import XmpEditor
from tagwright.io.places.base import Changes, Refuse
from tagwright.io.places.files import FileChange, FilePlace
from tagwright.io.reader import Reader

_UNWRITABLE = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")

_Planned = dict[Path, FileChange]


class MediaPlace(FilePlace):
    def __init__(self, file: File, reader: Reader) -> None:
        super().__init__(file, reader)
        self._paths = self.posts.tag_lists(KEYWORD_PATHS)
        # A link's sidecar lies beside the link.
        named = (self.root / name for name in self.posts.strings("id"))
        self._originals = [
            path if path.resolve() == target else target
            for path, target in zip(named, self.files, strict=True)
        ]

    @classmethod
    def accepts(cls, file: File, reader: Reader) -> bool:
        return isinstance(reader, MediaReader) and "tags" not in file.options.post_schema.overrides

    def check_tag(self, row: int, tag: str) -> str | None:
        if _UNWRITABLE.search(tag) or tag != tag.strip():
            return "it has a control character, or a space at one end"
        if PATH_SEPARATOR in tag:
            return f"{PATH_SEPARATOR} separates the levels of a keyword"
        if tag_key(tag) in collect_keys(path.rpartition(PATH_SEPARATOR)[0] for path in self._paths[row]):
            return "the file has a keyword under it"
        return None

    def plan(self, changes: Changes, refuse: Refuse) -> Iterator[FileChange]:
        planned: _Planned = {}  # Two files may share a sidecar.
        for row, change in changes.items():
            try:
                files = list(self._plan_post(row, change, planned))
            except UnreadableError as problem:
                refuse(row, f"it {problem}")
            else:
                planned |= {file.path: file for file in files}
        return (file for file in planned.values() if file.new != file.old)

    def _plan_post(self, row: int, change: TagChange, planned: _Planned) -> Iterator[FileChange]:
        original = self._originals[row]
        existing = _read_keywords(original) or Keywords()
        paths = find_writable_sidecars(original)
        if (own := _name_own_sidecar(original)).resolve() in planned and own not in paths:
            paths.insert(0, own)
        for path in paths:
            file, editor = _open_sidecar(path, planned)
            if path != own and change.added:
                yield from _protect_keywords(original, editor.xmp.keywords() is None, planned)
            expected = set(change.apply((editor.xmp.keywords() or existing).to_tags()))
            editor.add(existing, (), change.paths)
            editor.remove(change.keeps)
            editor.add(existing, change.added, change.paths)
            if not change.added:
                editor.prune(_read_keywords(original, without=path) or Keywords())
            keywords = editor.xmp.keywords() or _read_keywords(original, without=path) or Keywords()
            # Only the first sidecar is read, and another may have a new keyword as an ancestor.
            if path == paths[0] and collect_keys(keywords.to_tags()) != collect_keys(expected):
                raise UnreadableError(f"has a sidecar, {path.name}, that would not read back as it should")
            new = editor.to_bytes()
            yield file._replace(new=None if new == EMPTY_PACKET else new, rows=(*file.rows, row))


def _protect_keywords(raw: Path, is_list_new: bool, planned: _Planned) -> Iterator[FileChange]:
    """Give the pictures that share a RAW file's `a.xmp` sidecars of their own, so that their tags stay.

    Otherwise a new list would hide their keywords, and the added ones would pass for a person's.
    """
    for picture in find_same_kind(raw):
        keywords = _read_keywords(picture, is_strict=False)
        if picture.suffix.lower() not in RAW_SUFFIXES or (keywords and is_list_new):
            file, editor = _open_sidecar(_name_own_sidecar(picture), planned)
            editor.add(keywords or Keywords(), (), {})
            yield file._replace(new=editor.to_bytes())


def _name_own_sidecar(original: Path) -> Path:
    named = (path for path in list_named_sidecars(original) if path.stem == original.name)
    return next(named, original.with_name(f"{original.name}.xmp"))


def _open_sidecar(path: Path, planned: _Planned) -> tuple[FileChange, XmpEditor]:
    """Return what is planned for a sidecar so far, and an editor of that."""
    try:
        if not (file := planned.get(target := path.resolve())):
            content = path.read_bytes() if os.path.lexists(path) else None
            file = FileChange(target, content, content, ())
        return file, XmpEditor(file.new or b"")
    except (OSError, UnreadableError) as problem:
        reason = f"cannot be read ({problem.strerror})" if isinstance(problem, OSError) else problem
        raise UnreadableError(f"has a sidecar, {path.name}, that {reason}") from None


def _read_keywords(original: Path, without: Path | None = None, is_strict: bool = True) -> Keywords | None:
    """Return a file's keywords. Damage is raised, since a new list could hide those that it holds."""
    from tagwright.io.media.metadata import read_metadata  # It needs the `media` extra.

    problems: dict[Path, UnreadableError] = {}
    keywords = read_metadata(original, problems.__setitem__, without=without).keywords
    for path, problem in problems.items() if is_strict else ():
        raise UnreadableError(problem if path == original else f"has a sidecar, {path.name}, that {problem}")
    return keywords
