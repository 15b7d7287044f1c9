"""Reads the files of a sentence-transformers model, in a folder or on Hugging Face, without that library."""

import json
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from tagwright.core.strings import Strings
from tagwright.features.encoders.base import has_weights, read_prompts
from tagwright.features.encoders.pooling import POOLING_MODES, DenseLayer, Pooling

_OLD_POOLING_KEYS = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean_tokens": "weightedmean",
    "lasttoken": "lasttoken",
}
"""Older files have a flag for each mode, such as "pooling_mode_cls_token". Modes apply in this order."""
_OPTIONS = "config_sentence_transformers.json"


class UnsupportedError(Exception):
    """A model cannot be read without PyTorch. The message says why, as in "it has no tokenizer.json"."""


class EncoderFiles:
    """The files of the encoder that `resolve_encoder` has pinned down. Each is downloaded when asked for."""

    def __init__(self, name: str, revision: str) -> None:
        self._name, self._revision = name, revision

    def find(self, file: str) -> Path | None:
        """Return the path of a file, or None if the model has no such file."""
        if (relative := PurePosixPath(file)).is_absolute() or ".." in relative.parts:
            raise ValueError(f"it names the file {file}, outside its folder")
        if not self._revision:
            return path if (path := Path(self._name, file)).is_file() else None
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, LocalEntryNotFoundError

        try:
            return Path(hf_hub_download(self._name, str(relative), revision=self._revision))
        except LocalEntryNotFoundError:
            # The hub is out of reach. Weights are downloaded last, so with them the cache has all there is.
            config = hf_hub_download(self._name, "config.json", revision=self._revision)
            if has_weights(Path(config).parent):
                return None
            raise
        except EntryNotFoundError:
            return None
        except HfHubHTTPError as error:
            if error.response.status_code == 404:  # A mirror may not say what it is that it lacks.
                return None
            raise

    def require(self, file: str) -> Path:
        if path := self.find(file):
            return path
        raise UnsupportedError(f"it has no {file}")

    def read_json(self, file: str) -> Any:
        """Return the content of a JSON file, or an empty dict if the model has no such file."""
        return json.loads(path.read_bytes()) if (path := self.find(file)) else {}

    def read_prompts(self) -> tuple[str, str]:
        options = self.read_json(_OPTIONS)
        return read_prompts(options.get("prompts") or {}, options.get("default_prompt_name"))

    def read_tokenizer(self) -> str:
        """Return the tokeniser as the JSON that `tokenizers` reads."""
        text = self.require("tokenizer.json").read_text("utf-8")
        if not self.read_json("sentence_bert_config.json").get("do_lower_case"):
            return text
        tokenizer = json.loads(text)
        steps = [{"type": "Lowercase"}, *filter(None, [tokenizer.get("normalizer")])]
        return json.dumps(tokenizer | {"normalizer": {"type": "Sequence", "normalizers": steps}})

    def read_max_tokens(self) -> int | None:
        """Return the length of the longest text that the model was meant for, if its files say."""
        limit: int | None = self.read_json("sentence_bert_config.json").get("max_seq_length")
        return limit or self.read_json("tokenizer_config.json").get("model_max_length")

    def read_pooling(self) -> Pooling:
        """Return the steps that follow the transformer. A bare transformer gets the mean of its tokens."""
        dimensions = self.read_json(_OPTIONS).get("truncate_dim")
        if not (modules := self.read_json("modules.json")):
            architecture = "".join(self.read_json("config.json").get("architectures") or ())
            mode = "lasttoken" if architecture.endswith("ForCausalLM") else "mean"
            return Pooling(Strings.build([mode]), False, (), dimensions)
        kinds = [module["type"].rpartition(".")[2] for module in modules]
        n_dense = kinds.count("Dense")
        usual = ["Transformer", "Pooling", *["Dense"] * n_dense]
        is_theirs = all(module["type"].startswith("sentence_transformers.") for module in modules)
        if kinds not in (usual, [*usual, "Normalize"]) or modules[0]["path"] or not is_theirs:
            raise UnsupportedError(f"its modules are {', '.join(kinds)}")
        config = json.loads(self.require(f"{modules[1]['path']}/config.json").read_bytes())
        flagged = [mode for key, mode in _OLD_POOLING_KEYS.items() if config.get(f"pooling_mode_{key}")]
        modes = config.get("pooling_mode") or flagged or "mean"
        modes = [modes] if isinstance(modes, str) else modes
        if not POOLING_MODES.keys() >= set(modes):
            raise UnsupportedError(f"its pooling is {', '.join(modes)}")
        layers = tuple(self._read_dense(module["path"]) for module in modules[2 : 2 + n_dense])
        return Pooling(Strings.build(modes), not config.get("include_prompt", True), layers, dimensions)

    def _read_dense(self, folder: str) -> DenseLayer:
        from safetensors.numpy import load_file

        config = self.read_json(f"{folder}/config.json")
        activation = config.get("activation_function", "Tanh").rpartition(".")[2]
        reads_tokens = config.get("module_input_name", "sentence_embedding") != "sentence_embedding"
        if activation not in ("Tanh", "Identity") or config.get("use_residual") or reads_tokens:
            raise UnsupportedError(f"its layer {folder} is of an unusual kind")
        arrays = load_file(self.require(f"{folder}/model.safetensors"))
        weights = arrays["linear.weight"].astype(np.float32)
        bias = arrays.get("linear.bias", np.zeros(len(weights))).astype(np.float32)
        return DenseLayer(weights, bias, activation == "Tanh")
