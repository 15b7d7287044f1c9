"""A network's weights: seeding them, exporting them to a model file, and restoring them for inference."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import nn

from tagwright.core.pytorch import Weights, limit_torch_threads

M = TypeVar("M", bound=nn.Module)

STORED_NAMES = {
    # The network
    "word_embeddings": "embeddings", "text_encoder": "reader", "picture_encoder": "picture",
    "picture_fusion": "with_picture", "clip_encoder": "clip", "vector_fusion": "fusion",
    "layer_norm": "level", "user_module": "user", "tag_module": "tags", "discriminator": "adversary",
    "input_weights": "rows", "output_weights": "outer",
    # Layers that several parts have
    "key_layer": "inner", "score_layer": "outer", "forward_rnn": "onward", "backward_rnn": "backward",
    "scaler": "standard", "std": "spread", "projection": "narrow", "embedding_projection": "widen",
    # Text encoders
    "cnn": "whole", "capsule_transforms": "poses", "topic_query": "guide", "word_given_topic": "chances",
    "position_weights": "places", "word_gru": "of_words", "sentence_gru": "of_sentences",
    # Pictures, clips and fusion
    "residual": "inner", "coattentions": "pairs", "lstms": "each", "picture_attention": "over_regions",
    "text_attention": "over_words", "picture_query": "by_picture", "text_query": "by_text",
    "picture_keys": "of_regions", "text_keys": "of_words",
    # User modules
    "user_module.join": "join", "user_module.history": "past", "user_module.scale": "personal.weights",
    "user_module.bias": "personal.bias", "user_module.shifts": "personal.rows", "user_embeddings": "rows",
    "indptr": "starts", "indices": "columns", "sorted_rows": "order", "row_positions": "places",
    "post_tags": "tags", "post_vectors": "vectors", "tag_values": "tags", "similarity_weights": "likeness",
    "user_nodes": "users", "tag_nodes": "tags", "item_projection": "project", "user_layers": "user_rounds",
    "tag_layers": "tag_rounds", "tag_rows": "posts_of_tags", "item_message": "of_items",
    "neighbour_message": "of_others",
    # Tag modules
    "tag_embeddings": "rows", "post_layer": "of_post", "tag_layer": "of_tag", "user_layer": "of_user",
    "name_words": "names", "tag_queries": "asking", "context_embeddings": "tidings", "distance_mlp": "judge",
    "offsets": "starts", "convolved": "settled", "input_embeddings": "own", "query_layer": "asking",
    "generate_gate": "making", "frequency_ranks": "places", "word_to_tag": "spelt",
    # GalaXC
    "epsilons": "selves", "hop_logits": "heed", "known_tag_embeddings": "hints",
    "sampled_neighbours": "links", "square_layer": "turn", "batch_norm": "level",
}  # fmt: skip
"""The name in a model file of each attribute that is not stored under its own.

The values are part of the file format and never change. A key applies wherever it occurs in a weight's path.
"""

_STORED_PATTERN = re.compile(
    rf"\b({'|'.join(map(re.escape, sorted(STORED_NAMES, key=len, reverse=True)))})\b"
)
_generator_lock = threading.RLock()


def stored_name(path: str) -> str:
    """Translate a key of a `state_dict` into the weight's name in a model file."""
    return _STORED_PATTERN.sub(lambda match: STORED_NAMES[match[0]], path)


def export_weights(module: nn.Module) -> Weights:
    tensors = module.state_dict()
    arrays = {stored_name(path): tensor.cpu().numpy() for path, tensor in tensors.items()}
    assert len(arrays) == len(tensors), "two weights have the same stored name"
    return Weights.from_dict(arrays)


def restore_module(build: Callable[[], M], weights: Weights) -> M:
    """Build a module and load its stored weights, ready for inference.

    It computes in 64 bits. A batch's other posts then change a score only below the precision of the
    32 bits that it is rounded to.
    """
    with seeded(0):
        module = build()
    arrays = weights.to_dict()
    # `load_state_dict` would refuse the buffers that take their shapes from the data.
    for path, tensor in module.state_dict(keep_vars=True).items():
        tensor.data = torch.tensor(arrays[stored_name(path)])
    return module.double().eval().requires_grad_(False)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed PyTorch's global generator, which initial weights and dropout draw from, and then restore it."""
    with _generator_lock, torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield


@contextmanager
def inference() -> Iterator[None]:
    """Run without gradients, on one thread."""
    with limit_torch_threads(1), torch.inference_mode():
        yield
