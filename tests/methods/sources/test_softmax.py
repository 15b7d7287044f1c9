import pytest

from tests.methods.corpus import best_tags, fit, posts_of, rank, tagged


def test_softmax_learns_what_no_linear_model_can():
    truth = {"sweet hot": "chutney", "sour cold": "chutney", "sweet cold": "sorbet", "sour hot": "sorbet"}
    words = [text.split() for text in truth]
    posts = [
        tagged(tag, text=taste, category=heat)
        for (taste, heat), tag in zip(words, truth.values(), strict=True)
    ]
    model = fit("softmax", posts_of(*posts * 300))
    found = [best_tags(model, {"text": taste, "category": heat}, 1)[0] for taste, heat in words]
    assert found == list(truth.values())


def test_softmax_shares_one_chance_among_the_commonest_tags():
    posts = (
        [tagged("bread", text="loaf")] * 3 + [tagged("cake", text="bun")] * 2 + [tagged("tea", text="pot")]
    )
    model = fit("softmax", posts_of(*posts), tags=2)
    assert sorted(best_tags(model, {"text": "pot"})) == ["bread", "cake"]
    assert rank(model, posts_of({"text": "pot"}), 2).scores.sum() == pytest.approx(1)
