"""`apply --watch`: run again whenever a place has changed, and retrain once enough of it has."""

import logging
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from threading import Thread

from tagwright.core.posts import Posts
from tagwright.errors import DataError, SettingsError, TagwrightError
from tagwright.io.schema import ReadOptions
from tagwright.io.sites.client import SiteError, SiteUnavailable
from tagwright.storage.journal import FileWritten, PostWritten, RunStarted
from tagwright.storage.post_history import to_keys
from tagwright.tagger import Tagger
from tagwright.tools.apply.apply import ApplyResult, Job
from tagwright.tools.apply.collection import Collection

logger = logging.getLogger(__name__)

_MIN_CHANGED_POSTS, _MIN_CHANGED_SHARE = 5, 0.05
"""The model is trained again once this many posts have other tags, and this share of the tagged ones."""

Round = ApplyResult | TagwrightError | OSError | None
"""What one look at a place has done, or why it has failed. None means that nothing had changed."""


def watch(job: Job, seconds: float) -> Iterator[Round]:
    """Look at a place every so many seconds, for ever, and yield what came of each look.

    A site that is down never ends it. Any other error does if it comes before the first good round, since it
    is then most likely in the command.
    """
    if not 0 < seconds <= 31 * 24 * 3600:
        raise SettingsError(f"--watch takes the seconds between two looks, such as 60, not {seconds:g}")
    model, collection, is_due, has_worked = _Model(job), None, True, False
    n_earlier = None
    while True:
        next_round = time.monotonic() + seconds
        result: Round = None
        try:
            if collection is None or model.refresh() or is_due or collection.is_outdated(new_posts=True):
                is_due = True
                collection = _reopen(collection, job.reading) if collection else job.open()
                n_earlier = len(collection.events) if n_earlier is None else n_earlier
                result = job.run(collection, model.get, _find_undone_rows(collection, n_earlier))
                model.update(collection.with_peoples_tags())
                is_due, has_worked = bool(result.n_failed), True
        except (TagwrightError, OSError) as error:
            if isinstance(error, SiteUnavailable):
                next_round = max(next_round, time.monotonic() + error.wait)
            elif not has_worked:
                raise
            result = error
        yield result
        time.sleep(max(next_round - time.monotonic(), 0))


def _reopen(collection: Collection, options: ReadOptions) -> Collection:
    """Leave out a post that has become unreadable, so that it does not hold up the others."""
    try:
        return collection.reopen(options)
    except SiteError:
        raise
    except DataError as error:
        collection = collection.reopen(replace(options, skip_bad_rows=True))
        logger.warning(f"{error} [the watch leaves it out]")
        return collection


def _find_undone_rows(collection: Collection, n_earlier: int) -> set[int]:
    """Return the posts that `undo` has changed after a journal's first events, and that must stay so."""
    events, keys = collection.events[n_earlier:], set[str]()
    undos = {event.run for event in events if isinstance(event, RunStarted) and event.undoes}
    for event in events:
        if isinstance(event, FileWritten | PostWritten) and event.run in undos:
            keys.update(
                post.key for post in (event.posts if isinstance(event, FileWritten) else [event.post])
            )
    return {row for row, history in collection.histories.items() if history.record.key in keys}


class _Model:
    """The model of a watch. A new one is trained in the background, while the old one goes on tagging."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._tagger: Tagger | None = None
        self._trained_on: Counter[object] = Counter()
        self._training: Thread | None = None
        self._is_new, self._file_version = False, self._read_file_version()

    def get(self, posts: Posts) -> Tagger:
        if self._tagger is None:
            self._tagger, self._trained_on = self._job.find_tagger(posts, True), _list_tagged(posts)
        return self._tagger

    def refresh(self) -> bool:
        """Return whether there is a new model: a retrained one, or a new file at `--model`."""
        if (version := self._read_file_version()) != self._file_version:
            self._file_version = version
            self._replace(Posts(0))
        is_new, self._is_new = self._is_new, False
        return is_new

    def update(self, posts: Posts) -> None:
        """Get a model if there is none yet, or start training one if enough tags have changed."""
        tagged, trained_on = _list_tagged(posts), self._trained_on
        n_changed = max((tagged - trained_on).total(), (trained_on - tagged).total())
        is_outdated = n_changed >= max(_MIN_CHANGED_POSTS, _MIN_CHANGED_SHARE * trained_on.total())
        if self._tagger is None:
            if tagged or self._job.model or self._job.vocabulary:
                self.get(posts)  # So that the first new post need not wait for it.
        elif is_outdated and self._job.model is None and not (self._training and self._training.is_alive()):
            self._trained_on = tagged
            self._training = Thread(target=self._replace, args=[posts], daemon=True)
            self._training.start()

    def _replace(self, posts: Posts) -> None:
        try:
            self._tagger, self._is_new = replace(self._job, progress=None).find_tagger(posts, True), True
        except TagwrightError as error:
            logger.warning(f"The earlier model stays in use: {error}")

    def _read_file_version(self) -> tuple[int, ...] | None:
        with suppress(OSError):
            if self._job.model is not None and not isinstance(self._job.model, Tagger):
                status = Path(self._job.model).stat()
                return status.st_ino, status.st_size, status.st_mtime_ns
        return None


def _list_tagged(posts: Posts) -> Counter[object]:
    columns = posts.strings("id"), map(to_keys, posts.tag_lists())
    return Counter((id, tags) for id, tags in zip(*columns, strict=True) if tags)
