import pytest

from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tests.methods.corpus import encode, fit, posts_of, with_columns

TAGS = [("a", "b")] * 12 + [("a", "c")] * 4 + [("d",)] * 20
POSTS = Posts(36, {"text": ["same"] * 36, "tags": TAGS, "lang": ["en"] * 36, "category": ["x", "y"] * 18})
OVERALL = 12 / (36 + 4)
GIVEN_A, GIVEN_D = (12 + 4 * OVERALL) / (16 + 4), 4 * OVERALL / (20 + 4)


@pytest.fixture(scope="module")
def model():
    return fit("auto", POSTS)


def retrieve(model, *records):
    b = model.vocabulary.index.find_all(["b"])
    found = model.method.sources.retrieve(encode(model, posts_of(*records)), Runtime(1), extra_tags=b)
    return found, found.pairs.columns == b


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"known": ("a",)}, GIVEN_A),
        ({"known": ("a", "d"), "text": "qwrt", "category": "x"}, (GIVEN_A + GIVEN_D) / 2),
        ({"known": ("a",), "text": "same"}, GIVEN_A * 22 / 24),  # The word is two terms.
        ({"text": " ", "user": "ann", "lang": "en"}, OVERALL),  # The training posts do not differ in these.
        ({"category": "x"}, 0),
        ({"text": "???"}, 0),
        ({"text": "same"}, 0),
    ],
)
def test_a_short_query_gets_its_lowest_scores_from_smoothed_counts(model, query, expected):
    found, is_b = retrieve(model, query, {"known": ("d",)})
    assert found.min_scores[is_b] == pytest.approx([expected, GIVEN_D])


def test_the_counts_raise_the_final_scores_and_not_the_prior(model):
    (with_known, is_b), (without, was_b) = (
        retrieve(model, {"text": "?", "known": tags}) for tags in ("a", ())
    )
    assert with_known.prior[is_b] == without.prior[was_b] < GIVEN_A
    assert model.method.ranker.predict(with_known)[is_b] >= GIVEN_A - 1e-6


def test_where_many_tag_the_same_items_the_ranker_is_left_alone():
    model = fit("auto", with_columns(POSTS, item=["i", "j", "k"] * 12))
    assert retrieve(model, {"known": ("a",)})[0].min_scores is None
