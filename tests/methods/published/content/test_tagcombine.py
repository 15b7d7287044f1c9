import numpy as np
import pytest
from sklearn.naive_bayes import MultinomialNB

from tagwright.core.runtime import Runtime
from tagwright.errors import SettingsError
from tagwright.kernels.sparse import Csr
from tagwright.methods.published.content.word_counts import NaiveBayes
from tests.methods.corpus import encode, fit, posts_of, synthetic_posts

TRAIN, QUERIES = synthetic_posts(200, topics=3), synthetic_posts(10, topics=3, seed=1)
PARTS = ("bayes", "neighbours", "words")


def scores(**settings):
    model = fit("tagcombine", TRAIN, neighbours=5, **settings)
    tags = np.arange(len(model.vocabulary), dtype=np.int32)
    return model.method.score(encode(model, QUERIES).as_queries(), tags, Runtime(1))


def alone(part):
    return scores(**{f"{each}_weight": each == part for each in PARTS})


@pytest.fixture(scope="module")
def dense():
    """The training posts' features and tags, and the queries' features."""
    model = fit("tagcombine", TRAIN)
    train, queries = encode(model, TRAIN), encode(model, QUERIES)
    return [each.to_scipy().toarray() for each in (train.views["tfidf"], train.tags, queries.views["tfidf"])]


def test_the_score_is_the_weighted_mean_of_the_parts():
    expected = np.average([alone(part) for part in PARTS], axis=0, weights=[1, 2, 5])
    assert scores(neighbours_weight=2, words_weight=5) == pytest.approx(expected, abs=1e-6)


def test_the_neighbours_part_is_a_tags_share_of_the_nearest_posts(dense):
    features, tags, queries = dense
    assert alone("neighbours") == pytest.approx(tags[np.argsort(-queries @ features.T)[:, :5]].mean(1))


def test_the_words_part_is_the_chance_that_any_word_brings_the_tag(dense):
    features, tags, queries = dense
    affinities = ((features > 0).T @ tags / ((features > 0).sum(0) + 3)[:, None]) ** 3
    expected = 1 - ((1 - affinities) ** queries[:, :, None]).prod(1)
    assert alone("words") == pytest.approx(expected, abs=1e-4)


def test_naive_bayes_weighs_words_as_scikit_learn_does_for_one_tag_against_the_rest(dense):
    features, tags, queries = dense
    bayes = NaiveBayes.fit(Csr.from_scipy(features), Csr.from_scipy(tags), Runtime(1), one_vs_rest=True)
    rates = [
        MultinomialNB(alpha=21 * features.mean(0)).fit(features, has).feature_log_prob_ for has in tags.T
    ]
    ratios = np.array([own - rest for rest, own in rates]).T
    odds = tags.sum(0) * np.exp(10 * queries @ ratios / queries.sum(1, keepdims=True))
    expected = odds / odds.sum(1, keepdims=True)
    assert bayes.predict_proba(Csr.from_scipy(queries), 10) == pytest.approx(expected, abs=1e-4)
    assert alone("bayes") == pytest.approx(expected, abs=1e-4)


def test_three_weights_of_nothing_are_refused():
    with pytest.raises(SettingsError, match="all 0; raise one"):
        alone(None)


def test_a_word_in_every_post_weighs_the_least():
    posts = posts_of(*({"text": f"the {word}", "tags": (word,)} for word in ("loaf", "loaf", "pot", "pot")))
    model = fit("tagcombine", posts)
    rows = encode(model, posts).views["tfidf"].to_scipy().toarray()
    shared, others = rows[:, rows.all(0)], rows[:, ~rows.all(0)]
    assert shared.max() < others[others > 0].min()
