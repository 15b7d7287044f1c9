"""Each way from a model's files to ONNX must give the vectors that sentence-transformers does."""

import json
import sys

import numpy as np
import onnx
import pytest
import torch
import transformers
from huggingface_hub.errors import LocalEntryNotFoundError
from onnx import helper, numpy_helper
from safetensors.numpy import load_file, save_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Pooling

from tagwright import SettingsError
from tagwright.core.runtime import Runtime
from tagwright.features.encoders import export
from tagwright.features.encoders.bert_graph import build_bert
from tagwright.features.encoders.files import EncoderFiles
from tagwright.features.encoders.onnx_encoder import open_session
from tagwright.features.encoders.opening import OpenedEncoder
from tests.encoders import write_encoder

TEXTS = ["flat loaf", "sour espresso and a flat loaf of bread " * 20, "bread"]
SIZES = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}


def write_model(folder, model_type, pooling="mean"):
    """An encoder whose layers, unlike those of `write_encoder`, matter to its vectors."""
    write_encoder(folder, " ".join(TEXTS), 32, pooling=pooling)
    n_tokens = json.loads((folder / "config.json").read_text())["vocab_size"]
    config = transformers.AutoConfig.for_model(
        model_type, vocab_size=n_tokens, max_position_embeddings=66, **SIZES
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = transformers.AutoModel.from_config(config)
        for values in model.parameters():
            values.data += 0.15 * torch.randn_like(values)
    model.save_pretrained(folder)
    return str(folder)


def open_onnx(folder):
    return OpenedEncoder((str(folder), ""), None, Runtime(1)).onnx


def encode(encoder):
    return encoder.encode_tags(TEXTS, Runtime(1, use_cache=False))


def check_vectors(folder, encoder):
    expected = SentenceTransformer(str(folder), device="cpu").encode_document(
        TEXTS, normalize_embeddings=True
    )
    assert np.abs(encode(encoder) - expected).max() < 0.2 * np.abs(expected - expected[::-1]).max()


@pytest.mark.parametrize(
    ("model_type", "pooling"), [("bert", "mean"), ("bert", "cls"), ("xlm-roberta", "mean")]
)
def test_a_bert_is_read_from_its_safetensors(model_type, pooling, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(export, "export", None)
    check_vectors(tmp_path, open_onnx(write_model(tmp_path, model_type, pooling)))
    assert "32 bits" not in caplog.text


@pytest.mark.parametrize("include_prompt", [True, False])
def test_poolings_are_joined_and_go_through_dense_layers(include_prompt, tmp_path, monkeypatch):
    monkeypatch.setattr(export, "export", None)
    modes = "cls", "max", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"
    transformer = SentenceTransformer(write_model(tmp_path / "a", "bert"), device="cpu")[0]
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        layers = Dense(160, 32), Dense(32, 16, bias=False, activation_function=None)
    modules = [transformer, Pooling(32, modes, include_prompt), *layers]
    model = SentenceTransformer(modules=modules, prompts={"document": "sour espresso "}, device="cpu")
    model.save(str(tmp_path / "b"), create_model_card=False)
    check_vectors(tmp_path / "b", open_onnx(tmp_path / "b"))


def test_onnx_weights_are_read_with_their_external_data(tmp_path):
    expected = encode(open_onnx(write_model(tmp_path, "bert")))
    model = build_bert(
        json.loads((tmp_path / "config.json").read_text()), tmp_path / "model.safetensors", False
    )
    (tmp_path / "model.safetensors").unlink()
    (tmp_path / "onnx").mkdir()
    onnx.save(model, tmp_path / "onnx/model.onnx", save_as_external_data=True, location="model.onnx_data")
    assert np.array_equal(encode(open_onnx(tmp_path)), expected)


def test_any_other_model_is_exported_once(tmp_path, cache, monkeypatch):
    folder = write_model(tmp_path, "electra")
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "sentence_transformers", None)
        with pytest.raises(SettingsError, match="since it has no ONNX weights, needs the neural extra"):
            open_onnx(folder)
    check_vectors(folder, first := open_onnx(folder))
    assert first.table is not None
    monkeypatch.setattr(export, "_write_onnx", None)
    assert np.array_equal(encode(open_onnx(folder)), encode(first))


def test_a_model_that_cannot_be_exported_runs_in_pytorch(tmp_path, cache, monkeypatch, caplog):
    monkeypatch.setattr(export, "_write_onnx", lambda *given: 1 / 0)
    opened = OpenedEncoder((write_model(tmp_path, "electra"), ""), None, Runtime(1))
    assert opened.load() is opened.transformer
    assert "needs PyTorch to suggest" in caplog.text


def test_a_model_that_8_bits_would_spoil_keeps_32(tmp_path, caplog):
    folder, file = write_model(tmp_path, "bert"), tmp_path / "model.safetensors"
    weights = load_file(file)
    weights["encoder.layer.1.intermediate.dense.bias"][0] = 1e4
    weights["encoder.layer.1.output.dense.weight"][:, 0] = 0
    save_file(weights, file)
    check_vectors(folder, open_onnx(folder))
    assert "runs in 32 bits" in caplog.text


def graph_of(weights, holder):
    """A graph that returns its weights, which it holds in one of three ways."""
    indices = numpy_helper.from_array(np.arange(4), "indices")
    held = {
        "initializer": {"initializer": [weights]},
        "sparse": {"sparse_initializer": [helper.make_sparse_tensor(weights, indices, [4])]},
    }
    nodes = [helper.make_node("Constant", [], ["weights"], value=weights)] * (holder == "constant")
    nodes.append(helper.make_node("Neg", ["weights"], ["out"]))
    output = helper.make_tensor_value_info("out", onnx.TensorProto.FLOAT, [4])
    graph = helper.make_graph(nodes, "graph", [], [output], **held.get(holder, {}))
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8
    ).SerializeToString()


@pytest.mark.parametrize("is_absolute", [False, True])
@pytest.mark.parametrize("holder", ["initializer", "constant", "sparse"])
def test_a_stored_graph_cannot_read_files(holder, is_absolute, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    weights = numpy_helper.from_array(np.ones(4, np.float32), "weights")
    assert open_session(graph_of(weights, holder)).run(None, {})[0].sum() == -4
    (file := tmp_path / "weights").write_bytes(weights.raw_data)
    weights.ClearField("raw_data")
    weights.data_location = onnx.TensorProto.EXTERNAL
    weights.external_data.add(key="location", value=str(file) if is_absolute else file.name)
    with pytest.raises(SettingsError, match="cannot load the encoder"):
        open_session(graph_of(weights, holder))


def test_an_old_runtime_is_refused(monkeypatch):
    monkeypatch.setattr("onnxruntime.__version__", "1.24.1")
    with pytest.raises(SettingsError, match=r"too old .* pip install --upgrade onnxruntime"):
        open_session(b"")


def test_a_file_that_the_hub_cannot_be_asked_for_is_absent_only_once_the_weights_are_here(
    tmp_path, monkeypatch
):
    def download(name, file, revision):
        if file != "config.json":
            raise LocalEntryNotFoundError("offline")
        return tmp_path / file

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    with pytest.raises(LocalEntryNotFoundError):
        EncoderFiles("some/encoder", "commit").find("modules.json")
    (tmp_path / "model.safetensors").touch()
    assert EncoderFiles("some/encoder", "commit").find("modules.json") is None
