import numpy as np
import pytest

from tagwright import TagClassifier
from tagwright.core.vocabulary import TagEntry
from tagwright.errors import DataError
from tests.methods.corpus import best_tags, fit, posts_of

POSTS = posts_of(
    *[{"text": "how do i mend a flat loaf", "tags": ("bread",)}] * 12,
    *[{"text": "how do i whisk a sponge", "tags": ("cake",)}] * 8,
    *[{"text": "how do i steep green leaves", "tags": ("tea",)}] * 4,
)


@pytest.mark.parametrize(("words", "tag"), [("TEA", "tea"), ("sous vide", "sous-vide")])
def test_a_named_tag_comes_first_though_no_training_text_has_its_name(words, tag):
    query, entries = {"text": f"how do i {words}"}, [TagEntry("sous-vide")]
    assert best_tags(fit("tag2word", POSTS, entries=entries), query, 1) == [tag]
    assert best_tags(fit("tag2word", POSTS, entries=entries, names=False), query, 1) == ["bread"]


def test_a_word_goes_to_the_tag_that_no_other_of_the_posts_words_explain():
    posts = [{"text": "loaf", "tags": ("bread",)}] * 20 + [
        {"text": "loaf fan", "tags": ("bread", "oven")}
    ] * 20

    def share_of_loaf(passes):
        model = fit("tag2word", posts_of(*posts), passes=passes, background=0.1)
        emissions = model.method.emissions.to_scipy().toarray()
        return emissions[emissions[:, model.vocabulary.find("bread")].argmax(), model.vocabulary.find("oven")]

    assert share_of_loaf(30) < share_of_loaf(1) / 2


def test_ready_features_are_refused():
    with pytest.raises(DataError, match="tag2word needs text"):
        TagClassifier("tag2word").fit(np.eye(3), np.eye(3))


def test_it_learns_how_often_posts_name_their_tags():
    def name_share(text):
        posts = posts_of(*[{"text": text, "tags": ("bread",)}] * 1000)
        model = fit("tag2word", posts, entries=[TagEntry("tea")], background=0.01)
        # A tag without posts can only generate its name, so that word's probability is the learnt share.
        return model.method.emissions.to_scipy().toarray()[:, model.vocabulary.find("tea")].sum()

    assert name_share("loaf") < name_share("bread") / 3


def test_the_background_explains_the_words_that_every_post_has():
    def share_of_common_words(background):
        model = fit("tag2word", POSTS, background=background)
        emissions = model.method.emissions.to_scipy().toarray()
        tea, bread = (emissions[:, model.vocabulary.find(tag)] for tag in ("tea", "bread"))
        return tea[bread > 0].sum() / tea.sum()

    assert share_of_common_words(0.7) < share_of_common_words(0.01) / 2
