"""Turns the weights of an ONNX graph into 8-bit integers."""

from collections import Counter

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tagwright.arrays import Array
from tagwright.features.encoders.bert_graph import FUSED
from tagwright.features.encoders.onnx_encoder import TABLE_INPUTS
from tagwright.kernels.quantised import QuantisedVectors

_MAX_WEIGHT = 63
"""Without VNNI, a processor adds two products of bytes in 16 bits, which a larger weight could overflow."""
_ROWS_AT_ONCE = 8192


def quantise(
    model: onnx.ModelProto, n_tokens: int | None, products: bool
) -> tuple[bytes, QuantisedVectors | None]:
    """Quantise the embeddings of a transformer's tokens, which leave the graph, and perhaps its products.

    Args:
        model: A transformer, which is left unchanged. Whatever is not in 32 bits stays as it is.
        n_tokens: The size of its vocabulary, by which the table of embeddings is recognised.
        products: Whether to quantise every product with a constant matrix.

    Returns:
        The serialised graph, and the table that it now takes as `TABLE_INPUTS`, if one was found.
    """
    graph = _Rewriter(model.graph)
    for node in model.graph.node:
        if products and node.op_type == "MatMul" and graph.is_floats(node.input[1], 2):
            graph.add_product(node)
        elif graph.table is None and graph.is_lookup(node, n_tokens):
            graph.add_lookup(node)
        elif node.output[0] not in graph.absorbed:
            graph.nodes.append(node)
    opsets = {opset.domain: opset for opset in [helper.make_opsetid(FUSED, 1), *model.opset_import]}
    result = helper.make_model(
        graph.finish(), opset_imports=opsets.values(), ir_version=model.ir_version, functions=model.functions
    )
    return result.SerializeToString(), graph.table


class _Rewriter:
    """Collects the nodes of the new graph.

    Attributes:
        absorbed: The outputs of the additions of a bias that a product now does itself.
    """

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.absorbed: set[str] = set()
        self.table: QuantisedVectors | None = None
        self._graph, self._inputs = graph, list(graph.input)
        self._constants = {each.name: each for each in graph.initializer}
        self._replaced: set[str] = set()
        self._users = {name: node for node in graph.node for name in node.input}
        self._n_users = Counter(name for node in graph.node for name in node.input)
        self._n_users.update(output.name for output in graph.output)

    def is_floats(self, name: str, n_axes: int) -> bool:
        constant = self._constants.get(name)
        return bool(constant and constant.data_type == TensorProto.FLOAT and len(constant.dims) == n_axes)

    def is_lookup(self, node: onnx.NodeProto, n_tokens: int | None) -> bool:
        if node.op_type != "Gather" or not self.is_floats(node.input[0], 2):
            return False
        is_by_row = not any(attribute.i for attribute in node.attribute)
        return is_by_row and self._constants[node.input[0]].dims[0] == n_tokens

    def add_product(self, node: onnx.NodeProto) -> None:
        rows, name = node.input
        weights, (bias, output) = self._take(name), self._absorb_bias(node.output[0])
        scales = np.maximum(np.abs(weights).max(0) / _MAX_WEIGHT, np.finfo(np.float32).tiny)
        codes = self._constant(f"{name} codes", np.rint(weights / scales).astype(np.int8))
        inputs = [rows, codes, self._constant(f"{name} scales", scales), "", bias]
        self.nodes.append(helper.make_node("DynamicQuantizeMatMul", inputs, [output], domain=FUSED))

    def add_lookup(self, node: onnx.NodeProto) -> None:
        rows, token_ids, (codes, scales) = self._take(node.input[0]), node.input[1], TABLE_INPUTS
        starts = range(0, len(rows), _ROWS_AT_ONCE)
        parts = [QuantisedVectors.from_floats(rows[start : start + _ROWS_AT_ONCE]) for start in starts]
        self.table = QuantisedVectors(*map(np.concatenate, zip(*parts, strict=True)))
        self._inputs += [
            helper.make_tensor_value_info(codes, TensorProto.INT8, rows.shape),
            helper.make_tensor_value_info(scales, TensorProto.FLOAT, [len(rows), 1]),
        ]
        self.nodes += [
            helper.make_node("Gather", [codes, token_ids], ["found codes"]),
            helper.make_node("Gather", [scales, token_ids], ["found scales"]),
            helper.make_node("Cast", ["found codes"], ["found floats"], to=TensorProto.FLOAT),
            helper.make_node("Mul", ["found floats", "found scales"], node.output),
        ]

    def finish(self) -> onnx.GraphProto:
        unused = self._replaced - {name for node in self.nodes for name in node.input}
        constants = [each for name, each in self._constants.items() if name not in unused]
        inputs = [each for each in self._inputs if each.name not in self._constants]
        return helper.make_graph(self.nodes, "encoder", inputs, self._graph.output, constants)

    def _absorb_bias(self, product: str) -> tuple[str, str]:
        """Return the bias that is added to a product, if that is its only use, and the name of the result."""
        user = self._users.get(product)
        if user and user.op_type == "Add" and self._n_users[product] == 1:
            (bias,) = set(user.input) - {product}
            if self.is_floats(bias, 1) and self._constants[bias].dims[0] > 1:
                self.absorbed.add(user.output[0])
                return bias, user.output[0]
        return "", product

    def _take(self, name: str) -> Array:
        self._replaced.add(name)
        values: Array = numpy_helper.to_array(self._constants[name])
        return values

    def _constant(self, name: str, values: Array) -> str:
        self._constants[name] = numpy_helper.from_array(values, name)
        return name
