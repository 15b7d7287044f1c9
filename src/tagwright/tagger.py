"""A trained model with its verbs."""

import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any, Unpack

from tagwright.core.metrics import DEFAULT_PROPENSITY
from tagwright.core.runtime import Progress, Runtime
from tagwright.engine.bulk import each_post
from tagwright.engine.completion import Completer
from tagwright.engine.evaluation import Evaluation
from tagwright.engine.evaluation_posts import choose_posts
from tagwright.engine.one_post import File, one_post, with_media
from tagwright.engine.options import Choosing, Reading, ReadingAndChoosing, checked_ks, runtime_of
from tagwright.engine.standing import Standing
from tagwright.engine.suggestion import Suggestion, as_result
from tagwright.engine.truth import checked_reveal
from tagwright.errors import SettingsError
from tagwright.feedback.checking import checked_key, feedback_of
from tagwright.feedback.follower import Follower
from tagwright.storage.model import Model
from tagwright.storage.model_log import ModelLog
from tagwright.storage.saving import bring_into_step, save_with_log

DEFAULT_KS = (1, 3, 5)


class Tagger:
    """Suggests tags. `tagwright.train` and `tagwright.load` make one; threads may share it."""

    def __init__(self, model: Model, runtime: Runtime, path: Path | None = None) -> None:
        """`path` is the model file whose feedback it follows. Without one, feedback is kept in memory."""
        self._model = model
        self._follower = Follower(ModelLog(model, path))
        bring_into_step(self._follower.log)
        self._has_written = False
        self._first_save = threading.Lock()
        self._completer = Completer(model)
        self._runtime = runtime
        self._quiet = runtime.quiet()
        self._alone = replace(self._quiet, fail_on_unreadable=True)

    def __repr__(self) -> str:
        model = self._model
        return f"<Tagger: {model.method.name}, {len(model.vocabulary):,} tags, {model.posts:,} posts>"

    def suggest(
        self,
        text: str | None = None,
        *,
        title: str | None = None,
        known: Iterable[str] | None = None,
        user: str | None = None,
        item: str | None = None,
        time: str | float | date | None = None,
        lang: str | None = None,
        category: str | None = None,
        image: File | None = None,
        video: File | None = None,
        audio: File | None = None,
        k: int = 5,
        **choosing: Unpack[Choosing],
    ) -> list[Suggestion]:
        """At most `k` tags for one post, best first, and none that is `known`.

        `image`, `video` and `audio` are each a file's path or its bytes.
        `only` and `exclude` limit the tags, `threshold` or `precision` cuts on the score, `explain` gives
        each suggestion an `explanation`, and `language` picks among the vocabulary's labels.
        """
        standing = self._follower.standing()
        choice = standing.chooser.choose(k, **choosing)
        post = one_post(text, title, known, time, user=user, item=item, lang=lang, category=category)
        post = standing.labels.with_known_understood(post, choice.language)
        if not (image is video is audio is None):
            post = with_media(post, image=image, video=video, audio=audio)
            standing.model.views.check_media(post)
        ranking = standing.selector.select(post, choice, self._alone)
        return next(standing.suggestions(post, ranking, choice, self._alone))

    def suggest_many(
        self, posts: Any, k: int = 5, **options: Unpack[ReadingAndChoosing]
    ) -> list[list[Suggestion]]:
        """What `suggest` gives for each post of a path, several paths, dicts or a frame, in order."""
        return [suggestions for _, suggestions in self._each(posts, k, dict(options))]

    def iter_results(
        self, posts: Any, k: int = 5, **options: Unpack[ReadingAndChoosing]
    ) -> Iterator[dict[str, Any]]:
        """Like `suggest_many`, but lazy, and as `{"id": ..., "tags": [{"tag": ..., "score": ...}]}`."""
        return (as_result(*pair) for pair in self._each(posts, k, dict(options)))

    def evaluate(
        self,
        posts: Any,
        k: int | Iterable[int] = DEFAULT_KS,
        *,
        reveal: float | None = None,
        seed: int = 0,
        propensity: tuple[float, float] = DEFAULT_PROPENSITY,
        **reading: Unpack[Reading],
    ) -> dict[str, float]:
        """Each metric at each `k`, under keys such as `P@1`, and the number of `posts` that counted.

        Posts that were given as feedback are left out, and counted under `fed back`.
        `reveal` makes some of each post's tags known, drawn by `seed`: a share, or from 1 up that many.
        """
        return evaluation_of(self, posts, k, reveal, seed, propensity, **reading).metrics()

    def learn(
        self,
        post: Mapping[str, Any] | str,
        accepted: Iterable[str],
        rejected: Iterable[str] = (),
        *,
        key: str | None = None,
    ) -> bool:
        """Record which tags a post got and which it was refused. Suggestions change at once.

        It is on disk on return, once the model has a file. The result is False if `key` was counted before.
        """
        row, key = feedback_of(post, accepted, rejected), checked_key(key)
        with self._until_saved(), self._follower.log.writing() as writer:
            is_new = writer.append(row, key)
        if not self._has_written:  # That may have migrated a log whose edits are not in the model file.
            self._has_written = True
            bring_into_step(self._follower.log)
        return is_new

    def complete(self, prefix: str, k: int = 10, *, language: str | None = None) -> list[Suggestion]:
        """The commonest tags with a word that starts so, in name or alias, scored by their share of posts."""
        if not isinstance(prefix, str):
            raise SettingsError(f"prefix must be a string, not {type(prefix).__name__}")
        standing = self._follower.standing()
        choice = standing.chooser.choose(k, language=language)
        counts, posts = self._completer.commonest(standing, self._follower.log, prefix, choice.k, language)
        return [standing.named(tag, count / max(posts, count, 1), language) for tag, count in counts.items()]

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model, and add its feedback to the log beside it.

        An earlier model at `path` stays whole until the new one is, and hands on its feedback and tag edits.
        Any other file there is refused, unless it is empty or `overwrite` is true.
        """
        with self._until_saved():
            save_with_log(self._follower.log, Path(path), overwrite)
            if self._follower.log.path is None and Path(path).is_file():  # Not a pipe or /dev/null.
                self._follower = Follower(ModelLog(self._model, Path(path)))

    def info(self) -> dict[str, Any]:
        """The `method`, `settings` and `seed`; the numbers of `posts`, `tags` and `bytes`; and under
        `held_out` the accuracy to expect, or `None` where the method kept no posts apart.
        `feedback` counts the rows that have come since it was trained."""
        model, held_out = self._model, self._model.method.held_out()
        return model.record() | {
            "tags": len(model.vocabulary),
            "bytes": sum(array.nbytes for array in model.arrays().values()),
            "held_out": held_out.accuracy() if held_out else None,
            "feedback": self._follower.waiting(),
        }

    def _until_saved(self) -> AbstractContextManager[Any]:
        """While feedback is in memory, no row may arrive between copying it to a file and following that."""
        return self._first_save if self._follower.log.path is None else nullcontext()

    def _each(self, source: Any, k: int, options: dict[str, Any]) -> Iterator[tuple[str, list[Suggestion]]]:
        # Imported here, because a single suggestion reads no file.
        from tagwright.io.read import Chunk, read
        from tagwright.io.schema import ReadOptions

        choosing = {key: options.pop(key) for key in Choosing.__annotations__ if key in options}
        standing = self._follower.standing()
        choice = standing.chooser.choose(k, **choosing)
        chunks = map(Chunk.with_placeholders, read(source, ReadOptions(**options)))
        return each_post(standing, chunks, choice, self._runtime)


def load(
    path: str | os.PathLike[str],
    *,
    threads: int | None = None,
    device: str | None = None,
    cluster: str | None = None,
    progress: Progress | None = None,
) -> Tagger:
    """Open a model file, which is checked and then mapped, not copied. Batches use `threads` threads.

    A pretrained encoder runs on `device`, by default the CPU. Given the address of a Dask scheduler as
    `cluster`, `suggest_many` and `iter_results` send their batches to its workers.
    """
    runtime = runtime_of(threads, progress=progress, device=device, cluster=cluster)
    return Tagger(Model.load(path), runtime, Path(path))


def noting_media(tagger: Tagger, read: set[str | bytes]) -> Tagger:
    """The same tagger, whose batches add to `read` the media that they could go by."""
    noting = copy(tagger)
    noting._runtime = replace(tagger._runtime, media_read=read)
    return noting


def standing_of(tagger: Tagger) -> Standing:
    return tagger._follower.standing()


def evaluation_of(
    tagger: Tagger,
    source: Any,
    k: int | Iterable[int] = DEFAULT_KS,
    reveal: float | None = None,
    seed: int = 0,
    propensity: tuple[float, float] = DEFAULT_PROPENSITY,
    **reading: Unpack[Reading],
) -> Evaluation:
    """All that `Tagger.evaluate` sums up. It is not a method, since those are public."""
    from tagwright.io.read import read_posts
    from tagwright.io.schema import ReadOptions

    ks, amount = checked_ks(k), checked_reveal(reveal)
    runtime = runtime_of(tagger._runtime.threads, seed, tagger._runtime.progress, tagger._runtime.device)
    with runtime.progress("Reading", None):
        posts = read_posts(source, ReadOptions(**reading))
    tagger._model.views.check_media(posts)
    chosen = choose_posts(posts, tagger._follower.log)
    return Evaluation.run(tagger._follower.standing(), chosen, ks, amount, propensity, runtime)
