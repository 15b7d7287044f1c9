"""Retrieves and scores candidates from sparse tables: by inverted index, vote, co-occurrence or rule."""

from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from tagwright.arrays import Array, Floats, Ids, Offsets, Stored, fast_full
from tagwright.kernels.jit import inline, kernel
from tagwright.kernels.lanes import prefetch_rows
from tagwright.kernels.scratch import borrow_zeros
from tagwright.kernels.sparse import Csr, Indices, find_sorted, span
from tagwright.kernels.top_k import Pairs, TopK, push, sort_top_k

# Stored rankers refer to these features by name.
CO_OCCURRENCE_FEATURES = (
    "sum",  # The weighted sum of P(candidate | given tag).
    "most",  # Its largest term.
    "lift",  # The weighted mean of P(candidate | given tag), over P(candidate).
    "implies",  # The largest weighted P(given tag | candidate).
    "never with",  # The largest weighted P(given tag) P(candidate), where the two never co-occur.
)
RULE_FEATURES = (
    "best",  # The highest confidence of a rule for the candidate.
    "second best",
    "support of best",
    "best by value",  # The highest confidence x value, where the value is that of the rule's feature.
    "mean",  # The sum of confidence x value^2.
    "score",  # The root of the sum of confidence^2 x value^2, up to 1.
    "sum",  # The sum of confidence^2 x value.
)
NEIGHBOUR_FEATURES = (
    "score",  # The share of the neighbours' weight that votes for the candidate.
    "votes",  # The number of neighbours that do.
    "sharp",  # The share of their cubed weights.
    "first voter",  # The place of the nearest one that does, or else the number of neighbours.
    "nearest voter",  # Its cosine.
    "nearest",  # The cosine of the nearest neighbour, whatever its tags.
    "farthest",
    "tags a voter",  # The neighbours' weighted mean number of tags.
)
_SCORE, _VOTES, _SHARP, _FIRST, _FIRST_COSINE, _NEAREST, _FARTHEST, _N_TAGS = range(len(NEIGHBOUR_FEATURES))
_TOTAL, _MAX, _LIFT, _IMPLIES, _NEVER_WITH = range(len(CO_OCCURRENCE_FEATURES))
_BEST, _SECOND, _SUPPORT, _BY_VALUE, _MEAN, _NORM, _SUM = range(len(RULE_FEATURES))
_EPSILON = np.float32(1e-9)
_MAX_INT16 = 2**15 - 1
_MIN_POSTINGS_TO_PACK = 1 << 18
"""Packing fewer would save little, and its types need kernels of their own to be compiled."""


class Postings(NamedTuple):
    """An inverted index in little space. Its fields are those of `Csr`, in types that may be narrower.

    Attributes:
        indices: uint32, or uint16 if that holds them.
        values: float32, or int16 with 32,767 standing for 1.
    """

    indptr: Annotated[Offsets, Stored("indptr")]
    indices: Annotated[Array, Stored("indices")]
    values: Annotated[Array, Stored("values")]
    width: Annotated[int, Stored("width")]

    @classmethod
    def pack(cls, index: Csr) -> Self:
        """Pack a matrix whose values are from -1 to 1."""
        if len(index.indices) < _MIN_POSTINGS_TO_PACK:
            return cls(*index)
        indices = index.indices.astype(np.uint16) if index.width <= 1 << 16 else index.indices
        values = [np.rint(chunk.values * _MAX_INT16).astype(np.int16) for chunk in index.chunks()]
        return cls(index.indptr, indices, np.concatenate(values), index.width)


def _unit(index: Csr | Postings) -> float:
    """Return what a stored value of 1 stands for."""
    return 1 / _MAX_INT16 if index.values.itemsize == 2 else 1.0


def build_inverted_index(rows: Csr) -> Csr:
    """Return an impact-ordered index: each feature's postings are sorted by falling absolute value.

    Args:
        rows: (n_rows, n_features), with values from -1 to 1.

    Returns:
        (n_features, n_rows). Unlike other matrices, its indices are not sorted.
    """
    index = rows.transpose()
    for chunk in index.chunks():
        # Sixteen bits order the weights well enough, and NumPy sorts them in linear time.
        order = np.argsort(~(np.abs(chunk.values) * 65_000).astype(np.uint16), kind="stable")
        unsorted = Csr(chunk.indptr.copy(), chunk.indices.copy(), chunk.values.copy(), chunk.width)
        _reorder_entries(unsorted, chunk.entry_rows(), order, chunk.indices, chunk.values)
    return index


def search_index(index: Csr | Postings, queries: Csr, budget: int, k: int) -> TopK:
    """Find the rows with the highest positive dot products, reading only the start of each postings list.

    Args:
        index: (n_features, n_rows), from `build_inverted_index`.
        queries: (n_queries, n_features).
        budget: A feature of value `v` has `budget * v * v` postings read. So a query of unit length reads
            `budget` at most, however many rows the index holds.
        k: How many rows to return for each query.

    Returns:
        The rows and their dot products over the postings that were read, best first.
    """
    top = TopK.empty(queries.height, k)
    postings = index.indptr, index.indices, index.values, _unit(index)
    _search_index(*postings, *queries[:3], budget, borrow_zeros(index.width, np.float32), top)
    sort_top_k(top)
    return top


def top_voted(voters: Ids, weights: Floats, votes: Csr, k: int) -> TopK:
    """Return the `k` tags with the highest positive weighted vote for each query, best first.

    Args:
        voters: (n_queries, n) int32 rows of `votes`, such as a query's nearest posts, with -1 for none.
        weights: (n_queries, n) float32.
        votes: (n_voters, n_tags), such as the tags of the training posts.
        k: How many tags to return for each query.
    """
    top = TopK.empty(len(voters), k)
    _push_votes(voters, weights, votes, borrow_zeros(votes.width, np.float32), top)
    sort_top_k(top)
    return top


def count_votes(voters: Ids, weights: Floats, votes: Csr, pairs: Pairs) -> tuple[Floats, Ids]:
    """Total the votes for given candidates, under several weightings at once.

    Args:
        voters: (n_queries, n) int32 rows of `votes`, with -1 for none.
        weights: (n_weightings, n_queries, n) float32.
        votes: (n_voters, n_tags).
        pairs: The (query, tag) candidates.

    Returns:
        The (n_weightings, n_pairs) float32 totals, and the (n_pairs,) int32 position in `voters` of each
        candidate's first voter, or -1.
    """
    totals = np.zeros((len(weights), len(pairs.columns)), np.float32)
    first_voter = fast_full(len(pairs.columns), -1, np.int32)
    _count_votes(voters, weights, votes, pairs.indptr, pairs.columns, totals, first_voter)
    return totals, first_voter


def neighbour_features(
    neighbours: Ids, cosines: Floats, weights: Floats, smoothing: float, tags: Csr, pairs: Pairs
) -> Floats:
    """Summarise the neighbours' votes for each candidate.

    Args:
        neighbours: (n_queries, n) int32 rows of `tags`, nearest first, with -1 for none.
        cosines, weights: (n_queries, n) float32.
        smoothing: The weight of a further vote for no tag.
        tags: (n_posts, n_tags).
        pairs: The (query, tag) candidates.

    Returns:
        (len(NEIGHBOUR_FEATURES), n_pairs) float32.
    """
    features = np.zeros((len(NEIGHBOUR_FEATURES), len(pairs.columns)), np.float32)
    _neighbour_features(neighbours, cosines, weights, smoothing, tags, pairs.indptr, pairs.columns, features)
    return features


def voter_overlap(voters: Ids, votes: Csr, known: Csr) -> Floats:
    """Measure how far each voter agrees with its query's known tags.

    Args:
        voters: (n_queries, n) int32 rows of `votes`, with -1 for none.
        votes: (n_voters, n_tags).
        known: (n_queries, n_tags).

    Returns:
        (n_queries, n) float32: the dot product of the voter's row and the query's.
    """
    products = np.zeros(voters.shape, np.float32)
    if len(known.indices):
        _voter_overlap(voters, votes, known, products)
    return products


def normalise_weights(weights: Any, smoothing: float = 1e-9) -> Floats:
    """Divide weights by their sum along the last axis, to which `smoothing` is added."""
    scaled: Floats = weights / (weights.sum(-1, keepdims=True) + np.float32(smoothing))
    return scaled


def co_occurrence_features(
    conditionals: Csr, priors: Floats, given: Ids, weights: Floats, pairs: Pairs
) -> Floats:
    """Measure how often each candidate occurs with some tags of its query, leaving out the candidate itself.

    Args:
        conditionals: (n_tags, n_tags), P(column | row).
        priors: (n_tags,) float32, each tag's share of all posts.
        given: (n_queries, n) int32 tags, with -1 for none.
        weights: (n_queries, n) float32, a weight for each given tag.
        pairs: The (query, tag) candidates.

    Returns:
        (len(CO_OCCURRENCE_FEATURES), n_pairs) float32.
    """
    features = np.zeros((len(CO_OCCURRENCE_FEATURES), len(pairs.columns)), np.float32)
    given, weights = np.ascontiguousarray(given), np.ascontiguousarray(weights)
    by_tag = borrow_zeros(conditionals.width, np.float32)
    _co_occurrence_features(
        conditionals, priors, given, weights, pairs.indptr, pairs.columns, by_tag, features
    )
    return features


def rule_features(rules: Postings, support: Floats, queries: Csr, pairs: Pairs) -> Floats:
    """Summarise, for each candidate, the association rules `feature -> tag` that its query triggers.

    Args:
        rules: (n_features, n_tags), the rules' squared confidences.
        support: (n_features,) float32, the number of training posts that have each feature.
        queries: (n_queries, n_features).
        pairs: The (query, tag) candidates.

    Returns:
        (len(RULE_FEATURES), n_pairs) float32.
    """
    features = np.zeros((len(RULE_FEATURES), len(pairs.columns)), np.float32)
    scratch = borrow_zeros(rules.width, np.uint32), np.empty(len(pairs.columns) + 1, np.uint64)
    _rule_features(
        *rules[:3], _unit(rules), support, *queries[:3], pairs.indptr, pairs.columns, *scratch, features
    )
    return features


@kernel
def _reorder_entries(matrix: Csr, entry_rows: Ids, order: Offsets, indices: Indices, values: Floats) -> None:
    """Copy each row's entries in the order in which `order` lists them. This uses up `matrix.indptr`."""
    for entry in order:
        at = matrix.indptr[entry_rows[entry]]
        indices[at], values[at] = matrix.indices[entry], matrix.values[entry]
        matrix.indptr[entry_rows[entry]] += 1


@kernel
def _search_index(
    starts: Offsets,
    rows: Array,
    weights: Array,
    unit: float,
    indptr: Offsets,
    features: Indices,
    values: Floats,
    budget: int,
    scores: Floats,
    top: TopK,
) -> None:
    """Fill `top`, given the arrays of the index and of the queries. `scores` is scratch space of zeros."""
    for query in range(len(indptr) - 1):
        prefetch_rows(starts, rows, weights, features[indptr[query] : indptr[query + 1]])
        for entry in span(indptr, query):
            factor = np.float32(values[entry] * unit)
            for posting in _span_within(budget, starts, features[entry], values[entry]):
                scores[rows[posting]] += factor * np.float32(weights[posting])
        # Reading the postings again is quicker than listing their distinct rows.
        lowest = _EPSILON
        for entry in span(indptr, query):
            for posting in _span_within(budget, starts, features[entry], values[entry]):
                row = rows[posting]
                if scores[row] >= lowest:
                    push(top, query, np.int32(row), scores[row])
                    lowest = max(top.scores[query, 0], _EPSILON)
                scores[row] = 0


@inline
def _span_within(budget: int, starts: Offsets, feature: Any, value: Any) -> range:
    """Return the positions of those of a feature's postings that a search reads."""
    length = np.int64(min(budget * value * value, starts[feature + 1] - starts[feature]))
    return range(np.uint64(starts[feature]), np.uint64(starts[feature] + length))


@kernel
def _push_votes(voters: Ids, weights: Floats, votes: Csr, totals: Floats, top: TopK) -> None:
    """Fill `top`. `totals` is (n_tags,) scratch space of zeros."""
    for query in range(len(voters)):
        prefetch_rows(votes.indptr, votes.indices, votes.values, voters[query])
        for position, voter in enumerate(voters[query]):
            if voter >= 0:
                for entry in span(votes.indptr, voter):
                    totals[votes.indices[entry]] += weights[query, position] * votes.values[entry]
        for voter in voters[query]:
            if voter >= 0:
                for entry in span(votes.indptr, voter):
                    tag = votes.indices[entry]
                    if totals[tag] > 0:
                        push(top, query, np.int32(tag), totals[tag])
                    totals[tag] = 0


@kernel
def _count_votes(
    voters: Ids, weights: Floats, votes: Csr, indptr: Offsets, tag_ids: Ids, totals: Floats, first_voter: Ids
) -> None:
    """Fill `totals` and `first_voter`."""
    for query in range(len(voters)):
        for position, voter in enumerate(voters[query]):
            if voter < 0:
                continue
            for entry in span(votes.indptr, voter):
                pair = find_sorted(tag_ids, indptr[query], indptr[query + 1], votes.indices[entry])
                if pair >= 0:
                    first_voter[pair] = position if first_voter[pair] < 0 else first_voter[pair]
                    for weighting in range(len(weights)):
                        totals[weighting, pair] += weights[weighting, query, position] * votes.values[entry]


@kernel
def _neighbour_features(
    neighbours: Ids,
    cosines: Floats,
    weights: Floats,
    smoothing: float,
    tags: Csr,
    indptr: Offsets,
    tag_ids: Ids,
    out: Floats,
) -> None:
    """Fill `out`, which starts as zeros."""
    n_neighbours = neighbours.shape[1]
    for query in range(len(neighbours)):
        total, total_cubes, n_tags = np.float32(smoothing), np.float32(1e-20), np.float32(0)
        prefetch_rows(tags.indptr, tags.indices, tags.values, neighbours[query])
        for pair in span(indptr, query):
            out[_FIRST, pair] = n_neighbours
        for place in range(n_neighbours - 1, -1, -1):
            post, cosine, weight = neighbours[query, place], cosines[query, place], weights[query, place]
            total, total_cubes = total + weight, total_cubes + weight * weight * weight
            if post < 0:
                continue
            for entry in span(tags.indptr, post):
                n_tags += weight
                found = find_sorted(tag_ids, indptr[query], indptr[query + 1], tags.indices[entry])
                if found >= 0:
                    out[_SCORE, found] += weight * tags.values[entry]
                    out[_VOTES, found] += np.float32(cosine > 0) * tags.values[entry]
                    out[_SHARP, found] += weight * weight * weight * tags.values[entry]
                    out[_FIRST, found], out[_FIRST_COSINE, found] = place, cosine
        for pair in span(indptr, query):
            out[_SCORE, pair], out[_SHARP, pair] = out[_SCORE, pair] / total, out[_SHARP, pair] / total_cubes
            out[_NEAREST, pair], out[_FARTHEST, pair] = cosines[query, 0], cosines[query, n_neighbours - 1]
            out[_N_TAGS, pair] = n_tags / total


@kernel
def _voter_overlap(voters: Ids, votes: Csr, known: Csr, out: Floats) -> None:
    """Add each voter's dot product with its query's known tags to `out`."""
    for query in range(len(voters)):
        start, stop = known.indptr[query], known.indptr[query + 1]
        for position, voter in enumerate(voters[query]):
            if voter >= 0:
                for entry in span(votes.indptr, voter):
                    shared = find_sorted(known.indices, start, stop, votes.indices[entry])
                    if shared >= 0:
                        out[query, position] += votes.values[entry] * known.values[shared]


@kernel
def _co_occurrence_features(
    conditionals: Csr,
    priors: Floats,
    given: Ids,
    weights: Floats,
    indptr: Offsets,
    tag_ids: Ids,
    by_tag: Floats,
    out: Floats,
) -> None:
    """Fill `out`, for the pairs that `indptr` and `tag_ids` list. It and the scratch `by_tag` are zeros."""
    for query in range(len(given)):
        prefetch_rows(conditionals.indptr, conditionals.indices, conditionals.values, given[query])
        for position in range(given.shape[1]):
            other = given[query, position]
            if other < 0:
                continue
            for entry in span(conditionals.indptr, other):
                by_tag[conditionals.indices[entry]] = conditionals.values[entry]
            for pair in span(indptr, query):
                tag = np.uint32(tag_ids[pair])
                weight = weights[query, position] * np.float32(tag != other)
                weighted = by_tag[tag] * weight
                out[_TOTAL, pair] += weighted
                out[_LIFT, pair] += weight
                out[_MAX, pair] = max(out[_MAX, pair], weighted)
                out[_IMPLIES, pair] = max(out[_IMPLIES, pair], weighted * priors[other])
                unseen = weight * priors[other] * np.float32(by_tag[tag] == 0)
                out[_NEVER_WITH, pair] = max(out[_NEVER_WITH, pair], unseen)
            for entry in span(conditionals.indptr, other):
                by_tag[conditionals.indices[entry]] = 0
        for pair in span(indptr, query):
            prior = max(priors[tag_ids[pair]], _EPSILON)
            out[_LIFT, pair] = out[_TOTAL, pair] / (prior * max(out[_LIFT, pair], _EPSILON))
            out[_IMPLIES, pair] /= prior
            out[_NEVER_WITH, pair] *= prior


@kernel
def _rule_features(
    starts: Offsets,
    tags: Array,
    squares: Array,
    unit: float,
    support: Floats,
    query_indptr: Offsets,
    features: Indices,
    values: Floats,
    indptr: Offsets,
    tag_ids: Ids,
    pair_by_tag: Indices,
    found: Array,
    out: Floats,
) -> None:
    """Fill `out`, given the arrays of the rules, of the queries and of the pairs.

    `pair_by_tag` is scratch space of zeros, which holds a candidate's pair plus 1. `found` holds those of one
    feature's rules that are for candidates, since listing them first saves a branch that is hard to predict.
    """
    for query in range(len(indptr) - 1):
        prefetch_rows(starts, tags, squares, features[query_indptr[query] : query_indptr[query + 1]])
        for pair in span(indptr, query):
            pair_by_tag[tag_ids[pair]] = pair + 1
        for entry in span(query_indptr, query):
            value, n_posts, n_found = abs(values[entry]), support[features[entry]], 0
            for rule in span(starts, features[entry]):
                found[n_found] = rule
                n_found += pair_by_tag[tags[rule]] > 0
            for rule in found[:n_found]:
                at, square = np.uint64(pair_by_tag[tags[rule]] - 1), np.float32(squares[rule] * unit)
                confidence, best, best_support = np.sqrt(square), out[_BEST, at], out[_SUPPORT, at]
                out[_BEST, at] = max(best, confidence)
                out[_SUPPORT, at] = n_posts if confidence > best else best_support
                out[_SECOND, at] = max(out[_SECOND, at], min(confidence, best))
                out[_BY_VALUE, at] = max(out[_BY_VALUE, at], confidence * value)
                out[_MEAN, at] += confidence * value * value
                out[_NORM, at] += square * value * value
                out[_SUM, at] += square * value
        for pair in span(indptr, query):
            pair_by_tag[tag_ids[pair]] = 0
            out[_NORM, pair] = np.sqrt(min(out[_NORM, pair], np.float32(1)))
