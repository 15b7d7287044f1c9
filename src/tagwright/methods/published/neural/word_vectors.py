"""Pretrained vectors for a network's words."""

import gzip
import logging
import os
import zlib
from itertools import chain
from pathlib import Path

import numpy as np

from tagwright.arrays import Floats
from tagwright.core.dataset import Dataset
from tagwright.core.runtime import Runtime
from tagwright.errors import DataError, SettingsError
from tagwright.features.tokeniser import split_texts, text_chunks
from tagwright.methods.published.neural.lexicon import FIRST, Lexicon

logger = logging.getLogger(__name__)

_FILE_ENDINGS = (".txt", ".vec", ".gz", ".bin", ".zip")
_FORM = "give a UTF-8 text file with a word and its numbers on each line, as GloVe and word2vec write"
_TOKENS_PER_WORD = 16


def word_vectors(source: str, lexicon: Lexicon, dataset: Dataset, runtime: Runtime) -> Floats:
    """(words, width), centred and with entries of size about 1. Words that the source lacks get zeros."""
    spellings, path = _spellings(lexicon, dataset), Path(os.path.expanduser(source))  # noqa: PTH111
    is_file = path.is_file() or (not path.is_dir() and (path.suffix in _FILE_ENDINGS or "/" not in source))
    with runtime.progress("Reading word vectors", None):
        found = _of_file(path, spellings) if is_file else None
    found = _of_encoder(source, spellings, runtime) if found is None else found
    if not found:
        raise DataError(f"{source} has none of the posts' words; for their language, {_FORM}")
    logger.info(f"{source} has vectors for {len(found):,} of {len(spellings):,} words.")
    rows = np.array(list(found.values()), np.float32)
    rows -= rows.sum(0) / (len(rows) + 1)
    table = np.zeros((len(lexicon), rows.shape[1]), np.float32)
    table[list(found)] = rows / max(rows.std(), 1e-12)
    return table


def _spellings(lexicon: Lexicon, dataset: Dataset) -> dict[str, int]:
    spellings = {}
    for texts in chain(text_chunks(dataset.posts), [list(dataset.vocabulary.names)]):
        words = split_texts(texts)
        for number, at in zip(*np.unique(lexicon.numbers(words.hashes), return_index=True), strict=True):
            if number >= FIRST:
                spellings["".join(map(chr, words.codes[words.starts[at] : words.ends[at]]))] = int(number)
    return spellings


def _of_encoder(name: str, spellings: dict[str, int], runtime: Runtime) -> dict[int, Floats]:
    # Imported here, because it takes seconds.
    from tagwright.features.encoders.hub import locate
    from tagwright.features.encoders.loading import EXAMPLE, open_whole_model
    from tagwright.features.encoders.transformer import Transformer

    transformer = Transformer(open_whole_model(*locate(name, EXAMPLE)), runtime.device)
    vectors = transformer.encode(list(spellings), "", _TOKENS_PER_WORD, runtime, "words")
    return dict(zip(spellings.values(), vectors, strict=True))


def _of_file(path: Path, spellings: dict[str, int]) -> dict[int, Floats]:
    """Of several spellings of a word, the first counts: these files begin with the commonest."""
    found: dict[int, Floats] = {}
    try:
        # word2vec cuts a long word wherever its bytes run out, and no post has such a word.
        with (gzip.open if path.suffix == ".gz" else open)(
            path, "rt", encoding="utf-8-sig", errors="replace"
        ) as lines:
            for line_number, line in enumerate(lines, 1):
                word, *numbers = line.split(None, 1) or [""]
                number = spellings.get(word.casefold())
                if number is None or number in found or not numbers:
                    continue
                vector = _parsed(numbers[0])
                if vector is None or (line_number == 1 and len(vector) == 1):
                    continue  # A phrase, or word2vec's line of sizes.
                if len(vector) != len(next(iter(found.values()), vector)) or not np.isfinite(vector).all():
                    raise DataError(f"{path}, line {line_number}: not a vector like those before it; {_FORM}")
                found[number] = vector
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise DataError(f"{path} is damaged or cut short; copy or download it again") from None
    except OSError as error:
        raise SettingsError(
            f"cannot read the word vectors {path}: {error.strerror}; check the path"
        ) from None
    return found


def _parsed(numbers: str) -> Floats | None:
    try:
        return np.array(numbers.split(), np.float32)
    except ValueError:
        return None
