"""The `name-match` method: the tags whose names, aliases or descriptions occur in a post.

Phrases are matched by character 4-grams, so a partial or inflected mention counts in part. Training posts, if
there are any, teach how often a mention of each tag was right.
"""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Array, Floats, Ids, Mask, Offsets, Stored, to_offsets
from tagwright.core.dataset import Dataset
from tagwright.core.folding import Folding
from tagwright.core.posts import Posts
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.core.vocabulary import Vocabulary
from tagwright.features.text import split_texts
from tagwright.kernels.name_match import (
    NAME_FEATURES,
    Phrases,
    extract_ngrams,
    list_distinct_ngrams,
    match_names,
)
from tagwright.kernels.retrieval import Postings, build_inverted_index, search_index
from tagwright.kernels.sparse import Csr, Indices
from tagwright.kernels.tfidf import TermTable, index_terms
from tagwright.kernels.top_k import Pairs, TopK
from tagwright.methods.base import TAG_NAMES, Card, Proposer, Role
from tagwright.methods.proposals import BATCH_SIZE, Features, Proposal
from tagwright.methods.settings import Settings

MAX_POST_CHARACTERS = 20_000
MAX_PHRASE_CHARACTERS = 400
FEW_NAMES = 6
"""So few candidates are simply the rarest names that occur. None is compared closely."""
_MENTIONS = "mentions"
_SCORE = NAME_FEATURES.index("score")
_POSTS_FOR_IDF = 5000
_POSTS_FOR_PRECISION, _LONG_POSTS_FOR_PRECISION = 60_000, 40_000
_LONG_CHARACTERS = 500
"""Texts that are longer on average take more time, and have more mentions each."""
_PHRASES_PER_GRAM = 64
_SHORTLIST = 96
_LENGTH_POWER = 0.15
"""In a search, most of a long name counts for more than all of a short one."""
_QUALIFIER = re.compile(r"\s+[(<\[].*")
"""The end of a name such as `Python (language)`, which no post spells out."""
_MENTION_SHARE = 0.75
"""A post mentions a tag if it has this share of the name in one place."""
_PRIOR_PRECISION = 0.2
_PRIOR_MENTIONS = 2


class PostGrams(NamedTuple):
    """The 4-grams of some posts, in reading order."""

    bounds: Offsets
    """(2 * posts + 1,): where each title and each text starts in `grams`."""
    grams: Indices

    @classmethod
    def extract(cls, posts: Posts, table: TermTable, folding: Folding) -> Self:
        texts = chain.from_iterable(zip(posts.strings("title"), posts.strings("text"), strict=True))
        grams = extract_ngrams(split_texts((text[:MAX_POST_CHARACTERS] for text in texts), folding))
        return cls(grams.indptr, table.find(grams.hashes))


@dataclass(frozen=True)
class NameIndex:
    """An inverted index of the 4-grams of every tag's phrases: its names, aliases and description."""

    table: Annotated[TermTable, Stored("table")]
    phrases: Annotated[Phrases, Stored("phrases")]
    tag_of_phrase: Annotated[Ids, Stored("tag_of_phrase")]
    """(phrases + 1,): the last is -1, for no phrase."""
    postings: Annotated[Postings, Stored("postings")]
    """(grams, phrases)"""
    rarity: Annotated[Floats, Stored("rarity")]
    """(tags,): the summed inverse document frequencies of the grams in each tag's name."""

    @classmethod
    def build(cls, vocabulary: Vocabulary, posts: Posts) -> Self:
        """Index the vocabulary. The posts tell which grams are common."""
        by_tag = [_list_phrases(tag, vocabulary) for tag in range(len(vocabulary))]
        texts = (text[:MAX_PHRASE_CHARACTERS] for text in chain.from_iterable(by_tag))
        grams = extract_ngrams(split_texts(texts, vocabulary.folding))
        table, gram_ids = index_terms(grams.hashes)
        ngrams = Csr(grams.indptr, gram_ids, np.ones(len(gram_ids), np.float32), len(table.hashes))
        starts = to_offsets([len(own) for own in by_tag])
        is_description = np.array([flag for own in by_tag for flag in own.values()], np.bool_)
        return cls.weigh(table, Phrases(ngrams, starts, is_description), posts, vocabulary.folding)

    @classmethod
    def weigh(cls, table: TermTable, listed: Phrases, posts: Posts, folding: Folding) -> Self:
        """Index phrases whose grams are known, with new weights from these posts."""
        phrases, starts, is_description = listed
        idf = _compute_idf(table, phrases.indices, posts, folding)
        phrases = phrases._replace(values=idf[phrases.indices])
        phrase_of_gram = phrases.entry_rows()
        totals = np.bincount(phrase_of_gram, phrases.values, phrases.height).astype(np.float32)
        phrases = phrases._replace(values=phrases.values / totals[phrase_of_gram])
        length_bonus = (totals / totals.max(initial=1)) ** _LENGTH_POWER
        boosted = phrases._replace(values=phrases.values * length_bonus[phrase_of_gram])
        return cls(
            index_terms(table.hashes)[0],  # The first table had room for every occurrence.
            Phrases(phrases, starts, is_description),
            tag_of_phrase=np.append(np.arange(len(starts) - 1).repeat(np.diff(starts)), -1).astype(np.int32),
            postings=Postings.pack(build_inverted_index(boosted)),
            rarity=totals[starts[:-1]],
        )

    def search(self, grams: PostGrams, n_phrases: int) -> TopK:
        """Return the tags of each post's `n_phrases` best-matching phrases. A tag may come more than once."""
        queries = list_distinct_ngrams(*grams, self.phrases.ngrams.width)
        found = search_index(self.postings, queries, _PHRASES_PER_GRAM, n_phrases)
        return TopK(self.tag_of_phrase.take(found.ids), found.scores)

    def match(self, grams: PostGrams, pairs: Pairs, facts: Floats) -> Floats:
        """Return the (`NAME_FEATURES`, pairs) table: how much of each tag's best phrase its post holds."""
        return match_names(self.phrases, facts, *grams, pairs)


@dataclass(frozen=True)
class MentionCounts:
    """For each tag, how many training posts mentioned it, and how many of those were tagged with it."""

    mentioned: Annotated[Floats, Stored("named")]
    tagged: Annotated[Floats, Stored("right")]

    @classmethod
    def count(cls, mentions: Ids, is_tagged: Mask, n_tags: int) -> Self:
        counts = (np.bincount(tags, minlength=n_tags) for tags in (mentions, mentions[is_tagged]))
        return cls(*(count.astype(np.float32) for count in counts))

    def precision(self) -> Floats:
        """Return the smoothed probability that a mention of each tag is right."""
        prior = _PRIOR_PRECISION * _PRIOR_MENTIONS
        return (self.tagged + prior) / (self.mentioned + _PRIOR_MENTIONS)


class _Mentions(NamedTuple):
    """The view that `auto`'s folds share: the result of `_find_mentions`, and the phrases that it sought."""

    matrix: Csr
    table: TermTable
    phrases: Phrases

    def take(self, rows: Offsets) -> Self:
        return self._replace(matrix=self.matrix.take(rows))

    def slice(self, rows: range) -> Self:
        return self._replace(matrix=self.matrix.slice(rows))


class NameMatchSettings(Settings):
    shortlist: int = Field(
        _SHORTLIST, ge=1, le=10_000, description="At least this many names are compared closely with a post."
    )


@dataclass(frozen=True)
class NameMatch(Proposer):
    """Matches of the tags' phrases, each weighted by how often a mention of that tag was right."""

    name = "name-match"
    summary = "Finds the tags' names, aliases and descriptions in the post. A vocabulary alone is enough."
    card = Card(
        "Choose it where there is a vocabulary but few tagged posts, or none. Names are matched by "
        "character 4-grams, and tagged posts teach it which matches mislead.",
    )
    Settings = NameMatchSettings
    role = Role(n_candidates=40, weight=0.7, settings={"shortlist": 32})
    needs = (TAG_NAMES,)
    needs_posts = False

    settings: NameMatchSettings
    index: Annotated[NameIndex, Stored("names")]
    anywhere: Annotated[MentionCounts, Stored("anywhere")]
    in_title: Annotated[MentionCounts, Stored("in_title")]
    recall: Annotated[Floats, Stored("recall")]
    """(tags,): the share of each tag's posts that mentioned it."""

    @classmethod
    def prepare(cls, dataset: Dataset, runtime: Runtime) -> Dataset:
        index = NameIndex.build(dataset.vocabulary, dataset.posts)
        mentions = _Mentions(_find_mentions(index, dataset, runtime), index.table, index.phrases)
        return replace(dataset, views={**dataset.views, _MENTIONS: mentions})

    @classmethod
    def fit(cls, dataset: Dataset, settings: NameMatchSettings, runtime: Runtime) -> Self:
        prepared = dataset if _MENTIONS in dataset.views else cls.prepare(dataset, runtime)
        (mentions, table, phrases), n_tags = prepared.views[_MENTIONS], len(dataset.vocabulary)
        index = NameIndex.weigh(table, phrases, dataset.posts, dataset.vocabulary.folding)
        n_uses = dataset.tags.take(np.flatnonzero(mentions.lengths())).column_counts()
        mentions = mentions.where(mentions.indices < n_tags)
        tags, is_in_title = mentions.indices.view(np.int32), mentions.values > 0
        is_tagged = Pairs(mentions.indptr, mentions.entry_rows(), tags).found_in(dataset.tags)
        anywhere = MentionCounts.count(tags, is_tagged, n_tags)
        in_title = MentionCounts.count(tags[is_in_title], is_tagged[is_in_title], n_tags)
        recall = ((anywhere.tagged + 0.5) / (n_uses + 1)).astype(np.float32)
        return cls(settings, index, anywhere, in_title, recall)

    def rank(self, queries: Dataset, k: int, runtime: Runtime) -> Ranking:
        return super().rank(queries, max(k, FEW_NAMES + 1), runtime).cut(k)

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        grams = PostGrams.extract(queries.posts, self.index.table, queries.vocabulary.folding)

        def features(pairs: Pairs) -> Features:
            return {NAME_FEATURES: self.index.match(grams, pairs, self._facts)}

        if k <= FEW_NAMES:
            return Proposal(Ranking.from_top_k(self.index.search(grams, FEW_NAMES)), features)
        shortlist = Pairs.distinct(self.index.search(grams, max(k, self.settings.shortlist)).ids)
        scores = self.index.match(grams, shortlist, self._facts)[_SCORE].copy()
        ranking = Ranking.from_top_k(shortlist.top_k(scores, k))
        return Proposal(
            ranking, lambda pairs: features(pairs) | {"best": ranking.scores[:, 0].take(pairs.rows)}
        )

    @cached_property
    def _facts(self) -> Floats:
        """(tags, 5): what `match_names` needs to know of each tag."""
        trusts = self.anywhere.precision(), self.in_title.precision()
        return np.column_stack([*trusts, self.anywhere.mentioned, self.recall, self.index.rarity])


def _find_mentions(index: NameIndex, dataset: Dataset, runtime: Runtime) -> Csr:
    """Return the (posts, tags + 1) mentions in a sample of the posts: 1 if in the title, and otherwise 0.

    The last column marks the posts of the sample.
    """
    n_tags = len(dataset.vocabulary)
    no_facts = np.empty((n_tags, 0), np.float32)

    def find(rows: Offsets) -> tuple[Array, Array, Array]:
        grams = PostGrams.extract(dataset.posts.take(rows), index.table, dataset.vocabulary.folding)
        pairs = Pairs.distinct(index.search(grams, _SHORTLIST).ids)
        match = dict(zip(NAME_FEATURES, index.match(grams, pairs, no_facts), strict=True))
        found = match["aligned"] >= _MENTION_SHARE
        return rows[pairs.rows[found]], pairs.columns[found], match["title aligned"][found] >= _MENTION_SHARE

    drawn = runtime.random().permutation(len(dataset))
    texts = dataset.posts.take(drawn[:BATCH_SIZE]).strings("text")
    are_long = sum(map(len, texts)) > _LONG_CHARACTERS * len(texts)
    sample = np.sort(drawn[: _LONG_POSTS_FOR_PRECISION if are_long else _POSTS_FOR_PRECISION])
    parts = runtime.map(find, np.array_split(sample, len(sample) // BATCH_SIZE + 1), "Matching names")
    parts.append((sample, np.full(len(sample), n_tags), np.zeros(len(sample), np.bool_)))
    rows, tags, is_in_title = map(np.concatenate, zip(*parts, strict=True))
    order, indptr = rows.argsort(kind="stable"), to_offsets(np.bincount(rows, minlength=len(dataset)))
    return Csr(indptr, tags[order].astype(np.uint32), is_in_title[order].astype(np.float32), n_tags + 1)


def list_names(tag: int, vocabulary: Vocabulary) -> list[str]:
    """Return the tag's name, aliases and labels, each with and without any qualifier."""
    names = [vocabulary.name(tag), *vocabulary.aliases(tag), *vocabulary.labels(tag).values()]
    return list(dict.fromkeys(form for name in names for form in (name, _QUALIFIER.sub("", name))))


def _list_phrases(tag: int, vocabulary: Vocabulary) -> dict[str, bool]:
    """Return the tag's phrases, its name first, each mapped to whether it is the description."""
    phrases = dict.fromkeys(list_names(tag, vocabulary), False)
    if description := vocabulary.description(tag):
        phrases.setdefault(description, True)
    return phrases


def _compute_idf(table: TermTable, phrase_grams: Indices, posts: Posts, folding: Folding) -> Floats:
    """Return each gram's inverse document frequency, over the phrases and a sample of the posts."""
    sample = range(0, len(posts), len(posts) // _POSTS_FOR_IDF + 1)
    counts = np.bincount(phrase_grams, minlength=len(table.hashes))
    for start in range(0, len(sample), BATCH_SIZE):
        grams = PostGrams.extract(posts.take(sample[start : start + BATCH_SIZE]), table, folding)
        counts += list_distinct_ngrams(*grams, len(counts)).column_counts()
    idf: Floats = np.log(2 * counts.max(initial=1) / counts).astype(np.float32)
    return idf
