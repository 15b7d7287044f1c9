"""Chooses what the user has left open: the encoder itself, its prefix, and how much of a post it reads."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tagwright.features.encoders.base import EXAMPLE_ENCODER
from tagwright.features.encoders.sequences import SequenceEncoder

logger = logging.getLogger(__name__)

AUTO_ENCODER = "auto"
MULTILINGUAL_ENCODER = "ibm-granite/granite-embedding-107m-multilingual"

_LANGUAGE_SAMPLES = 100
_CHARACTERS_PER_SAMPLE = 300
_WORDS_PER_SAMPLE = 12
"""Shorter texts are joined, since a word or two would pass for any language."""
_ENGLISH = ("en", "pcm")
"""Terse English is often taken for Nigerian Pidgin."""
_MIN_ENGLISH_POSTS, _MIN_ENGLISH_TAGS = 0.85, 0.6
"""As shares of the samples. A list of English tags passes for another language more often than a post."""
_E5_NAME = re.compile(r"(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?", re.IGNORECASE)

_TOKEN_LIMITS = (32, 48, 64, 128, 256, 512)
_USUAL_LIMIT = 48
_CHEAP_TOKENS = 600_000
"""For all the posts together. It takes 6 small layers under a minute on 2 cores."""
_MAX_TOKENS_IN_ALL = 16_000_000
_MIN_SHARE_READ = 0.2
_SAMPLE_POSTS = 2000


def choose_encoder(posts: Sequence[str], tags: Sequence[str]) -> str:
    """Return an English encoder if the texts of the posts and those of the tags are English, else another."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE)

    def is_english(texts: Sequence[str], min_share: float) -> bool:
        languages = [identifier.classify(sample)[0] for sample in _sample_texts(texts)]
        return sum(map(languages.count, _ENGLISH)) >= min_share * len(languages)

    is_all_english = is_english(posts, _MIN_ENGLISH_POSTS) and is_english(tags, _MIN_ENGLISH_TAGS)
    name = EXAMPLE_ENCODER if is_all_english else MULTILINGUAL_ENCODER
    logger.info(f"The data is {'' if is_all_english else 'not all '}English, so the encoder is {name}.")
    return name


def default_prefix(name: str, prompts: tuple[str, str]) -> str | None:
    """Return the prefix that an encoder was trained with but does not name in its files, if it is known.

    The cards of the E5 models ask for "query: " wherever vectors serve as features.
    """
    return "query: " if _E5_NAME.fullmatch(Path(name).name) and not any(prompts) else None


def choose_token_limit(encoder: SequenceEncoder, texts: Sequence[str]) -> int:
    """Return how many of a post's first tokens to read.

    The title and the first sentences tell nearly all that an encoder can add to a post's words. So it reads
    as much as is cheap, or else just the start, which for long posts is a fifth of what it could read.
    """
    sample = texts[:: len(texts) // _SAMPLE_POSTS + 1]
    limits = np.minimum(_TOKEN_LIMITS, encoder.max_tokens)
    lengths = np.fromiter(map(len, encoder.tokenise(sample, encoder.post_prompt, limits[-1])), np.int64)
    totals = np.minimum(lengths, limits[:, None]).sum(1) * len(texts) / max(len(sample), 1)
    enough = max(limits[totals >= _MIN_SHARE_READ * totals[-1]][0], _USUAL_LIMIT)
    is_chosen = (totals <= _CHEAP_TOKENS) | (limits <= enough) & (totals <= _MAX_TOKENS_IN_ALL)
    limit = int(limits[is_chosen].max(initial=limits[0]))
    if (lengths > limit).any():
        logger.info(f"To save time, the encoder reads {limit} tokens of a post; encoder_tokens sets that.")
    return limit


def _sample_texts(texts: Sequence[str]) -> list[str]:
    samples, words = [], []
    for text in texts[:: len(texts) // (_LANGUAGE_SAMPLES * _WORDS_PER_SAMPLE) + 1]:
        words += text[:_CHARACTERS_PER_SAMPLE].split()
        if len(words) >= _WORDS_PER_SAMPLE:
            samples.append(" ".join(words))
            words = []
    return samples[:: len(samples) // _LANGUAGE_SAMPLES + 1] or [" ".join(words)] * bool(words)
