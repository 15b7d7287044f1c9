import pytest

from tests.methods.corpus import best_tags, fit, posts_of, rank, tagged


def test_a_centroid_puts_a_rare_tag_at_no_loss():
    posts = [tagged("bread", text=f"loaf crust {word}") for word in "abcdefgh"] + [
        tagged("rye", text="loaf rye")
    ]
    assert best_tags(fit("centroid", posts_of(*posts)), {"text": "rye loaf"}) == ["rye", "bread"]


def test_a_trigger_is_the_smoothed_share_of_a_words_posts():
    posts = [tagged("bread", text="loaf")] * 5 + [tagged("cake", text="loaf")] * 2
    ranking = rank(fit("triggers", posts_of(*posts)), posts_of({"text": "loaf"}), 2)
    assert ranking.scores[0] == pytest.approx([5 / 10, 2 / 10])
