"""The network's inputs: its vocabulary of words, its sizes, and batches of posts as tensors."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np

from tagwright.arrays import Array, Floats, Hashes, Ids, Offsets, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.strings import KeyIndex
from tagwright.features.media.base import MediaFeatures, feature_shape
from tagwright.features.words import TokenSequences
from tagwright.methods.trainer.lazy_torch import Tensor, torch

PAD_ID, UNKNOWN_ID, FIRST_WORD_ID = 0, 1, 2
MAX_WORDS = 50_000
_SMALL_CORPUS = 20_000
"""In a corpus of at most this many tokens, even a word that occurs once gets an id."""
_PAD_TO_MULTIPLE = 8
"""PyTorch compiles a kernel for each shape that it meets, so batches come in few lengths."""


@dataclass(frozen=True, eq=False)
class WordVocabulary:
    """The words that have an embedding, identified by their hashes."""

    hashes: Annotated[Hashes, Stored("hashes")]
    """Sorted. The word at position `i` has the id `FIRST_WORD_ID + i`."""

    @classmethod
    def build(cls, tokens: Hashes, required: Hashes) -> Self:
        """Keep the most frequent words among a corpus's `tokens`, and every `required` word."""
        words, counts = np.unique(tokens, return_counts=True)
        frequent = np.argsort(-counts, kind="stable")[:MAX_WORDS]
        min_count = 1 if len(tokens) <= _SMALL_CORPUS else 2
        return cls(np.union1d(words[frequent[counts[frequent] >= min_count]], required))

    def __len__(self) -> int:
        return FIRST_WORD_ID + len(self.hashes)

    def lookup(self, hashes: Hashes) -> Ids:
        """Return each word's id, or `UNKNOWN_ID`."""
        if not len(self.hashes):
            return np.full(len(hashes), UNKNOWN_ID, np.int32)
        positions = self.hashes.searchsorted(hashes)
        found = self.hashes.take(positions, mode="clip") == hashes
        return np.where(found, FIRST_WORD_ID + positions, UNKNOWN_ID).astype(np.int32)


class Sizes(NamedTuple):
    """The dimensions of a network that follow from its training data."""

    n_words: Annotated[int, Stored("words")]
    word_width: Annotated[int, Stored("word_width")]
    vector_width: Annotated[int, Stored("vector_width")]
    """The width of the pretrained text encoder's vectors, or 0 without one."""
    n_users: Annotated[int, Stored("users")]
    n_tags: Annotated[int, Stored("tags")]
    n_levels: Annotated[int, Stored("levels")]
    """The depth of the tag hierarchy."""
    vision_width: Annotated[int | None, Stored("vision_width")] = None
    """The width of the pretrained vision encoder's vectors."""


class Batch(NamedTuple):
    """Some posts, as tensors on the network's device."""

    word_ids: Tensor
    """(posts, length), padded at the end. A post without words has one unknown word."""
    sentence_starts: Tensor
    """(posts, length): whether a word is the first of its sentence."""
    emphasis: Tensor
    """(posts, length): whether a word is in the title, or in the options of a multiple-choice question."""
    vectors: Tensor | None
    """(posts, vector_width), from the pretrained text encoder."""
    user_ids: Tensor
    """(posts,), with -1 for an unknown user."""
    train_rows: Tensor
    """(posts,): a training post's row, so that its user's history can leave it out. -1 for a query."""
    media: Mapping[str, Tensor]
    """(posts, ...) for each media view, with zeros where a post lacks the medium."""
    has_media: Mapping[str, Tensor]
    """(posts,) for each media view."""
    crop: int = 1
    """Which crop of each picture to use. Training ignores this and picks crops at random."""

    @property
    def mask(self) -> Tensor:
        """(posts, length): false in the padding."""
        return self.word_ids != PAD_ID


@dataclass(frozen=True)
class Inputs:
    """All the posts of a dataset, from which batches are made."""

    vocabulary: WordVocabulary
    sequences: TokenSequences
    vectors: Floats | None
    user_ids: Ids
    media: Mapping[str, MediaFeatures]

    @classmethod
    def from_dataset(
        cls,
        dataset: Dataset,
        vocabulary: WordVocabulary,
        users: KeyIndex,
        sizes: Sizes,
        max_words: int,
        media_views: Iterable[str],
    ) -> Self:
        sequences = dataset.views["tokens"].take(range(len(dataset)), max_words)
        vectors = dataset.views["dense"].posts if sizes.vector_width else None
        media = {
            view: dataset.views.get(view)
            or MediaFeatures.empty(len(dataset), feature_shape(view, sizes.vision_width or 1))
            for view in media_views
        }
        return cls(vocabulary, sequences, vectors, users.find_all(dataset.posts.strings("user")), media)

    def batch(self, rows: Offsets, like: Tensor, training: bool = False) -> Batch:
        """Return the given rows as a batch, on the device of `like` and in its precision."""
        sequences = self.sequences.take(rows)
        length = -(-sequences.lengths().max(initial=1) // _PAD_TO_MULTIPLE) * _PAD_TO_MULTIPLE
        mask = np.arange(length) < sequences.lengths()[:, None]

        def tensor(values: Array) -> Tensor:
            return torch.tensor(values, device=like.device)

        def pad(values: Array, if_empty: int) -> Tensor:
            table = np.zeros(mask.shape, values.dtype)
            table[:, 0] = if_empty
            table[mask] = values
            return tensor(table)

        return Batch(
            word_ids=pad(self.vocabulary.lookup(sequences.hashes), UNKNOWN_ID).long(),
            sentence_starts=pad(sequences.starts_sentence, True),
            emphasis=pad(sequences.is_emphasised, False),
            vectors=None if self.vectors is None else like.new_tensor(self.vectors[rows]),
            user_ids=tensor(self.user_ids[rows]).long(),
            train_rows=tensor(rows if training else np.full(len(rows), -1)).long(),
            media={view: tensor(records.read(rows)) for view, records in self.media.items()},
            has_media={view: tensor(records.slots[rows] >= 0) for view, records in self.media.items()},
        )
