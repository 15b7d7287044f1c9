"""Telling the untagged posts that no tag fits from those that are merely not tagged yet.

This is positive-unlabelled learning (Elkan and Noto, 2008):

1. A quick classifier learns the tags from the tagged posts' text, pictures or sound.
2. Posts that are not tagged yet score as tagged ones do. So if untagged posts reach the top scores about as
   often as tagged ones, they are all taken to be not tagged yet.
3. If they clearly do so less often, a second classifier gives each its probability of being not tagged yet.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import hypergeom
from sklearn.isotonic import IsotonicRegression

from tagwright.arrays import Array, Doubles, Floats, Mask
from tagwright.core.dataset import Dataset
from tagwright.core.posts import MEDIA_FIELDS, TEXT_FIELDS, VECTOR, Posts
from tagwright.core.runtime import Runtime
from tagwright.features.base import ViewSpec
from tagwright.features.media.base import SOUND, VISION_VIEWS
from tagwright.features.text import TFIDF
from tagwright.features.views import fit_views
from tagwright.methods.registry import find_method

MIN_POSTS = 5
"""With fewer tagged posts than this, or fewer untagged ones, nothing can be told."""

_N_FOLDS = 5
_MAX_TRAINING_POSTS = 10_000
"""The most tagged posts, and the most untagged ones, that a classifier learns from."""
_MAX_TESTED_POSTS = 2000
"""The most untagged posts in the first test. Most data needs no more than that test."""
_TOP_SHARES = (0.75, 0.5, 0.25)
"""The top scores are those that one of these shares of the tagged posts reaches."""
_SIGNIFICANCE = 0.002
_MAX_RATIO = 0.8
"""To count as different, untagged posts must reach the top scores at most this often, relative to tagged."""
_MAX_RATIO_IF_CONFOUNDED = 0.35
"""The same where a difference may have another cause: a single tag, or posts from different periods."""

# Lookalikes are untagged posts that look like tagged ones, but were left untagged on purpose. These bounds on
# their number come from real data that was cut to its commonest tags.
_LOOKALIKES_PER_UNLIKE_POST = 0.35
_LOOKALIKES_PER_TAGGED_POST = 0.45
_LOOKALIKES_PER_OVERLAP = 0.4
_MAX_LOOKALIKES_PER_OVERLAP = 3
_FEW_LOOKALIKES = 0.18
"""So small a share of the untagged posts is no sign that any are not tagged yet, if the two kinds overlap."""


class _Classifier(NamedTuple):
    """A quick method for one modality."""

    method: str
    views: tuple[str, ...]
    settings: Mapping[str, float]
    noisy_settings: Mapping[str, float] = {}
    """Further settings for learning from untagged posts too, of which some should have had tags."""


_CLASSIFIERS = (
    _Classifier("label-tree", (TFIDF,), {}, {"cost": 0.3}),
    _Classifier("picture-classifier", VISION_VIEWS, {"landmarks": 1000, "tags": 256}),
    _Classifier("sound-classifier", (SOUND,), {"landmarks": 1000, "tags": 256}),
    _Classifier("vector-classifier", (VECTOR,), {"landmarks": 1000, "tags": 256}),
)


class UntaggedEstimate(NamedTuple):
    no_tag_probabilities: Doubles
    """For each untagged post, the probability that no tag fits it."""
    tagged_share: float
    """Of all the posts that some tag fits, the share that are tagged."""


def estimate_untagged(
    tagged: Posts, untagged: Posts, untagged_total: float, spec: ViewSpec, runtime: Runtime
) -> UntaggedEstimate | None:
    """Estimate which untagged posts no tag fits.

    Args:
        tagged: All the tagged posts.
        untagged: A random sample of the untagged posts.
        untagged_total: How many untagged posts that sample stands for.
        spec: The views of the method being trained. Media count only if it reads them.
        runtime: The source of threads, random numbers and progress.

    Returns:
        `None` unless the data clearly shows that some of them have no fitting tag.
    """
    random = runtime.random()
    sample, tested = (
        posts.take(np.sort(random.permutation(len(posts))[:limit]))
        for posts, limit in ((tagged, _MAX_TRAINING_POSTS), (untagged, _MAX_TESTED_POSTS))
    )
    spec = ViewSpec((TFIDF, *({*VISION_VIEWS, SOUND} & {*spec.names})), None, spec.vision_encoder)
    dataset = _build_dataset(sample, tested, spec, runtime, truncate_both=False)
    # If nearly all posts have the same tag, only the untagged posts can teach what its absence looks like.
    one_tag = bool(dataset.tags.column_counts().max() > 0.9 * len(sample))
    if one_tag:
        dataset = _build_dataset(sample, tested, spec, runtime, truncate_both=True)

    ratios = list(_find_significant_ratios(dataset, one_tag, runtime))
    if not ratios:
        return None
    ratio, classifier = min(ratios)
    confounded = one_tag or _are_from_different_periods(sample.times(), tested.times())
    if ratio > (_MAX_RATIO_IF_CONFOUNDED if confounded else _MAX_RATIO):
        return None

    if len(tested) < len(untagged):
        dataset = _build_dataset(sample, untagged, spec, runtime, truncate_both=one_tag)
    usable, is_tagged = _has_views(dataset, classifier), np.arange(len(dataset)) < len(sample)
    in_training = np.append(is_tagged[is_tagged], random.permutation(len(untagged)) < _MAX_TRAINING_POSTS)
    scores = _score_out_of_fold(dataset, classifier, usable & in_training, runtime)
    scored = usable[~is_tagged]
    untagged_total *= scored.mean()
    not_yet = np.ones(len(untagged))
    not_yet[scored] = _predict_not_tagged_yet(scores[usable], is_tagged[usable], len(tagged) / untagged_total)
    n_not_yet = not_yet[scored].mean() * untagged_total
    return UntaggedEstimate(1 - not_yet, len(tagged) / (len(tagged) + n_not_yet))


def _find_significant_ratios(
    dataset: Dataset, one_tag: bool, runtime: Runtime
) -> Iterator[tuple[float, _Classifier]]:
    """Yield how often untagged posts reach the top scores, relative to tagged ones, where clearly less often.

    The classifier learns from tagged posts alone, unless `one_tag`. So it looks for signs of the tags, and is
    blind to whatever else sets the untagged posts apart, such as their source or style.
    """
    is_tagged = dataset.tags.lengths() > 0
    for classifier in _CLASSIFIERS:
        usable = _has_views(dataset, classifier)
        tagged, untagged = usable & is_tagged, usable & ~is_tagged
        if min(tagged.sum(), untagged.sum()) < MIN_POSTS:
            continue
        scores = _score_out_of_fold(dataset, classifier, usable if one_tag else tagged, runtime)
        for share in _TOP_SHARES:
            top = scores >= np.quantile(scores[tagged], 1 - share)
            # Fisher's exact test, one-sided.
            p_value = hypergeom.cdf(top[untagged].sum(), usable.sum(), top[usable].sum(), untagged.sum())
            if p_value < _SIGNIFICANCE:
                yield top[untagged].mean() / top[tagged].mean(), classifier


def _predict_not_tagged_yet(scores: Floats, is_tagged: Mask, tagged_per_untagged: float) -> Doubles:
    """Return, for each untagged post, the probability that it is merely not tagged yet."""
    # A wide top gives steady odds. A narrower one is taken only if it clearly holds fewer untagged posts.
    top_odds = 0.0
    for share in _TOP_SHARES:
        reaching = scores >= np.quantile(scores[is_tagged], 1 - share)
        n_tagged, n_untagged = (reaching & is_tagged).sum(), max((reaching & ~is_tagged).sum(), 0.5)
        if n_tagged / n_untagged * np.exp(-2 * np.sqrt(1 / n_tagged + 1 / n_untagged)) > top_odds:
            top, top_odds = reaching, n_tagged / n_untagged
    shares = IsotonicRegression().fit_transform(scores.astype(np.float64), is_tagged)
    probabilities = np.where(top, 1, np.minimum(shares / np.maximum(1 - shares, 1e-9) / top_odds, 1))
    similar, overlap = probabilities[~is_tagged].mean(), (probabilities[is_tagged] < 0.5).mean()
    lookalikes = _estimate_lookalike_share(similar, overlap, tagged_per_untagged)
    result: Doubles = probabilities[~is_tagged] * (1 - lookalikes)
    return result


def _estimate_lookalike_share(similar: float, overlap: float, tagged_per_untagged: float) -> float:
    """Estimate what share of the untagged posts that look like tagged ones were left untagged on purpose.

    Taggers disagree, so even fully tagged data has such lookalikes. They must stay in training, or scores and
    precision would be overstated.

    Args:
        similar: The share of the untagged posts that look like tagged ones.
        overlap: The share of the tagged posts that look like untagged ones. Lookalikes grow with it.
        tagged_per_untagged: The number of tagged posts divided by the number of untagged ones.
    """
    limit = _LOOKALIKES_PER_UNLIKE_POST * (1 - similar)
    if similar <= min(min(overlap, _LOOKALIKES_PER_TAGGED_POST) * tagged_per_untagged, limit):
        return 1
    # Where the tags cover few of the posts, the many posts on neighbouring topics supply more lookalikes.
    if similar <= min(_FEW_LOOKALIKES, _MAX_LOOKALIKES_PER_OVERLAP * overlap * tagged_per_untagged):
        return 1
    rate = _LOOKALIKES_PER_OVERLAP * overlap
    return min(rate / (1 + rate) * (tagged_per_untagged + similar), limit) / similar


def _score_out_of_fold(dataset: Dataset, classifier: _Classifier, train: Mask, runtime: Runtime) -> Floats:
    """Return each post's best score, from a classifier that was fitted on other posts among `train`."""
    method, quiet = find_method(classifier.method), runtime.quiet()
    noisy = not dataset.tags.lengths()[train].all()
    settings = method.Settings.parse({**classifier.settings, **(classifier.noisy_settings if noisy else {})})
    folds, scores = runtime.random(1).permutation(len(dataset)) % _N_FOLDS, np.zeros(len(dataset), np.float32)
    for fold in runtime.track(range(_N_FOLDS), "Comparing untagged posts with tagged ones", _N_FOLDS):
        fitted = method.fit(dataset.take(np.flatnonzero(train & (folds != fold))), settings, quiet)
        held_out = np.flatnonzero(folds == fold)
        scores[held_out] = fitted.rank(dataset.take(held_out).as_queries(), 1, quiet).scores[:, 0]
    return scores


def _has_views(dataset: Dataset, classifier: _Classifier) -> Mask:
    """Return which posts have something for the classifier to read."""
    found = np.zeros(len(dataset), np.bool_)
    for name in dataset.views.keys() & classifier.views:
        found |= dataset.views[name].lengths() > 0 if name == TFIDF else dataset.views[name].present
    return found


def _build_dataset(
    tagged: Posts, untagged: Posts, spec: ViewSpec, runtime: Runtime, *, truncate_both: bool
) -> Dataset:
    """Join the posts, tagged first, with the tagged ones' texts cut to the lengths of the untagged ones'.

    Otherwise a short text or a missing title would pass for a sign that no tag fits.
    """
    columns: dict[str, list[Any]] = {"tags": [*tagged.tag_lists(), *untagged.tag_lists()]}
    for field in (*MEDIA_FIELDS, VECTOR):
        if tagged.has(field):
            columns[field] = [*tagged.media(field), *untagged.media(field)]
    random = runtime.random(2)
    for field in TEXT_FIELDS:
        first, second = list(tagged.strings(field)), list(untagged.strings(field))
        columns[field] = _truncate_like(first, second, random)
        columns[field] += _truncate_like(second, first, random) if truncate_both else second
    return fit_views(Posts(len(tagged) + len(untagged), columns), [], spec, runtime)[1]


def _truncate_like(texts: list[str], others: list[str], random: np.random.Generator) -> list[str]:
    """Cut each text that is much longer than the other text of the same rank in length."""
    lengths, limits = np.array(list(map(len, texts))), np.zeros(len(texts), np.int64)
    ranks = ((np.arange(len(texts)) + 0.5) * len(others) / len(texts)).astype(np.int64)
    limits[np.lexsort((random.random(len(texts)), lengths))] = np.sort(list(map(len, others)))[ranks]
    return [
        text[:limit] if len(text) > 1.25 * limit else text
        for text, limit in zip(texts, limits.tolist(), strict=True)
    ]


def _are_from_different_periods(tagged_times: Array, untagged_times: Array) -> bool:
    """Return whether most untagged posts are newer, or older, than most tagged ones, since topics drift."""
    tagged, untagged = tagged_times[~np.isnan(tagged_times)], untagged_times[~np.isnan(untagged_times)]
    if not (len(tagged) and len(untagged)):
        return False
    early, late = np.quantile(tagged, [0.15, 0.85])
    return not early <= np.median(untagged) <= late
