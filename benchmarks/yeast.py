"""Cross-validate `fpml` and `one-vs-all` on three yeast sets that have real false labels."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import BenchmarkError
from benchmarks.report import say, table
from tagwright.arrays import Array

_SETS = ("YeastBP", "YeastCC", "YeastMF")
_FOLDS = 5
_COSTS = (0.1, 0.3, 1.0, 3.0)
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
            return average_precision(apart.labels, scores)

        settings = max(self.choices, key=tried) if len(self.choices) > 1 else self.choices[0]
        fitted = TagClassifier(self.method, threads, settings=settings).fit(*training)
        return fitted.predict_scores(features, training.labels.shape[1]).toarray()


def add_options(command: ArgumentParser) -> None:
    command.add_argument("--set", action="append", choices=_SETS, help="repeatable (default: all three)")


def run(options: Namespace) -> Iterator[str]:
    precisions, aucs = {}, {}
    for name in options.set or _SETS:
        given, truth = _read(options.data / "pml-yeast" / f"{name}.mat")
        precisions[name], aucs[name] = _measure(name, given, truth, options.threads)
        for method, figures in _PUBLISHED.items():
            precisions[name][f"{method}, published"] = str(figures.get(name, ""))
    yield "Average precision in %, on the rows with a true label: mean and standard deviation over the folds."
    yield _side_by_side("method", precisions)
    yield "AUC: how often a false candidate ranks below a true one, over the candidates of all rows together."
    yield _side_by_side("evidence", aucs)


def average_precision(truth: Array, scores: Array) -> float:
    """Over the rows with a true label. A label that ties with a true one counts as ranked above it."""
    from sklearn.metrics import label_ranking_average_precision_score

    # scikit-learn would give a row without labels full marks.
    labelled = truth.any(1)
    return label_ranking_average_precision_score(truth[labelled], scores[labelled])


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
        "`fpml`": Learner("fpml", [{}]),
        "`fpml`, low rank": Learner("fpml", [{"rank": min(50, truth.shape[1] // 2)}]),
        "`one-vs-all`": Learner("one-vs-all", [{}]),
        "`one-vs-all`, tuned": Learner("one-vs-all", [{"cost": cost} for cost in _COSTS]),
    }
    lots = np.random.default_rng(0).permutation(len(truth)) % _FOLDS
    folds, precisions, aucs = [lots == fold for fold in range(_FOLDS)], {}, {}
    for label, learner in learners.items():
        say(f"Cross-validating {label} on {name}")
        scores = np.zeros(truth.shape, np.float32)
        for own in folds:
            scores[own] = learner.scores(given.take(~own), given.features[own], threads)
        by_fold = [100 * average_precision(truth[own], scores[own]) for own in folds]
        precisions[label] = f"{np.mean(by_fold):.1f} ± {np.std(by_fold, ddof=1):.1f}"
        if learner.method == "fpml":
            aucs[f"{label}: its confidence"] = auc(_confidence(given, learner.choices[0], threads))
        aucs[f"{label}: scores out of fold"] = auc(scores[given.labels])
    aucs["how common the label is"] = auc(given.labels.sum(0)[given.labels.nonzero()[1]])
    return precisions, aucs


def _confidence(given: Candidates, settings: dict[str, Any], threads: int) -> Array:
    """Return fPML's confidence in each candidate, from one fit to all rows."""
    from tagwright.core.runtime import Runtime, limit_blas_threads
    from tagwright.kernels.sparse import Csr
    from tagwright.methods.algebra import CentredMatrix
    from tagwright.methods.published.embeddings.fpml import Factors, FpmlSettings

    features, labels = (CentredMatrix.from_csr(Csr.from_scipy(matrix)) for matrix in given)
    with limit_blas_threads():
        factors = Factors.fit(features, labels, FpmlSettings.parse(settings), Runtime(threads))
    return (factors.post_factors @ factors.tag_factors.T)[given.labels.nonzero()]


def _side_by_side(heading: str, columns: dict[str, dict[str, str]]) -> str:
    rows = next(iter(columns.values()))
    return table([{heading: row, **{name: each[row] for name, each in columns.items()}} for row in rows])
