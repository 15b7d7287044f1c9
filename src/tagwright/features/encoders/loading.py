"""Opening a pretrained encoder of texts."""

from typing import Any

import torch
from sentence_transformers import SentenceTransformer
from xxhash import xxh3_128

from tagwright.errors import SettingsError
from tagwright.features.encoders.hub import opening

EXAMPLE = "sentence-transformers/all-MiniLM-L6-v2"
_MOST_TOKENS = 8192


def open_model(name: str, revision: str, offline: bool = False) -> Any:
    """In 32 bits on the CPU. Code that comes with a model is never run."""
    with opening(name, revision, "text", EXAMPLE) as source:
        model = SentenceTransformer(
            source,
            device="cpu",
            revision=revision or None,
            local_files_only=offline,
            model_kwargs={"dtype": torch.float32, "use_safetensors": True},
        )
        model.encode(".")  # Some faults of its files show only now.
        model.tokenizer.backend_tokenizer.no_padding()
    if len(model.tokenizer) <= len(model.tokenizer.all_special_ids):
        raise SettingsError(f"the encoder {name} has no tokeniser; save that into its folder too")
    return model.eval().requires_grad_(False)


def open_whole_model(name: str, revision: str) -> Any:
    """For its first use. A weight that its files lack starts at random, so two openings would differ."""
    fingerprint, model = fingerprint_of(open_model(name, revision)), open_model(name, revision)
    if fingerprint_of(model) != fingerprint:
        raise SettingsError(
            f"the files of the encoder {name} lack some of its weights; save or download it again"
        )
    return model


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
