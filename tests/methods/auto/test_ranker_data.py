from functools import partial

import numpy as np

from tagwright.core.runtime import Runtime
from tagwright.methods.auto.ranker_data import collect_ranker_data
from tagwright.methods.auto.settings import AutoSettings
from tagwright.methods.auto.sources import Sources
from tests.methods.corpus import WORDS, encode, fit, posts_of, synthetic_posts, tagged


def collect(posts):
    fit_sources = partial(Sources.fit, ["neighbours", "mp"], AutoSettings())
    return collect_ranker_data(encode(fit("centroid", posts), posts), fit_sources, Runtime(1))


def count_terms(batches):
    return sum(
        batch.candidates.features[batch.candidates.columns.index("query: terms")].sum() for batch in batches
    )


def test_a_folds_features_do_not_know_its_held_out_words():
    unique_words = posts_of(*(tagged("tag", text=word) for word in WORDS[:30]))
    shared_words = posts_of(*(tagged("tag", text=f"{word} loaf") for word in WORDS[:30]))
    assert (
        count_terms(collect(shared_words).train.intact) > count_terms(collect(unique_words).train.intact) == 0
    )


def test_every_post_is_held_out_once_and_only_some_copies_have_known_tags():
    data = collect(synthetic_posts(300).without("item"))
    train, validation = np.concatenate(data.train.rows), np.concatenate(data.validation.rows)
    assert sorted([*train, *validation]) == list(range(300))
    assert 0.15 <= len(validation) / 300 < 0.2
    assert not any(len(batch.candidates.known.indices) for batch in data.train.intact + data.train.degraded)
    assert data.train.with_known_tags
    for batch in data.train.with_known_tags:
        assert {*batch.candidates.known.lengths(), *batch.tags.lengths()} == {1}
