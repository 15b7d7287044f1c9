"""A folder of pictures, clips or sounds, tagged by the keywords in and beside them."""

from pathlib import Path
from typing import Any

from tagwright.core.extras import require_extra
from tagwright.core.media import SkippedFiles, guess_media_field
from tagwright.io.readers.file import File
from tagwright.io.readers.folders import each_file, files_under
from tagwright.io.readers.source import Records


def claims(file: File) -> bool:
    if file.path.is_dir():
        return any(map(guess_media_field, files_under(file.path)))
    return bool(guess_media_field(file.path)) and file.path.is_file()


def records(file: File) -> Records:
    require_extra("media", f"reading {file.name}", "PIL", "lxml", "pillow_heif")
    from tagwright.io.media.captions import caption_of

    def record(path: Path) -> dict[str, Any]:
        caption = caption_of(path, faults.note)._asdict()
        fields = {field: value for field, value in caption.items() if value}
        inside = path.relative_to(file.path) if file.path.is_dir() else path.name
        return fields | {"tags": list(caption["tags"]), str(guess_media_field(path)): Path(inside)}

    faults = SkippedFiles()
    if file.path.is_dir():
        yield from each_file(file, list(filter(guess_media_field, files_under(file.path))), record)
    else:
        yield 1, {"id": file.path.name} | record(file.path)
    faults.log_summary("Keywords may be missing from")
    file.account.notes.extend(faults.messages)  # For `inspect`, which shows no log.
