"""From tagged posts to a tagger."""

from collections.abc import Mapping
from typing import Any, Unpack

from tagwright.data.dataset import Dataset
from tagwright.data.readers import ReadOptions, read_posts, read_vocabulary
from tagwright.data.vocabulary import Vocabulary
from tagwright.features.views import Views
from tagwright.jobs.runtime import Progress, Runtime
from tagwright.methods.protocol import Method
from tagwright.methods.registry import DEFAULT_METHOD, find_method
from tagwright.storage.model import Model
from tagwright.tagger.options import Reading, runtime_of
from tagwright.tagger.tagged import tagged_only
from tagwright.tagger.tagger import Tagger


def train(
    posts: Any,
    method: str = DEFAULT_METHOD,
    *,
    vocabulary: Any = None,
    settings: Mapping[str, Any] | None = None,
    threads: int | None = None,
    seed: int = 0,
    progress: Progress | None = None,
    **reading: Unpack[Reading],
) -> Tagger:
    """Learn to suggest tags.

    `posts` and `vocabulary` are each a path, several paths, dicts, or a pandas or Polars frame.
    `settings` are the method's own, which `tagwright methods` lists. `threads` defaults to all cores.
    """
    runtime = runtime_of(threads, seed, progress)
    method_type = find_method(method)
    parsed = method_type.Settings.parse(settings or {})
    views, dataset = _prepare(posts, vocabulary, ReadOptions(**reading), method_type, runtime)
    fitted = method_type.fit(dataset, parsed, runtime)
    counts = dataset.tags.column_counts()
    return Tagger(Model(dataset.vocabulary, views, fitted, counts, len(dataset), runtime.seed), runtime)


def _prepare(
    source: Any, listed: Any, options: ReadOptions, method: type[Method], runtime: Runtime
) -> tuple[Views, Dataset]:
    with runtime.progress("Reading", None):
        entries = () if listed is None else read_vocabulary(listed, options)
        posts = tagged_only(read_posts(source, options), "training")
        vocabulary = Vocabulary.build(posts.tag_lists(), entries)
    views, matrices = Views.fit(posts, method.views, runtime)
    return views, Dataset.encode(posts, vocabulary, matrices)
