"""The `token-vectors` method: the cosine of a post and a tag, each a sum of vectors learnt for its tokens."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Floats, Ids, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.kernels.linalg import l2_normalise
from tagwright.kernels.listwise import sigmoid
from tagwright.kernels.quantised import QuantisedVectors
from tagwright.kernels.sparse import Csr, normalise_rows
from tagwright.kernels.token_vectors import AFFINITY_FEATURES, compare_tag_vectors
from tagwright.kernels.top_k import Pairs
from tagwright.methods.base import CONTENT, Card, ExhaustiveMethod, Role, ScoreTables, is_small
from tagwright.methods.proposals import Features, Proposal
from tagwright.methods.settings import Between, Settings
from tagwright.methods.sources.softmax import suits_softmax
from tagwright.methods.sources.vector_index import limit_blas_for
from tagwright.methods.token_vectors import TokenSettings, TokenVectors, log_prior

_COSINE_SCALE = 20
_EVEN_LOGIT = 12
"""The logit that gets a score of one half."""
_POSTS_PER_TERM_USE = 20_000
"""A term gets a vector if it is in one of this many posts."""
_MIN_TERM_WEIGHT = 0.05
_MAX_POSTS = 150_000
_MAX_PASSES_WITHOUT_DROPOUT = 2
_CENTROID_WEIGHT = 0.7
"""A tag's vector is moved towards its posts', since a rare tag has had too few steps to get there."""


class TokenVectorSettings(Settings):
    width: Annotated[int, Between(32, 256, log=True)] = Field(
        96, ge=1, le=1024, description="The length of each vector."
    )
    passes: Annotated[int, Between(2, 12, log=True)] = Field(
        3, ge=1, le=200, description="How many times training visits each post."
    )


def _suits_auto(dataset: Dataset) -> bool:
    return dataset.posts.has_text() and not is_small(dataset) and not suits_softmax(dataset)


@dataclass(frozen=True)
class TokenVectorMatch(ExhaustiveMethod):
    """Posts and tags as vectors in one space. `auto` also uses it to compare its candidates."""

    name = "token-vectors"
    summary = "Learns a vector for each word and part of a word, which posts and the tags' names share."
    card = Card(
        "Choose it for many rare tags whose names say what they mean, even in another language than the "
        "posts. It learns from at most 150,000 posts, on one thread, and scores every tag. `auto` uses it "
        "on over 10,000 posts where `softmax` does not suit, and only to score other sources' candidates.",
    )
    Settings = TokenVectorSettings
    role = Role(n_candidates=0, weight=0.0, settings={"passes": 2}, suits=_suits_auto, single_threaded=True)
    views = ("tfidf",)
    needs = (CONTENT,)

    settings: TokenVectorSettings
    token_of_term: Annotated[Ids, Stored("terms")]
    """(features,): each TF-IDF column's number among the tokens, or -1 if it is too rare to have a vector."""
    tokens: Annotated[TokenVectors, Stored("tokens")]
    tags: Annotated[QuantisedVectors, Stored("tags")]
    priors: Annotated[Floats, Stored("priors")]
    """(tags,): what each tag's count adds to its logit."""

    @classmethod
    def fit(cls, dataset: Dataset, settings: TokenVectorSettings, runtime: Runtime) -> Self:
        priors = log_prior(dataset.tags.column_counts())
        tagged = runtime.random().permutation(np.flatnonzero(dataset.tags.lengths()))
        if len(tagged) > _MAX_POSTS:
            dataset, tagged = dataset.take(np.sort(tagged[:_MAX_POSTS])), np.arange(_MAX_POSTS)
        is_common = dataset.views["tfidf"].column_counts() > len(dataset) / _POSTS_PER_TERM_USE
        token_of_term = np.where(is_common, is_common.cumsum() - 1, -1).astype(np.int32)
        training = TokenSettings(
            settings.width,
            settings.passes,
            _COSINE_SCALE,
            batch_size=256,
            n_characters=160,
            negatives_per_post=1,
            rate=0.9,
            dropout=0 if settings.passes <= _MAX_PASSES_WITHOUT_DROPOUT else 0.15,
        )
        terms = _keep_tokens(dataset.views["tfidf"], token_of_term, int(is_common.sum()))
        dataset = replace(dataset, views={"tfidf": terms})
        tokens, trainer = TokenVectors.fit(dataset, tagged, None, training, runtime)
        tags = l2_normalise(trainer.tag_vectors() + _CENTROID_WEIGHT * trainer.tag_centroids())
        return cls(settings, token_of_term, tokens, QuantisedVectors.from_floats(tags), priors)

    def score_tables(self, queries: Dataset) -> ScoreTables:
        with limit_blas_for(posts := self._encode(queries)):
            return {"score": _to_scores(_COSINE_SCALE * self.tags.dot_all(posts) + self.priors)}

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        ranking = super().propose(queries, k, runtime).ranking if k else Ranking.empty(len(queries), 0)
        # The functions outlive a fold's sources, so they must not hold on to the tokens' vectors.
        posts, tags, priors = self._encode(queries), self.tags, self.priors

        def features(pairs: Pairs) -> Features:
            cosines = tags.dot_pairs(posts, pairs)
            logits = _COSINE_SCALE * cosines + priors.take(pairs.columns)
            return {"score": _to_scores(logits), "logit": logits, "cosine": cosines}

        def affinity(given: Ids, weights: Floats, pairs: Pairs) -> Features:
            table = np.zeros((len(AFFINITY_FEATURES), len(pairs.columns)), np.float32)
            compare_tag_vectors(
                posts, tags, _COSINE_SCALE, priors, given.copy(), weights.copy(), pairs, table
            )
            return {AFFINITY_FEATURES: table}

        return Proposal(ranking, features, affinity)

    def _encode(self, queries: Dataset) -> QuantisedVectors:
        n_subwords = len(self.tokens.subwords.idf) if self.tokens.subwords else 0
        n_tokens = len(self.tokens.vectors.scales) - n_subwords
        terms = _keep_tokens(queries.views["tfidf"], self.token_of_term, n_tokens)
        return QuantisedVectors.from_floats(self.tokens.sums(terms, queries.posts), normalise=True)


def _keep_tokens(terms: Csr, token_of_term: Ids, n_tokens: int) -> Csr:
    """Return only those terms that have a vector and weigh enough to repay adding it."""
    tokens = Csr(terms.indptr, token_of_term.take(terms.indices).view(np.uint32), terms.values, terms.width)
    # As an unsigned number, -1 is beyond the columns that are kept.
    tokens.indices[np.abs(terms.values) < _MIN_TERM_WEIGHT] = n_tokens
    return normalise_rows(tokens, n_tokens)


def _to_scores(logits: Floats) -> Floats:
    return sigmoid(logits - _EVEN_LOGIT)
