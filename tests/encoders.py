"""Tiny encoders with random weights. A text's vector is near the mean of its words', so they can learn."""

import atexit
import json
import re
import shutil
import string
import tempfile
from functools import cache
from pathlib import Path

from tests.methods.corpus import WORDS


def write_encoder(folder, text, width=128, longest=64, pooling="mean", prompts=None, seed=0):
    """Save a sentence-transformers model that knows the words of `text`, and spells out the others."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    pieces = [*string.ascii_lowercase, *(f"##{letter}" for letter in string.ascii_lowercase)]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *pieces, *re.findall(r"[a-z]+|\w", text.lower())]
    vocabulary = {token: number for number, token in enumerate(dict.fromkeys(tokens))}
    BertTokenizer(vocabulary, model_max_length=longest).save_pretrained(folder)
    sizes = {"hidden_size": width, "intermediate_size": width, "max_position_embeddings": longest}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        config = BertConfig(vocab_size=len(vocabulary), num_hidden_layers=1, num_attention_heads=2, **sizes)
        model = BertModel(config)
        torch.nn.init.normal_(model.embeddings.word_embeddings.weight)
    model.save_pretrained(folder)
    modules = [("Transformer", ""), ("Pooling", "1_Pooling")]
    files = {
        "modules.json": [
            {"idx": at, "name": str(at), "path": path, "type": f"sentence_transformers.models.{kind}"}
            for at, (kind, path) in enumerate(modules)
        ],
        "1_Pooling/config.json": {"embedding_dimension": width, "pooling_mode": pooling},
        "config_sentence_transformers.json": {"prompts": prompts or {}},
    }
    (folder / "1_Pooling").mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return str(folder)


@cache
def tiny_encoder():
    """Return the folder of a shared encoder for the test posts, which no test may change."""
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    examples = Path(__file__).parents[1] / "examples" / "cooking.jsonl"
    return write_encoder(folder, " ".join(WORDS) + " " + examples.read_text())
