"""For the tests that go through every method: each one's needs, and settings that keep a network small."""

from tagwright.methods.needs import ENCODER, HIERARCHY
from tagwright.methods.registry import find_method
from tests.encoders import tiny_encoder

_SMALL_NETWORK = {"width": 32, "word_width": 32, "passes": 3, "batch": 64, "rate": 0.02}


def quick(name):
    method = find_method(name)
    small = {key: value for key, value in _SMALL_NETWORK.items() if key in method.Settings.model_fields}
    return (small if method.extra else {}) | ({"encoder": tiny_encoder()} if ENCODER in method.needs else {})


def needs_hierarchy(name):
    return HIERARCHY in find_method(name).needs


def threads_for(name, wanted=2):
    """PyTorch's threads would spin while tests run beside each other."""
    return 1 if find_method(name).extra else wanted
