"""The model that a place's own posts teach, which is kept in the cache until they change."""

import hashlib
import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import tagwright
from tagwright.core.cache import get_cache_folder
from tagwright.core.posts import FIELDS, MEDIA_FIELDS, TAG_IDS, Posts
from tagwright.engine.options import make_runtime
from tagwright.engine.regression import find_regression
from tagwright.errors import DataError, ModelFileError
from tagwright.io.read import read_vocabulary
from tagwright.io.schema import ReadOptions
from tagwright.io.sites.address import name_place, parse_address
from tagwright.io.sites.labels import BOTS_VARIABLE, WORKFLOW_VARIABLE
from tagwright.tagger import Tagger, load
from tagwright.training import train

logger = logging.getLogger(__name__)


def find_model(
    place: Path,
    posts: Posts,
    vocabulary: Any,
    options: ReadOptions,
    *,
    guarded: bool | None = None,
    **running: Any,
) -> Tagger:
    """Return a model of the posts and the vocabulary, and train it only if there is none of the same ones.

    Args:
        place: The file, folder or site, each of which keeps one model.
        posts: Its posts, with only the tags that people gave.
        vocabulary: As for `train`, or None.
        options: How to read the vocabulary.
        guarded: Whether to return the place's earlier model, with a warning, if the new one is clearly worse.
            By default that is done for a site.
        **running: `threads` and `progress`, as for `train`.
    """
    if not any(posts.tag_lists()) and vocabulary is None and (not posts.has_text() or posts.has_media()):
        raise DataError(
            f"no post of {name_place(place)} has tags to learn from; "
            "tag a few, or give --vocabulary or --model"
        )
    # A model of other settings is no measure for this one: it may have learnt what is now left out.
    entries = [] if vocabulary is None else read_vocabulary(vocabulary, options)
    settings = _hash(repr([entries, *map(os.environ.get, (WORKFLOW_VARIABLE, BOTS_VARIABLE))]))
    digest = hashlib.sha256(tagwright.__version__.encode())
    for field in (*FIELDS, TAG_IDS):
        if field != "id" and any(column := posts.columns.get(field, ())):
            values = map(_describe_medium, column) if field in MEDIA_FIELDS else column
            digest.update(repr([field, *(value or "" for value in values)]).encode(errors="replace"))
    address = parse_address(place)
    prefix = _hash(address.slug if address else str(place.resolve()))
    path = get_cache_folder() / "places" / f"{prefix}-{settings}-{digest.hexdigest()[:16]}.model"
    with suppress(ModelFileError):
        return load(path, **running)
    # This file holds the figures of rejected posts, so that they are trained on only once.
    rejection = path.with_suffix(".rejected")
    guarded = bool(address) if guarded is None else guarded
    earlier = _load_earlier(path.parent, f"{prefix}-{settings}", running) if guarded else None
    with suppress(OSError):
        if earlier:
            return _keep_earlier(earlier, place, rejection.read_text("utf-8"))

    # The untagged posts are the very ones to tag, so they must not teach that no tag fits them.
    reading: dict[str, Any] = {"encoding": options.encoding, "language": options.language}
    has_tags = vocabulary is not None or any(posts.tag_lists())
    tagger = train(
        posts, vocabulary=vocabulary, untagged="unknown" if has_tags else None, **reading, **running
    )
    runtime = make_runtime(running.get("threads"), 0, running.get("progress"), None, None)
    if earlier and (regression := find_regression(earlier.model, tagger.model, posts, runtime)):
        with suppress(OSError):
            rejection.write_text(str(regression), "utf-8")
        return _keep_earlier(earlier, place, str(regression))
    del earlier  # Windows cannot delete a file that is mapped.
    try:
        path.parent.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.parent.mkdir(0o700, exist_ok=True)
        for outdated in path.parent.glob(f"{prefix}-*"):
            outdated.unlink()
        tagger.save(path)
    except (OSError, ModelFileError) as error:
        logger.warning(f"The model cannot be kept for the next run: {error}")
    return tagger


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]


def _load_earlier(folder: Path, prefix: str, running: dict[str, Any]) -> Tagger | None:
    for path in folder.glob(f"{prefix}-*.model"):
        with suppress(ModelFileError):
            return load(path, **running)
    return None


def _keep_earlier(earlier: Tagger, place: Path, figures: str) -> Tagger:
    logger.warning(
        f"The posts of {name_place(place)} now give a clearly worse model ({figures}), "
        "so the earlier one stays in use. Check their tags, or run apply with --allow-worse."
    )
    return earlier


def _describe_medium(medium: str | bytes) -> object:
    with suppress(OSError):
        if medium and isinstance(medium, str):
            return medium, Path(medium).stat().st_size
    return medium
