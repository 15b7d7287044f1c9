"""Plain NumPy versions of the kernels: slow, dense and easy to check by eye."""

import numpy as np
from scipy import sparse

from tagwright.kernels.lanes import LANES
from tagwright.kernels.sparse import Csr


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
    rows = np.column_stack([features, np.ones(len(features))])
    signs = np.where(positive, 1.0, -1.0)
    weights, duals, ridge = np.zeros(rows.shape[1]), np.zeros(len(rows)), 1 / (2 * cost)
    for row in order:
        gradient = signs[row] * rows[row] @ weights - 1 + ridge * duals[row]
        updated = max(duals[row] - gradient / (rows[row] @ rows[row] + ridge), 0)
        weights += (updated - duals[row]) * signs[row] * rows[row]
        duals[row] = updated
    return weights


def block_weights(keys, codes, scale, width):
    """Return a block's weights as a (features, 32) array."""
    weights = np.zeros(width * LANES)
    weights[keys] = codes * np.float64(scale)
    return weights.reshape(width, LANES)


def tree_block(tree, block, width):
    stored = slice(*tree.block_weights[block : block + 2])
    return block_weights(tree.keys[stored], tree.codes[stored], tree.scales[block], width)


def score_every_tag(tree, queries, tags):
    """Return the (queries, tags) logarithms of the scores, from every classifier of the tree."""
    scores = np.full((len(queries), tags), -np.inf)
    pending = [(0, np.zeros(len(queries)))]
    for node, path_score in pending:
        for block in range(*tree.node_blocks[node : node + 2]):
            slack = 1 - queries @ tree_block(tree, block, queries.shape[1]) - tree.biases[block]
            below = path_score[:, None] - ((slack + np.sqrt(slack**2 + 0.05)) / 2) ** 3
            for lane in np.flatnonzero(tree.children[block] >= 0):
                if tree.is_leaf[node]:
                    scores[:, tree.children[block, lane]] = below[:, lane]
                else:
                    pending.append((tree.children[block, lane], below[:, lane]))
    return scores
