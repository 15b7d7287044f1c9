"""Plain NumPy versions of the kernels: slow, dense and easy to check by eye."""

import numpy as np
from scipy import sparse

from tagwright.kernels.lanes import LANES
from tagwright.kernels.sparse import Csr


def random_rows(rows, width, density, seed=0):
    """Unit rows, in which the later features are so rare that many occur once."""
    random = np.random.default_rng(seed)
    chance = density * np.linspace(2, 0.02, width)
    dense = random.random((rows, width)) * (random.random((rows, width)) < chance)
    dense /= np.maximum(np.linalg.norm(dense, axis=1, keepdims=True), 1e-9)
    return Csr.from_scipy(sparse.csr_array(dense))


def dense(matrix):
    return matrix.to_scipy().toarray().astype(np.float64)


def descend(features, positive, order, cost):
    """Dual coordinate descent on the squared hinge for one classifier. The last weight is the bias."""
    rows = np.column_stack([features, np.ones(len(features))])
    signs = np.where(positive, 1.0, -1.0)
    weights, duals, ridge = np.zeros(rows.shape[1]), np.zeros(len(rows)), 1 / (2 * cost)
    for row in order:
        gradient = signs[row] * rows[row] @ weights - 1 + ridge * duals[row]
        updated = max(duals[row] - gradient / (rows[row] @ rows[row] + ridge), 0)
        weights += (updated - duals[row]) * signs[row] * rows[row]
        duals[row] = updated
    return weights


def block_weights(keys, steps, scale, width):
    """(features, 32)"""
    weights = np.zeros(width * LANES)
    weights[keys] = steps * np.float64(scale)
    return weights.reshape(width, LANES)


def tree_block(tree, block, width):
    stored = slice(*tree.block_weights[block : block + 2])
    return block_weights(tree.keys[stored], tree.codes[stored], tree.scales[block], width)


def score_every_tag(tree, queries, tags):
    """(queries, tags): the logarithms of the scores, from every classifier of the tree."""
    scores = np.full((len(queries), tags), -np.inf)
    waiting = [(0, np.zeros(len(queries)))]
    for node, so_far in waiting:
        for block in range(*tree.node_blocks[node : node + 2]):
            short = 1 - queries @ tree_block(tree, block, queries.shape[1]) - tree.biases[block]
            below = so_far[:, None] - ((short + np.sqrt(short**2 + 0.05)) / 2) ** 3
            for lane in np.flatnonzero(tree.children[block] >= 0):
                if tree.is_leaf[node]:
                    scores[:, tree.children[block, lane]] = below[:, lane]
                else:
                    waiting.append((tree.children[block, lane], below[:, lane]))
    return scores
