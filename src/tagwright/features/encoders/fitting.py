"""From the name of an encoder to the encoder of a model."""

import logging
from typing import NamedTuple

import numpy as np

from tagwright.arrays import Mask
from tagwright.core.dataset import Dataset
from tagwright.core.pytorch import Weights
from tagwright.core.runtime import Runtime
from tagwright.core.strings import Strings
from tagwright.errors import DataError
from tagwright.features.encoders import static
from tagwright.features.encoders.choice import EncoderChoice
from tagwright.features.encoders.finetuning import finetuned
from tagwright.features.encoders.hub import locate
from tagwright.features.encoders.loading import EXAMPLE, open_model, open_whole_model
from tagwright.features.encoders.pretrained import Pretrained
from tagwright.features.encoders.texts import post_texts, tag_texts
from tagwright.features.encoders.transformer import Transformer

logger = logging.getLogger(__name__)

_TOKENS_IN_ALL = 4_000_000
"""A quarter of an hour for 12 small layers on 2 cores."""
_LIMITS = (512, 256, 128, 64, 32)
_POSTS_MEASURED = 2000
_MOST_TAUGHT = 20_000
_TAG_TOKENS_IN_TUNING = 16


class Fitted(NamedTuple):
    encoder: Pretrained | static.Static
    taught: Mask
    """The posts whose tags it has learnt."""


def fit_encoder(dataset: Dataset, choice: EncoderChoice, runtime: Runtime) -> Fitted:
    if len(dataset) and not dataset.posts.has_text():
        raise DataError(
            "an encoder needs titles or texts, which this data lacks; "
            "leave out --encoder, or name the column with --column text=NAME"
            + " (that of pictures is --set vision_encoder=NAME)"
            * dataset.posts.has_media()
        )
    with runtime.progress("Opening the encoder", None):
        reference = locate(choice.name, EXAMPLE)
        transformer = Transformer(open_whole_model(*reference), runtime.device)
    taught, tuned = np.zeros(len(dataset), np.bool_), None
    if choice.static:
        tokens = choice.tokens or static.TOKENS
        return Fitted(static.Static.distil(transformer, dataset.posts, tokens, runtime), taught)
    texts = post_texts(dataset.posts)
    tokens = min(choice.tokens, transformer.longest) if choice.tokens else _affordable(transformer, texts)
    if choice.finetune:
        # The other half shows `auto` how far the vectors of posts that are new can be trusted.
        rows = runtime.random().permutation(np.flatnonzero(list(map(bool, texts))))
        taught[rows[: min(len(rows) // 2, _MOST_TAUGHT)]] = True
    if taught.any():
        tuned = _tuned(reference, dataset.take(np.flatnonzero(taught)), tokens, runtime)
        transformer = Transformer(open_model(*reference), runtime.device, tuned)
    encoder = Pretrained(Strings.build(reference), transformer.signature(), tokens, tuned)
    return Fitted(encoder.opened_as(transformer, runtime.device), taught)


def _affordable(transformer: Transformer, texts: list[str]) -> int:
    sample, limits = texts[:: len(texts) // _POSTS_MEASURED + 1], np.minimum(_LIMITS, transformer.longest)
    lengths = np.fromiter(
        map(len, transformer.tokenise(sample, transformer.post_prompt, limits[0])), np.int64
    )
    totals = np.minimum(lengths, limits[:, None]).sum(1) * len(texts) / max(len(sample), 1)
    tokens = int(limits[totals <= _TOKENS_IN_ALL].max(initial=limits[-1]))
    if tokens < limits[0] and (lengths > tokens).any():
        logger.info(f"To save time, the encoder reads {tokens} tokens of a post; encoder_tokens sets that.")
    return tokens


def _tuned(reference: tuple[str, str], posts: Dataset, tokens: int, runtime: Runtime) -> Weights:
    learner = Transformer(open_model(*reference), runtime.device, exact=True)
    sequences = learner.tokenise(post_texts(posts.posts), learner.post_prompt, tokens)
    names = learner.tokenise(tag_texts(posts.vocabulary), learner.tag_prompt, _TAG_TOKENS_IN_TUNING)
    return finetuned(learner, sequences, posts.tags, names, runtime)
