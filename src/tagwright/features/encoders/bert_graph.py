"""Writes the ONNX graph of a BERT or a RoBERTa from its safetensors weights, without PyTorch.

Most text encoders are one of these. The graph reads one text, so it needs no attention mask, and it uses
ONNX Runtime's fused operators, which makes it quicker than an exported one.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

from tagwright.arrays import Array

FUSED = "com.microsoft"
"""The domain of ONNX Runtime's own operators."""
OPSET = 17

_ROBERTAS = ("roberta", "xlm-roberta", "camembert")
_TOKEN_TABLE = "embeddings.word_embeddings.weight"
_IR_VERSION = 8


def is_plain_bert(config: Mapping[str, Any]) -> bool:
    """Return whether `build_bert` can write the model that a `config.json` describes."""
    usual = {"hidden_act": "gelu", "position_embedding_type": "absolute", "is_decoder": False, "auto_map": {}}
    is_usual = all(config.get(key, value) == value for key, value in usual.items())
    return is_usual and config.get("model_type") in ("bert", *_ROBERTAS)


def first_position(config: Mapping[str, Any]) -> int:
    """Return the position of a text's first token. RoBERTa and MPNet count from after the padding token."""
    is_shifted = config.get("model_type") in (*_ROBERTAS, "mpnet")
    return int(config.get("pad_token_id", 1)) + 1 if is_shifted else 0


def build_bert(config: Mapping[str, Any], weights_file: Path, first_token_only: bool) -> onnx.ModelProto:
    """Return a graph in 32 bits from (1, tokens) ids to (1, tokens, width) vectors.

    With `first_token_only`, its last layer computes only the first token's vector, which saves most of it.

    Raises:
        ValueError: If the file lacks a weight.
    """
    with safe_open(weights_file, "numpy") as weights:
        bert = _Bert(config, weights)
        hidden, n_layers = bert.embed(), config["num_hidden_layers"]
        for number in range(n_layers):
            hidden = bert.layer(
                f"encoder.layer.{number}", hidden, first_token_only and number == n_layers - 1
            )
    describe, model = helper.make_tensor_value_info, bert.model
    for name in ("input_ids", "position_ids"):
        model.graph.input.append(describe(name, TensorProto.INT64, [1, "tokens"]))
    model.graph.output.append(describe(hidden, TensorProto.FLOAT, [1, "outputs", config["hidden_size"]]))
    return model


class _Bert:
    """Appends nodes to a graph. Each method returns the name of its result."""

    def __init__(self, config: Mapping[str, Any], weights: Any) -> None:
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(FUSED, 1)]
        graph = helper.make_graph([], "bert", [], [])
        self.model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        self._config, self._weights = config, weights
        self._epsilon = float(config.get("layer_norm_eps", 1e-12))
        # A model that was saved with a head has its names under "bert." or "roberta.", and an old one calls
        # the weights of its normalisations gamma and beta.
        self._names = {_modernise(name): name for name in weights.keys()}  # noqa: SIM118

    def embed(self) -> str:
        positions = self._read("embeddings.position_embeddings.weight")[first_position(self._config) :]
        positions = positions + self._read("embeddings.token_type_embeddings.weight")[0]
        words = self._node("Gather", self._constant(self._read(_TOKEN_TABLE)), "input_ids")
        return self._add_and_normalise(
            "embeddings", words, self._node("Gather", self._constant(positions), "position_ids")
        )

    def layer(self, name: str, hidden: str, first_token_only: bool) -> str:
        keys, values = (self._linear(f"{name}.attention.self.{part}", hidden) for part in ("key", "value"))
        if first_token_only:
            start, stop, axis = (self._constant(np.array([each], np.int64)) for each in (0, 1, 1))
            hidden = self._node("Slice", hidden, start, stop, axis)
        queries, n_heads = (
            self._linear(f"{name}.attention.self.query", hidden),
            self._config["num_attention_heads"],
        )
        attended = self._node("MultiHeadAttention", queries, keys, values, domain=FUSED, num_heads=n_heads)
        attended = self._linear(f"{name}.attention.output.dense", attended)
        hidden = self._add_and_normalise(f"{name}.attention.output", attended, hidden)
        inner = self._node("Gelu", self._linear(f"{name}.intermediate.dense", hidden), domain=FUSED)
        return self._add_and_normalise(f"{name}.output", self._linear(f"{name}.output.dense", inner), hidden)

    def _linear(self, name: str, rows: str) -> str:
        product = self._node("MatMul", rows, self._constant(self._read(f"{name}.weight").T))
        return self._node("Add", product, self._constant(self._read(f"{name}.bias")))

    def _add_and_normalise(self, name: str, left: str, right: str) -> str:
        scale, bias = (self._constant(self._read(f"{name}.LayerNorm.{part}")) for part in ("weight", "bias"))
        return self._node(
            "LayerNormalization", self._node("Add", left, right), scale, bias, epsilon=self._epsilon
        )

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"node {len(self.model.graph.node)}"
        self.model.graph.node.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def _constant(self, values: Array) -> str:
        name = f"constant {len(self.model.graph.initializer)}"
        self.model.graph.initializer.append(numpy_helper.from_array(values, name))
        return name

    def _read(self, name: str) -> Array:
        if name not in self._names:
            raise ValueError(f"its files lack some of its weights, such as {name}")
        values: Array = self._weights.get_tensor(self._names[name])  # `onnx` has taught NumPy bfloat16.
        return values.astype(np.float32, copy=False)


def _modernise(name: str) -> str:
    name = name.removeprefix("bert.").removeprefix("roberta.")
    return name.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")
