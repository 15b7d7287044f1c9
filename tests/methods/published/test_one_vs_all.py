import pytest

from tests.kernels import twins
from tests.methods.corpus import encode, fit, synthetic_posts

POSTS = synthetic_posts(150, topics=4)


def test_each_tag_gets_the_linear_svm_of_its_posts_against_all_others():
    model = fit("one-vs-all", POSTS, cost=2, passes=100, prune=0)
    dataset, tree = encode(model, POSTS), model.method.tree
    features, tags = twins.dense(dataset.views["tfidf"]), twins.dense(dataset.tags)
    weights = twins.node_weights(tree, 0, features.shape[1])
    for lane in (0, 7):
        best = twins.minimise(features, tags[:, tree.children[0, lane]] > 0, cost=2)
        assert weights[:, lane] == pytest.approx(best[:-1], abs=0.01)
