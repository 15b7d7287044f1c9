"""The settings select and mix the registered parts."""

import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import tagwright
from tagwright.core.runtime import Runtime
from tagwright.methods import registry
from tagwright.methods.base import HIERARCHY, TEXT
from tagwright.methods.published.neural.layers import masked_max
from tagwright.methods.published.neural.parts import base
from tagwright.methods.published.neural.parts.base import Encoding
from tagwright.methods.published.neural.parts.text import TextEncoder
from tagwright.methods.published.neural.preset import Preset
from tagwright.methods.trainer.lazy_torch import nn
from tests.encoders import tiny_encoder
from tests.methods.corpus import encode, fit, rank
from tests.methods.published.neural.networks import QUERIES, SMALL, TRAIN, fit_synthetic, precision


@pytest.fixture(scope="module")
def baseline():
    """The precision of always suggesting the most frequent tag."""
    return precision(fit("mp", TRAIN))


@pytest.mark.parametrize(
    "settings",
    [
        {"negatives": 3, "batch": 8},
        {"head": "sigmoid"},
        {"loss": "bp-mll"},
        {"loss": "pairwise-hinge", "reader": "mean"},
        {"reader": "han", "tag_module": "label-attention", "user_module": "memory"},
        {"reader": "none", "user_module": "id"},
    ],
    ids=str,
)
def test_mixed_parts_learn_far_more_than_the_tags_frequencies(settings, baseline):
    assert precision(fit_synthetic(passes=6, **settings)) > baseline + 0.3


@pytest.mark.parametrize("settings", [{"fusion": "gate"}, {"fusion": "concat"}, {"reader": "none"}], ids=str)
def test_an_encoders_vector_joins_or_replaces_the_readers(settings):
    with_encoder = fit_synthetic(encoder=tiny_encoder(), words=2, **settings)
    assert precision(with_encoder) > precision(fit_synthetic(words=2)) + 0.1


def test_one_class_adds_a_part(monkeypatch, baseline):
    monkeypatch.setitem(base._registry, "reader", dict(base._registry["reader"]))

    class MaxPooling(TextEncoder):
        name = "max"
        needs = (TEXT, HIERARCHY)

        def build(self, settings, sizes):
            self.linear = nn.Linear(sizes.word_width, settings.width)

        def forward(self, embedded, batch):
            states = self.linear(embedded)
            return Encoding(states, batch.mask, masked_max(states, batch.mask))

    class MaxPreset(Preset, reader="max"):
        name = "max-pooling"

    assert MaxPreset.needs == (TEXT, HIERARCHY)
    assert "max" in MaxPreset.Settings.model_fields["reader"].description
    model = fit_synthetic(passes=1)
    method = MaxPreset.fit(encode(model, TRAIN), MaxPreset.Settings.parse(SMALL | {"passes": 3}), Runtime(1))
    assert isinstance(method.network.text_encoder, MaxPooling)
    assert precision(replace(model, method=method)) > baseline + 0.3


def test_two_parts_cannot_share_a_name():
    with pytest.raises(TypeError, match="reader=cnn already selects CnnEncoder"):
        type("Another", (TextEncoder,), {"name": "cnn"})


def test_views_and_needs_follow_from_the_selected_parts():
    method = registry.find_method("text-cnn")
    settings = method.Settings.parse({"clip_reader": "lstm", "picture_reader": "cnn", "user_module": "id"})
    assert method.views_for(settings) == ("tokens", "dense", "crops", "frames", "sound")
    assert [need.description for need in method.needs_for(settings)] == ["pictures", "video or sound", "user"]


def test_listing_methods_and_parsing_settings_do_not_import_pytorch():
    code = """
import sys
from tagwright.methods.registry import describe_methods, find_method
describe_methods()
find_method("han").Settings.parse({"user_module": "memory", "tag_module": "seq2seq"})
sys.exit("torch" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_built_network_can_be_unpickled_by_a_process_that_has_built_none():
    """A fitted scikit-learn estimator may be pickled after it has predicted."""
    model = fit_synthetic("han", passes=1)
    before = rank(model, QUERIES)
    pickled = pickle.dumps(model.method)
    assert np.array_equal(rank(replace(model, method=pickle.loads(pickled)), QUERIES).scores, before.scores)
    code = "import pickle, sys; assert pickle.load(sys.stdin.buffer).network.text_encoder.state_dict()"
    subprocess.run([sys.executable, "-c", code], input=pickled, check=True)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("text-cnn", {"device": "abacus"}, "cannot use the device 'abacus'"),
        ("text-cnn", {"settings": {"reader": "bert"}}, "reader=bert: input should be 'none', 'bilstm'"),
        ("text-cnn", {"settings": {"fusion": "none"}}, "should be 'concat' or 'gate'"),
        ("seq2seq", {"settings": {"loss": "bpr"}}, "has a loss of its own"),
        ("seq2seq", {"settings": {"head": "sigmoid"}}, "has a head of its own"),
        ("text-cnn", {"settings": {"fusion": "gate"}}, "name one with --encoder"),
        ("text-cnn", {"settings": {"coattention": True}}, "coattention is for a clip_reader"),
        ("text-cnn", {"settings": {"tag_module": "hyperbolic"}}, "needs a hierarchy of tags"),
        ("text-cnn", {"settings": {"reader": "none"}}, "needs an encoder"),
        ("user-id", {}, "needs user"),
    ],
)
def test_settings_that_cannot_work_are_refused(examples, name, options, message):
    with pytest.raises(tagwright.TagwrightError, match=message):
        tagwright.train(examples / "cooking.jsonl", name, **options)
