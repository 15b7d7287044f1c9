"""What the rules `feature -> column` that a query sets off say of each of its candidates."""

import numpy as np

from tagwright.arrays import Floats, Ids, Offsets
from tagwright.kernels.jit import kernel
from tagwright.kernels.pairs import Pairs
from tagwright.kernels.sparse import Csr, span

MEASURES = ("best", "second best", "support of best", "best by value", "mean", "square", "sum")
_BEST, _SECOND, _SUPPORT, _BY_VALUE, _MEAN, _SQUARE, _SUM = range(len(MEASURES))


def apply_rules(rules: Csr, support: Floats, queries: Csr, pairs: Pairs) -> Floats:
    """(`MEASURES`, pairs). `rules` holds squared confidences."""
    measures = np.zeros((len(pairs.columns), len(MEASURES)), np.float32)
    _apply(rules, support, queries, pairs.indptr, pairs.columns, np.zeros(rules.width, np.uint32), measures)
    return measures.T


@kernel
def _apply(
    rules: Csr,
    support: Floats,
    queries: Csr,
    indptr: Offsets,
    columns: Ids,
    place: Ids,
    measures: Floats,
) -> None:
    for row in range(len(indptr) - 1):
        for pair in span(indptr, row):
            place[columns[pair]] = pair + 1
        for entry in span(queries.indptr, row):
            feature, value = queries.indices[entry], abs(queries.values[entry])
            for rule in span(rules.indptr, feature):
                if not place[rules.indices[rule]]:
                    continue
                at, square = place[rules.indices[rule]] - 1, rules.values[rule]
                confidence, best = np.sqrt(square), measures[at, _BEST]
                if confidence > best:
                    measures[at, _BEST], measures[at, _SUPPORT] = confidence, support[feature]
                measures[at, _SECOND] = max(measures[at, _SECOND], min(confidence, best))
                measures[at, _BY_VALUE] = max(measures[at, _BY_VALUE], confidence * value)
                measures[at, _MEAN] += confidence * value * value
                measures[at, _SQUARE] += square * value * value
                measures[at, _SUM] += square * value
        for pair in span(indptr, row):
            place[columns[pair]] = 0
