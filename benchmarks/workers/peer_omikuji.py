"""Omikuji. It trains only from a file, so its time includes reading that."""

from pathlib import Path
from typing import Any

import omikuji  # type: ignore[import-not-found]

from benchmarks.workers.measuring import Figures, peak_memory, timed

# It predicts by a call for each row, which takes minutes for a large file.
_MOST_QUERIES = 2000


def one_tree(folder: str, threads: int) -> Figures:
    model, figures = _train("1 tree", folder, threads, n_trees=1)
    from scipy import sparse  # Not before, or it would count towards the peak.

    queries = sparse.load_npz(Path(folder, "queries.npz"))
    step = -(-queries.shape[0] // _MOST_QUERIES)
    rows = [list(zip(row.indices.tolist(), row.data.tolist(), strict=True)) for row in queries[::step]]
    model.init_prediction_thread_pool(threads)
    hits: list[Any]
    hits, predicting = timed(lambda: [model.predict(row, top_k=5) if row else [] for row in rows])
    return figures | {"predict": predicting, "step": step, "tags": [[tag for tag, _ in row] for row in hits]}


def bonsai(folder: str, threads: int) -> Figures:
    settings = {"n_trees": 3, "cluster_balanced": False, "cluster_k": 100, "max_depth": 3}
    return _train("Bonsai, 3 trees", folder, threads, **settings)[1]


def _train(shape: str, folder: str, threads: int, **settings: int) -> tuple[Any, Figures]:
    parameters = omikuji.Model.default_hyper_param()
    for name, value in settings.items():
        setattr(parameters, name, value)
    model, training = timed(omikuji.Model.train_on_data, str(Path(folder, "train.txt")), parameters, threads)
    name = f"Omikuji {omikuji.__version__}, {shape}"
    return model, {"name": name, "train": training, "peak": peak_memory()}
