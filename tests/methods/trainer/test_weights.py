"""The names of weights in a model file never change."""

from pathlib import Path

import pytest
import torch

from tagwright.methods.published.neural.inputs import Sizes
from tagwright.methods.published.neural.network import Network
from tagwright.methods.published.neural.preset import Preset
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.registry import find_method, method_names
from tagwright.methods.trainer.weights import (
    STORED_NAMES,
    export_weights,
    restore_module,
    seeded,
    stored_name,
)
from tagwright.storage.model import Model

SAMPLES = Path(__file__).parents[2] / "storage" / "samples"
NETWORKS = ["galaxc", *(name for name in method_names() if issubclass(find_method(name), Preset))]
SIZES = Sizes(n_words=5, word_width=4, vector_width=4, n_users=2, n_tags=3, n_levels=1, vision_width=4)
MIXED = NetworkSettings(clip_reader="lstm", coattention=True, picture_reader="colour-moments", fusion="gate")


def released_method(name):
    return Model.load(min(SAMPLES.glob(f"v*/{name}.model"))).method


@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_exports_the_weight_names_of_its_released_sample(name):
    method = released_method(name)
    assert set(export_weights(method.network).names) == set(method.weights.names)


def test_weights_that_no_sample_has_keep_their_names():
    assert set(export_weights(Network(MIXED, SIZES)).names) >= {
        "clip.pairs.2.affinity.weight",
        "clip.pairs.2.of_regions.weight",
        "clip.pairs.2.over_words.weight",
        "picture.narrow.weight",
        "fusion.joint.weight",
    }


def test_every_entry_of_the_table_is_in_use():
    networks = [Network(MIXED, SIZES), *(released_method(name).network for name in NETWORKS)]
    paths = " ".join(f".{path}." for network in networks for path in network.state_dict())
    assert [attribute for attribute in STORED_NAMES if f".{attribute}." not in paths] == []


@pytest.mark.parametrize(
    ("path", "stored"),
    [
        ("text_encoder.word_gru.forward_rnn.weight_ih_l0", "reader.of_words.onward.weight_ih_l0"),
        ("user_module.history.indptr", "past.starts"),
        ("user_module.indptr", "user.starts"),
        ("tag_module.cnn_output.my_std", "tags.cnn_output.my_std"),
    ],
)
def test_only_whole_names_are_translated_and_the_longest_wins(path, stored):
    assert stored_name(path) == stored


def test_restoring_gives_back_every_weight_and_leaves_the_global_generator_alone():
    with seeded(7):
        network = Network(MIXED, SIZES)
    generator_state = torch.get_rng_state()
    restored = restore_module(lambda: Network(MIXED, SIZES), export_weights(network))
    torch.testing.assert_close(restored.state_dict(), network.double().state_dict(), rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), generator_state)
