"""Plain NumPy versions of the kernels: slow, dense and easy to check by eye."""

import numpy as np
from scipy import optimize, sparse

from tagwright.kernels.solver import BIAS_PRIOR, BIAS_VARIANCE
from tagwright.kernels.sparse import Csr
from tagwright.kernels.tree_weights import LANE_BITS


def random_rows(rows, width, density, seed=0):
    """Return unit rows, in which the later features are so rare that many occur once."""
    random = np.random.default_rng(seed)
    chance = density * np.linspace(2, 0.02, width)
    dense = random.random((rows, width)) * (random.random((rows, width)) < chance)
    dense /= np.maximum(np.linalg.norm(dense, axis=1, keepdims=True), 1e-9)
    return Csr.from_scipy(sparse.csr_array(dense))


def random_table(rows, width, density, seed=0):
    """Return a dense float32 array of zeros and normally distributed values."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, width))
    return (values * (random.random((rows, width)) < density)).astype(np.float32)


def dense(matrix):
    return matrix.to_scipy().toarray().astype(np.float64)


def descend(features, positive, order, cost):
    """Fit one squared-hinge classifier by dual coordinate descent. The last weight is the bias."""
    constant, signs = np.sqrt(BIAS_VARIANCE), np.where(positive, 1.0, -1.0)
    rows = np.column_stack([features, np.full(len(features), constant)])
    weights, duals, ridge = np.zeros(rows.shape[1]), np.zeros(len(rows)), 1 / (2 * cost)
    weights[-1] = BIAS_PRIOR * signs.mean() / constant
    for row in order:
        gradient = signs[row] * rows[row] @ weights - 1 + ridge * duals[row]
        updated = max(duals[row] - gradient / (rows[row] @ rows[row] + ridge), 0)
        weights += (updated - duals[row]) * signs[row] * rows[row]
        duals[row] = updated
    weights[-1] *= constant
    return weights


def minimise(features, positive, cost):
    """Minimise the solver's objective by another method. The last weight is the bias."""
    rows, signs = np.column_stack([features, np.ones(len(features))]), np.where(positive, 1.0, -1.0)
    means, variances = np.zeros(rows.shape[1]), np.ones(rows.shape[1])
    means[-1], variances[-1] = BIAS_PRIOR * signs.mean(), BIAS_VARIANCE

    def objective(weights):
        slack, pull = np.maximum(1 - signs * (rows @ weights), 0), (weights - means) / variances
        return pull @ (weights - means) / 2 + cost * slack @ slack, pull - 2 * cost * (slack * signs) @ rows

    return optimize.minimize(objective, means, jac=True, method="CG").x


def group_weights(pages, keys, codes, scales, width, lane_bits=LANE_BITS):
    """Return a group's weights as a (features, lanes) array."""
    n_pages, (high_bits, lanes) = len(pages) - 1, np.divmod(keys.astype(np.int64), 2**lane_bits)
    weights = np.zeros((width, scales.size))
    weights[high_bits * n_pages + np.arange(n_pages).repeat(np.diff(pages)), lanes] = codes
    return weights * scales.ravel()


def node_weights(tree, node, width):
    """Return the weights of all of a node's classifiers as a (features, lanes) array."""
    scales, size = tree.scales[slice(*tree.node_blocks[node : node + 2])].ravel(), 2**tree.lane_bits
    groups = []
    for at, group in enumerate(range(*tree.node_groups[node : node + 2])):
        own, lanes = slice(*tree.group_weights[group : group + 2]), slice(at * size, (at + 1) * size)
        groups.append(
            group_weights(
                tree.pages[group], tree.keys[own], tree.codes[own], scales[lanes], width, tree.lane_bits
            )
        )
    return np.hstack(groups)


def score_every_tag(tree, queries, tags):
    """Return the (queries, tags) logarithms of the scores, from every classifier of the tree."""
    scores = np.full((len(queries), tags), -np.inf)
    pending = [(0, np.zeros(len(queries)))]
    for node, path_score in pending:
        blocks = slice(*tree.node_blocks[node : node + 2])
        slack = 1 - queries @ node_weights(tree, node, queries.shape[1]) - tree.biases[blocks].ravel()
        below = path_score[:, None] - ((slack + np.sqrt(slack**2 + 0.05)) / 2) ** 3
        for child, child_score in zip(tree.children[blocks].ravel(), below.T, strict=True):
            if child >= 0 and tree.is_leaf[node]:
                scores[:, child] = child_score
            elif child >= 0:
                pending.append((child, child_score))
    return scores
