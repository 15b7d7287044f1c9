"""Pretrained word vectors, from a GloVe or word2vec text file or from an encoder."""

import gzip
import logging
import os
import zlib
from itertools import chain
from pathlib import Path

import numpy as np

from tagwright.arrays import Doubles, Floats
from tagwright.core.dataset import Dataset
from tagwright.core.folding import fold_variants
from tagwright.core.runtime import Runtime
from tagwright.errors import DataError, SettingsError
from tagwright.features.text import split_texts, text_chunks
from tagwright.methods.published.neural.inputs import FIRST_WORD_ID, WordVocabulary

logger = logging.getLogger(__name__)

_FILE_SUFFIXES = (".txt", ".vec", ".gz", ".bin", ".zip")
_REMEDY = "give a UTF-8 text file with a word and its numbers on each line, as GloVe and word2vec write"
_MAX_TOKENS_PER_WORD = 16
_WHITENING = 0.375
"""A component is divided by this power of its variance. 0.5 would whiten fully, and magnify the noise."""
_HALF_WEIGHT_SHARE, _MIN_HALF_WEIGHT_COUNT = 0.002, 100
"""A word that makes up this share of the posts gets half the weight, unless the posts are too few to tell."""


def load_word_vectors(
    source: str, max_width: int, vocabulary: WordVocabulary, dataset: Dataset, runtime: Runtime
) -> Floats:
    """Look up a pretrained vector for each word of the vocabulary.

    Args:
        source: The path of a text file, or an encoder's name or folder.
        max_width: How many principal components to keep.
        vocabulary: The words, as hashes.
        dataset: The posts that the words came from, which give their spellings.
        runtime: For progress, and for the encoder's device.

    Returns:
        (words, width) vectors. A rare word's entries have unit variance, and a common word's are smaller.
        A word that the source lacks gets zeros.
    """
    word_ids = _spell_words(vocabulary, dataset)
    path = Path(os.path.expanduser(source))  # noqa: PTH111  # Unlike pathlib, it allows an unknown user.
    if path.is_file() or (not path.is_dir() and (path.suffix in _FILE_SUFFIXES or "/" not in source)):
        with runtime.progress("Reading word vectors", None):
            found = _read_file(path, word_ids)
    else:
        found = _encode_words(source, word_ids, runtime)
    if not found:
        raise DataError(f"{source} has none of the posts' words; for their language, {_REMEDY}")
    logger.info(f"{source} has vectors for {len(found):,} of {len(word_ids):,} words.")

    vectors = _decorrelate(np.array(list(found.values()), np.float64), max_width)
    table = np.zeros((len(vocabulary), vectors.shape[1]), np.float32)
    table[list(found)] = vectors
    return table * _weigh_by_rarity(vocabulary, dataset)[:, None]


def _decorrelate(vectors: Doubles, max_width: int) -> Doubles:
    """Keep the main principal components, nearly whiten them, and give all the vectors one length.

    Otherwise a few directions dominate, and related words such as chicken and turkey are hard to tell apart.
    """
    centred = vectors - vectors.sum(0) / (len(vectors) + 1)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    components = (centred @ axes / (variances.clip(0) + 1e-6 * variances[-1] + 1e-30) ** _WHITENING)[:, ::-1]
    components = components[:, :max_width]
    scaled: Doubles = components / np.sqrt(np.square(components).mean(1, keepdims=True) + 1e-30)
    return scaled


def _weigh_by_rarity(vocabulary: WordVocabulary, dataset: Dataset) -> Floats:
    """Return each word's smooth inverse frequency, a / (a + its count) (Arora and others, 2017)."""
    counts = np.bincount(vocabulary.lookup(dataset.views["tokens"].hashes), minlength=len(vocabulary))
    half_weight_count = max(_HALF_WEIGHT_SHARE * counts.sum(), _MIN_HALF_WEIGHT_COUNT)
    return (half_weight_count / (half_weight_count + counts)).astype(np.float32)


def _spell_words(vocabulary: WordVocabulary, dataset: Dataset) -> dict[str, int]:
    """Return each word's id by its spelling, which the vocabulary does not keep."""
    word_ids = {}
    for texts in chain(text_chunks(dataset.posts), [list(dataset.vocabulary.names)]):
        words = split_texts(texts)
        distinct, firsts = np.unique(vocabulary.lookup(words.hashes), return_index=True)
        for word_id, first in zip(distinct.tolist(), firsts, strict=True):
            if word_id >= FIRST_WORD_ID:
                word_ids["".join(map(chr, words.codes[words.starts[first] : words.ends[first]]))] = word_id
    return word_ids


def _encode_words(encoder: str, word_ids: dict[str, int], runtime: Runtime) -> dict[int, Floats]:
    # Imported here, because they take seconds.
    from tagwright.features.encoders.base import EXAMPLE_ENCODER, resolve_encoder
    from tagwright.features.encoders.transformer import Transformer, load_checked_model

    transformer = Transformer(load_checked_model(*resolve_encoder(encoder, EXAMPLE_ENCODER)), runtime.device)
    vectors = transformer.encode(list(word_ids), "", _MAX_TOKENS_PER_WORD, runtime, "words")
    return dict(zip(word_ids.values(), vectors, strict=True))


def _read_file(path: Path, word_ids: dict[str, int]) -> dict[int, Floats]:
    """Read the wanted words. A word's first casing wins, since these files are sorted by frequency."""
    found: dict[int, Floats] = {}
    open_file = gzip.open if path.suffix == ".gz" else open
    try:
        # word2vec may cut a long word inside a character. No post has such a word, so it can be garbled.
        with open_file(path, "rt", encoding="utf-8-sig", errors="replace") as lines:
            for line_number, line in enumerate(lines, 1):
                word, *rest = line.split(None, 1) or [""]
                word_id = word_ids.get(fold_variants(word.casefold()))
                if word_id is None or word_id in found or not rest:
                    continue
                vector = _parse_vector(rest[0])
                if vector is None or (line_number == 1 and len(vector) == 1):
                    continue  # A phrase of several words, or word2vec's header.
                if len(vector) != len(next(iter(found.values()), vector)) or not np.isfinite(vector).all():
                    raise DataError(
                        f"{path}, line {line_number}: not a vector like those before it; {_REMEDY}"
                    )
                found[word_id] = vector
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise DataError(f"{path} is damaged or cut short; copy or download it again") from None
    except OSError as error:
        raise SettingsError(
            f"cannot read the word vectors {path}: {error.strerror}; check the path"
        ) from None
    return found


def _parse_vector(numbers: str) -> Floats | None:
    try:
        return np.array(numbers.split(), np.float32)
    except ValueError:
        return None
