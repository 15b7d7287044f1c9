"""scikit-learn's TfidfVectorizer."""

from importlib.metadata import version

from benchmarks.corpus import documents, read_posts, vectorizer
from benchmarks.workers.measuring import Figures, peak_memory, timed


def text_features(train: str, test: str, characters: bool, threads: int) -> Figures:
    tfidf = vectorizer(characters)
    matrix, fitting = timed(tfidf.fit_transform, documents(read_posts(train)))
    peak = peak_memory()
    _, applying = timed(tfidf.transform, documents(read_posts(test)))
    return {
        "name": f"scikit-learn {version('scikit-learn')}",
        "threads": threads,
        "fit": fitting,
        "peak": peak,
        "apply": applying,
        "columns": matrix.shape[1],
        "density": matrix.nnz / matrix.shape[0],
    }
