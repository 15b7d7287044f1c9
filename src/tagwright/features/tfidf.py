"""TF-IDF of titles and texts, in two blocks of columns: all of a post's words, then its title's again."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from tagwright.arrays import Floats, Hashes, Offsets, Stored
from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.features.census import Census, Tally
from tagwright.features.tokeniser import split_texts, text_chunks
from tagwright.kernels.sparse import Csr, Indices
from tagwright.kernels.text import TITLE_BIT, Terms, extract_terms
from tagwright.kernels.tfidf import TermTable, index_terms, tfidf_rows

_LEAST_IDF = 0.1
"""Of a term that every post has. Above zero, so that a corpus of one post still has features."""


@dataclass(frozen=True)
class Recipe:
    """The constants of the features. A model keeps its own, so new defaults leave old models as they were."""

    title_share: Annotated[float, Stored("title_share")] = 0.3
    """The title block's share of a row's squared length."""
    prefix_letters: Annotated[int, Stored("prefix_letters")] = 5
    """A longer word also counts as its first so many letters: a stemmer for any language."""
    suffix_letters: Annotated[int, Stored("suffix_letters")] = 6
    """A longer word also counts as its last so many letters: the head of a compound."""
    lead_words: Annotated[int, Stored("lead_words")] = 20
    """A post with no title has the first so many words of its text in the title block."""
    small_corpus: Annotated[int, Stored("small_corpus")] = 2000
    """With fewer posts than this, the terms that occur in one post only are kept."""

    def terms(self, texts: list[str]) -> Terms:
        """From titles and texts in turn."""
        return extract_terms(split_texts(texts), self.prefix_letters, self.suffix_letters, self.lead_words)


@dataclass(frozen=True)
class Tfidf:
    recipe: Annotated[Recipe, Stored("recipe")]
    table: Annotated[TermTable, Stored("table")]
    """A term's number is its column. In each block the commonest come first, to share cache lines."""
    idf: Annotated[Floats, Stored("idf")]
    title_start: Annotated[int, Stored("title_start")]

    @classmethod
    def fit(cls, posts: Posts, recipe: Recipe, runtime: Runtime) -> tuple[Self, Csr]:
        """The fitted features, and the posts' own matrix."""
        census = Census()
        with runtime.progress("Counting words", len(posts)) as advance:
            for tally in runtime.stream(lambda texts: Tally.of(recipe.terms(texts)), text_chunks(posts)):
                census.add(tally)
                advance(len(tally.indptr) - 1)
        hashes, post_counts = _choose_terms(census, 1 if len(posts) < recipe.small_corpus else 2)
        idf = (_LEAST_IDF + np.log((1 + len(posts)) / (1 + post_counts))).astype(np.float32)
        fitted = cls(recipe, index_terms(hashes)[0], idf, int(np.count_nonzero(hashes < TITLE_BIT)))
        parts = runtime.stream(fitted._weigh_tally, census.tallies())
        parts = runtime.track(parts, "Weighing words", len(census))
        return fitted, Csr.stack_stream(parts, len(posts), int(post_counts.sum()), len(idf))

    def compute(self, posts: Posts, runtime: Runtime) -> Csr:
        return Csr.stack(runtime.map(self._weigh_texts, list(text_chunks(posts))))

    def _weigh_texts(self, texts: list[str]) -> Csr:
        terms = self.recipe.terms(texts)
        return self._weigh(terms.indptr, self.table.find(terms.hashes))

    def _weigh_tally(self, tally: Tally) -> Csr:
        return self._weigh(tally.indptr, self.table.find(tally.hashes).take(tally.numbers))

    def _weigh(self, indptr: Offsets, columns: Indices) -> Csr:
        return tfidf_rows(indptr, columns, self.idf, self.title_start, float(self.recipe.title_share))


def _choose_terms(census: Census, fewest_posts: int) -> tuple[Hashes, Offsets]:
    """The terms that are common enough, in the order of their columns, and how many posts have each."""
    terms, counts = census.totals()
    kept = counts >= fewest_posts
    hashes, post_counts = terms[kept], counts[kept].astype(np.int64)
    order = np.lexsort((hashes, -post_counts, hashes >= TITLE_BIT))
    return hashes[order], post_counts[order]
