from types import SimpleNamespace

import numpy as np
import pytest

from tagwright.kernels.linalg import l2_normalise
from tagwright.methods.sources.whitening import fit_whitening, whiten


def test_what_all_posts_share_no_longer_hides_their_tags():
    random = np.random.default_rng(0)
    topics, tags = random.normal(size=(20, 16)), random.integers(20, size=600)
    posts, names = topics[tags] + random.normal(size=(600, 16)) / 2, l2_normalise(topics)
    posts[:, 0] += random.choice([-8, 8], 600)  # Two languages.
    posts[:, 1] += 8
    posts[0] = 0
    dense = SimpleNamespace(posts=l2_normalise(posts), n_training_posts=599, tag_vectors=lambda: names)
    whitening, white_posts, white_names = fit_whitening(dense)
    before, after = (
        np.mean(table.argmax(1) == tags) for table in (posts @ names.T, white_posts @ white_names.T)
    )
    assert after > before + 0.2
    assert not white_posts[0].any()
    assert whiten(dense.posts, whitening) == pytest.approx(white_posts, abs=1e-5)
    narrow, narrow_posts, _ = fit_whitening(dense, 4)
    assert whiten(dense.posts, narrow) == pytest.approx(narrow_posts, abs=1e-5)
    assert np.linalg.norm(narrow.matrix[0]) > 0.3  # The direction of most variance is among those kept.
    few = SimpleNamespace(posts=dense.posts[:50], n_training_posts=49, tag_vectors=lambda: names)
    assert fit_whitening(few)[0] is None
