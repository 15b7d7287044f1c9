"""The ranker's training data: candidates for held-out posts, from sources that never saw those posts.

In each fold the views and the sources are fitted again, so no feature comes from a post's own tags or words.
The held-out posts are used as they are, and some are used again with fields left out, with tags made known or
replaced by gibberish. That way such queries get calibrated scores too.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from tagwright.arrays import Floats, Mask, Offsets
from tagwright.core.dataset import Dataset, split_known_tags
from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.features.base import VIEW_TYPES
from tagwright.features.encoders.view import DENSE
from tagwright.features.media.base import OPTIONAL_VIEWS, SOUND, VISION_VIEWS
from tagwright.features.near_duplicates import add_duplicate_groups, duplicate_groups, first_occurrence
from tagwright.features.views import Views
from tagwright.kernels.sparse import Csr
from tagwright.methods.auto.ranker import Candidates
from tagwright.methods.auto.sources import Sources, without_known_tags
from tagwright.methods.base import is_small
from tagwright.methods.fields import FIELDS
from tagwright.methods.folds import Fold, find_eligible_tags, first_of_groups, plan_folds
from tagwright.methods.proposals import map_batches

_N_HELD_OUT, _HELD_OUT_SHARE = 20_000, 0.8
"""Of many posts, the last fold would add little but its time."""
_MIN_USES_OF_NEW_TAGS = 30
"""From fewer, a network would learn that a tag with no posts is never right. It then treats one as rare."""
_N_WITH_KNOWN_TAGS = 6000
_VALIDATION_SHARE, _MAX_VALIDATION_POSTS = 0.15, 1500

# The shares of the held-out posts that are used again in each degraded form.
_DROP_FIELDS_SHARE = 0.15
_DROP_TEXT_SHARE, _WORDLESS_KNOWN_SHARE = 0.15, 0.03
_DROP_MEDIA_SHARE = 0.25
_GIBBERISH_SHARE, _FURTHER_GIBBERISH_SHARE = 0.02, 0.02

_MEANT_SHARE = 0.3
_MAX_DELAY = 2 * 365 * 86_400
"""In seconds."""
_CONTEXT_FIELDS = ("user", "item", "time", "lang", "category")
_LETTERS = np.array(list("abcdefghijklmnopqrstuvwxyz     "))

FitSources = Callable[[Dataset, Runtime], Sources]


class LabelledBatch(NamedTuple):
    """The candidates of a batch of held-out posts, with the posts' true tags."""

    candidates: Candidates
    tags: Csr
    raw_tags: Csr
    """The tags as they were given, before `denoise`. Accuracy is measured by these."""
    untagged_weight: float | None

    def labels(self) -> Mask:
        """Return whether each pair's tag is one of its post's."""
        return self.candidates.pairs.found_in(self.tags)

    def weights(self) -> Floats:
        """Return how many posts each pair's query stands for, since untagged posts may be a sample."""
        weights = np.where(self.raw_tags.lengths(), 1, self.untagged_weight or 1).astype(np.float32)
        return weights[self.candidates.pairs.rows]


class Examples(NamedTuple):
    """Weighted examples for a stage, with the logits that it is to correct."""

    table: Floats
    """(columns, examples)"""
    labels: Mask
    weights: Floats
    logits: Floats


@dataclass
class RankerSplit:
    """The batches for one part of the held-out posts, by the form in which the posts were queried."""

    intact: list[LabelledBatch] = field(default_factory=list)
    degraded: list[LabelledBatch] = field(default_factory=list)
    with_known_tags: list[LabelledBatch] = field(default_factory=list)
    rows: list[Offsets] = field(default_factory=list)
    """Concatenated, these give the dataset's row for each post in `intact`."""


@dataclass
class RankerData:
    """The labelled candidates of all the held-out posts of a dataset."""

    dataset: Dataset
    train: RankerSplit = field(default_factory=RankerSplit)
    validation: RankerSplit = field(default_factory=RankerSplit)
    """The stages do not learn from these. They decide when to stop, and what accuracy to expect."""
    duplicates: RankerSplit = field(default_factory=RankerSplit)
    """Duplicates of the posts on which accuracy is measured. They count towards that and nothing else."""


def collect_ranker_data(dataset: Dataset, fit_sources: FitSources, runtime: Runtime) -> RankerData:
    """Fit the sources in each fold, and retrieve candidates for the posts that it holds out."""
    if len(dataset) < 2:
        return RankerData(dataset)
    groups = duplicate_groups(dataset.posts)
    dataset = replace(dataset, posts=add_duplicate_groups(dataset.posts, groups))
    data, is_tagged = RankerData(dataset), dataset.tags.lengths() > 0
    folds = [fold for fold in _plan_folds(dataset, runtime) if is_tagged[fold.train].any()]
    n_held_out = max(sum(len(fold.held_out) for fold in folds), 1)
    known_share = _N_WITH_KNOWN_TAGS / n_held_out
    validation_share = min(_VALIDATION_SHARE, _MAX_VALIDATION_POSTS / n_held_out)

    with runtime.progress("Trying the sources on held-out posts", len(folds)) as advance:
        for number, fold in enumerate(folds):
            fold_runtime = runtime.quiet().spawn(number)
            model, random = FoldModel.fit(dataset, fold, fit_sources, fold_runtime), fold_runtime.random()
            train, validation, duplicates = _split_held_out(fold.held_out, groups, validation_share, random)
            for split, rows in ((data.train, train), (data.validation, validation)):
                posts = without_known_tags(dataset.take(rows))
                split.rows.append(rows)
                split.intact += model.retrieve([posts])
                split.degraded += model.retrieve(degrade(posts, random))
                split.with_known_tags += model.retrieve(add_known_tags(posts, known_share, random))
                if not is_small(dataset) and posts.posts.has_text():
                    split.degraded += model.retrieve(_degrade_further(posts, random))
                    if any(map(posts.posts.has, FIELDS)):
                        wordless = add_known_tags(_drop_text(posts), _WORDLESS_KNOWN_SHARE, random)
                        split.with_known_tags += model.retrieve(wordless)
            data.duplicates.rows.append(duplicates)
            data.duplicates.intact += model.retrieve([without_known_tags(dataset.take(duplicates))])
            del model  # Two folds' sources must not be in memory at once.
            advance(1)
    return data


@dataclass(frozen=True)
class FoldModel:
    """The views and sources of one fold, which know nothing of its held-out posts, not even their words."""

    views: Views | None
    """`None` if there is no text to fit them to, as with ready features."""
    sources: Sources
    eligible: Mask
    """(tags,): which tags may become candidates."""
    runtime: Runtime

    @classmethod
    def fit(cls, dataset: Dataset, fold: Fold, fit_sources: FitSources, runtime: Runtime) -> Self:
        if dataset.posts.features is not None or not dataset.posts.has_text():
            views, train = None, dataset.take(fold.train)
        else:
            train = replace(dataset, views={}).take(fold.train)
            names = [name for view in VIEW_TYPES for name in view.provides if name in dataset.views]
            views, refitted = Views.fit(train.posts, names, runtime)
            # The vectors of an encoder or of media, and what sources prepared, cost too much to redo.
            kept = {name: view for name, view in dataset.views.items() if name not in refitted}
            train = replace(train, views=refitted | {name: kept[name].take(fold.train) for name in kept})
            train = views.offer_vectorizer(train)
        train = train.drop_emptied_posts()
        counts, fold_counts = dataset.tags.column_counts(), train.tags.column_counts()
        eligible = find_eligible_tags(counts, fold_counts, dataset.vocabulary.n_listed, runtime.random(1))
        if not is_small(dataset) and counts[eligible & (fold_counts == 0)].sum() < _MIN_USES_OF_NEW_TAGS:
            eligible &= fold_counts > 0
        return cls(views, fit_sources(train, runtime), eligible, runtime)

    def retrieve(self, datasets: Iterable[Dataset]) -> list[LabelledBatch]:
        """Return the labelled candidates of some sets of held-out posts."""
        results = (map_batches(self._retrieve_batch, posts, self.runtime) for posts in datasets if len(posts))
        return [batch for batches in results for batch in batches]

    def _retrieve_batch(self, posts: Dataset, runtime: Runtime) -> LabelledBatch:
        views = dict(posts.views)
        if self.views:
            views |= self.views.compute(posts.posts, runtime)
            if DENSE in posts.views:
                views[DENSE] = posts.views[DENSE].reencode_changed(posts.posts, runtime)
        queries = replace(posts, views=views).as_queries()
        candidates = self.sources.retrieve(queries, runtime, eligible=self.eligible)
        raw_tags = posts.tags if posts.raw_tags is None else posts.raw_tags
        return LabelledBatch(candidates, posts.tags, raw_tags, posts.untagged_weight)


def _plan_folds(dataset: Dataset, runtime: Runtime) -> list[Fold]:
    n_held_out = _N_HELD_OUT if is_small(dataset) else min(_N_HELD_OUT, int(_HELD_OUT_SHARE * len(dataset)))
    folds = plan_folds(dataset.posts, n_held_out, runtime)
    if dense := dataset.views.get(DENSE):
        # A fine-tuned encoder has seen some posts' tags, so those posts cannot be held out.
        return [fold._replace(held_out=fold.held_out[~dense.finetuned_on[fold.held_out]]) for fold in folds]
    return folds


def _split_held_out(
    rows: Offsets, groups: Offsets, validation_share: float, random: np.random.Generator
) -> tuple[Offsets, Offsets, Offsets]:
    """Split held-out rows into train, validation and duplicates. `groups` has an entry for every post."""
    in_validation = random.permutation(len(rows)) < validation_share * len(rows)
    in_validation = in_validation[first_occurrence(groups[rows] + 1)]  # Duplicates stay on one side.
    train, validation = rows[~in_validation], first_of_groups(groups, rows[in_validation])
    return train, validation, np.setdiff1d(rows, np.append(train, validation))


def degrade(dataset: Dataset, random: np.random.Generator) -> list[Dataset]:
    """Return copies of some posts with fields or media left out, or with gibberish. Their views are stale."""
    copies = []
    if any(map(dataset.posts.has, ("title", "text", *_CONTEXT_FIELDS))):
        copies.append(_drop_fields(_sample(dataset, _DROP_FIELDS_SHARE, random), random))
    if dataset.posts.has_text():
        copies.append(_replace_with_gibberish(_sample(dataset, _GIBBERISH_SHARE, random), random))
    has_media = np.any([dataset.views[name].present for name in OPTIONAL_VIEWS if name in dataset.views], 0)
    if has_media.any():
        copies += _vary_media(dataset.take(np.flatnonzero(has_media)), random)
    return copies


def add_known_tags(dataset: Dataset, share: float, random: np.random.Generator) -> list[Dataset]:
    """Return copies of a share of the posts, each with some tags known and the others left to find."""
    whole = _sample(dataset.take(np.flatnonzero(dataset.tags.lengths() > 1)), share, random)
    partial = _drop_fields(_sample(whole, _DROP_FIELDS_SHARE, random), random)
    copies = []
    for posts in filter(len, (whole, partial)):
        # Most often one tag is known, and at least one never is.
        n_known = np.where(random.random(len(posts)) < 0.5, 1, random.integers(1, posts.tags.lengths()))
        known, hidden = split_known_tags(posts.tags, n_known, random)
        copies.append(replace(posts, tags=hidden, known=known))
    return copies


def _degrade_further(dataset: Dataset, random: np.random.Generator) -> list[Dataset]:
    """Return more posts with gibberish or with no words. Unlike trees, a network needs many to rank those."""
    sample = _sample(dataset, _FURTHER_GIBBERISH_SHARE, random)
    # Unknown words are sometimes meant, so the commonest tags should still come first.
    kept = sample.tags.where(random.random(len(sample.tags.indices)) < _MEANT_SHARE)
    copies = [replace(_replace_with_gibberish(sample, random), tags=kept)]
    if any(map(dataset.posts.has, FIELDS)):  # Otherwise they would be empty, and scored by counting.
        wordless = _drop_text(_sample(dataset, _DROP_TEXT_SHARE, random))
        copies += [wordless, _drop_fields(_sample(wordless, 0.5, random), random)]
        if dataset.posts.has("time"):
            copies.append(_postpone(_sample(wordless, 0.25, random), random))
    return copies


def _drop_text(dataset: Dataset) -> Dataset:
    return replace(dataset, posts=dataset.posts.without("title", "text"))


def _postpone(dataset: Dataset, random: np.random.Generator) -> Dataset:
    """Date the posts later, since a model is still asked when all that it knows of a user is old."""
    times = dataset.posts.times() + random.uniform(0, _MAX_DELAY, len(dataset))
    return replace(
        dataset, posts=replace(dataset.posts, columns={**dataset.posts.columns, "time": list(times)})
    )


def _vary_media(dataset: Dataset, random: np.random.Generator) -> Iterator[Dataset]:
    """Yield posts that have media without their text, without the media, and with only sight or sound."""
    has_text, has_context = dataset.posts.has_text(), any(map(dataset.posts.has, _CONTEXT_FIELDS))
    if has_text:
        # All of them, since a new photo seldom has a caption, whatever the training posts had.
        wordless = _drop_text(dataset)
        yield _drop_fields(wordless, random) if has_context else wordless
    if has_text or has_context:
        yield _drop_views(_sample(dataset, _DROP_MEDIA_SHARE, random), OPTIONAL_VIEWS)
    if SOUND in dataset.views and not dataset.views.keys().isdisjoint(VISION_VIEWS):
        for names in (VISION_VIEWS, [SOUND]):
            yield _drop_views(_sample(dataset, _DROP_MEDIA_SHARE, random), names)


def _drop_fields(dataset: Dataset, random: np.random.Generator) -> Dataset:
    """Blank some of each post's context at random, and rearrange or shorten its title and text."""
    posts, columns = dataset.posts, {}
    no_context = random.random(len(posts)) < 0.4
    for name in filter(posts.has, _CONTEXT_FIELDS):
        dropped, blank = no_context | (random.random(len(posts)) < 0.4), np.nan if name == "time" else ""
        values = zip(posts.columns[name], dropped, strict=True)
        columns[name] = [blank if drop else value for value, drop in values]
    if posts.has_text():
        # The last form has no words, so it is only for posts that may keep some context.
        forms = random.integers(np.where(no_context | (not columns), 5, 6))
        texts = map(_rearrange_text, posts.strings("title"), posts.strings("text"), forms)
        columns["title"], columns["text"] = map(list, zip(*texts, strict=True))
    return replace(dataset, posts=Posts(len(posts), columns, posts.features))


def _rearrange_text(title: str, text: str, form: int) -> tuple[str, str]:
    """Return a title and a text as they might arrive from a single text box or an unfinished form."""
    short, both = title or text[:80], f"{title} {text}".strip()
    return [(title, text), ("", both), ("", text or title), ("", short), (short, ""), ("", "")][form]


def _replace_with_gibberish(dataset: Dataset, random: np.random.Generator) -> Dataset:
    """Return as many posts of random letters, with no tags."""
    lengths = np.exp(random.uniform(1.5, 5.5, len(dataset))).astype(int)
    texts = ["".join(random.choice(_LETTERS, length)) for length in lengths]
    titles = [text[:40] if random.random() < 0.3 else "" for text in texts]
    texts = [text[len(title) :] for title, text in zip(titles, texts, strict=True)]
    posts = Posts(len(dataset), {"title": titles, "text": texts})
    no_tags = Csr.empty(len(dataset), dataset.tags.width)
    return Dataset(posts, dataset.vocabulary, no_tags, no_tags, _drop_views(dataset, OPTIONAL_VIEWS).views)


def _drop_views(dataset: Dataset, names: Collection[str]) -> Dataset:
    return replace(dataset, views={name: view for name, view in dataset.views.items() if name not in names})


def _sample(dataset: Dataset, share: float, random: np.random.Generator) -> Dataset:
    return dataset.take(np.sort(random.permutation(len(dataset))[: math.ceil(share * len(dataset))]))
