"""Suggestions for a folder of media, written to XMP sidecars as they come."""

import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tagwright.core.media import Unreadable, field_of
from tagwright.errors import SettingsError
from tagwright.io.media.faults import Faults
from tagwright.tagger import Tagger, noting_media, standing_of

logger = logging.getLogger(__name__)

SURE_PRECISION = 0.8
_LOWEST_SURE_SCORE = 0.5
"""Many easy posts can hold the precision up at a threshold where a tag is more likely wrong than right."""
_ONLY_SURE = "Kept only the sure tags, which score {:.3f} or more. For others, give --threshold."
_NEVER_SURE = (
    f"No sidecar was written, since no held-out posts show a score at which {SURE_PRECISION:.0%} of "
    "this model's tags are right. Choose a --threshold from the results, or train auto on more files."
)


def check_originals(source: Path, columns: Mapping[str, str]) -> None:
    from tagwright.io.readers import ReadOptions, formats
    from tagwright.io.readers.file import open_file

    if "id" in columns or "id" in map(str.lower, columns.values()):
        raise SettingsError("--sidecars finds each file by its id; leave out the --column that changes it")
    if source.is_dir() or field_of(source):
        with open_file(source, ReadOptions()) as file:
            if formats.format_of(file).name == formats.MEDIA:
                return
    raise SettingsError(f"--sidecars is for a folder of pictures, clips or sounds, which {source} is not")


def sure_threshold(tagger: Tagger, k: int) -> float | None:
    """The lowest score that the model is sure of, or None if held-out posts do not show that it ever is."""
    chooser = standing_of(tagger).chooser
    try:
        return max(chooser.choose(k, precision=SURE_PRECISION).threshold, _LOWEST_SURE_SCORE)
    except SettingsError:
        return None


def results_with_sidecars(tagger: Tagger, source: Path, k: int, **options: Any) -> Iterator[dict[str, Any]]:
    """Yield the results of `iter_results`, and add each one's tags to the sidecars of its file.

    Without a `threshold` or a `precision`, only the tags that the model is sure of are suggested. If there
    is no telling which those are, all are suggested and no sidecar is written.
    """
    by_default = options.get("threshold") is None and options.get("precision") is None
    if by_default:
        options["threshold"] = sure_threshold(tagger, k)
        if options["threshold"] is None:
            return _then_noting(tagger.iter_results(source, k, **options), _NEVER_SURE)
    read: set[str | bytes] = set()
    results = _written(source, noting_media(tagger, read).iter_results(source, k, **options), read)
    return _then_noting(results, _ONLY_SURE.format(options["threshold"])) if by_default else results


def _then_noting(results: Iterator[dict[str, Any]], note: str) -> Iterator[dict[str, Any]]:
    """The note comes last, where the results have not scrolled it away."""
    yield from results
    logger.warning(note)


def _written(
    source: Path, results: Iterator[dict[str, Any]], read: set[str | bytes]
) -> Iterator[dict[str, Any]]:
    from tagwright.io.media.captions import caption_of
    from tagwright.io.media.sidecars import add_keywords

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
