import numpy as np
import pytest
from scipy import sparse

import tagwright
from tagwright.errors import DataError, SettingsError
from tagwright.methods import fitting
from tagwright.methods.registry import find_method

POSTS = [{"text": "flat loaf", "tags": ["bread"]}, {"text": "sour shot", "tags": ["coffee"]}]


@pytest.fixture
def never_fitted(monkeypatch):
    def forbid(name):
        monkeypatch.setattr(find_method(name), "fit", lambda *_: pytest.fail("training began"))

    return forbid


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("mp-u", "mp-u needs user.*--column user=NAME"),
        ("pitf", "pitf needs user"),
        ("tag-lda", "tag-lda needs posts with several tags.*--tag-separator"),
    ],
)
def test_a_missing_field_is_named_before_training(never_fitted, method, message):
    never_fitted(method)
    with pytest.raises(DataError, match=message):
        tagwright.train(POSTS, method)


def test_a_method_of_content_refuses_posts_without_any(never_fitted):
    never_fitted("label-tree")
    with pytest.raises(DataError, match="label-tree needs text"):
        tagwright.train([{"user": "u", "tags": ["bread"]}], "label-tree")


@pytest.mark.parametrize("method", ["name-match", "tag2word"])
def test_matrices_have_no_tag_names(method):
    with pytest.raises(DataError, match="tags with names"):
        tagwright.TagClassifier(method).fit(sparse.eye_array(3), np.eye(3))


@pytest.mark.parametrize(("method", "include"), [("one-vs-all", None), ("auto", ["one-vs-all"])])
def test_too_little_memory_is_said_with_both_sizes_and_a_remedy(monkeypatch, never_fitted, method, include):
    never_fitted(method)
    monkeypatch.setattr(fitting, "free_memory", lambda: 10)
    with pytest.raises(SettingsError, match=r"would need about .* GB is free; .*use label-tree"):
        tagwright.train(POSTS, method, include=include)
