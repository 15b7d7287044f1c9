"""The arguments of the public calls: what they mean, how they are checked, and how they are resolved."""

import difflib
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import numpy as np

from tagwright.arrays import Ids, Offsets
from tagwright.core.calibration import FEW_TAGGED_POSTS, add_caution
from tagwright.core.extras import require_extra
from tagwright.core.posts import VECTOR, Posts
from tagwright.core.runtime import Progress, Runtime, available_threads, no_progress
from tagwright.core.strings import UNKNOWN
from tagwright.core.vocabulary import Vocabulary, list_tag_keys, pick_label
from tagwright.errors import DataError, SettingsError
from tagwright.feedback.snapshot import Snapshot
from tagwright.io.markup import PlainText, strip_html

logger = logging.getLogger(__name__)

DEFAULT_KS = (1, 3, 5)

File = str | os.PathLike[str] | bytes

_NO_TAGS = np.empty(0, np.int32)
_MAX_TAGS_SEARCHED_FOR_TYPOS = 20_000
_MAX_TAGS_NAMED = 3


class InputOptions(TypedDict, total=False):
    """Keywords that say how to read posts. Every call that takes `posts` takes these.

    Attributes:
        columns: The column, key or dotted path that holds each field, as in `{"text": "post.body"}`. `tags`
            may have a list of them. Common names are recognised without it.
        tag_separator: What separates the tags within one cell. By default it is detected.
        encoding: The files' encoding, if it is not UTF-8 or UTF-16.
        skip_bad_rows: Whether to go on past rows that cannot be read, and count them in a warning.
        language: In training, name a vocabulary's tags by their labels in this language, such as `"en"`.
    """

    columns: Mapping[str, str | Sequence[str]]
    tag_separator: str | None
    encoding: str | None
    skip_bad_rows: bool
    language: str | None


class SuggestOptions(TypedDict, total=False):
    """Keywords that say which tags to suggest, and how to show them. Every call that suggests takes these.

    Attributes:
        threshold: The lowest score to keep, from 0 to 1. Above 0, only the better of two tags that exclude
            each other is kept.
        precision: In place of `threshold`: use the lowest one at which this share of the suggestions can be
            expected to be right. It is for `auto` alone, and errs towards silence below 100 tagged posts.
        only: Choose among these tags alone. Each is scored, however low it would rank.
        exclude: Tags never to suggest.
        explain: Whether to give each suggestion an `explanation`. That costs several dozen suggestions.
        language: Show each tag by the vocabulary's label in this language, where it has one. Those labels
            are then understood in `known`, `only` and `exclude` too.
        new_tags: Whether to also propose phrases of the post that are not yet tags. With `precision`, one
            needs that very score. A model that was trained without any tags always proposes them.
    """

    threshold: float | None
    precision: float | None
    only: Iterable[str] | None
    exclude: Iterable[str] | None
    explain: bool
    language: str | None
    new_tags: bool


class BatchOptions(InputOptions, SuggestOptions, total=False):
    """The keywords of both `InputOptions` and `SuggestOptions`."""


class NewTagSelection(NamedTuple):
    """Which new tags to keep: those that reach the threshold, and are no variant of an excluded one."""

    threshold: float
    exclude: tuple[str, ...]


class Selection(NamedTuple):
    """`k` and the `SuggestOptions`, resolved against one model."""

    k: int
    threshold: float = 0.0
    only: Ids | None = None
    """Sorted, and with no tag that is excluded or deprecated."""
    exclude: Ids = _NO_TAGS
    explain: bool = False
    language: str | None = None
    new_tags: NewTagSelection | None = None
    """None if no new tags are to be proposed."""


class OptionResolver:
    """Turns tags into ids and a precision into a threshold. It keeps its results for later calls."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.vocabulary = snapshot.vocabulary
        self._tag_counts = snapshot.tag_counts
        self._method, self._n_posts = snapshot.model.method, _count_tagged_posts(snapshot)
        self._has_few_posts = snapshot.model.n_posts < FEW_TAGGED_POSTS
        self._has_trained_tags = bool(len(snapshot.model.vocabulary))
        # A service sends the same options with post after post.
        self._cached_only = lru_cache(16)(self._resolve_only)
        self._cached_threshold = lru_cache(64)(self._find_threshold)
        self._cached_labels = lru_cache(8)(self._index_labels)

    def serves(self, snapshot: Snapshot) -> bool:
        return self.vocabulary is snapshot.vocabulary and self._n_posts == _count_tagged_posts(snapshot)

    def resolve(
        self,
        k: int,
        threshold: float | None = None,
        precision: float | None = None,
        only: Iterable[str] | None = None,
        exclude: Iterable[str] | None = None,
        explain: bool = False,
        language: str | None = None,
        new_tags: bool = False,
    ) -> Selection:
        k, min_score = check_k(k), check_threshold(threshold)
        min_new_score = min_score
        if precision is not None:
            if threshold is not None:
                raise SettingsError("precision picks a threshold itself; give one or the other")
            # No held-out post has tried the new tags, but their scores are probabilities.
            min_score = min_new_score = check_threshold(precision, "precision")
            if self._has_trained_tags:
                min_score = self._cached_threshold(min_score, k)
        if not (language is None or isinstance(language, str)):
            raise SettingsError(f"language must be a code, such as 'en', not {language!r}")
        excluded_ids, only_ids = _NO_TAGS, None
        if tags := to_tag_tuple(exclude):
            excluded_ids = self._encode(self.resolve_labels(tags, language))
        if only is not None:
            only_ids = np.setdiff1d(self._cached_only(to_tag_tuple(only), language), excluded_ids, True)
        new = NewTagSelection(min_new_score, tags) if self._wants_new_tags(new_tags, only) else None
        return Selection(k, min_score, only_ids, excluded_ids, bool(explain), language, new)

    def resolve_labels(self, tags: Sequence[str], language: str | None) -> tuple[str, ...]:
        """Replace each label in the language by an id or a name that the vocabulary finds."""
        if not language:
            return tuple(tags)
        return tuple(
            self._resolve_label(tag, language) if tag_id == UNKNOWN else tag
            for tag, tag_id in zip(tags, self.vocabulary.index.find_all(tags), strict=True)
        )

    def resolve_known_labels(self, posts: Posts, language: str | None) -> Posts:
        if not language or not posts.has("known"):
            return posts
        known = [self.resolve_labels(tags, language) for tags in posts.tag_lists("known")]
        return replace(posts, columns={**posts.columns, "known": known})

    def list_ignored(
        self, tags_by_option: Mapping[str, Sequence[str]], language: str | None
    ) -> Iterator[str]:
        """Yield a note for each tag that the model lacks, and for a language in which it has no labels."""
        vocabulary = self.vocabulary
        for option, given in tags_by_option.items():
            tags = self.resolve_labels(given, language) if given else ()
            missing = [tag for tag in dict.fromkeys(tags) if vocabulary.find(tag) == UNKNOWN]
            for tag in missing[:_MAX_TAGS_NAMED]:
                yield f"Ignored in {option}: the model has no tag {tag!r}; {self._hint(tag, option)}"
            if n_more := len(missing[_MAX_TAGS_NAMED:]):
                yield f"Ignored in {option}: {n_more:,} more that the model lacks."
        labels_by_tag = map(vocabulary.labels, range(vocabulary.n_listed))
        if language and not any(pick_label(labels, language) for labels in labels_by_tag):
            yield (
                f"Ignored --language: the model has no labels in {language!r}; "
                "train with a --vocabulary that has some, or for the post's own language give --post-lang"
            )

    def _wants_new_tags(self, is_asked: bool, only: Iterable[str] | None) -> bool:
        if is_asked and only is not None:
            raise SettingsError("only allows no other tags, so it rules out new ones; give one or the other")
        if is_asked and self.vocabulary.is_closed:
            raise SettingsError(
                "this model was trained with --vocabulary-only, so it proposes no new tags; "
                "leave out --new-tags, or train it again without --vocabulary-only"
            )
        return bool(is_asked) or (only is None and not self._has_trained_tags)

    def _encode(self, tags: tuple[str, ...]) -> Ids:
        return self.vocabulary.encode([tags]).indices.astype(np.int32)

    def _resolve_only(self, given: tuple[str, ...], language: str | None) -> Ids:
        tags = self.resolve_labels(given, language)
        tag_ids = self._encode(tags)
        if missing := [tags[at] for at in np.flatnonzero(self.vocabulary.index.find_all(tags) == UNKNOWN)]:
            others = f" and {len(missing) - 1:,} more" if len(missing) > 1 else ""
            problem = f"the model has no tag {missing[0]!r}{others}; {self._hint(missing[0], '--only')}"
            if not len(tag_ids):
                raise SettingsError(f"'only' leaves no tag to choose from: {problem}")
            logger.warning(f"Left out of the allowed tags: {problem}")
        return tag_ids[~self.vocabulary.deprecated[tag_ids]]

    def _hint(self, missing_tag: str, option: str) -> str:
        if "," in missing_tag:
            return f"give each tag by itself, as in {option} bread {option} yeast"
        close = find_close_tag(missing_tag, self.vocabulary, np.argsort(-self._tag_counts, kind="stable"))
        return f"did you mean {close!r}?" if close else "to add a tag, list it in the vocabulary and train"

    def _resolve_label(self, tag: str, language: str) -> str:
        labels, keys = self._cached_labels(language), list_tag_keys(tag, self.vocabulary.folding)
        return next((labels[key] for key in keys if key in labels), tag)

    def _index_labels(self, language: str) -> dict[str, str]:
        vocabulary = self.vocabulary
        return {
            key: vocabulary.identifier(tag_id) or vocabulary.name(tag_id)
            for tag_id in reversed(range(vocabulary.n_listed))
            for key in list_tag_keys(vocabulary.label(tag_id, language), vocabulary.folding)
        }

    def _find_threshold(self, precision: float, k: int) -> float:
        if not self._method.is_calibrated():
            raise SettingsError(
                f"precision needs probabilities, and this {self._method.name} model only ranks its tags; "
                "give a threshold, or train auto"
            )
        aim = add_caution(precision, self._n_posts)
        if (held_out := self._method.held_out()) is None:
            logger.info(f"Threshold {aim:.3f}: no posts were held out, so it goes by the scores alone.")
            return aim
        curve, threshold = held_out.precision_curve(k), held_out.threshold_for(aim, k)
        if threshold is None and self._has_few_posts:  # Too few to prove that none would do.
            threshold = max(aim, float(np.nextafter(curve.thresholds.max(initial=0), 1)))
        if threshold is None:
            best = np.floor(100 * curve.precisions.max(initial=0)) / 100
            remedy = f"ask for {best:g} or less" if best else "give a threshold"
            raise SettingsError(f"no threshold gave precision {precision:g} on the held-out posts; {remedy}")
        # Nor can a few show that tags with low scores are to be trusted.
        threshold = max(threshold, precision * (1 - self._n_posts / FEW_TAGGED_POSTS))
        note = f"Threshold {threshold:.3f}: on {len(held_out.scores):,} held-out posts it kept"
        if n_above := np.count_nonzero(curve.thresholds >= threshold):
            n_kept, reached = curve.kept[n_above - 1], curve.precisions[n_above - 1]
            logger.info(f"{note} {n_kept:,} suggestions, of which {reached:.1%} were right.")
        else:
            logger.warning(f"{note} no suggestion. To get some, ask for less, or train on more posts.")
        return threshold


def _count_tagged_posts(snapshot: Snapshot) -> int:
    """Count the posts of training and of feedback, but only as far as their number moves a threshold."""
    if (n_posts := snapshot.model.n_posts) < FEW_TAGGED_POSTS and snapshot.overlay and snapshot.overlay.index:
        n_posts += snapshot.overlay.index.examples.height
    return min(n_posts, FEW_TAGGED_POSTS)


def find_close_tag(tag: str, vocabulary: Vocabulary, commonest_first: Offsets | list[int]) -> str | None:
    """Return the name of a common tag for which `tag` may be a typo."""
    names = (vocabulary.name(int(tag_id)) for tag_id in commonest_first[:_MAX_TAGS_SEARCHED_FOR_TYPOS])
    return next(iter(difflib.get_close_matches(tag, names, n=1)), None)


def make_post(
    text: str | None = None,
    title: str | None = None,
    known: Iterable[str] | None = None,
    time: Any = None,
    **names: Any,
) -> Posts:
    """Build one post as a reader would from a row. `names` are fields such as `user`, and may be numbers."""
    for field, value in (("text", text), ("title", title)):
        if not (value is None or isinstance(value, str)):
            raise DataError(f"{field} must be a string, not {type(value).__name__}; suggest_many takes posts")
    columns: dict[str, Any] = {}
    if text := text if isinstance(text, PlainText) else text and strip_html(text):
        columns["text"] = [text]
    if title:
        columns["title"] = [title]
    if known := to_tag_tuple(known):
        columns["known"] = [known]
    for field, name in names.items():
        if name is not None:
            columns[field] = [name if type(name) is str else _read_cell("user", name).strings("user")[0]]
    if time is not None:
        try:
            columns["time"] = list(_read_cell("time", time).times())
        except DataError:
            raise DataError(
                f"cannot read the time {time!r}; write 2024-01-31 or 2024-01-31T09:30:00"
            ) from None
    return Posts(1, columns)


def add_media(post: Posts, **files: File | None) -> Posts:
    """Give one post its `image`, `video` or `audio`."""
    from tagwright.io.cells import parse_media
    from tagwright.io.inputs import BadRow

    columns = dict(post.columns)
    for field, file in files.items():
        try:
            columns[field] = [parse_media(file, Path.cwd())]
        except BadRow as problem:
            raise DataError(f"in {field}, {problem}") from None
    return Posts(1, columns)


def add_vector(post: Posts, vector: Any) -> Posts:
    from tagwright.io.inputs import BadRow
    from tagwright.io.vector_cells import parse_vector

    try:
        return post.with_column(VECTOR, [parse_vector(vector)])
    except BadRow as problem:
        raise DataError(f"in vector, {problem}") from None


def make_runtime(
    threads: int | None,
    seed: int = 0,
    progress: Progress | None = None,
    device: str | None = None,
    cluster: str | None = None,
) -> Runtime:
    """Build a runtime, and refuse at once a device or a cluster that would fail after the data is read."""
    threads = available_threads() if threads is None else _check_int("threads", threads)
    if device not in (None, "cpu"):
        require_extra("neural", "--device")
        from tagwright.core.pytorch import get_device

        get_device(str(device))
    if cluster is not None:
        require_extra("cluster", "--cluster")
        from tagwright.core.cluster import check_cluster

        check_cluster(str(cluster))
    progress, device = progress or no_progress, str(device or "cpu")
    return Runtime(threads, _check_int("seed", seed), progress, device, cluster=str(cluster or ""))


def check_k(k: int) -> int:
    if (k := _check_int("k", k)) < 1:
        raise SettingsError(f"k must be 1 or more, not {k}")
    return min(k, 2**62)


def check_ks(k: int | Iterable[int]) -> list[int]:
    """Return one or several values of k as a sorted list."""
    if ks := sorted(set(map(check_k, k if isinstance(k, Iterable) else [k]))):
        return ks
    raise SettingsError("k is empty; give one or more, as in k=[1, 5]")


def check_threshold(threshold: float | None, name: str = "threshold") -> float:
    if threshold is not None and not (isinstance(threshold, float | Real) and 0 <= threshold <= 1):
        raise SettingsError(f"{name} must be from 0 to 1, not {threshold!r}")
    return float(threshold or 0)


def check_reveal(reveal: float | None) -> float:
    if reveal is None:
        return 0
    if isinstance(reveal, float | Real) and (0 <= reveal < 1 or (reveal >= 1 and reveal % 1 == 0)):
        return float(reveal)
    raise SettingsError(f"reveal must be a share below 1, such as 0.5, or a number of tags, not {reveal!r}")


def to_tag_tuple(tags: Iterable[str] | None) -> tuple[str, ...]:
    """Return the tags as a tuple. A lone string is one tag, not a tag for each letter."""
    if tags is None:
        return ()
    return (tags,) if isinstance(tags, str) else tuple(map(str, tags))


def _check_int(name: str, value: Any) -> int:
    if not isinstance(value, (int, Integral)):
        raise SettingsError(f"{name} must be a whole number, not {value!r}")
    return int(value)


def _read_cell(field: str, cell: Any) -> Posts:
    # Imported here, because most single suggestions need no reader.
    from tagwright.io.read import read_posts
    from tagwright.io.schema import ReadOptions

    return read_posts([{field: cell}], ReadOptions())
