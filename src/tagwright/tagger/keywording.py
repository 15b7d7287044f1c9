"""Suggestions for a folder of media, written to XMP sidecars as they come."""

import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tagwright.data.media.faults import Faults
from tagwright.data.media.files import Unreadable, field_of
from tagwright.errors import SettingsError
from tagwright.tagger.tagger import Tagger, noting_media

logger = logging.getLogger(__name__)


def check_originals(source: Path, columns: Mapping[str, str]) -> None:
    from tagwright.data.readers import ReadOptions, formats
    from tagwright.data.readers.file import open_file

    if "id" in columns or "id" in map(str.lower, columns.values()):
        raise SettingsError("--sidecars finds each file by its id; leave out the --column that changes it")
    if source.is_dir() or field_of(source):
        with open_file(source, ReadOptions()) as file:
            if formats.format_of(file).name == formats.MEDIA:
                return
    raise SettingsError(f"--sidecars is for a folder of pictures, clips or sounds, which {source} is not")


def results_with_sidecars(tagger: Tagger, source: Path, **options: Any) -> Iterator[dict[str, Any]]:
    """Those of `iter_results`, whose ids are the files' paths in the folder."""
    read: set[str | bytes] = set()
    return _written(source, noting_media(tagger, read).iter_results(source, **options), read)


def _written(
    source: Path, results: Iterator[dict[str, Any]], read: set[str | bytes]
) -> Iterator[dict[str, Any]]:
    from tagwright.data.media.captions import caption_of
    from tagwright.data.media.sidecars import add_keywords

    faults, changed, seen = Faults(), 0, 0
    folder = source if source.is_dir() else source.parent
    for seen, result in enumerate(results, 1):  # noqa: B007
        original = folder / result["id"]
        problems: dict[Path, Unreadable] = {}
        caption = caption_of(original, problems.__setitem__)
        try:
            for path, problem in problems.items():
                raise Unreadable(
                    problem if path == original else f"has a sidecar, {path.name}, that {problem}"
                )
            if not (str(folder.resolve() / result["id"]) in read or caption.title or caption.text):
                raise Unreadable("gave the model nothing to go by, so its tags are only the commonest")
            changed += add_keywords(original, caption.tags, [hit["tag"] for hit in result["tags"]])
        except Unreadable as problem:
            faults.note(original, problem)
        yield result
    faults.sum_up("No sidecar was written for")
    logger.warning(f"Added keywords to the sidecars of {changed:,} of {seen:,} files.")
