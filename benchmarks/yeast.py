"""Compare `fpml` with `one-vs-all` on three yeast sets with real false labels, and bibtex with planted ones.

The yeast sets are cross-validated. In bibtex every training row gains some false labels, and the test rows
stay as they are. No method, and no choice of settings, sees which labels are true.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import BenchmarkError
from benchmarks.report import say, table
from tagwright.arrays import Array
from tagwright.kernels.sparse import Csr

_YEAST_SETS = ("YeastBP", "YeastCC", "YeastMF")
_SETS = (*_YEAST_SETS, "bibtex")
_PLANTED = ((0, False), (1, False), (2, False), (3, False), (2, True))
"""How many false labels a row gains, and whether they are drawn by frequency and not evenly."""
_FOLDS = 5
_COSTS = (0.05, 0.1, 0.2, 0.3, 0.5, 1.0, 3.0)
_PUBLISHED = {
    "Schirn": {"YeastBP": 43.8, "YeastCC": 66.5},
    "NLR": {"YeastBP": 40.9, "YeastCC": 64.4},
    "PAKS": {"YeastBP": 39.9, "YeastCC": 62.0},
    "PML-NI": {"YeastBP": 25.5, "YeastCC": 45.5},
    "PARD": {"YeastBP": 30.8, "YeastCC": 33.3},
}
"""Second hand: see the data's SOURCE.md."""


class Candidates(NamedTuple):
    """All that a method, or a choice of its settings, gets to see."""

    features: Any
    labels: Array

    def take(self, rows: Array) -> "Candidates":
        return Candidates(self.features[rows], self.labels[rows])


class Learner(NamedTuple):
    method: str
    choices: list[dict[str, Any]]
    """Settings. Of several, each fold picks the best on a quarter of its own training rows' candidates."""

    def scores(self, training: Candidates, features: Any, threads: int) -> Array:
        from tagwright import TagClassifier

        def tried(settings: dict[str, Any]) -> float:
            kept = np.random.default_rng(0).permutation(len(training.labels)) % 4 > 0
            apart = training.take(~kept)
            scores = Learner(self.method, [settings]).scores(training.take(kept), apart.features, threads)
            return float(average_precisions(apart.labels, scores).mean())

        settings = max(self.choices, key=tried) if len(self.choices) > 1 else self.choices[0]
        fitted = TagClassifier(self.method, threads, settings=settings).fit(*training)
        return fitted.predict_scores(features, training.labels.shape[1]).toarray()


_FPML = Learner("fpml", [{}])
_TUNED = Learner("one-vs-all", [{"cost": cost} for cost in _COSTS])


def add_options(command: ArgumentParser) -> None:
    command.add_argument("--set", action="append", choices=_SETS, help="repeatable (default: all)")


def run(options: Namespace) -> Iterator[str]:
    names = options.set or _SETS
    if "bibtex" in names:
        yield "bibtex: average precision in %, by the number of false labels in each training row."
        yield _side_by_side("method", _measure_planted(options.data / "bibtex", options.threads))
    if yeast := [name for name in names if name in _YEAST_SETS]:
        yield from _run_yeast(yeast, options)


def _run_yeast(names: list[str], options: Namespace) -> Iterator[str]:
    precisions, aucs = {}, {}
    for name in names:
        given, truth = _read(options.data / "pml-yeast" / f"{name}.mat")
        precisions[name], aucs[name] = _measure(name, given, truth, options.threads)
        for method, figures in _PUBLISHED.items():
            precisions[name][f"{method}, published"] = str(figures.get(name, ""))
    yield "Average precision in %, on the rows with a true label: mean and standard deviation over the folds."
    yield _side_by_side("method", precisions)
    yield "AUC: how often a false candidate ranks below a true one, over the candidates of all rows together."
    yield _side_by_side("evidence", aucs)


def average_precisions(truth: Array, scores: Array) -> Array:
    """For each row with a true label. A label that ties with a true one counts as ranked above it."""
    from scipy.stats import rankdata

    truth, scores = truth[truth.any(1)], scores[truth.any(1)]
    among_true, among_all = (
        rankdata(-each, "max", axis=1) for each in (np.where(truth, scores, -np.inf), scores)
    )
    return (among_true / among_all).mean(1, where=truth)


def _describe_gain(ours: Array, theirs: Array) -> str:
    """Return the mean difference in points, with its 95% interval by a paired bootstrap over the rows."""
    gains = 100 * (ours - theirs)
    means = np.random.default_rng(0).choice(gains, (1000, len(gains))).mean(axis=1)
    low, high = np.percentile(means, [2.5, 97.5])
    return f"{gains.mean():+.1f} ({low:+.1f} to {high:+.1f})"


def _measure_planted(folder: Path, threads: int) -> dict[str, dict[str, str]]:
    train, test = (_read_benchmark_file(folder / f"{part}.txt.gz") for part in ("train", "test"))
    columns = {}
    for n_false, by_frequency in _PLANTED:
        heading = f"{n_false}, by frequency" if by_frequency else str(n_false)
        say(f"Planting {heading} in bibtex")
        # Adding Gumbel noise to the logarithms of weights draws labels in proportion to those weights.
        keys = np.random.default_rng(n_false).gumbel(size=train.labels.shape)
        keys = np.where(train.labels, -np.inf, keys + by_frequency * np.log(train.labels.sum(0)))
        given = train._replace(labels=train.labels | ((-keys).argsort().argsort() < n_false))
        chosen = _choose(given, {}, threads).model_dump(include={"rank", "lasso", "ridge"})
        changes = [{"lasso": 0, "ridge": 1}, {"ridge": 0}, {"feature_weight": 0}, {"rank": 120}, {"rank": 50}]
        learners = {"`fpml`": _FPML, "`one-vs-all`, tuned": _TUNED}
        learners |= {f"`fpml {_format(change)}`": Learner("fpml", [chosen | change]) for change in changes}
        rows = {
            label: average_precisions(test.labels, learner.scores(given, test.features, threads))
            for label, learner in learners.items()
        }
        columns[heading] = {label: f"{100 * each.mean():.1f}" for label, each in rows.items()} | {
            "`fpml` less tuned `one-vs-all`": _describe_gain(rows["`fpml`"], rows["`one-vs-all`, tuned"]),
            "`fpml` chose": _format(chosen),
        }
    return columns


def _format(settings: dict[str, Any]) -> str:
    return " ".join(f"{name}={value}" for name, value in settings.items())


def _read_benchmark_file(path: Path) -> Candidates:
    from sklearn.preprocessing import normalize

    from tagwright.io.read import read_posts

    if not path.exists():
        raise BenchmarkError(f"there is no {path}; name the folder that holds {path.parent.name} with --data")
    posts = read_posts(path)
    tags = [[int(tag) for tag in row] for row in posts.tag_lists()]
    labels = Csr.from_sets(tags, 1 + max(max(row, default=0) for row in tags))
    return Candidates(normalize(posts.features.to_scipy()), labels.to_scipy().toarray() > 0)


def _read(path: Path) -> tuple[Candidates, Array]:
    from scipy import io, sparse
    from sklearn.preprocessing import normalize

    if not path.exists():
        raise BenchmarkError(f"there is no {path}; name the folder that holds pml-yeast with --data")
    matrices = io.loadmat(path)
    features = normalize(sparse.csr_array(matrices["data"], dtype=np.float32))
    return Candidates(features, matrices["partial_labels"].T > 0), matrices["target"].T > 0


def _measure(name: str, given: Candidates, truth: Array, threads: int) -> tuple[dict[str, str], ...]:
    from sklearn.metrics import roc_auc_score

    def auc(of_candidates: Array) -> str:
        return f"{roc_auc_score(truth[given.labels], of_candidates):.3f}"

    learners = {
        "`fpml`": _FPML,
        "`fpml`, low rank": Learner("fpml", [{"rank": min(50, truth.shape[1] // 2)}]),
        "`one-vs-all`": Learner("one-vs-all", [{}]),
        "`one-vs-all`, tuned": _TUNED,
    }
    lots = np.random.default_rng(0).permutation(len(truth)) % _FOLDS
    folds, precisions, aucs, rows = [lots == fold for fold in range(_FOLDS)], {}, {}, {}
    for label, learner in learners.items():
        say(f"Cross-validating {label} on {name}")
        scores = np.zeros(truth.shape, np.float32)
        for own in folds:
            scores[own] = learner.scores(given.take(~own), given.features[own], threads)
        rows[label] = average_precisions(truth, scores)
        by_fold = [100 * average_precisions(truth[own], scores[own]).mean() for own in folds]
        precisions[label] = f"{np.mean(by_fold):.1f} ± {np.std(by_fold, ddof=1):.1f}"
        if learner.method == "fpml":
            aucs[f"{label}: its confidence"] = auc(_confidence(given, learner.choices[0], threads))
        aucs[f"{label}: scores out of fold"] = auc(scores[given.labels])
    precisions["`fpml` less tuned `one-vs-all`"] = _describe_gain(rows["`fpml`"], rows["`one-vs-all`, tuned"])
    aucs["how common the label is"] = auc(given.labels.sum(0)[given.labels.nonzero()[1]])
    return precisions, aucs


def _choose(given: Candidates, settings: dict[str, Any], threads: int) -> Any:
    """Return fPML's settings, with those that it chooses filled in."""
    from tagwright.core.dataset import Dataset
    from tagwright.core.posts import Posts
    from tagwright.core.runtime import Runtime
    from tagwright.core.vocabulary import Vocabulary
    from tagwright.methods.published.embeddings.fpml import Fpml, FpmlSettings

    (features, labels), (height, width) = map(Csr.from_scipy, given), given.labels.shape
    dataset = Dataset(
        Posts(height), Vocabulary.numbered(width), labels, Csr.empty(height, width), {"tfidf": features}
    )
    return Fpml.choose(dataset, FpmlSettings.parse(settings), Runtime(threads))


def _confidence(given: Candidates, settings: dict[str, Any], threads: int) -> Array:
    """Return fPML's confidence in each candidate, from one fit to all rows."""
    from tagwright.core.runtime import Runtime, limit_blas_threads
    from tagwright.methods.algebra import CentredMatrix
    from tagwright.methods.published.embeddings.fpml import Factors

    features, labels = (CentredMatrix.from_csr(Csr.from_scipy(matrix)) for matrix in given)
    with limit_blas_threads():
        factors = Factors.fit(features, labels, _choose(given, settings, threads), Runtime(threads))
    return (factors.post_factors @ factors.tag_factors.T)[given.labels.nonzero()]


def _side_by_side(heading: str, columns: dict[str, dict[str, str]]) -> str:
    rows = next(iter(columns.values()))
    return table([{heading: row, **{name: each[row] for name, each in columns.items()}} for row in rows])
