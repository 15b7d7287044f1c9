"""Makes an `OnnxEncoder` from a model's files, without PyTorch."""

import logging
from pathlib import PurePosixPath

import numpy as np
import onnx
from onnx.external_data_helper import ExternalDataInfo, uses_external_data

from tagwright.core.runtime import Runtime
from tagwright.core.strings import Strings
from tagwright.features.encoders.base import MAX_TOKENS, PROBE_TEXTS
from tagwright.features.encoders.bert_graph import build_bert, first_position, is_plain_bert
from tagwright.features.encoders.files import EncoderFiles, UnsupportedError
from tagwright.features.encoders.onnx_encoder import OnnxEncoder, OnnxSession
from tagwright.features.encoders.quantisation import quantise
from tagwright.features.encoders.sequences import SequenceEncoder

logger = logging.getLogger(__name__)

ONNX_FILES = ("onnx/model.onnx", "model.onnx", "onnx/model_quantized.onnx")
"""Where models keep their ONNX weights, in the order of preference."""

_MAX_ERROR = 0.1
"""As a share of the squared distance between unrelated texts. With 8 bits it is usually about 0.01."""
_MAX_CHECKED_BYTES = 500_000_000
"""A larger graph would in 32 bits be beyond the 2 GB that ONNX can serialise."""


def convert(files: EncoderFiles, prompts: tuple[str, str]) -> OnnxEncoder:
    """Quantise an encoder, which will read posts and tags after the `prompts`.

    Raises:
        UnsupportedError: If it takes PyTorch to read the model.
    """
    config, pooling, tokenizer = files.read_json("config.json"), files.read_pooling(), files.read_tokenizer()
    # The model's files may name no limit, or one that it has no positions for.
    n_positions = (config.get("max_position_embeddings") or MAX_TOKENS) - first_position(config)
    max_tokens = int(min(files.read_max_tokens() or MAX_TOKENS, n_positions, MAX_TOKENS))
    if is_plain_bert(config) and (weights := files.find("model.safetensors")):
        model = build_bert(config, weights, list(pooling.modes) == ["cls"] and not pooling.skips_prompt)
    else:
        model = _load_onnx(files)

    def assemble(quantises_products: bool) -> OnnxEncoder:
        graph, table = quantise(model, config.get("vocab_size"), quantises_products)
        texts = Strings.build([tokenizer]), Strings.build(prompts)
        return OnnxEncoder(np.frombuffer(graph, np.uint8), table, *texts, pooling, max_tokens)

    quantised = assemble(True)
    if len(quantised.graph) > _MAX_CHECKED_BYTES:
        return quantised
    # In some models a few activations are so large that 8 bits leave nothing of the others.
    exact = assemble(False)
    if is_faithful(quantised.load(), OnnxSession(exact, quantised.load().tokenizer)):
        return quantised
    logger.warning("The encoder runs in 32 bits, which is slower, since 8 would change its vectors too much.")
    return exact


def is_faithful(encoder: SequenceEncoder, original: SequenceEncoder) -> bool:
    """Return whether an encoder's vectors are far nearer to the original's than those are to each other."""
    runtime = Runtime(1, use_cache=False)
    found, expected = (
        each.encode(PROBE_TEXTS, each.post_prompt, each.max_tokens, runtime, "")
        for each in (encoder, original)
    )
    spread = np.square(expected - np.roll(expected, 1, 0)).sum()
    return bool(np.square(found - expected).sum() <= _MAX_ERROR * spread)


def _load_onnx(files: EncoderFiles) -> onnx.ModelProto:
    if not (name := next(filter(files.find, ONNX_FILES), None)):
        raise UnsupportedError("it has no ONNX weights")
    model = onnx.load(files.require(name), load_external_data=False)
    # A large model's weights lie beside it. `onnx` would refuse the links of Hugging Face's cache to them.
    for tensor in filter(uses_external_data, model.graph.initializer):
        place = ExternalDataInfo(tensor)
        with files.require(str(PurePosixPath(name).parent / place.location)).open("rb") as file:
            file.seek(place.offset or 0)
            tensor.raw_data = file.read(place.length or -1)
        tensor.ClearField("data_location")
        tensor.ClearField("external_data")
    return model
