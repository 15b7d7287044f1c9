"""Suggest tags for a folder of media, and add them to the files' XMP sidecars.

The originals are never written to. By default a sidecar gets only the tags that the model is sure of. A file
that is damaged, or that gave the model nothing to read, is named in the log and gets no keywords. They
are written as `apply` writes them, so `undo` takes them back.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tagwright.core.media import PATH_SEPARATOR, SkippedFiles, guess_media_field
from tagwright.core.posts import KEYWORD_PATHS
from tagwright.core.tag_change import TagChange
from tagwright.core.vocabulary import tag_key
from tagwright.engine.options import InputOptions
from tagwright.engine.predict import Prediction
from tagwright.errors import SettingsError
from tagwright.io.files import open_file
from tagwright.io.formats.media import MediaReader
from tagwright.io.media.keywords import collect_keys, get_leaf
from tagwright.io.registry import detect_reader
from tagwright.io.schema import ReadOptions
from tagwright.tagger import Tagger
from tagwright.tools.apply.apply import DEFAULT_PRECISION, make_change
from tagwright.tools.apply.changes import make_plan
from tagwright.tools.apply.collection import FileCollection

logger = logging.getLogger(__name__)

Results = Iterator[dict[str, Any]]

_MIN_SURE_SCORE = 0.5
"""Many easy posts can hold the precision up at a threshold where a tag is more likely wrong than right."""
_SURE_SCORE_BY_METHOD = {"label-tree": 0.99}
"""These methods hold no posts out, but reach the precision at this score, even with little data."""
_ONLY_SURE = "Kept only the sure tags, which score {:.3f} or more. For others, give --threshold."
_NEVER_SURE = (
    f"No sidecar was written, since no held-out posts show a score at which {DEFAULT_PRECISION:.0%} of "
    "this model's tags are right. Choose a --threshold from the results, or train auto on more files."
)


def suggest_to_sidecars(tagger: Tagger, source: Path, k: int, **options: Any) -> Results:
    """Yield the results of `Tagger.iter_results`, and after the last one add their tags to the sidecars.

    Args:
        tagger: The model.
        source: A folder of media, or one file.
        k: The most tags to suggest for a file.
        **options: As for `Tagger.iter_results`. Without a `threshold` or a `precision`, only the sure tags
            are suggested. If the model cannot tell which those are, all are, and no sidecar is written.
    """
    only_sure = options.get("threshold") is None and options.get("precision") is None
    if only_sure:
        options["threshold"] = find_sure_threshold(tagger, k)
        if options["threshold"] is None:
            return _log_afterwards(tagger.iter_results(source, k, **options), _NEVER_SURE)
    results = _write_sidecars(tagger, source, tagger.iter_predictions(source, k, **options), options)
    return _log_afterwards(results, _ONLY_SURE.format(options["threshold"])) if only_sure else results


def check_sidecar_source(source: Path, columns: Mapping[str, str | Sequence[str]]) -> None:
    """Refuse a source whose posts are not media files, or whose ids would not be their paths."""
    named = ReadOptions(columns).post_schema.overrides
    if "id" in named or any("id" in map(str.lower, names) for names in named.values()):
        raise SettingsError("--sidecars finds each file by its id; leave out the --column that changes it")
    if source.is_dir() or guess_media_field(source):
        with open_file(source, ReadOptions()) as file:
            if isinstance(detect_reader(file), MediaReader):
                return
    raise SettingsError(f"--sidecars is for a folder of pictures, clips or sounds, which {source} is not")


def find_sure_threshold(tagger: Tagger, k: int) -> float | None:
    """Return the lowest score that the model is sure of, or None if no such score is known."""
    try:
        return max(tagger.find_threshold(DEFAULT_PRECISION, k), _MIN_SURE_SCORE)
    except SettingsError:
        return _SURE_SCORE_BY_METHOD.get(tagger.info()["method"])


def _write_sidecars(
    tagger: Tagger, source: Path, predictions: Iterator[Prediction], options: dict[str, Any]
) -> Results:
    """Yield each prediction as a result, and then write all the sidecars as one run."""
    by_id = {}
    for prediction in predictions:
        by_id[prediction.id] = prediction
        yield prediction.to_json()
    reading = ReadOptions(**{key: options[key] for key in InputOptions.__annotations__ if key in options})
    collection, skipped = FileCollection(source, reading, quiet=True), SkippedFiles()
    folder, posts, changes = source if source.is_dir() else source.parent, collection.posts, {}
    columns = (
        *map(posts.strings, ("id", "title", "text")),
        posts.tag_lists(),
        posts.tag_lists(KEYWORD_PATHS),
    )
    for row, (name, title, text, tags, paths) in enumerate(zip(*columns, strict=True)):
        if name not in by_id:  # It was added meanwhile.
            continue
        present = collect_keys((*tags, *paths)) | collection.get_refused(row)
        if not (by_id[name].used_media or title or text):
            skipped.add(folder / name, "gave the model nothing to go by, so its tags are only the commonest")
        elif hits := [hit for hit in by_id[name].suggestions if tag_key(get_leaf(hit.tag)) not in present]:
            changes[row] = _split_paths(make_change(collection, tagger, row, hits, options.get("language")))
    for name in sorted(by_id.keys() - set(columns[0])):
        skipped.add(folder / name, "is gone, or is a link that leads out of the folder")
    plan = make_plan(collection, changes)
    plan.write()
    for row, problem in plan.problems.items():
        if row in plan.changes:
            logger.warning(f"{folder / collection.get_name(row)}: {problem}.")
        else:
            skipped.add(folder / collection.get_name(row), f"gets no keywords: {problem}")
    skipped.log_summary("No sidecar was written for")
    logger.warning(f"Added keywords to the sidecars of {len(plan.changes):,} of {len(by_id):,} files.")


def _split_paths(change: TagChange) -> TagChange:
    """Turn a tag that is spelt as a path into its last keyword, which is how it reads back."""
    change.paths |= {get_leaf(tag): tag for tag in change.added if PATH_SEPARATOR in tag}
    change.added = list(dict.fromkeys(map(get_leaf, change.added)))
    return change


def _log_afterwards(results: Results, message: str) -> Results:
    """Log the message after the last result, where the results cannot scroll it away."""
    yield from results
    logger.warning(message)
