"""Which given tags are probably wrong, and which absent ones probably belong.

Nobody has marked the wrong tags, so we plant some of our own, and learn what tells them from given ones.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from tagwright.arrays import Array, Floats, Ids, Offsets
from tagwright.core.dataset import Dataset
from tagwright.core.runtime import Runtime
from tagwright.errors import DataError
from tagwright.kernels.sparse import Csr
from tagwright.methods.auto.casting import checked_roles
from tagwright.methods.auto.hearing import arranged, chances
from tagwright.methods.auto.panel import Panel
from tagwright.methods.auto.settings import AutoSettings
from tagwright.methods.auto.trials import FitPanel
from tagwright.methods.folds import Fold, partition_folds
from tagwright.methods.label_noise.cases import Cases, Kind, open_cases
from tagwright.methods.label_noise.judges import Question, judge
from tagwright.methods.label_noise.mixture import Mixture

FEWEST_POSTS = 20
_FOLDS = 5
_FOLDS_OF_MANY_POSTS = 3
_MANY_POSTS = 50_000
_POSTS_PER_JOB = 256
_DECOY_SHARES = {Kind.ADDED: 0.75, Kind.SWAPPED: 0.15, Kind.PLAUSIBLE: 0.1}
_TELLTALES = ("other tags: count", "other tags: support")
"""These show that a tag was added to a complete post: how a decoy was made, not that it is wrong."""
_FACTS = (
    "neighbours: votes",
    "neighbours: score",
    "neighbours: nearest",
    "name-match: aligned",
    "name-match: title aligned",
    "name-match: recall",
    "triggers: score",
    "mp-u: count",
    "mp-u: posts",
    "standing: place",
    "other tags: count",
    "other tags: most",
    "other tags: lift",
)


class Verdicts(NamedTuple):
    """By (post, tag) pair, in rising order."""

    rows: Offsets
    tags: Ids
    scores: Floats
    facts: dict[str, Floats]
    """Some of the evidence, for giving reasons. A column is absent where its source has no part."""


class Scrutiny(NamedTuple):
    doubtful: Verdicts
    """Every given tag, with roughly the chance that it is wrong."""
    missing: Verdicts
    """Each post's likeliest absent tags, with roughly the chance that a post like it has the tag."""
    noise: float
    """The share of the given tags that are as unlike their posts as tags drawn at random."""


def scrutinise(dataset: Dataset, settings: AutoSettings, runtime: Runtime) -> Scrutiny:
    """By the evidence of the sources that `auto` would consult with these settings."""
    cases = gather_cases(dataset, settings, runtime)
    doubtful, noise = doubt_given_tags(cases, runtime)
    return Scrutiny(doubtful, _find_missing_tags(cases, runtime), noise)


def gather_cases(dataset: Dataset, settings: AutoSettings, runtime: Runtime) -> Cases:
    if (tagged := np.count_nonzero(dataset.tags.lengths())) < FEWEST_POSTS:
        raise DataError(
            f"judging tags by other posts takes {FEWEST_POSTS} tagged posts or more, not {tagged}; give more"
        )
    dataset = replace(dataset, known=Csr.empty(len(dataset), dataset.tags.width))
    fit_panel = partial(Panel.fit, checked_roles(dataset, settings), settings)
    count = _FOLDS if len(dataset) < _MANY_POSTS else _FOLDS_OF_MANY_POSTS
    folds, parts = partition_folds(dataset.posts, count, runtime), []
    with runtime.progress("Judging each post by the others", len(folds)) as advance:
        for number, fold in enumerate(folds):
            parts += _cases_of(dataset, fold, fit_panel, runtime.quiet().spawn(number))
            advance(1)
    return _joined(parts)


def doubt_given_tags(cases: Cases, runtime: Runtime) -> tuple[Verdicts, float]:
    """Also the estimated share of wrong tags."""
    given, added = cases.kinds == Kind.GIVEN, cases.kinds == Kind.ADDED
    shares = np.array([_DECOY_SHARES.get(kind, kind == Kind.GIVEN) for kind in Kind])
    by_kind = shares * given.sum() / np.bincount(cases.kinds, minlength=len(Kind)).clip(1)
    weights = by_kind.astype(np.float32)[cases.kinds]
    logits = judge(cases, Question(~given, weights, given | added, _TELLTALES), runtime)
    mixture = Mixture.fit(logits[given], logits[added])
    return _verdicts(cases, given, mixture.chances(logits)), mixture.share


def _find_missing_tags(cases: Cases, runtime: Runtime) -> Verdicts:
    absent, given = cases.kinds == Kind.ABSENT, cases.kinds == Kind.GIVEN
    weights = (absent | (given & cases.leading)).astype(np.float32)
    return _verdicts(cases, absent, chances(judge(cases, Question(given, weights, absent), runtime)))


def _cases_of(dataset: Dataset, fold: Fold, fit_panel: FitPanel, runtime: Runtime) -> list[Cases]:
    panel = fit_panel(dataset.take(fold.train), runtime)
    alone = replace(runtime, threads=1)
    jobs = [fold.held_out[run.start : run.stop] for run in alone.chunks(len(fold.held_out), _POSTS_PER_JOB)]
    return runtime.map(
        lambda rows: open_cases(panel, dataset.take(rows), rows, dataset.tags.indices, alone), jobs
    )


def _joined(parts: list[Cases]) -> Cases:
    """Empties the list as it goes, so that the table is not held twice."""
    names = sorted({name for part in parts for name in part.names})
    rows, tags, kinds, leading = map(np.concatenate, zip(*(part[:4] for part in parts), strict=True))
    table, stop = np.empty((len(names), len(rows)), np.float16), len(rows)
    while parts:
        part = parts.pop()
        table[:, stop - len(part.rows) : stop] = arranged(part.names, part.table, names)
        stop -= len(part.rows)
    return Cases(rows, tags, kinds, leading, names, table)


def _verdicts(cases: Cases, chosen: Array, scores: Array) -> Verdicts:
    at = np.flatnonzero(chosen)
    at = at[np.lexsort((cases.tags[at], cases.rows[at]))]
    facts = {
        name: cases.table[row][at].astype(np.float32)
        for row, name in enumerate(cases.names)
        if name in _FACTS
    }
    return Verdicts(cases.rows[at], cases.tags[at], scores[at].astype(np.float32), facts)
