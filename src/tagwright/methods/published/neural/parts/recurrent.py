"""Readers that go through the words in turn."""

import numpy as np
import torch
from torch import Tensor, nn

from tagwright.kernels.sparse import Csr
from tagwright.kernels.topic_models import gibbs_sweep
from tagwright.methods.published.neural.inputs import Batch
from tagwright.methods.published.neural.parts.base import (
    Attention,
    BothWays,
    Material,
    Part,
    Reading,
    masked_max,
    masked_softmax,
    weighted,
)
from tagwright.methods.published.neural.parts.convolutional import Convolutions
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.published.neural.sizes import Sizes

_TOPICS, _SWEEPS, _MIXING, _SMOOTHING, _FOLDING_ROUNDS = 50, 40, 0.1, 0.01, 5
_LONGEST_SENTENCE = 16
"""A longer one is read as several, which keeps the padding small."""


class Bilstm(Part):
    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.lstm = BothWays(nn.LSTM, sizes.word_width, settings.width)

    def forward(self, vectors: Tensor, batch: Batch) -> Reading:
        states = self.lstm(vectors, batch.mask)
        return Reading(states, batch.mask, masked_max(states, batch.mask))


class TopicLstm(Part):
    chances: Tensor
    """(words, topics): a word's chance in each topic."""

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.lstm = nn.LSTM(sizes.word_width, settings.width, batch_first=True)
        self.guide, self.attention = nn.Linear(_TOPICS, settings.width, bias=False), Attention(settings.width)
        self.declare("chances")

    def prepare(self, material: Material) -> None:
        texts, random = material.inputs.sequences, material.random
        words = material.inputs.lexicon.numbers(texts.hashes)
        sets = Csr.from_pairs(texts.row_of_words(), words, len(texts.lengths()), self.sizes.words)
        topics = random.integers(_TOPICS, size=len(sets.indices), dtype=np.int32)
        counts = np.zeros((sets.width, _TOPICS), np.float32)
        np.add.at(counts, (sets.indices, topics), 1)
        for _ in range(_SWEEPS):
            gibbs_sweep(sets, topics, counts, random.random(len(topics), np.float32), _MIXING, _SMOOTHING)
        self.fill(chances=(counts + _SMOOTHING) / (counts + _SMOOTHING).sum(0))

    def topics(self, batch: Batch) -> Tensor:
        chances = self.chances[batch.words]
        mix = torch.ones_like(chances[:, 0])
        for _ in range(_FOLDING_ROUNDS):
            mix = _MIXING + mix * weighted(batch.mask / (chances * mix.unsqueeze(1)).sum(-1), chances)
        return mix / mix.sum(-1, keepdim=True)

    def weights(self, states: Tensor, mask: Tensor, topics: Tensor) -> Tensor:
        return self.attention.forward(states, mask, self.guide(topics).unsqueeze(1))

    def forward(self, vectors: Tensor, batch: Batch) -> Reading:
        states = self.lstm(vectors)[0]
        return Reading(
            states, batch.mask, weighted(self.weights(states, batch.mask, self.topics(batch)), states)
        )


class CnnLstm(Part):
    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.convolutions = Convolutions(sizes.word_width, settings.width)
        self.lstm = nn.LSTM(settings.width, settings.width, batch_first=True)
        # Gates that start out remembering for 1 to `words` steps (Tallec and Ollivier, 2018).
        with torch.no_grad():
            taking, keeping, _, _ = self.lstm.get_parameter("bias_ih_l0").chunk(4)
            keeping.uniform_(1, settings.words).log_()
            taking.copy_(-keeping)

    def forward(self, vectors: Tensor, batch: Batch) -> Reading:
        states, last = self.lstm(self.convolutions(vectors).relu())[0], batch.mask.sum(1) - 1
        return Reading(states, batch.mask, states[torch.arange(len(last), device=last.device), last])


class Rcnn(Part):
    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.contexts = BothWays(nn.LSTM, sizes.word_width, settings.width)
        self.merge = nn.Linear(settings.width + sizes.word_width, settings.width)

    def forward(self, vectors: Tensor, batch: Batch) -> Reading:
        states = self.merge(torch.cat([self.contexts(vectors, batch.mask), vectors], -1)).tanh()
        return Reading(states, batch.mask, masked_max(states, batch.mask))


class PositionAttention(Part):
    stress, plain = 2.0, 1.0

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.lstm = BothWays(nn.LSTM, sizes.word_width, settings.width)
        self.places = nn.Parameter(torch.ones(settings.words))

    def weights(self, batch: Batch) -> Tensor:
        places = torch.arange(batch.words.shape[1], device=batch.words.device).clamp(max=len(self.places) - 1)
        return masked_softmax(
            torch.where(batch.stressed, self.stress, self.plain) * self.places[places], batch.mask
        )

    def forward(self, vectors: Tensor, batch: Batch) -> Reading:
        states = self.lstm(vectors, batch.mask)
        return Reading(states, batch.mask, weighted(self.weights(batch), states))


class Han(Part):
    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.of_words = BothWays(nn.GRU, sizes.word_width, settings.width)
        self.of_sentences = BothWays(nn.GRU, settings.width, settings.width)
        self.word_attention, self.sentence_attention = Attention(settings.width), Attention(settings.width)

    def forward(self, vectors: Tensor, batch: Batch) -> Reading:
        places = torch.arange(batch.words.shape[1], device=vectors.device)
        opens = ((places - (places * batch.opens).cummax(1).values) % _LONGEST_SENTENCE == 0) & batch.mask
        words, in_sentence = _regrouped(vectors[batch.mask], opens[batch.mask].cumsum(0).bincount()[1:])
        word_states = self.of_words(words, in_sentence)
        sentences = weighted(self.word_attention(word_states, in_sentence), word_states)
        sentences, in_post = _regrouped(sentences, opens.sum(1))
        states = self.of_sentences(sentences, in_post)
        pooled = weighted(self.sentence_attention(states, in_post), states)
        return Reading(
            _regrouped(word_states[in_sentence], batch.mask.sum(1), len(places))[0], batch.mask, pooled
        )


def _regrouped(rows: Tensor, lengths: Tensor, longest: int = 0) -> tuple[Tensor, Tensor]:
    """Consecutive runs of the rows, padded, and their mask."""
    mask = torch.arange(longest or int(lengths.max()), device=rows.device) < lengths[:, None]
    return rows.new_zeros((*mask.shape, rows.shape[1])).index_put((mask,), rows), mask
