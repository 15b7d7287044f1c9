"""The `word-match` method: the tags whose names share words with a post, in any form and order.

It also measures how often the collection's posts mention each name, and how often a mention is right.
"""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Annotated, NamedTuple, Self

import numpy as np

from tagwright.arrays import Floats, Ids, Offsets, Stored, to_offsets
from tagwright.core.dataset import Dataset
from tagwright.core.folding import Folding
from tagwright.core.posts import Posts
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.core.vocabulary import Vocabulary
from tagwright.features.text import split_texts
from tagwright.kernels.retrieval import build_inverted_index, search_index
from tagwright.kernels.sparse import Csr
from tagwright.kernels.text import hash_prefixes
from tagwright.kernels.tfidf import index_terms
from tagwright.kernels.top_k import Pairs, TopK
from tagwright.kernels.word_match import CLOSE_FORM, STEM_LETTERS, WORD_FEATURES, Lexicon, measure_words
from tagwright.methods.base import TAG_NAMES, Card, Proposer, Role, is_small
from tagwright.methods.proposals import BATCH_SIZE, Features, Proposal, rank_features
from tagwright.methods.settings import Settings
from tagwright.methods.sources.name_match import MAX_PHRASE_CHARACTERS, MAX_POST_CHARACTERS, list_names

_MAX_TAGGED_POSTS = 10_000
_POSTS_FOR_RATES = 2000
"""Untagged posts make up the number to this."""
_NAMES_PER_WORD = 256
_SHORTLIST = 96
_PRIOR_PRECISION, _PRIOR_MENTIONS = 0.2, 2
_PRIOR_POSTS = 10
_HYPHENATED = re.compile(r"\b(\w+)-(\w+)")


class PostWords(NamedTuple):
    """The words of some posts, each with the words of tags' names that resemble it."""

    bounds: Offsets
    """(2 * posts + 1,): where each title and each text starts in `similar`."""
    similar: TopK


@dataclass(frozen=True)
class WordIndex:
    """An inverted index of the words of every tag's names and aliases."""

    lexicon: Annotated[Lexicon, Stored("lexicon")]
    names: Annotated[Csr, Stored("names")]
    """(names, words), in written order. A word that few names have weighs more."""
    first_names: Annotated[Offsets, Stored("first_names")]
    """(tags + 1,): where each tag's rows start in `names`."""
    postings: Annotated[Csr, Stored("postings")]
    """(words, names)"""

    @classmethod
    def build(cls, vocabulary: Vocabulary) -> Self:
        by_tag = [list_names(tag, vocabulary) for tag in range(len(vocabulary))]
        texts = (name[:MAX_PHRASE_CHARACTERS] for name in chain.from_iterable(by_tag))
        words = split_texts(texts, vocabulary.folding)
        word_ids = index_terms(words.hashes)[1]
        _, firsts, counts = np.unique(word_ids, return_index=True, return_counts=True)
        starts, lengths = words.starts[firsts], (words.ends - words.starts)[firsts]
        indptr = to_offsets(lengths)
        codes = words.codes[np.arange(indptr[-1]) + (starts - indptr[:-1]).repeat(lengths)]
        stems, stem_ids = index_terms(hash_prefixes(codes, indptr[:-1], indptr[1:], STEM_LETTERS))
        words_by_stem = Csr.from_pairs(stem_ids, np.arange(len(firsts)), len(stems.hashes), len(firsts))

        weights = np.log1p((len(words.indptr) - 1) / counts)[word_ids]
        rows = np.arange(len(words.indptr) - 1).repeat(np.diff(words.indptr))
        shares = (weights / np.bincount(rows, weights)[rows]).astype(np.float32)
        names = Csr(words.indptr, word_ids, shares, len(firsts))
        first_names = to_offsets([len(own) for own in by_tag])
        return cls(
            Lexicon(codes, indptr, stems, words_by_stem), names, first_names, build_inverted_index(names)
        )

    def without(self, tag_ids: Ids) -> Self:
        """Return an index in which these tags match nothing, and the words that only they had are blank."""
        is_erased = np.isin(self._tag_of_name[self.names.entry_rows()], tag_ids)
        names = self.names._replace(values=self.names.values * ~is_erased)
        is_used = np.bincount(names.indices, names.values, names.width) > 0
        codes = self.lexicon.codes * is_used.repeat(np.diff(self.lexicon.indptr))
        return replace(self, lexicon=self.lexicon._replace(codes=codes), names=names)

    def read(self, posts: Posts, folding: Folding = Folding.VARIANTS) -> PostWords:
        texts = chain.from_iterable(zip(posts.strings("title"), posts.strings("text"), strict=True))
        words = split_texts((_add_joined_forms(text[:MAX_POST_CHARACTERS]) for text in texts), folding)
        return PostWords(words.indptr, self.lexicon.find_similar(words))

    def search(self, words: PostWords, n_names: int) -> Pairs:
        """Pair each post with the tags of the `n_names` names that it has the most of."""
        at, places = np.nonzero(words.similar.scores >= CLOSE_FORM)
        rows = words.bounds[2::2].searchsorted(at, "right")
        queries = Csr.from_pairs(
            rows, words.similar.ids[at, places], len(words.bounds) // 2, self.names.width
        )
        queries.values[:] = 1
        found = search_index(self.postings, queries, _NAMES_PER_WORD, n_names)
        return Pairs.distinct(self._tag_of_name[found.ids])

    def match(self, words: PostWords, pairs: Pairs) -> Features:
        """Measure how well each pair's post holds its tag's words. "match" sums that up, from 0 to 1."""
        values = measure_words(self.names, self.first_names, self._word_facts, *words, pairs)
        found: Features = dict(zip(WORD_FEATURES, values, strict=True))
        anywhere = found["share"] ** 2 * (1 - 0.5 / np.maximum(found["count"], 1))
        return found | {"match": (anywhere + found["title share"] ** 2) / 2}

    def match_all(self, posts: Posts, runtime: Runtime) -> Csr:
        """Return the (posts, tags) matches of each post's best-matching tags."""

        def match_batch(rows: range) -> Csr:
            words = self.read(posts.take(rows))
            pairs = self.search(words, _SHORTLIST)
            matches = self.match(words, pairs)["match"]
            return Csr(pairs.indptr, pairs.columns.view(np.uint32), matches, len(self.first_names) - 1)

        return Csr.stack(runtime.map(match_batch, runtime.chunks(len(posts), BATCH_SIZE)))

    @cached_property
    def _tag_of_name(self) -> Ids:
        """(names + 1,): the last is -1, for no name."""
        n_names = np.diff(self.first_names)
        return np.append(np.arange(len(n_names)).repeat(n_names), -1).astype(np.int32)

    @cached_property
    def _word_facts(self) -> Floats:
        return np.array([np.diff(self.lexicon.indptr), self.postings.lengths()], np.float32)


@dataclass(frozen=True)
class WordMatch(Proposer):
    """Matches of the words in the tags' names, each weighted by how often a match of that tag was right."""

    name = "word-match"
    summary = "Finds the words of the tags' names in the post, in any form. A vocabulary alone is enough."
    card = Card(
        "Choose it over `name-match` where a post seldom spells a name out: `stored safely` counts towards "
        "`food-safety` and `storage`. Two words match as far as they begin alike, so no language needs a "
        "stemmer. `auto` uses it on up to 10,000 tagged posts.",
    )
    role = Role(n_candidates=25, weight=0.4, suits=is_small)
    needs = (TAG_NAMES,)
    needs_posts = False

    settings: Settings
    index: Annotated[WordIndex, Stored("index")]
    usual: Annotated[Floats, Stored("usual")]
    """(tags,): each tag's mean match, over the tagged and the untagged posts."""
    matched: Annotated[Floats, Stored("matched")]
    """(tags,): the sum of each tag's matches over the tagged posts."""
    right: Annotated[Floats, Stored("right")]
    """(tags,): the part of that sum from the posts that have the tag."""
    precision: Annotated[float, Stored("precision")]
    """How often a match was right, over all tags."""
    recall: Annotated[float, Stored("recall")]
    """The mean match of a post's own tags, or -1 if no post is tagged."""

    @classmethod
    def fit(cls, dataset: Dataset, settings: Settings, runtime: Runtime) -> Self:
        index, n_tags = WordIndex.build(dataset.vocabulary), len(dataset.vocabulary)
        rows = np.sort(runtime.random().permutation(len(dataset))[:_MAX_TAGGED_POSTS])
        matches, tags = index.match_all(dataset.posts.take(rows), runtime), dataset.tags.take(rows)
        is_right = Pairs(matches.indptr, matches.entry_rows(), matches.indices.view(np.int32)).found_in(tags)
        untagged = dataset.background.sample(max(_POSTS_FOR_RATES - len(rows), 0), runtime.random())
        matched, right, matched_untagged = (
            np.bincount(part.indices, part.values, n_tags).astype(np.float32)
            for part in (matches, matches.where(is_right), index.match_all(untagged, runtime))
        )
        n_read = len(rows) + len(untagged)
        usual = (matched + matched_untagged) / np.float32(n_read + _PRIOR_POSTS)
        precision = (right.sum() + _PRIOR_PRECISION * _PRIOR_MENTIONS) / (matched.sum() + _PRIOR_MENTIONS)
        recall = right.sum() / len(tags.indices) if len(tags.indices) else -1
        return cls(settings, index, usual, matched, right, float(precision), float(recall))

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        words = self.index.read(queries.posts, queries.vocabulary.folding)
        shortlist = self.index.search(words, max(k, _SHORTLIST))
        scores = self.index.match(words, shortlist)["match"] * self._estimate_precision(shortlist.columns)
        ranking = Ranking.from_top_k(shortlist.top_k(scores, k))

        def features(pairs: Pairs) -> Features:
            found, tags = self.index.match(words, pairs), pairs.columns
            precision, ones = self._estimate_precision(tags), np.ones(len(tags), np.float32)
            return {
                **rank_features(ranking, pairs),
                **found,
                "score": found["match"] * precision,
                "trust": precision,
                "matched": self.matched[tags],
                "right": self.right[tags],
                "usual": self.usual[tags],
                "precision": self.precision * ones,
                "recall": self.recall * ones,
                "total": ranking.scores.sum(1)[pairs.rows],
            }

        return Proposal(ranking, features)

    def erase_tags(self, tag_ids: Ids) -> Self:
        return replace(self, index=self.index.without(tag_ids))

    def _estimate_precision(self, tags: Ids) -> Floats:
        """Return the probability that a match of each tag is right, smoothed towards that of all tags."""
        return (self.right[tags] + self.precision * _PRIOR_MENTIONS) / (self.matched[tags] + _PRIOR_MENTIONS)


def _add_joined_forms(text: str) -> str:
    """Append each hyphenated word without its hyphen, so that "e-mail" finds the tag `email`."""
    return " ".join([text, *map("".join, _HYPHENATED.findall(text))]) if "-" in text else text
