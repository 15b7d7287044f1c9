"""Tells the untagged posts that no tag fits from those that are merely not tagged yet.

This is positive-unlabelled learning (Elkan and Noto, 2008). Posts that are not tagged yet score as tagged
ones do, so the share of the untagged posts that reach the top scores estimates how many they are.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import hypergeom
from sklearn.isotonic import IsotonicRegression

from tagwright.arrays import Array, Doubles, Floats, Mask
from tagwright.core.dataset import Dataset
from tagwright.core.posts import MEDIA_FIELDS, TEXT_FIELDS, Posts
from tagwright.core.runtime import Runtime
from tagwright.features.base import ViewSpec
from tagwright.features.media.base import SOUND, VISION_VIEWS
from tagwright.features.text import TFIDF
from tagwright.features.views import fit_views
from tagwright.methods.registry import find_method

FEWEST_POSTS = 5
"""Of each kind, tagged and untagged. With fewer, nothing can be told."""

_FOLDS = 5
_MOST_LEARNT = 10_000
"""Of each kind, which bounds the cost."""
_MOST_TESTED = 2000
"""Untagged posts, in the test that comes first. Most data needs no more than that test."""
_TOP_SHARES = (0.75, 0.5, 0.25)
"""The top scores are those that such a share of the tagged posts reach."""
_SIGNIFICANCE = 0.002
_MOST_RATIO = 0.8
"""Untagged posts must reach the top scores at most this often, relative to tagged ones."""
_MOST_RATIO_IF_CONFOUNDED = 0.35
"""The same, where a difference may have another cause: with one tag, or with posts from different periods."""
_LOOKALIKES_PER_UNLIKE = 0.35
_LOOKALIKES_PER_TAGGED = 0.45
"""The most lookalikes for each untagged post that is unlike the tagged ones, and for each tagged post."""
_LOOKALIKES_BY_OVERLAP = 0.4
_FEW_LOOKALIKES = 0.18
"""So small a share of the untagged posts is no sign that any are not tagged yet, if the two kinds overlap."""
_MOST_BY_OVERLAP = 3


class _Modality(NamedTuple):
    method: str
    """A quick classifier for it."""
    views: tuple[str, ...]
    settings: Mapping[str, float]
    against_noise: Mapping[str, float] = {}
    """Further settings for learning from untagged posts too, of which some should have had tags."""


_MODALITIES = (
    _Modality("label-tree", (TFIDF,), {}, {"cost": 0.3}),
    _Modality("picture-classifier", VISION_VIEWS, {"landmarks": 1000, "tags": 256}),
    _Modality("sound-classifier", (SOUND,), {"landmarks": 1000, "tags": 256}),
)


class Finding(NamedTuple):
    chances: Doubles
    """For each untagged post, the probability that no tag fits it."""
    tagged_share: float
    """Of all the posts that some tag fits, the share that are tagged."""


def find_no_tag_fits(
    tagged: Posts, untagged: Posts, untagged_total: float, plan: ViewSpec, runtime: Runtime
) -> Finding | None:
    """Estimate which untagged posts no tag fits.

    Args:
        tagged: All the tagged posts.
        untagged: A random sample of the untagged posts.
        untagged_total: How many untagged posts that sample stands for.
        plan: The views of the method being trained. Media count only if it reads them.

    Returns:
        `None` unless the data clearly shows that some of them have no fitting tag.
    """
    random = runtime.random()
    sample, tested = (
        posts.take(np.sort(random.permutation(len(posts))[:most]))
        for posts, most in ((tagged, _MOST_LEARNT), (untagged, _MOST_TESTED))
    )
    plan = ViewSpec((TFIDF, *({*VISION_VIEWS, SOUND} & {*plan.names})), None, plan.vision_encoder)
    # If nearly all posts have one tag, only the untagged posts can teach what its absence looks like.
    dataset = _dataset(sample, tested, plan, False, runtime)
    one_tag = bool(dataset.tags.column_counts().max() > 0.9 * len(sample))
    if one_tag:
        dataset = _dataset(sample, tested, plan, True, runtime)
    confounded = one_tag or _from_different_periods(sample.times(), tested.times())
    ratios = list(_clear_ratios(dataset, one_tag, runtime))
    if not ratios:
        return None
    ratio, modality = min(ratios)
    if ratio > (_MOST_RATIO_IF_CONFOUNDED if confounded else _MOST_RATIO):
        return None

    if len(tested) < len(untagged):
        dataset = _dataset(sample, untagged, plan, one_tag, runtime)
    usable = _having(dataset, modality)
    learnt = np.append(np.ones(len(sample), np.bool_), random.permutation(len(untagged)) < _MOST_LEARNT)
    scores = _best_scores(dataset, modality, usable & learnt, runtime)
    is_tagged = np.arange(len(dataset)) < len(sample)
    hidden = np.ones(len(untagged))
    own = usable[len(sample) :]
    untagged_total *= own.mean()
    hidden[own] = _hidden_chances(scores[usable], is_tagged[usable], len(tagged) / untagged_total)
    return Finding(1 - hidden, len(tagged) / (len(tagged) + hidden[own].mean() * untagged_total))


def _clear_ratios(dataset: Dataset, one_tag: bool, runtime: Runtime) -> Iterator[tuple[float, _Modality]]:
    """Yield how often untagged posts reach the top scores, relative to tagged ones, where clearly less often.

    The classifier learns from tagged posts alone, unless `one_tag`. So it looks for signs of the tags, and is
    blind to whatever else sets the untagged posts apart, such as their source or style.
    """
    is_tagged = dataset.tags.lengths() > 0
    for modality in _MODALITIES:
        usable = _having(dataset, modality)
        tagged, untagged = usable & is_tagged, usable & ~is_tagged
        if min(tagged.sum(), untagged.sum()) < FEWEST_POSTS:
            continue
        scores = _best_scores(dataset, modality, usable if one_tag else tagged, runtime)
        for share in _TOP_SHARES:
            top = scores >= np.quantile(scores[tagged], 1 - share)
            # Fisher's exact test, on one side.
            chance = hypergeom.cdf(top[untagged].sum(), usable.sum(), top[usable].sum(), untagged.sum())
            if chance < _SIGNIFICANCE:
                yield top[untagged].mean() / top[tagged].mean(), modality


def _hidden_chances(scores: Floats, is_tagged: Mask, tagged_per_untagged: float) -> Doubles:
    """Return, for each untagged post, the probability that it is merely not tagged yet."""
    # A wide top gives steady odds. A narrower one is taken only if it clearly holds fewer untagged posts.
    top_odds = 0.0
    for share in _TOP_SHARES:
        reaching = scores >= np.quantile(scores[is_tagged], 1 - share)
        tagged, untagged = (reaching & is_tagged).sum(), max((reaching & ~is_tagged).sum(), 0.5)
        if tagged / untagged * np.exp(-2 * np.sqrt(1 / tagged + 1 / untagged)) > top_odds:
            top, top_odds = reaching, tagged / untagged
    shares = IsotonicRegression().fit_transform(scores.astype(np.float64), is_tagged)
    chances = np.where(top, 1, np.minimum(shares / np.maximum(1 - shares, 1e-9) / top_odds, 1))
    hidden, overlap = chances[~is_tagged].mean(), (chances[is_tagged] < 0.5).mean()
    scaled: Doubles = chances[~is_tagged] * (1 - _lookalike_share(hidden, overlap, tagged_per_untagged))
    return scaled


def _lookalike_share(hidden: float, overlap: float, tagged_per_untagged: float) -> float:
    """Estimate what share of the untagged posts that look like tagged ones were left untagged on purpose.

    Taggers disagree, so even fully tagged data has such lookalikes. They must stay in training, or scores and
    precision would be overstated. The constants come from real data cut to its commonest tags.

    Args:
        hidden: The share of the untagged posts that look like tagged ones.
        overlap: The share of the tagged posts that look like untagged ones. Lookalikes grow with it.
    """
    most = _LOOKALIKES_PER_UNLIKE * (1 - hidden)
    if hidden <= min(min(overlap, _LOOKALIKES_PER_TAGGED) * tagged_per_untagged, most):
        return 1
    # Where the tags cover few of the posts, the many posts on neighbouring topics supply more lookalikes.
    if hidden <= min(_FEW_LOOKALIKES, _MOST_BY_OVERLAP * overlap * tagged_per_untagged):
        return 1
    rate = _LOOKALIKES_BY_OVERLAP * overlap
    return min(rate / (1 + rate) * (tagged_per_untagged + hidden), most) / hidden


def _best_scores(dataset: Dataset, modality: _Modality, learnt: Mask, runtime: Runtime) -> Floats:
    """Return each post's best score, from a classifier that was fitted on other posts among the `learnt`."""
    method, quiet = find_method(modality.method), runtime.quiet()
    noisy = not dataset.tags.lengths()[learnt].all()
    settings = method.Settings.parse({**modality.settings, **(modality.against_noise if noisy else {})})
    folds, scores = runtime.random(1).permutation(len(dataset)) % _FOLDS, np.zeros(len(dataset), np.float32)
    for fold in runtime.track(range(_FOLDS), "Comparing untagged posts with tagged ones", _FOLDS):
        fitted = method.fit(dataset.take(np.flatnonzero(learnt & (folds != fold))), settings, quiet)
        held = np.flatnonzero(folds == fold)
        scores[held] = fitted.rank(dataset.take(held).as_queries(), 1, quiet).scores[:, 0]
    return scores


def _having(dataset: Dataset, modality: _Modality) -> Mask:
    having = np.zeros(len(dataset), np.bool_)
    for name in dataset.views.keys() & modality.views:
        having |= dataset.views[name].lengths() > 0 if name == TFIDF else dataset.views[name].present
    return having


def _dataset(tagged: Posts, untagged: Posts, plan: ViewSpec, cut_both: bool, runtime: Runtime) -> Dataset:
    """Join the posts, tagged first, with the tagged ones' texts cut to the lengths of the untagged ones'.

    Otherwise a short text or a missing title would pass for a sign that no tag fits.
    """
    columns: dict[str, list[Any]] = {"tags": [*tagged.tag_lists(), *untagged.tag_lists()]}
    for field in MEDIA_FIELDS:
        if tagged.has(field):
            columns[field] = [*tagged.media(field), *untagged.media(field)]
    random = runtime.random(2)
    for field in TEXT_FIELDS:
        ours, theirs = list(tagged.strings(field)), list(untagged.strings(field))
        columns[field] = [*_cut(ours, theirs, random), *(_cut(theirs, ours, random) if cut_both else theirs)]
    return fit_views(Posts(len(tagged) + len(untagged), columns), [], plan, runtime)[1]


def _cut(texts: list[str], others: list[str], random: np.random.Generator) -> list[str]:
    """Cut each text that is much longer than the other text of the same rank in length."""
    lengths, limits = np.array(list(map(len, texts))), np.zeros(len(texts), np.int64)
    ranks = ((np.arange(len(texts)) + 0.5) * len(others) / len(texts)).astype(np.int64)
    limits[np.lexsort((random.random(len(texts)), lengths))] = np.sort(list(map(len, others)))[ranks]
    return [
        text[:limit] if len(text) > 1.25 * limit else text
        for text, limit in zip(texts, limits.tolist(), strict=True)
    ]


def _from_different_periods(tagged: Array, untagged: Array) -> bool:
    """Whether most untagged posts are newer, or older, than most tagged ones. Topics drift with time."""
    tagged, untagged = tagged[~np.isnan(tagged)], untagged[~np.isnan(untagged)]
    if not (len(tagged) and len(untagged)):
        return False
    early, late = np.quantile(tagged, [0.15, 0.85])
    return not early <= np.median(untagged) <= late
