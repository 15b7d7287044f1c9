"""Small networks, and what they make of a few posts."""

import torch

from tagwright.methods.published.neural.inputs import Inputs
from tests.methods.corpus import encode, fit, posts_of

SMALL = {"width": 32, "word_width": 16, "rate": 0.02, "dropout": 0.1, "batch": 16}


def network_of(name, records, entries=(), **settings):
    return fit(name, posts_of(*records), entries=entries, threads=1, **SMALL | {"passes": 12} | settings)


def untrained(name, records, entries=(), **settings):
    return network_of(name, records, entries, **{"passes": 1, "rate": 1e-9} | settings)


def batch_of(model, *records, learning=False):
    """With `learning`, the records must be the training posts."""
    method, dataset = model.method, encode(model, posts_of(*records))
    inputs = Inputs.of(dataset, method.lexicon, method.users, method.settings, method.sizes)
    return inputs.batch(torch.arange(len(records)).numpy(), method.network.embeddings, learning)


def read(model, *texts):
    return model.method.network.read(batch_of(model, *({"text": text} for text in texts)))


def tagged(text, *tags, **fields):
    return {"text": text, "tags": tags, **fields}


def differ(left, right):
    return not torch.allclose(left, right, atol=1e-6)
