"""Complete a tag: find the commonest tags with a word that starts with what the author has typed."""

import heapq
import re
import threading
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby, islice
from unicodedata import normalize

import numpy as np

from tagwright.core.folding import Folding, fold_variants
from tagwright.core.vocabulary import Vocabulary
from tagwright.feedback.snapshot import PendingTagCounter, Snapshot
from tagwright.feedback.vocabulary import EditedVocabulary
from tagwright.storage.model import Model
from tagwright.storage.model_log import ModelLog

_ACCENT = re.compile("[\u0300-\u036f]")
_GAP = re.compile(r"(?:[^\S\n]|[_\-\0])+")
# A word may also start at any character where the script has no spaces: Thai, kana and Han.
_WORD_START = re.compile(r"\b(?=\w)|^|(?=[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff])", re.MULTILINE)


class Completer:
    """Indexes the model's names once, on first use, and apart from them the few tags that the log touches."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._lock = threading.Lock()
        self._model_index = lru_cache(4)(self._index_model)
        self._log_index = lru_cache(4)(self._index_log)
        self._counter = PendingTagCounter()

    def complete(
        self, snapshot: Snapshot, log: ModelLog, prefix: str, k: int, language: str | None
    ) -> dict[int, float]:
        """Return the `k` commonest matching tag ids, each with its share of the posts and feedback rows."""
        vocabulary = snapshot.vocabulary
        with self._lock:
            pending_counts, in_log = self._counter.count(snapshot, log)
            from_model = (
                tag_id
                for tag_id in self._model_index(language).search(prefix)
                if tag_id not in in_log and not vocabulary.deprecated[tag_id]
            )
            from_log = self._log_index(vocabulary, in_log, language).search(prefix)
        matches = (*islice(from_model, k), *from_log)
        counts = {tag_id: int(snapshot.tag_counts[tag_id]) + pending_counts[tag_id] for tag_id in matches}
        # A tag that only an edit has named is not in use.
        in_use = (tag_id for tag_id, count in counts.items() if count or tag_id < len(self._model.vocabulary))
        best = heapq.nsmallest(k, in_use, key=lambda tag_id: (-counts[tag_id], tag_id))
        n_posts = self._model.n_posts + self._counter.n_rows
        return {tag_id: counts[tag_id] / max(n_posts, counts[tag_id], 1) for tag_id in best}

    def _index_model(self, language: str | None) -> "_PrefixIndex":
        vocabulary = self._model.vocabulary
        names, n_listed = vocabulary.names, vocabulary.n_listed
        ids_and_names = (
            (tag_id, name)
            for tag_id in np.argsort(-self._model.tag_counts, kind="stable").tolist()
            for name in (_list_names(vocabulary, tag_id, language) if tag_id < n_listed else [names[tag_id]])
        )
        return _PrefixIndex(ids_and_names, vocabulary.folding)

    def _index_log(
        self, vocabulary: Vocabulary, tag_ids: frozenset[int], language: str | None
    ) -> "_PrefixIndex":
        """Index each tag also by the name that it had, and by those of the tags that were merged into it."""
        trained = self._model.vocabulary
        merged = vocabulary.index.merged if isinstance(vocabulary, EditedVocabulary) else {}
        ids_and_names = (
            (merged.get(tag_id, tag_id), name)
            for tag_id in tag_ids
            if not vocabulary.deprecated[merged.get(tag_id, tag_id)]
            for name in (
                *_list_names(vocabulary, tag_id, language),
                trained.name(tag_id) if tag_id < len(trained) else "",
            )
        )
        return _PrefixIndex(ids_and_names, vocabulary.folding)


class _PrefixIndex:
    """All the names in one string of bytes, a line each, which `bytes.find` searches from the top."""

    def __init__(self, ids_and_names: Iterable[tuple[int, str]], folding: Folding) -> None:
        self._folding = folding
        tag_ids, lines = [], []
        for tag_id, name in ids_and_names:
            tag_ids.append(tag_id)
            lines.append(name.replace("\n", " "))
        self._tag_ids = np.array(tag_ids, np.int32)
        self._text = _normalise("\n".join(lines), folding) if lines else b""
        self._line_ends = np.flatnonzero(np.frombuffer(self._text + b"\n", np.uint8) == ord("\n"))

    def search(self, prefix: str) -> Iterator[int]:
        """Yield the tags with a word that starts with the prefix, in the order in which they were given."""
        wanted = _normalise(prefix.lstrip().replace("\n", " "), self._folding)
        return (tag_id for tag_id, _ in groupby(self._search_lines(wanted)))

    def _search_lines(self, wanted: bytes) -> Iterator[int]:
        at = 0
        while (at := self._text.find(wanted, at)) >= 0:
            line = self._line_ends.searchsorted(at)
            yield self._tag_ids.item(line)
            at = self._line_ends.item(line)


def _list_names(vocabulary: Vocabulary, tag_id: int, language: str | None) -> set[str]:
    return {vocabulary.name(tag_id), vocabulary.label(tag_id, language), *vocabulary.aliases(tag_id)}


def _normalise(text: str, folding: Folding) -> bytes:
    """Drop case and accents, make every gap one space, and put a zero byte where each word starts."""
    plain = _GAP.sub(" ", _ACCENT.sub("", normalize("NFKD", fold_variants(text.casefold(), folding))))
    return _WORD_START.sub("\0", plain).encode("utf-8", "surrogatepass")
