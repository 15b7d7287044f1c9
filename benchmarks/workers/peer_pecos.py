"""PECOS's XR-Linear, with its defaults."""

import tempfile
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path
from typing import Any

from pecos.xmc import Indexer, LabelEmbeddingFactory  # type: ignore[import-not-found]
from pecos.xmc.xlinear.model import XLinearModel  # type: ignore[import-not-found]
from scipy import sparse

from benchmarks.workers.measuring import Figures, peak_memory, timed


def linear(folder: str, threads: int) -> Figures:
    x, y = sparse.load_npz(Path(folder, "X.npz")), sparse.load_npz(Path(folder, "Y.npz"))
    model, training = timed(_train, x, y, threads)
    peak = peak_memory()
    with tempfile.TemporaryDirectory() as saved:
        model.save(saved)
        model = XLinearModel.load(saved, is_predict_only=True)  # Its fastest way to predict.
    queries = sparse.load_npz(Path(folder, "queries.npz"))
    scores, predicting = timed(model.predict, queries, only_topk=5, threads=threads)
    return {
        "name": f"PECOS {version('libpecos')}",
        "train": training,
        "peak": peak,
        "predict": predicting,
        "step": 1,
        "tags": [
            scores.indices[start:end][(-scores.data[start:end]).argsort(kind="stable")].tolist()
            for start, end in pairwise(scores.indptr)
        ],
    }


def _train(x: Any, y: Any, threads: int) -> Any:
    tree = Indexer.gen(LabelEmbeddingFactory.create(y, x, method="pifa", threads=threads), threads=threads)
    return XLinearModel.train(x, y, C=tree, threads=threads)
