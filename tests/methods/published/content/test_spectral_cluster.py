import numpy as np
import pytest

from tagwright import TagClassifier
from tagwright.core.runtime import Runtime
from tagwright.kernels.sparse import Csr
from tagwright.methods.published.content.spectral_cluster import cluster_posts
from tests.methods.corpus import best_tags, fit, posts_of


def test_planted_blocks_are_recovered():
    random = np.random.default_rng(0)
    block = np.repeat([0, 1, 2, 3], 40)

    def planted(width, noise):
        own = np.arange(width) * 4 // width
        rates = np.select([block[:, None] == own, block[:, None] // 2 == own // 2], [1, 4 * noise], noise)
        return Csr.from_scipy(random.poisson(rates))

    labels = cluster_posts(planted(80, 0.04), planted(20, 0.01), 4, Runtime(1))
    assert len(set(labels)) == len(set(zip(labels, block, strict=True))) == 4


def test_a_text_gets_all_the_tags_of_its_cluster_and_those_of_no_other_before_them():
    posts = [
        {"text": "the loaf crust", "tags": ("bread", "rye")},
        {"text": "the loaf crumb", "tags": ("bread", "yeast")},
        {"text": "the leaves green", "tags": ("tea", "sencha")},
        {"text": "the leaves black", "tags": ("tea", "assam")},
    ]
    model = fit("spectral-cluster", posts_of(*posts * 10), clusters=2)
    assert best_tags(model, {"text": "crust"}, 3) == ["bread", "rye", "yeast"]
    assert best_tags(model, {"text": "green"}, 3) == ["tea", "assam", "sencha"]


@pytest.mark.parametrize("method", ["spectral-cluster", "tagcombine"])
@pytest.mark.parametrize("size", [1, 1e14])
def test_the_sign_of_a_ready_feature_tells_tags_apart(method, size):
    features, tags = np.array([[size, 0], [-size, 0]] * 20), np.array([[1, 0], [0, 1]] * 20)
    assert TagClassifier(method).fit(features, tags).top_k(features[:2], 1)[0].tolist() == [[0], [1]]


def test_a_clusters_own_tag_beats_a_commoner_one_that_all_clusters_share():
    posts = [
        {"text": text, "tags": tags}
        for text, own in (("loaf crust", "bread"), ("green leaves", "tea"))
        for tags in [(own, "howto")] * 90 + [("howto",)] * 10
    ]
    model = fit("spectral-cluster", posts_of(*posts), clusters=2)
    assert best_tags(model, {"text": "crust"}, 2) == ["bread", "howto"]
