"""`Tagger`, the one object that every front end calls, and `load`, which opens one."""

import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from copy import copy as shallow_copy
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from tagwright.core.metrics import DEFAULT_PROPENSITY
from tagwright.core.posts import RECORDING_FIELDS, TRANSCRIPT, VECTOR, Posts
from tagwright.core.runtime import Progress, Runtime
from tagwright.core.vocabulary import Vocabulary
from tagwright.engine.complete import Completer
from tagwright.engine.learn import check_key, match_fields, parse_feedback
from tagwright.engine.options import (
    DEFAULT_KS,
    BatchOptions,
    File,
    InputOptions,
    OptionResolver,
    SuggestOptions,
    add_media,
    add_vector,
    check_ks,
    check_reveal,
    make_post,
    make_runtime,
    to_tag_tuple,
)
from tagwright.engine.predict import (
    Prediction,
    Suggestion,
    make_suggestion,
    predict_few,
    predict_posts,
    prepare_media,
)
from tagwright.errors import SettingsError
from tagwright.features.text import TfidfView
from tagwright.feedback.snapshot import LogReader, Snapshot
from tagwright.storage.model import Model
from tagwright.storage.model_log import ModelLog
from tagwright.storage.saving import check_no_tags_are_lost, save_with_log, sync_model_and_log

if TYPE_CHECKING:
    from tagwright.engine.evaluate import Evaluation


class Tagger:
    """A trained model with its feedback. Get one from `tagwright.train` or `tagwright.load`.

    Threads may share a tagger. It changes only with its feedback log, which other processes may write to.
    Wherever a call takes tags, they match by name, id or alias, whatever their case.

    Examples:
        The examples of the methods below use this tagger.

        >>> import tagwright
        >>> tagger = tagwright.train("examples/cooking.jsonl")
    """

    def __init__(self, model: Model, runtime: Runtime, path: Path | None = None) -> None:
        # `path` is the model file whose log it follows. Without one, feedback is kept in memory.
        self._model = model
        self._reader = LogReader(ModelLog(model, path))
        sync_model_and_log(self._reader.log)
        self._resolver = OptionResolver(Snapshot(model))
        self._completer = Completer(model)
        self._runtime = runtime
        self._single_post_runtime = replace(runtime.quiet(), fail_on_unreadable=True)
        self._has_written = False
        self._first_save_lock = threading.Lock()

    def __repr__(self) -> str:
        model = self._model
        return f"<Tagger: {model.method.name}, {len(model.vocabulary):,} tags, {model.n_posts:,} posts>"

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
        vector: Any = None,
        k: int = 5,
        **options: Unpack[SuggestOptions],
    ) -> list[Suggestion]:
        """Suggest tags for one post. Every field is optional, and a method uses those that it can.

        Args:
            text: The post's text, plain or HTML.
            title: Its title.
            known: Tags that it already has. They count as evidence, and are not suggested again.
            user: Who wrote or is tagging it.
            item: The thing that is being tagged, where several users may tag the same one.
            time: When it was written: a date, an ISO 8601 string, or seconds since 1970.
            lang: The language that it is written in.
            category: Its category, such as a forum's section.
            image: Its picture, as a path or as the file's bytes.
            video: Its clip, likewise.
            audio: Its sound, likewise. What is said in it, or else in the clip, is added to the text.
            vector: Its embedding, as a list or an array of numbers, made as those of the training posts were.
            k: The most tags to suggest.
            **options: Which tags to suggest, and how to show them; see `SuggestOptions`.

        Returns:
            At most `k` suggestions, best first.

        Raises:
            DataError: If a field has the wrong type, or a media file cannot be read.
            SettingsError: If an option is out of range, `only` names no tag of the model, or `new_tags` is
                asked of a model that keeps to its vocabulary.

        Examples:
            >>> [tag for tag, _ in tagger.suggest("My sourdough loaf is flat", known=["bread"], k=1)]
            ['sourdough']
        """
        snapshot, resolver = self._take_snapshot()
        selection = resolver.resolve(k, **options)
        post = make_post(text, title, known, time, user=user, item=item, lang=lang, category=category)
        post = resolver.resolve_known_labels(post, selection.language)
        runtime = self._single_post_runtime
        if not (image is video is audio is vector is None):
            post = add_vector(add_media(post, image=image, video=video, audio=audio), vector)
            post = prepare_media(snapshot.model.views, post, runtime)
        return predict_few(snapshot, post, selection, runtime)[0]

    def suggest_many(self, posts: Any, k: int = 5, **options: Unpack[BatchOptions]) -> list[list[Suggestion]]:
        """Suggest tags for many posts, which is much faster than calling `suggest` for each.

        Args:
            posts: A path, several paths, dicts, or a pandas or Polars frame.
            k: The most tags to suggest for a post.
            **options: Any of the `InputOptions` and `SuggestOptions`.

        Returns:
            What `suggest` would give for each post, in order. A skipped row gets an empty list.

        Examples:
            >>> [best.tag for (best,) in tagger.suggest_many([{"text": "Sour espresso"}], k=1)]
            ['coffee']
        """
        return [prediction.suggestions for prediction in self.iter_predictions(posts, k, **options)]

    def iter_results(
        self, posts: Any, k: int = 5, **options: Unpack[BatchOptions]
    ) -> Iterator[dict[str, Any]]:
        """Suggest tags lazily, for more posts than fit in memory. The arguments are those of `suggest_many`.

        Yields:
            For each post, `{"id": ..., "tags": [{"tag": ..., "score": ...}]}`, as `suggest --json` prints
            it. `id` is the post's, or `None`. A tag also has its `id`, `new` and `explanation`, where
            they apply.

        Examples:
            >>> next(tagger.iter_results([{"id": "a", "text": "Sour espresso"}], k=1))
            {'id': 'a', 'tags': [{'tag': 'coffee', 'score': 0...}]}
        """
        return map(Prediction.to_json, self.iter_predictions(posts, k, **options))

    def evaluate(
        self,
        posts: Any,
        k: int | Iterable[int] = DEFAULT_KS,
        *,
        reveal: float | None = None,
        seed: int = 0,
        propensity: tuple[float, float] = DEFAULT_PROPENSITY,
        new_tags: bool = False,
        **options: Unpack[InputOptions],
    ) -> dict[str, float]:
        """Measure the model on tagged posts. A true tag that the model lacks counts as a miss.

        Args:
            posts: A path, several paths, dicts, or a pandas or Polars frame.
            k: How many suggestions to judge: one number, or several. The default is 1, 3 and 5.
            reveal: Make this share of each post's tags known or, from 1 up, that many. At least one is
                revealed and one is left to find.
            seed: Decides which tags are revealed.
            propensity: The constants A and B by which the PS metrics weigh rare tags. The default is
                `(0.55, 1.5)`.
            new_tags: Whether to rank new tags too, as `suggest` does. One is right if it is a true tag of its
                post, apart from case, separators and plural endings.
            **options: How to read the posts; see `InputOptions`.

        Returns:
            The number of `posts` that counted, and `P`, `R`, `F1`, `DCG`, `nDCG`, `PSP`, `PSDCG`, `PSnDCG`,
            `coverage` and `ECE` at each k, under keys such as `P@1`. These keys appear where they apply:

            - `fed back`: how many posts were left out because the model had them as feedback.
            - `trained on`: how many were training posts. They count, and make the figures too high.
            - `untagged`: how many were left out for having no tags, and `untagged given a tag`, the share
                of those with a score of 0.5 or more.
            - With `reveal`, `left out`: how many had a single tag, and `cold R@k`, the recall of a model
                that is not told of the known tags.

        Examples:
            >>> metrics = tagger.evaluate("examples/new-posts.jsonl", k=1)
            >>> metrics["posts"], metrics["P@1"]
            (5, 1.0)
        """
        result = self.evaluate_in_detail(
            posts, k, reveal=reveal, seed=seed, propensity=propensity, new_tags=new_tags, **options
        )
        return result.metrics()

    def learn(
        self,
        post: Mapping[str, Any] | str,
        accepted: Iterable[str],
        rejected: Iterable[str] = (),
        *,
        key: str | None = None,
    ) -> bool:
        """Record feedback on a post. Suggestions change at once, in every process that has the model open.

        The feedback is on disk when the call returns. A tagger that has never been saved keeps it in memory.

        Args:
            post: The post's text, or a dict of its fields. Its `tags` and any unknown keys are not kept.
            accepted: The tags that it got: up to 1,000, of up to 500 characters. One may be a new tag.
            rejected: The tags that were refused for it.
            key: An idempotency key, such as a UUID, which makes it safe to send the feedback again.

        Returns:
            False if feedback with this `key` was recorded before, and True otherwise.

        Raises:
            DataError: If there are no tags, or the post or a tag is malformed.
            FeedbackError: If the log cannot be written.

        Examples:
            >>> tagger.learn({"title": "Mouldy scoby", "user": "u7"}, ["kombucha"], key="post-812")
            True
            >>> tagger.suggest("Is my scoby mouldy?")[0].tag
            'kombucha'
        """
        folding = self._reader.log.model.vocabulary.folding
        row, key = parse_feedback(post, accepted, rejected, folding), check_key(key)
        if VECTOR in row.posted:
            self._model.views.check(Posts(1, {VECTOR: [row.post[VECTOR]]}))
        if not isinstance(post, str):
            exported = post.get(TRANSCRIPT)  # An exported row may have outlived its recording.
            if transcript := exported if isinstance(exported, str) else self.transcribe(match_fields(post)):
                row = replace(row, posted=row.posted | {TRANSCRIPT: transcript})
        with self._lock_until_saved(), self._reader.log.begin_write() as writer:
            is_new = writer.append(row, key)
        if not self._has_written:  # That may have migrated a log whose edits are not in the model file.
            self._has_written = True
            sync_model_and_log(self._reader.log)
        return is_new

    def complete(self, prefix: str, k: int = 10, *, language: str | None = None) -> list[Suggestion]:
        """Complete a tag that an author has begun to type. The first call indexes the names.

        Args:
            prefix: The start of any word in a tag's name, alias or former name. Case and accents are
                ignored, and a space, `-` and `_` are alike.
            k: The most tags to return.
            language: Also search the labels in this language, and show tags by them.

        Returns:
            The matching tags, commonest first. A score is the share of posts and feedback that have the tag.

        Examples:
            >>> tagger.complete("sour")[0].tag
            'sourdough'
        """
        if not isinstance(prefix, str):
            raise SettingsError(f"prefix must be a string, not {type(prefix).__name__}")
        snapshot, resolver = self._take_snapshot()
        k = resolver.resolve(k, language=language).k
        shares = self._completer.complete(snapshot, self._reader.log, prefix, k, language)
        return [make_suggestion(snapshot, tag_id, shares[tag_id], language) for tag_id in shares]

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model to a file, and add its feedback to the log beside that, `PATH.feedback`.

        An earlier model at `path` stays whole until the new one is, and hands on its feedback and tag edits.

        Args:
            path: Where to write it.
            overwrite: Whether to replace a file that is neither a model nor empty, or to replace a model
                that has tags by one that has none.

        Raises:
            ModelFileError: If the file cannot be written, or may not be replaced.
        """
        if self.always_proposes_new_tags and not overwrite:
            check_no_tags_are_lost(Path(path))
        with self._lock_until_saved():
            save_with_log(self._reader.log, Path(path), overwrite)
            if self._reader.log.path is None and Path(path).is_file():  # Not a pipe or /dev/null.
                self._reader = LogReader(ModelLog(self._model, Path(path)))

    def info(self) -> dict[str, Any]:
        """Describe the model, as `tagwright info --json` does.

        Returns:
            Its `method`, `settings` and `seed`, and its numbers of training `posts`, `tags` and `bytes`.
            `held_out` has the accuracy to expect, or is `None` if the method held no posts out. `feedback`
            counts the rows that have come since training, or is `None` if the log cannot be read.

        Examples:
            >>> tagger.info()["method"], tagger.info()["posts"]
            ('auto', 80)
        """
        model, record, held_out = self._model, self._model.record(), self._model.method.held_out()
        return {key: record[key] for key in ("method", "settings", "posts", "seed")} | {
            "tags": len(model.vocabulary),
            "bytes": sum(array.nbytes for array in model.arrays().values()),
            "held_out": held_out.accuracy() if held_out else None,
            "feedback": self._reader.count_pending(),
        }

    # The rest serves the command line and the service. The manual leaves it out, so it may change.

    @property
    def model(self) -> Model:
        """The model as it was trained, without its feedback."""
        return self._model

    @property
    def vocabulary(self) -> Vocabulary:
        """The model's tags, with its tag edits and the tags that feedback has added."""
        return self._reader.snapshot().vocabulary

    @property
    def media_fields(self) -> list[str]:
        """Those of `image`, `video` and `audio` that the model reads, other than by transcribing them."""
        return self._model.views.media_fields()

    @property
    def always_proposes_new_tags(self) -> bool:
        """Whether the model was trained without any tags, and so proposes new ones unasked."""
        return not len(self._model.vocabulary)

    def transcribe(self, post: Mapping[str, Any], strict: bool = False) -> str:
        """Return the words that the model gets from a post's `audio` or `video`, or "" if there are none.

        With `strict`, a recording that cannot be read is an error, as it is in `suggest`.
        """
        recordings = {field: post[field] for field in RECORDING_FIELDS if post.get(field)}
        runtime = replace(self._single_post_runtime, fail_on_unreadable=strict)
        with nullcontext() if strict else suppress(SettingsError):
            heard = self._model.views.transcribe(add_media(Posts(1), **recordings), runtime)
            return heard.strings(TRANSCRIPT)[0]
        return ""

    def copy_in_memory(self) -> "Tagger":
        """Return a tagger that has the feedback so far, keeps any more to itself, and shows no progress."""
        copy = Tagger(self._model, self._runtime.quiet())
        copy._reader = LogReader(ModelLog(self._model, in_memory=self._reader.log.copy_in_memory()))
        return copy

    def iter_predictions(
        self, posts: Any, k: int = 5, **options: Unpack[BatchOptions]
    ) -> Iterator[Prediction]:
        """Like `iter_results`, but yield a `Prediction`, which also says if the post's media were of use."""
        from tagwright.io.read import Chunk, read  # A single suggestion reads no file.
        from tagwright.io.schema import ReadOptions

        given: dict[str, Any] = dict(options)
        suggest_options = {key: given.pop(key) for key in SuggestOptions.__annotations__ if key in given}
        snapshot, resolver = self._take_snapshot()
        selection = resolver.resolve(k, **suggest_options)
        is_read = isinstance(posts, Posts)
        chunks = [posts] if is_read else map(Chunk.with_placeholders, read(posts, ReadOptions(**given)))
        resolved = (resolver.resolve_known_labels(chunk, selection.language) for chunk in chunks)
        return predict_posts(snapshot, resolved, selection, self._runtime)

    def evaluate_in_detail(
        self,
        posts: Any,
        k: int | Iterable[int] = DEFAULT_KS,
        *,
        reveal: float | None = None,
        seed: int = 0,
        propensity: tuple[float, float] = DEFAULT_PROPENSITY,
        new_tags: bool = False,
        **options: Unpack[InputOptions],
    ) -> "Evaluation":
        """Like `evaluate`, but return an `Evaluation`, which also has each post's ranked and true tags."""
        from tagwright.engine.evaluate import evaluate_model
        from tagwright.io.schema import ReadOptions
        from tagwright.storage.peoples_tags import read_with_peoples_tags

        ks, reveal = check_ks(k), check_reveal(reveal)
        new_tags = self._take_snapshot()[1].resolve(1, new_tags=new_tags).new_tags is not None
        runtime = make_runtime(self._runtime.threads, seed, self._runtime.progress, self._runtime.device)
        with runtime.progress("Reading", None):
            posts = read_with_peoples_tags(posts, ReadOptions(**options))
        self._model.views.check_media(posts)
        feedback = [row for _, row in self._reader.log.read_rows()]
        snapshot = self._reader.snapshot()
        return evaluate_model(snapshot, posts, feedback, ks, reveal, propensity, runtime, new_tags)

    def find_tags(self, tags: Sequence[str], language: str | None = None) -> list[int]:
        """Return the number in `vocabulary` of each name, id, alias or label in `language`, or else -1."""
        _, resolver = self._take_snapshot()
        return list(resolver.vocabulary.index.find_all(resolver.resolve_labels(tags, language)).tolist())

    def find_threshold(self, precision: float, k: int = 5) -> float:
        """Return the threshold that the option `precision` stands for, with `k` suggestions for a post.

        Raises:
            SettingsError: If the model held no posts out, or no threshold gave that precision on them.
        """
        return self._take_snapshot()[1].resolve(k, precision=precision).threshold

    def check_options(
        self,
        *,
        known: Iterable[str] | None = None,
        exclude: Iterable[str] | None = None,
        language: str | None = None,
    ) -> list[str]:
        """Return a note, worded for the command line, on each of these options that `suggest` would ignore.

        A tag that the model lacks is routine for a service, but likely a slip where a person has typed it.
        """
        tags_by_option = {"--known": to_tag_tuple(known), "--exclude": to_tag_tuple(exclude)}
        return list(self._take_snapshot()[1].list_ignored(tags_by_option, language))

    def has_known_terms(self, text: str) -> bool:
        """Return whether a text has any term of the training posts. True if the model reads no terms."""
        tfidf = self._model.views.get(TfidfView)
        return tfidf is None or bool(len(tfidf.vectorize(Posts(1, {"text": [text]}), Runtime(1)).indices))

    def _take_snapshot(self) -> tuple[Snapshot, OptionResolver]:
        snapshot, resolver = self._reader.snapshot(), self._resolver
        if not resolver.serves(snapshot):
            resolver = self._resolver = OptionResolver(snapshot)
        return snapshot, resolver

    def _lock_until_saved(self) -> AbstractContextManager[Any]:
        """While feedback is in memory, let no row arrive between copying it to a file and following that."""
        return self._first_save_lock if self._reader.log.path is None else nullcontext()


def load(
    path: str | os.PathLike[str],
    *,
    threads: int | None = None,
    device: str | None = None,
    cluster: str | None = None,
    progress: Progress | None = None,
) -> Tagger:
    """Open a model file, with the feedback log beside it.

    Every byte is checked, and the file is then memory-mapped, so processes share one copy. Open only models
    from people you trust: the checksums catch accidents, not forgery.

    Args:
        path: A file that `Tagger.save` or `tagwright train` wrote.
        threads: How many threads a batch uses. The default is all cores.
        device: Where a pretrained encoder runs, such as `"cuda"`. The default is the CPU.
        cluster: The address of a Dask scheduler. `suggest_many` and `iter_results` then use its workers.
        progress: Shows the progress of batches, as in `train`.

    Raises:
        ModelFileError: If the file is missing, damaged, not a model, or from a later release.

    Examples:
        >>> import os, tempfile, tagwright
        >>> path = os.path.join(tempfile.mkdtemp(), "cooking.model")
        >>> tagwright.train("examples/cooking.jsonl").save(path)
        >>> tagwright.load(path)
        <Tagger: auto, ... tags, 80 posts>
    """
    runtime = make_runtime(threads, progress=progress, device=device, cluster=cluster)
    return Tagger(Model.load(path), runtime, Path(path))


def load_for_serving(copy: Path, original: Path | None, threads: int) -> Tagger:
    """Open a private copy of a model, with its encoders loaded. It caches nothing of a user's post.

    Args:
        copy: The file to map.
        original: The model file whose feedback log to follow, or None to follow none.
        threads: How many threads a batch uses.
    """
    model, runtime = Model.load(copy), replace(make_runtime(threads), use_cache=False)
    if original:
        model.views.warm_up(runtime)
    return Tagger(model, runtime, original)


def suggest_together(
    tagger: Tagger, posts: Iterable[Mapping[str, Any]], k: int = 5, **options: Any
) -> list[list[Suggestion]]:
    """Like `suggest`, for a few posts with no media or vector, which `suggest_many` is slow to read."""
    snapshot, resolver = tagger._take_snapshot()
    selection = resolver.resolve(k, **options)
    batch = Posts.concatenate([make_post(**post) for post in posts])
    batch = resolver.resolve_known_labels(batch, selection.language)
    return predict_few(snapshot, batch, selection, tagger._single_post_runtime)


def limit_speech(tagger: Tagger, seconds: int) -> Tagger:
    """Return a tagger with the same model and feedback, whose `suggest` transcribes only so much speech."""
    limited = shallow_copy(tagger)
    limited._single_post_runtime = replace(tagger._single_post_runtime, max_speech_seconds=seconds)
    return limited
