import numpy as np
import pytest

from tagwright.core.runtime import Runtime
from tagwright.core.vocabulary import TagEntry
from tagwright.methods.proposals import all_pairs, split_tables
from tests.methods.corpus import best_tags, encode, fit, posts_of, tagged
from tests.methods.ranker_columns import VECTOR_AFFINITY

POSTS = posts_of(
    *[tagged("Brot", "Hefe", text="a loaf that will not rise")] * 20,
    *[tagged("Kaffee", text="a sour espresso")] * 20,
    *[tagged("Suppe", text="a thin broth")] * 20,
)


@pytest.fixture(scope="module")
def model():
    return fit("token-vectors", POSTS, entries=[TagEntry("Fermentation")], passes=10)


def test_a_tag_without_posts_is_found_by_parts_of_its_name(model):
    assert best_tags(model, {"text": "fermentations"}, 1) == ["Fermentation"]
    assert best_tags(model, {"text": "espresso"}, 1) == ["Kaffee"]


def test_a_candidate_is_compared_with_the_other_tags_but_not_with_itself(model):
    queries = encode(model, posts_of({"text": "loaf"})).as_queries()
    names = [model.vocabulary.name(tag) for tag in range(len(model.vocabulary))]
    pairs = all_pairs(1, np.arange(len(names), dtype=np.int32))
    proposal = model.method.propose(queries, 0, Runtime(1))
    found = split_tables(
        proposal.affinity(np.int32([[names.index("Brot"), -1]]), np.float32([[1, 1]]), pairs)
    )
    assert set(found) == VECTOR_AFFINITY
    likeness, behind = (
        dict(zip(names, found[name], strict=True)) for name in ("likeness", "behind best logit")
    )
    assert likeness["Hefe"] > likeness["Kaffee"] + 0.1
    assert (likeness["Brot"], behind["Brot"]) == pytest.approx((0, 0), abs=0.02)
    assert behind["Kaffee"] > 1
