import random
from dataclasses import replace

import numpy as np
import pytest
from sklearn.feature_extraction import DictVectorizer

from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.features.text import TfidfConfig, TfidfView
from tests.features import twin

CONFIG = TfidfConfig(title_share=0.25, prefix_letters=4, suffix_letters=5, lead_words=3, small_corpus=50)
OTHER_CONFIG = TfidfConfig(title_share=0.6, prefix_letters=7, suffix_letters=3, lead_words=0, small_corpus=0)
WORDS = "a loaf Bread breads breadcrumbs Schule Hochschule Größe C c++ C# 42 面包 包子 发酵的面包 café"


def random_posts(count, seed):
    """Return (title, text) pairs, some with either or both empty, and some with a word of their own."""
    draw = random.Random(seed)

    def phrase(longest):
        known = [*WORDS.split(), f"rare{draw.getrandbits(30)}"]
        words = draw.choices(known, k=draw.randint(0, longest))
        return "".join(word + draw.choice([" ", " ", ", ", "\xa0", "\n"]) for word in words)

    return [("", ""), *((phrase(3), phrase(15)) for _ in range(count - 1))]


def as_posts(pairs):
    return Posts(len(pairs), {"title": [title for title, _ in pairs], "text": [text for _, text in pairs]})


def fit(pairs, config=CONFIG, threads=1):
    return TfidfView.fit_posts(as_posts(pairs), config, Runtime(threads))


def compute(fitted, pairs, threads=1):
    return fitted.vectorize(as_posts(pairs), Runtime(threads))


def bits(matrix):
    return matrix.indptr.tolist(), matrix.indices.tolist(), matrix.values.tobytes(), matrix.width


@pytest.mark.parametrize("config", [CONFIG, OTHER_CONFIG, TfidfConfig()])
@pytest.mark.parametrize("size", [49, 50])
def test_the_features_are_those_of_the_plain_python_twin(config, size):
    train, queries = random_posts(size, seed=0), random_posts(30, seed=1)
    fitted, _ = fit(train, config)
    ours = compute(fitted, train + queries).to_scipy().toarray()
    idf = twin.fit_idf(train, config)
    theirs = DictVectorizer(sparse=False).fit_transform(
        {" ".join(term): weight for term, weight in twin.weigh(*post, idf, config).items()}
        for post in train + queries
    )
    # The columns are in another order, which neither sorted rows nor the products of rows can show.
    assert ours.shape == theirs.shape
    np.testing.assert_allclose(np.sort(ours), np.sort(theirs), atol=1e-6)
    np.testing.assert_allclose(ours @ ours.T, theirs @ theirs.T, atol=1e-5)


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("chunk_characters", [1, 500])
def test_the_bits_are_the_same_on_any_threads_and_chunks(monkeypatch, threads, chunk_characters):
    pairs = random_posts(80, seed=2)
    whole, expected = fit(pairs)
    monkeypatch.setattr("tagwright.features.text._CHUNK_CHARACTERS", chunk_characters)
    monkeypatch.setattr("tagwright.core.parts._MIN_PART_SIZE", 2 * chunk_characters)
    monkeypatch.setattr("tagwright.features.term_counts._TERMS_PER_JOB", 300)
    fitted, matrix = fit(pairs, threads=threads)
    assert fitted.table.hashes.tolist() == whole.table.hashes.tolist()
    assert bits(matrix) == bits(compute(fitted, pairs, threads)) == bits(expected)


def test_a_row_has_the_same_bits_alone_as_in_a_batch():
    pairs = random_posts(60, seed=3)
    fitted, matrix = fit(pairs)
    for row, pair in enumerate(pairs):
        assert bits(compute(fitted, [pair])) == bits(matrix.take([row]))


def test_the_order_of_the_training_posts_does_not_matter():
    pairs = random_posts(60, seed=4)
    assert bits(fit(pairs[::-1])[1]) == bits(fit(pairs)[1].take(np.arange(60)[::-1]))


def test_rows_have_rising_distinct_columns():
    assert fit(random_posts(60, seed=5))[1].to_scipy().has_canonical_format


@pytest.mark.parametrize(
    ("query", "titles"),
    [
        ("C++", ["c", "c++", "c#"]),
        ("C#", ["c", "c#", "c++"]),
        ("breads", ["loaf", "bread", "broad"]),
        ("Hochschule", ["Haus", "Schule", "Schale"]),
        ("新鲜面包", ["包面", "面包", "面条"]),
        ("ขนมปังสด", ["งปัมนข", "ขนมปัง", "กาแฟ"]),
    ],
)
def test_a_query_is_nearest_to_a_related_word(query, titles):
    fitted, matrix = fit([(title, "") for title in titles])
    before, related, after = matrix.to_scipy() @ compute(fitted, [(query, "")]).to_scipy().toarray()[0]
    assert related > max(before, after)


def test_empty_and_unknown_posts_have_empty_rows():
    fitted, _ = fit([("flat loaf", "no rise")])
    assert compute(fitted, [("", ""), ("?", " "), ("quux", "zzz")]).lengths().tolist() == [0, 0, 0]
    assert fitted.vectorize(Posts(2), Runtime(1)).lengths().tolist() == [0, 0]
    assert compute(fitted, []).height == 0


@pytest.mark.parametrize("pairs", [[], [("", "!")], [("once", ""), ("only", "")]])
def test_a_corpus_without_a_common_term_has_no_columns(pairs):
    fitted, matrix = fit(pairs, replace(CONFIG, small_corpus=0))
    assert (matrix.height, matrix.width) == (len(pairs), 0)
    assert compute(fitted, [("once", "more")]).lengths().tolist() == [0]


@pytest.mark.parametrize(
    ("text", "function_words", "other_words"),
    [
        ("Why does my dough not rise?", "why does my", "dough rise"),
        ("Warum geht mein Teig nicht auf, obwohl er warm ist?", "nicht auf", "Teig"),
    ],
)
def test_function_words_weigh_little_among_few_posts(text, function_words, other_words):
    def measure(n_posts, words):
        fitted, _ = fit([(text, "")] * 3 + [("", "oven")] * (n_posts - 3))
        weights = fitted.idf[compute(fitted, [(words, "")]).indices]
        return weights / (0.1 + np.log((1 + n_posts) / 4))

    assert measure(10, function_words) == pytest.approx(0.2)
    assert measure(10, other_words) == pytest.approx(1)
    assert measure(50, function_words) == pytest.approx(1)


def test_a_tag_or_a_stray_posts_function_word_keeps_its_weight():
    titles = ["IT and the war", *["dough"] * 8, "Der Mann war nicht auf dem Weg und hat es nicht gesehen"]
    posts = Posts(10, {"title": titles, "tags": [("IT",)] * 10})
    fitted, _ = TfidfView.fit_posts(posts, CONFIG, Runtime(1))
    it, war, the = (fitted.idf[compute(fitted, [("", word)]).indices[0]] for word in ("it", "war", "the"))
    assert (it, war, the) == pytest.approx([0.1 + np.log(11 / 2), 0.1 + np.log(11 / 3), it / 5])
