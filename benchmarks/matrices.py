"""The TF-IDF matrices that all libraries share, made once and kept."""

import hashlib
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks import corpus as corpus_module
from benchmarks.corpus import Corpus, Post, documents, read_posts, vectorizer
from benchmarks.report import say
from tagwright.core.metrics import JudgedRanking
from tagwright.core.ranking import Ranking
from tagwright.kernels.sparse import Csr


def prepare(corpus: Corpus, split: str, characters: bool, cache: Path) -> Path:
    """A folder with X.npz, Y.npz and train.txt for training, and queries.npz and truth.npz for `split`."""
    files = [corpus.file("train"), corpus.file(split)]
    digest = hashlib.sha256(f"{characters} {version('scikit-learn')}".encode())
    for path in (*files, Path(__file__), Path(corpus_module.__file__)):
        digest.update(path.read_bytes())
    folder = cache / f"{corpus.folder.name}-{split}-{digest.hexdigest()[:12]}"
    if not folder.is_dir():
        say(f"Making the matrices of {corpus.folder.name}")
        cache.mkdir(parents=True, exist_ok=True)
        # Renamed when whole, so that an interrupted run leaves nothing that looks finished.
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            train, queries = ([post for post in read_posts(path) if post.get("tags")] for path in files)
            _write(train, queries, characters, Path(scratch))
            Path(scratch).rename(folder)
    return folder


def describe(folder: Path) -> str:
    x, y = sparse.load_npz(folder / "X.npz"), sparse.load_npz(folder / "Y.npz")
    return f"{x.shape[0]:,} x {x.shape[1]:,}, {x.nnz / x.shape[0]:.0f} non-zeros a row, {y.shape[1]:,} tags"


def score(folder: Path, tags: list[list[int]], step: int = 1) -> dict[str, float]:
    """The metrics at 1 and 5 of the tags ranked for every `step`th query."""
    truth = Csr.from_scipy(sparse.load_npz(folder / "truth.npz")[::step])
    ranking = Ranking.empty(truth.height, 5)
    for row, ranked in zip(ranking.tags, tags, strict=True):
        row[: len(ranked)] = ranked
    return JudgedRanking.from_ranking(ranking, truth, np.ones(truth.width)).summary([1, 5])


def _write(train: list[Post], queries: list[Post], characters: bool, folder: Path) -> None:
    tfidf = vectorizer(characters)
    columns: dict[str, int] = {}
    matrices = {
        "X": tfidf.fit_transform(documents(train)),
        "Y": _tag_matrix(train, columns),
        "queries": tfidf.transform(documents(queries)),
        "truth": _tag_matrix(queries, columns),  # Wider than Y: a tag that training lacks is a miss.
    }
    for name, matrix in matrices.items():
        matrix.sort_indices()
        sparse.save_npz(folder / f"{name}.npz", sparse.csr_matrix(matrix), compressed=False)
    _write_for_omikuji(matrices["X"], matrices["Y"], folder / "train.txt")


def _tag_matrix(posts: list[Post], columns: dict[str, int]) -> Any:
    """New tags are added to `columns`."""
    rows = [[columns.setdefault(tag, len(columns)) for tag in post["tags"]] for post in posts]
    return Csr.from_sets(rows, len(columns)).to_scipy()


def _write_for_omikuji(x: Any, y: Any, path: Path) -> None:
    """In the XC repository's format, without the rows that have no features, on which Omikuji fails."""
    features, tags = Csr.from_scipy(x), Csr.from_scipy(y)
    rows = np.flatnonzero(features.lengths()).tolist()
    with path.open("w") as file:
        print(len(rows), features.width, tags.width, file=file)
        for row in rows:
            values = features.values[features.indptr[row] : features.indptr[row + 1]]
            pairs = map("{}:{:.9g}".format, features.row(row).tolist(), values.tolist())
            print(",".join(map(str, tags.row(row).tolist())), " ".join(pairs), file=file)
