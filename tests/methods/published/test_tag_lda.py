import pytest

from tests.methods.corpus import best_tags, fit, posts_of

BAKING = [("bread", "yeast"), ("bread", "flour"), ("yeast", "oven"), ("flour", "oven"), ("yeast", "flour")]
DRINKS = [("tea", "kettle"), ("tea", "milk"), ("kettle", "milk")]
POSTS = posts_of(*[{"tags": tags} for tags in BAKING * 20 + DRINKS * 60])


@pytest.fixture(scope="module")
def model():
    return fit("tag-lda", POSTS, topics=2)


def test_it_suggests_a_tag_of_the_same_topic_that_was_never_beside_the_known_one(model):
    assert set(best_tags(model, {"known": ("bread",)}, 3)) == {"yeast", "flour", "oven"}
    assert "oven" not in best_tags(fit("co-occurrence", POSTS), {"known": ("bread",)}, 3)


def test_most_of_the_known_tags_decide(model):
    assert best_tags(model, {"known": ("bread", "yeast", "oven", "tea")}, 1) == ["flour"]


def test_with_no_tag_known_it_suggests_the_commonest(model):
    assert set(best_tags(model, {}, 3)) == {"tea", "kettle", "milk"}


def test_the_chains_are_sampled_independently():
    chains = fit("tag-lda", POSTS, topics=5, passes=2).method.chains
    assert len({chain.emissions.tobytes() for chain in chains}) == len(chains) > 1
