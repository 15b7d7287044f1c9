import numpy as np
import pytest

from tagwright.features.text import split_texts
from tagwright.kernels.name_match import NAME_FEATURES, Phrases, extract_ngrams, match_names
from tagwright.kernels.sparse import Csr
from tagwright.kernels.tfidf import index_terms
from tagwright.kernels.top_k import Pairs


def match(names, title, text):
    """Return the features of each name in one post, with equal weights for a name's n-grams."""
    ngrams, post = extract_ngrams(split_texts(names)), extract_ngrams(split_texts([title, text]))
    table, ids = index_terms(ngrams.hashes)
    lengths = np.diff(ngrams.indptr)
    rows = Csr(ngrams.indptr, ids, np.float32(1 / lengths).repeat(lengths), len(table.hashes))
    phrases = Phrases(rows, np.arange(len(names) + 1), np.zeros(len(names), np.bool_))
    pairs = Pairs.distinct(np.arange(len(names), dtype=np.int32)[None])
    features = match_names(
        phrases, np.full((len(names), 5), 0.5, np.float32), post.indptr, table.find(post.hashes), pairs
    )
    return dict(zip(NAME_FEATURES, features, strict=True))


def test_matches_are_counted_and_those_in_the_title_are_told_apart():
    features = match(["bread", "yeast", "kettle"], "flat bread", "my yeast is old yeast")
    assert features["share"] == pytest.approx([1, 1, 0])
    assert features["title aligned"] == pytest.approx([1, 0, 0])
    assert features["whole matches"].tolist() == [1, 2, 0]


def test_a_plural_starts_a_word_but_does_not_end_one():
    features = match(["bread"], "", "two breads")
    assert features["aligned"] == pytest.approx([0.75])
    assert (features["starts word"][0], features["ends word"][0]) == (1, 0)


def test_a_name_inside_a_longer_match_is_marked():
    features = match(["algebra", "linear algebra"], "", "on linear algebra")
    assert features["inside another"].tolist() == [len("linear "), 0]
