"""Helpers that fit small networks and feed them a few posts."""

import numpy as np
import torch

from tests.every_method import quick
from tests.methods.corpus import encode, fit, posts_of, rank, synthetic_posts

SMALL = {"width": 32, "word_width": 16, "rate": 0.02, "dropout": 0.1, "batch": 16, "passes": 12}
TRAIN, QUERIES = synthetic_posts(600, topics=10), synthetic_posts(100, topics=10, seed=1)


def post(text, *tags, **fields):
    return {"text": text, "tags": tags, **fields}


def fit_small(name, posts, entries=(), **settings):
    return fit(name, posts_of(*posts), entries=entries, threads=1, **SMALL | settings)


def fit_untrained(name, posts, entries=(), **settings):
    """Return a model whose parts are prepared, but whose weights have not moved."""
    return fit_small(name, posts, entries, **{"passes": 1, "rate": 1e-9} | settings)


def fit_synthetic(name="text-cnn", **settings):
    """Fit on enough synthetic posts that some are held out for validation."""
    return fit(name, TRAIN, threads=1, **quick(name) | settings)


def precision(model):
    """Return P@1 on synthetic queries."""
    return rank(model, QUERIES).found_in(encode(model, QUERIES).tags)[:, 0].mean()


def make_batch(model, *posts, training=False):
    """With `training`, the posts must be those that the model was fitted on."""
    inputs = model.method.inputs(encode(model, posts_of(*posts)))
    return inputs.batch(np.arange(len(posts)), model.method.network.word_embeddings, training)


def encode_texts(model, *texts):
    return model.method.network.encode_content(make_batch(model, *({"text": text} for text in texts)))


def differ(left, right):
    return not torch.allclose(left, right, atol=1e-6)
