from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
import pytest

from tagwright.arrays import Floats, Stored, add_prefix, from_arrays, strip_prefix, to_arrays, to_offsets


class Layer(NamedTuple):
    weights: Floats
    width: int


@dataclass(frozen=True)
class Network:
    name: str
    first: Layer
    second: Layer | None
    bias: Floats | None
    rate: float
    frozen: bool


NETWORK = Network("n", Layer(np.ones(3, np.float32), 3), None, None, 0.5, True)


def test_fields_become_dotted_names():
    assert list(to_arrays(NETWORK, omit=("name",))) == ["first.weights", "first.width", "rate", "frozen"]


def test_a_round_trip_restores_types_and_copies_nothing():
    restored = from_arrays(Network, to_arrays(NETWORK, omit=("name",)), name="given")
    assert restored.first.weights is NETWORK.first.weights
    assert (restored.name, restored.second, restored.bias) == ("given", None, None)
    assert [type(value) for value in (restored.first.width, restored.rate, restored.frozen)] == [
        int,
        float,
        bool,
    ]


def test_optional_fields_that_are_present_come_back():
    full = Network("n", NETWORK.first, Layer(np.zeros(1, np.float32), 1), np.ones(2, np.float32), 1.0, False)
    restored = from_arrays(Network, to_arrays(full, omit=("name",)), name="n")
    assert restored.second.width == 1
    assert restored.bias is full.bias


def test_a_missing_array_is_named():
    with pytest.raises(KeyError, match="width"):
        from_arrays(Layer, {"weights": np.ones(1)})


def test_strip_prefix_undoes_add_prefix_and_matches_whole_names_only():
    one = np.ones(1)
    assert strip_prefix("tree", add_prefix("tree", {"a.b": one}) | add_prefix("trees", {"c": one})) == {
        "a.b": one
    }


def test_offsets_do_not_overflow_the_type_of_the_lengths():
    assert to_offsets(np.array([200, 0, 200], np.uint8)).tolist() == [0, 200, 200, 400]
    assert to_offsets([]).tolist() == [0]


def test_a_renamed_field_reads_what_was_stored_before():
    class Before(NamedTuple):
        old: Annotated[Floats | None, Stored("weights")]

    class After(NamedTuple):
        new: Annotated[Floats | None, Stored("weights")]

    arrays = to_arrays(Before(np.ones(2, np.float32)))
    assert list(arrays) == ["weights"]
    assert from_arrays(After, arrays).new is arrays["weights"]
    assert from_arrays(After, {}).new is None
