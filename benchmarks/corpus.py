"""A data set: a folder of gzipped JSONL files."""

import gzip
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks import BenchmarkError

Post = dict[str, Any]


@dataclass(frozen=True)
class Corpus:
    folder: Path

    def optional(self, part: str) -> Path | None:
        path = self.folder / f"{part}.jsonl.gz"
        return path if path.is_file() else None

    def training(self) -> list[Path]:
        return [self.file("train"), *filter(None, [self.optional("dev")])]

    def file(self, part: str) -> Path:
        if path := self.optional(part):
            return path
        raise BenchmarkError(
            f"there is no {part}.jsonl.gz in {self.folder}; name a folder of data sets with --data and one "
            "of them with --set (--help gives the layout)"
        )


def read_posts(path: str | Path) -> list[Post]:
    with gzip.open(path, "rb") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def documents(posts: Iterable[Post]) -> list[str]:
    return [f"{post.get('title') or ''} {post.get('text') or ''}" for post in posts]


def vectorizer(characters: bool) -> Any:
    """The scikit-learn features that every peer gets."""
    import numpy as np
    from sklearn.feature_extraction.text import TfidfVectorizer

    terms = {"analyzer": "char", "ngram_range": (1, 2)} if characters else {}
    return TfidfVectorizer(min_df=2, sublinear_tf=True, dtype=np.float32, **terms)
