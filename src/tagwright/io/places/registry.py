"""The kinds of file and folder that can be tagged in place, and the choice among them."""

from pathlib import Path

from tagwright.errors import DataError
from tagwright.io.files import open_file
from tagwright.io.places.files import FilePlace
from tagwright.io.places.media import MediaPlace
from tagwright.io.places.notes import NotesPlace
from tagwright.io.places.records import RecordsPlace
from tagwright.io.registry import detect_reader
from tagwright.io.schema import ReadOptions

PLACES: tuple[type[FilePlace], ...] = (NotesPlace, MediaPlace, RecordsPlace)


def open_files(path: Path, options: ReadOptions, quiet: bool = False) -> FilePlace:
    """Read a file or a folder. If its format cannot be edited, the place is not `is_writable`."""
    if str(path) == "-" or (path.exists() and not (path.is_file() or path.is_dir())):
        raise DataError(f"{path} is not a file or a folder, so tags cannot be put there; name one")
    with open_file(path, options) as file:
        file.quiet = quiet
        reader = detect_reader(file)
        return next((kind for kind in PLACES if kind.accepts(file, reader)), FilePlace)(file, reader)
