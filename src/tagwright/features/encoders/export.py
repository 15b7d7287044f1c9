"""Makes an `OnnxEncoder` with PyTorch's help, from a model that was fine-tuned or has no ONNX weights."""

import logging
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tagwright.arrays import from_arrays, to_arrays
from tagwright.core.cache import DiskCache, make_key
from tagwright.core.runtime import Runtime
from tagwright.features.encoders.base import PROBE_TEXTS, shorten_error
from tagwright.features.encoders.bert_graph import OPSET, is_plain_bert
from tagwright.features.encoders.conversion import ONNX_FILES, convert, is_faithful
from tagwright.features.encoders.files import EncoderFiles
from tagwright.features.encoders.onnx_encoder import OnnxEncoder
from tagwright.features.encoders.transformer import Transformer

logger = logging.getLogger(__name__)


def export(transformer: Transformer, runtime: Runtime) -> OnnxEncoder | None:
    """Export a transformer that is in 32 bits on the CPU, or find it in the cache.

    If it cannot be exported, or then gives other vectors, warn and return None.
    """
    cache = DiskCache("exported encoders", enabled=runtime.use_cache)
    key = make_key(transformer.fingerprint(), transformer.tokenizer.to_str(), transformer.max_tokens)
    if arrays := cache.get_arrays(key):
        return from_arrays(OnnxEncoder, arrays)
    try:
        with runtime.progress("Exporting the encoder", None), tempfile.TemporaryDirectory() as folder:
            transformer.model.save(folder, create_model_card=False)
            files = EncoderFiles(folder, "")
            if not is_plain_bert(files.read_json("config.json")):
                _write_onnx(transformer, Path(folder, ONNX_FILES[0]))
            encoder = convert(files, (transformer.post_prompt, transformer.tag_prompt))
        if not is_faithful(encoder.load(), transformer):
            raise ValueError("it then gives other vectors")
    except Exception as error:  # An exporter can fail in any way, and PyTorch can still run the model.
        logger.warning(
            f"The encoder cannot be exported to ONNX ({shorten_error(error)}), "
            "so this model is slower, and needs PyTorch to suggest."
        )
        return None
    cache.set_arrays(key, to_arrays(encoder))
    return encoder


class _TokenVectors(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> Any:
        return self.model({"input_ids": input_ids, "attention_mask": attention_mask})["token_embeddings"]


def _write_onnx(transformer: Transformer, path: Path) -> None:
    token_ids = torch.tensor(np.array(transformer.tokenise(PROBE_TEXTS[:1], "", transformer.max_tokens)))
    names = ["input_ids", "attention_mask"]
    path.parent.mkdir(exist_ok=True)
    # Tracing is many times quicker than the newer exporter. What it warns of, `is_faithful` would notice.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _TokenVectors(transformer.model[0]).eval(),
            (token_ids.long(), torch.ones_like(token_ids).long()),
            str(path),
            input_names=names,
            dynamic_axes={name: {1: "tokens"} for name in names},
            opset_version=OPSET,
            dynamo=False,
        )
