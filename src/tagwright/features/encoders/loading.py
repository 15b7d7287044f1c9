"""Finding and opening a pretrained encoder."""

import os
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from sentence_transformers import SentenceTransformer
from transformers.utils import logging as transformers_logging
from xxhash import xxh3_128

from tagwright.errors import SettingsError

_EXAMPLE = "sentence-transformers/all-MiniLM-L6-v2"
_MOST_TOKENS = 8192


def locate(name: str) -> tuple[str, str]:
    """A folder's full path, or a name on the hub with its present commit: what finds it again later."""
    if (folder := Path(os.path.expanduser(name))).is_dir():  # noqa: PTH111
        return str(folder.resolve()), ""
    try:
        return name, Path(hf_hub_download(name, "config.json")).parent.name
    except Exception as error:  # The hub's client raises its own errors, and those of its HTTP library.
        raise SettingsError(
            f"the encoder {name!r} is neither a folder nor to be had from Hugging Face ({_gist(error)}); "
            f"give a folder, or a full name such as {_EXAMPLE}"
        ) from None


def open_model(name: str, revision: str, offline: bool = False) -> Any:
    """In 32 bits on the CPU. Code that comes with a model is never run."""
    folder = name if Path(name).is_dir() else Path(name).name
    if not revision and not Path(folder).is_dir():
        raise SettingsError(
            f"the encoder's folder {name} is not there; put it back, or into the working directory"
        )
    transformers_logging.disable_progress_bar()
    try:
        model = SentenceTransformer(
            name if revision else folder,
            device="cpu",
            revision=revision or None,
            local_files_only=offline,
            model_kwargs={"dtype": torch.float32, "use_safetensors": True},
        )
        model.encode(".")  # Some faults of its files show only now.
        model.tokenizer.backend_tokenizer.no_padding()
    except Exception as error:  # Three libraries read its files, each with errors of its own.
        raise SettingsError(
            f"cannot use {name} as an encoder ({_gist(error)}); "
            f"give a text model with safetensors weights, such as {_EXAMPLE}"
        ) from None
    if len(model.tokenizer) <= len(model.tokenizer.all_special_ids):
        raise SettingsError(f"the encoder {name} has no tokeniser; save that into its folder too")
    return model.eval().requires_grad_(False)


def longest_of(model: Any) -> int:
    """The most tokens that it can read. Its files may name no limit, or one that it has no positions for."""
    positions = getattr(model.transformers_model.config, "max_position_embeddings", None)
    return int(min(filter(None, (model.max_seq_length, positions, _MOST_TOKENS))))


def prompts_of(model: Any) -> tuple[str, str]:
    """For posts, which are queries, and for tags, which are what they look for."""
    prompts = model.prompts
    default = prompts.get(model.default_prompt_name) or ""
    sought = next(filter(None, map(prompts.get, ("document", "passage", "corpus"))), default)
    return prompts.get("query") or default, sought


def fingerprint_of(model: Any) -> str:
    """Of the weights that reach a vector, the pooling and the prompts."""
    digest = xxh3_128(repr(prompts_of(model)).encode())
    for name, values in sorted(model.state_dict().items()):
        if "pooler" not in name:  # It is not used, and starts at random where the files lack it.
            digest.update(values.contiguous().numpy().data)
    for module in list(model)[1:]:
        config = module.get_config_dict()
        digest.update(repr((config.get("pooling_mode"), config.get("include_prompt"))).encode())
    return digest.hexdigest()


def _gist(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].partition(". ")[0][:160].rstrip(".") or type(error).__name__
