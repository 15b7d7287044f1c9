"""`apply`: choose the tags that a place's posts should gain, and write them there."""

import logging
import math
import os
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Unpack

from tagwright.core.posts import KEYWORD_PATHS, Posts
from tagwright.core.runtime import Progress
from tagwright.core.tag_change import TagChange
from tagwright.core.vocabulary import tag_key
from tagwright.engine.keyword_paths import choose_keyword_paths
from tagwright.engine.options import InputOptions, check_k, check_threshold
from tagwright.engine.predict import Suggestion, format_result
from tagwright.errors import DataError, SettingsError
from tagwright.io.inputs import quote
from tagwright.io.schema import ReadOptions
from tagwright.io.sites.address import name_place, parse_address
from tagwright.tagger import Tagger, load
from tagwright.tools.apply.changes import make_plan
from tagwright.tools.apply.collection import Collection, open_collection
from tagwright.tools.apply.kept import KeptTags, count_kept
from tagwright.tools.apply.place_model import find_model

logger = logging.getLogger(__name__)

DEFAULT_PRECISION = 0.8
DEFAULT_SITE_LIMIT = 200

_MIN_SURE_SCORE = 0.6
"""Many easy posts can hold the precision up at a threshold where a tag is about as often wrong as right."""


class Change(NamedTuple):
    """The tags that one post gains. `id` is None if it has none, and `number` counts the posts from 1."""

    id: str | None
    added: list[Suggestion]
    number: int
    title: str

    def to_json(self) -> dict[str, Any]:
        number = {} if self.id else {"number": self.number}
        return {"id": self.id, **number, "added": format_result("", self.added)["tags"]}


@dataclass
class ApplyResult(Sequence[Change]):
    """What `apply` has done or would do: a sequence with a `Change` for each post that gains tags.

    Attributes:
        notes: Each post that gains nothing, or not all of its tags, by its name and with the reason.
        diff: The lines of a unified diff of the files, or of a site's tags.
        threshold: The lowest score that was accepted, or None if no score is sure enough.
        n_candidates: The number of posts that were looked at.
        is_writable: Whether the place's format can be edited.
        n_left: The number of posts that would gain tags too, but are past the limit.
        n_failed: The number of posts on which the site has failed, or that the account may not edit.
        kept: How many of the tags from earlier runs people have kept: in `total`, `by_tag` and `by_month`.
    """

    _changes: list[Change] = field(default_factory=list)
    notes: list[tuple[str, str]] = field(default_factory=list)
    diff: list[str] = field(default_factory=list, repr=False)
    threshold: float | None = None
    n_candidates: int = 0
    is_writable: bool = True
    n_left: int = 0
    n_failed: int = 0
    kept: KeptTags = field(default_factory=lambda: count_kept(()), repr=False)

    def __getitem__(self, index: Any) -> Any:
        return self._changes[index]

    def __len__(self) -> int:
        return len(self._changes)


def apply(
    place: str | os.PathLike[str],
    model: Tagger | str | os.PathLike[str] | None = None,
    *,
    write: bool = False,
    vocabulary: Any = None,
    precision: float | None = None,
    threshold: float | None = None,
    k: int = 5,
    all: bool = False,
    new_tags: bool = False,
    limit: int | None = None,
    closed: bool = False,
    allow_worse: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Unpack[InputOptions],
) -> ApplyResult:
    """Tag the untagged posts of a file, a folder or a site, where they are. Nothing changes without `write`.

    Only tags are added, and `tagwright undo` takes them back. They are not learnt from until a person
    confirms them, and one that a person removes is never added to that post again.

    Args:
        place: The file or folder, or a site's address, such as `"github:owner/repo"`.
        model: A tagger, or the path of a model. By default one is learnt from the place's tagged posts, and
            kept in the cache until they change.
        write: Whether to change the place.
        vocabulary: The tags to learn, as for `train`, if there is no `model`.
        precision: The share of the added tags that should be right. The default is 0.8.
        threshold: In place of `precision`: the lowest score to add.
        k: The most tags to add to a post.
        all: Whether to add to the tagged posts too. Their tags count as known.
        new_tags: Whether phrases of a post may become new tags, and a site may gain tags that it lacks.
        limit: The most posts to change. The default is 200 for a site, where the newest come first.
        closed: Whether to tag closed issues too.
        allow_worse: Whether a site's retrained model is used even if it is clearly worse than the last.
        threads: How many threads to use. The default is all cores.
        progress: Shows progress, as in `train`.
        **options: How to read the posts; see `InputOptions`.

    Returns:
        A sequence with the `id` and the `added` suggestions of each post that gains tags. Its `diff` has the
        lines of a diff, and its `notes` say why each other post gained none.

    Raises:
        DataError: If the place cannot be read, has nothing to learn from, or cannot be edited in place.
        SettingsError: If an option is out of range, or two contradict each other.

    Examples:
        >>> import tagwright
        >>> changes = tagwright.apply("examples/new-posts.jsonl", vocabulary=["bread"], all=True, threshold=1)
        >>> len(changes)
        0
    """
    job = Job(
        Path(place),
        ReadOptions(**options),
        model,
        vocabulary,
        write,
        precision,
        threshold,
        k,
        all,
        new_tags,
        limit,
        closed,
        allow_worse,
        threads,
        progress,
    )
    return job.run(job.open())


@dataclass
class Job:
    """The arguments of `apply`, and its steps."""

    place: Path
    reading: ReadOptions
    model: Tagger | str | os.PathLike[str] | None = None
    vocabulary: Any = None
    write: bool = False
    precision: float | None = None
    threshold: float | None = None
    k: int = 5
    all: bool = False
    new_tags: bool = False
    limit: int | None = None
    closed: bool = False
    allow_worse: bool = False
    threads: int | None = None
    progress: Progress | None = None

    def __post_init__(self) -> None:
        _check_options(self.model, self.vocabulary, self.precision, self.threshold, self.k)
        if self.limit is not None and not (isinstance(self.limit, int) and self.limit >= 1):
            raise SettingsError(f"--limit takes a number of posts, 1 or more, not {self.limit!r}")

    def open(self) -> Collection:
        collection = open_collection(
            self.place, self.reading, write=self.write, new_tags=self.new_tags, progress=self.progress
        )
        if self.write and not collection.place.is_writable:
            remedy = "leave out --write, and give -o tags.csv for a table to import"
            kind = "gzipped " * collection.place.report.gzipped + collection.place.report.format
            raise DataError(f"{self.place}: {kind} cannot be edited in place; {remedy}")
        return collection

    def find_tagger(self, posts: Posts, is_unattended: bool = False) -> Tagger:
        """Return the user's model, or else that of the posts, which have only people's tags."""
        running: dict[str, Any] = {"threads": self.threads, "progress": self.progress}
        if self.model is not None:
            return self.model if isinstance(self.model, Tagger) else load(self.model, **running)
        if (
            parse_address(self.place)
            and self.vocabulary is None
            and not (any(posts.tag_lists()) or self.new_tags)
        ):
            problem = f"no post of {name_place(self.place)} has tags to learn from"
            raise DataError(f"{problem}; tag a few, or give --vocabulary, --model or --new-tags")
        guarded = False if self.allow_worse else is_unattended or None
        return find_model(self.place, posts, self.vocabulary, self.reading, guarded=guarded, **running)

    def run(
        self,
        collection: Collection,
        find_tagger: Callable[[Posts], Tagger] | None = None,
        skipped_rows: Container[int] = (),
    ) -> ApplyResult:
        """Choose the tags, and write them if that is wanted. The model is found only if a post needs it."""
        if self.write:
            collection.record_removals()
        place, posts = collection.place, collection.with_peoples_tags()
        peoples_tags = posts.tag_lists()
        rows = [
            row
            for row in place.list_taggable_rows(self.closed)
            if row not in skipped_rows and (self.all or not (peoples_tags[row] or collection.tags[row]))
        ]
        hits: dict[int, list[Suggestion]] = {}
        reasons: dict[int, str] = {}
        changes, threshold = {}, self.threshold
        if rows:
            tagger = (find_tagger or self.find_tagger)(posts)
            threshold = (
                find_sure_threshold(tagger, self.k, self.precision) if threshold is None else threshold
            )
            language = self.reading.language if self.model else None
            selection = {"k": self.k, "new_tags": self.new_tags, "language": language}
            hits = dict(
                _choose_tags(collection, tagger, posts.take(rows), rows, threshold, reasons, selection)
            )
            changes = {
                row: make_change(collection, tagger, row, added, language) for row, added in hits.items()
            }
        default_limit = DEFAULT_SITE_LIMIT if parse_address(self.place) else None
        plan = make_plan(collection, changes, self.limit or default_limit)
        if self.write:
            plan.write()
        ids, titles = posts.strings("id"), posts.strings("title")
        return ApplyResult(
            [
                Change(
                    ids[row] or None,
                    [hit for hit in hits[row] if hit.tag in change.added],
                    row + 1,
                    titles[row],
                )
                for row, change in plan.changes.items()
            ],
            [(collection.get_name(row), reason) for row, reason in sorted((reasons | plan.problems).items())],
            list(plan.format_diff()),
            threshold,
            len(rows),
            place.is_writable,
            len(plan.left),
            plan.n_failed,
            count_kept(collection.histories.values()),
        )


def find_sure_threshold(tagger: Tagger, k: int, precision: float | None = None) -> float | None:
    """Return the lowest score at which the model reaches a precision, or None if no such score is known."""
    try:
        threshold = tagger.find_threshold(precision or DEFAULT_PRECISION, k)
    except SettingsError:
        return None
    if precision or threshold >= _MIN_SURE_SCORE:
        return threshold
    logger.info(
        f"Raised the threshold to {_MIN_SURE_SCORE:.2f}, the lowest by default. "
        "For a lower one, give --precision or --threshold."
    )
    return _MIN_SURE_SCORE


def make_change(
    collection: Collection, tagger: Tagger, row: int, hits: Sequence[Suggestion], language: str | None = None
) -> TagChange:
    """Return the change that adds suggestions to a post, with their ids and their places among keywords."""
    posts = collection.posts
    change = TagChange(added=[hit.tag for hit in hits], ids={hit.tag: hit.id for hit in hits if hit.id})
    if posts.has_media():
        held = posts.columns[KEYWORD_PATHS][row] if posts.has(KEYWORD_PATHS) else ()
        names = [*(posts.columns["tags"][row] if posts.has("tags") else ()), *change.added]
        # Two tags of a thesaurus may share a name, but not an id.
        tag_ids = tagger.find_tags([change.ids.get(name, name) for name in names], language)
        change.paths = choose_keyword_paths(
            tagger.vocabulary, dict(zip(names, tag_ids, strict=True)), held, language
        )
    return change


def _check_options(
    model: Any, vocabulary: Any, precision: float | None, threshold: float | None, k: int
) -> None:
    check_k(k)
    check_threshold(threshold)
    if precision is not None and threshold is not None:
        raise SettingsError("--precision and --threshold both set the lowest score; give one of them")
    if precision is not None and not (isinstance(precision, int | float) and 0 < precision <= 1):
        raise SettingsError(f"--precision takes a share such as 0.9, not {precision!r}")
    if model is not None and vocabulary is not None:
        raise SettingsError("--model has its own tags; leave out --vocabulary, or train a model with it")


def _choose_tags(
    collection: Collection,
    tagger: Tagger,
    posts: Posts,
    rows: list[int],
    threshold: float | None,
    reasons: dict[int, str],
    selection: dict[str, Any],
) -> Iterator[tuple[int, list[Suggestion]]]:
    """Yield the row and the new tags of each post that gains any, and put the others in `reasons`."""
    # Only people's tags are known, so that a second run sees the same posts and adds nothing more.
    queries = posts.with_column("known", posts.tag_lists()).without("tags")
    sure = tagger.iter_predictions(queries, **selection, threshold=1.0 if threshold is None else threshold)
    best = tagger.iter_predictions(queries, 1, new_tags=selection["new_tags"], language=selection["language"])
    titles, texts = posts.strings("title"), posts.strings("text")
    for row, title, text, prediction, fallback in zip(rows, titles, texts, sure, best, strict=True):
        present, refused = collection.get_present(row), collection.get_refused(row)
        new = [hit for hit in prediction.suggestions if tag_key(hit.tag) not in present]
        if not prediction.used_media and not (title.strip() or text.strip()):
            reasons[row] = "it gives the model nothing to go by"
        elif threshold is None:
            remedy = "give --threshold, or use auto with more tagged posts"
            reasons[row] = f"the model cannot tell when it is sure; {remedy}"
        elif kept := [hit for hit in new if tag_key(hit.tag) not in refused]:
            yield row, kept
        elif new:
            reasons[row] = f"its sure tags were removed or rejected before, such as {quote(new[0].tag)}"
        elif prediction.suggestions or not fallback.suggestions:
            reasons[row] = "the model has no further tag for it"
        else:
            tag, score = fallback.suggestions[0]
            # Rounded apart, so that the two never look equal.
            shown, needed = math.floor(100 * score) / 100, math.ceil(round(100 * threshold, 6)) / 100
            reasons[row] = f"its best tag, {quote(tag)}, scores {shown:.2f}, and {needed:.2f} is needed"
