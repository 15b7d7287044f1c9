"""Text encoders, which the setting `reader` selects."""

import numpy as np

from tagwright.kernels.sparse import Csr
from tagwright.kernels.topic_models import gibbs_sweep
from tagwright.methods.base import TEXT, Need
from tagwright.methods.published.neural.inputs import Batch, Sizes
from tagwright.methods.published.neural.layers import (
    AdditiveAttention,
    BidirectionalRnn,
    NgramConvolutions,
    SameConv1d,
    masked_max,
    masked_mean,
    masked_softmax,
    weighted_sum,
)
from tagwright.methods.published.neural.parts.base import Encoding, Part, TrainingData
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.trainer.lazy_torch import Tensor, nn, torch


class TextEncoder(Part):
    """Encodes the embeddings of a post's words."""

    slot = "reader"
    needs = (TEXT,)

    @classmethod
    def needs_for(cls, settings: NetworkSettings) -> tuple[Need, ...]:
        # Clips often come without any words.
        return cls.needs if settings.clip_reader == "none" else ()

    def forward(self, embedded: Tensor, batch: Batch) -> Encoding:
        """Encode a batch.

        Args:
            embedded: (posts, length, word_width), with zeros in the padding.
            batch: The posts, for their mask and for anything else that the encoder reads.

        Returns:
            (posts, length, width) states and a (posts, width) vector. Padding must not affect either.
        """
        raise NotImplementedError

    def encode_names(self, embedded: Tensor, batch: Batch) -> Tensor:
        """Return (tags, width): for each name, about the vector of a post on that subject."""
        pooled: Tensor = self(embedded, batch).pooled
        return pooled


class MeanEncoder(TextEncoder):
    """The mean of the words' projected embeddings, which ignores their order."""

    name = "mean"

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        self.embedding_projection = nn.Linear(sizes.word_width, settings.width)

    def forward(self, embedded: Tensor, batch: Batch) -> Encoding:
        states = self.embedding_projection(embedded)
        return Encoding(states, batch.mask, masked_mean(states, batch.mask))


class CnnEncoder(TextEncoder):
    """Convolutions over 1, 2 and 3 words, max-pooled over the post (Kim, 2014)."""

    name = "cnn"

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        self.convolutions = NgramConvolutions(sizes.word_width, settings.width)

    def forward(self, embedded: Tensor, batch: Batch) -> Encoding:
        states = self.convolutions(embedded)
        return Encoding(states, batch.mask, masked_max(states, batch.mask))


class TriggerCnnEncoder(TextEncoder):
    """A global CNN channel, merged with a local channel of trigger words (Gong and Zhang, 2016).

    A convolution over five words gives each word a salience s. The local channel is
    tanh(sum_j max(0, s_j - threshold) e_j), where the threshold is 0.8 min s + 0.2 max s.
    """

    name = "trigger-cnn"

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        self.cnn = CnnEncoder(settings, sizes)
        self.salience = SameConv1d(sizes.word_width, 1, kernel_size=5)
        self.merge = nn.Linear(settings.width + sizes.word_width, settings.width)
        if settings.word_vectors:
            # A rotation keeps the likeness of pretrained words, which the tags' initial embeddings rely on.
            nn.init.orthogonal_(self.merge.weight.data[:, -sizes.word_width :])
            # Small saliences keep the sum of a whole post's words from saturating the tanh.
            self.salience.filters.weight.data *= 0.005
            for weights in (*self.cnn.parameters(), self.merge.bias):
                weights.data *= 0.2

    def rate_factor(self, attribute: str) -> float:
        return 0.1 if self.settings.word_vectors else 1.0  # Its weights then start small.

    def forward(self, embedded: Tensor, batch: Batch) -> Encoding:
        encoding: Encoding = self.cnn(embedded, batch)
        local = weighted_sum(self.trigger_weights(embedded, batch.mask), embedded).tanh()
        return encoding._replace(pooled=self.merge(torch.cat([encoding.pooled, local], -1)))

    def encode_names(self, embedded: Tensor, batch: Batch) -> Tensor:
        """Count every word as a trigger. A name's only word would never be above its own threshold."""
        return embedded.sum(1) @ self.merge.weight[:, -self.sizes.word_width :].T

    def trigger_weights(self, embedded: Tensor, mask: Tensor) -> Tensor:
        """Return (posts, length) weights, which are 0 for the words below the threshold."""
        saliences: Tensor = self.salience(embedded).tanh()
        threshold = 0.2 * masked_max(saliences, mask) - 0.8 * masked_max(-saliences, mask)
        return (saliences.squeeze(-1) - threshold).relu() * mask


class CapsuleEncoder(TextEncoder):
    """Word attention, a CNN, and two layers of capsules with dynamic routing (Lei and others, 2020).

    The pooled (posts, width) output of the CNN is cut into the lower capsules.
    """

    name = "capsule"
    LOWER_WIDTH, N_UPPER, UPPER_WIDTH = 8, 16, 16

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        n_lower, n_outputs = settings.width // self.LOWER_WIDTH, self.N_UPPER * self.UPPER_WIDTH
        self.attention = AdditiveAttention(sizes.word_width)
        self.cnn = CnnEncoder(settings, sizes)
        self.capsule_transforms = nn.Parameter(torch.randn(n_lower, self.LOWER_WIDTH, n_outputs))
        self.projection = nn.Linear(n_outputs, settings.width)

    def forward(self, embedded: Tensor, batch: Batch) -> Encoding:
        weights = self.attention(embedded, batch.mask)
        attended = embedded * (weights / weights.amax(1, keepdim=True)).unsqueeze(-1)
        encoding: Encoding = self.cnn(attended, batch)
        lower = squash(encoding.pooled.unflatten(-1, (-1, self.LOWER_WIDTH)))
        predictions = torch.einsum("pli,liu->plu", lower, self.capsule_transforms)
        upper, _ = route_by_agreement(predictions.unflatten(-1, (-1, self.UPPER_WIDTH)))
        return encoding._replace(pooled=self.projection(upper.flatten(1)))


def squash(capsules: Tensor) -> Tensor:
    """Scale each vector s to the length |s|^2 / (1 + |s|^2), which is below 1."""
    squares = capsules.square().sum(-1, keepdim=True)
    return capsules * (squares + 1e-9).sqrt() / (1 + squares)


def route_by_agreement(predictions: Tensor, n_rounds: int = 3) -> tuple[Tensor, Tensor]:
    """Route (posts, lower, upper, width) predictions to the upper capsules on which they agree.

    Returns:
        The (posts, upper, width) capsules, and the (posts, lower, upper) couplings of the last round.
    """
    agreement = predictions.new_zeros(predictions.shape[:3])
    for _ in range(n_rounds):
        couplings = agreement.softmax(2)
        upper = squash((couplings.unsqueeze(-1) * predictions).sum(1))
        agreement = agreement + (predictions * upper.unsqueeze(1)).sum(-1)
    return upper, couplings


class BilstmEncoder(TextEncoder):
    """A bidirectional LSTM, max-pooled over the post."""

    name = "bilstm"

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        self.lstm = BidirectionalRnn(nn.LSTM, sizes.word_width, settings.width)

    def forward(self, embedded: Tensor, batch: Batch) -> Encoding:
        states = self.lstm(embedded, batch.mask)
        return Encoding(states, batch.mask, masked_max(states, batch.mask))


class TopicLstmEncoder(TextEncoder):
    """An LSTM, pooled by attention whose query is the post's mixture of LDA topics (Li and others, 2016)."""

    name = "topic-lstm"
    N_TOPICS, N_GIBBS_SWEEPS, N_INFERENCE_ROUNDS = 50, 40, 5
    TOPIC_PRIOR, WORD_PRIOR = 0.1, 0.01

    word_given_topic: Tensor
    """(words, topics): each column is a topic's distribution over the words."""

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        self.lstm = nn.LSTM(sizes.word_width, settings.width, batch_first=True)
        self.topic_query = nn.Linear(self.N_TOPICS, settings.width, bias=False)
        self.attention = AdditiveAttention(settings.width)
        self.declare_buffers("word_given_topic")

    def prepare(self, data: TrainingData) -> None:
        """Fit LDA to each post's distinct words, by Gibbs sampling."""
        sequences = data.inputs.sequences
        word_ids = data.inputs.vocabulary.lookup(sequences.hashes)
        bags = Csr.from_pairs(sequences.word_rows(), word_ids, len(data.dataset), self.sizes.n_words)
        topics = data.random.integers(self.N_TOPICS, size=len(bags.indices), dtype=np.int32)
        counts = np.zeros((self.sizes.n_words, self.N_TOPICS), np.float32)
        np.add.at(counts, (bags.indices, topics), 1)
        for _ in range(self.N_GIBBS_SWEEPS):
            draws = data.random.random(len(topics), np.float32)
            gibbs_sweep(bags, topics, counts, draws, self.TOPIC_PRIOR, self.WORD_PRIOR)
        smoothed = counts + self.WORD_PRIOR
        self.fill_buffers(word_given_topic=smoothed / smoothed.sum(0))

    def forward(self, embedded: Tensor, batch: Batch) -> Encoding:
        states = self.lstm(embedded)[0]
        weights = self.attention(states, batch.mask, self.topic_query(self.infer_topics(batch)).unsqueeze(1))
        return Encoding(states, batch.mask, weighted_sum(weights, states))

    def infer_topics(self, batch: Batch) -> Tensor:
        """Return (posts, topics) mixtures. They come from EM, since sampling would not be repeatable."""
        likelihoods = self.word_given_topic[batch.word_ids]
        mixture = torch.ones_like(likelihoods[:, 0])
        for _ in range(self.N_INFERENCE_ROUNDS):
            evidence = (likelihoods * mixture.unsqueeze(1)).sum(-1)
            mixture = self.TOPIC_PRIOR + mixture * weighted_sum(batch.mask / evidence, likelihoods)
        return mixture / mixture.sum(-1, keepdim=True)


class CnnLstmEncoder(TextEncoder):
    """Convolutions and then an LSTM, whose last state is the post's vector (Li and others, 2016)."""

    name = "cnn-lstm"

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        self.convolutions = NgramConvolutions(sizes.word_width, settings.width)
        self.lstm = nn.LSTM(settings.width, settings.width, batch_first=True)
        # Chrono initialisation: units start by remembering 1 to `words` steps (Tallec and Ollivier, 2018).
        with torch.no_grad():
            input_bias, forget_bias, _, _ = self.lstm.get_parameter("bias_ih_l0").chunk(4)
            forget_bias.uniform_(1, settings.words).log_()
            input_bias.copy_(-forget_bias)

    def forward(self, embedded: Tensor, batch: Batch) -> Encoding:
        states = self.lstm(self.convolutions(embedded).relu())[0]
        last = batch.mask.sum(1) - 1
        return Encoding(states, batch.mask, states[torch.arange(len(last), device=last.device), last])


class RcnnEncoder(TextEncoder):
    """max_j tanh(W [context_j; e_j] + b), with contexts from a bidirectional LSTM (Lai and others, 2015)."""

    name = "rcnn"

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        self.contexts = BidirectionalRnn(nn.LSTM, sizes.word_width, settings.width)
        self.merge = nn.Linear(settings.width + sizes.word_width, settings.width)

    def forward(self, embedded: Tensor, batch: Batch) -> Encoding:
        states = self.merge(torch.cat([self.contexts(embedded, batch.mask), embedded], -1)).tanh()
        return Encoding(states, batch.mask, masked_max(states, batch.mask))


class PositionAttentionEncoder(TextEncoder):
    """A bidirectional LSTM, pooled by attention that depends on position alone (Sun and others, 2018).

    A word's logit is a learnt weight for its position, doubled in a title or in a question's options.
    """

    name = "position-attention"
    EMPHASIS = 2.0

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        self.lstm = BidirectionalRnn(nn.LSTM, sizes.word_width, settings.width)
        self.position_weights = nn.Parameter(torch.ones(settings.words))

    def forward(self, embedded: Tensor, batch: Batch) -> Encoding:
        states = self.lstm(embedded, batch.mask)
        return Encoding(states, batch.mask, weighted_sum(self.attention_weights(batch), states))

    def attention_weights(self, batch: Batch) -> Tensor:
        positions = torch.arange(batch.word_ids.shape[1], device=batch.word_ids.device)
        logits = self.position_weights[positions.clamp(max=self.settings.words - 1)]
        return masked_softmax(torch.where(batch.emphasis, self.EMPHASIS, 1.0) * logits, batch.mask)


class HanEncoder(TextEncoder):
    """A hierarchical attention network (Hassan and others, 2018).

    A bidirectional GRU with attention turns each sentence's words into a vector. A second one turns the
    sentences' vectors into the post's. The states are those of the words.
    """

    name = "han"
    MAX_SENTENCE_LENGTH = 16
    """A longer sentence is split, which keeps the padding small."""

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        self.word_gru = BidirectionalRnn(nn.GRU, sizes.word_width, settings.width)
        self.sentence_gru = BidirectionalRnn(nn.GRU, settings.width, settings.width)
        self.word_attention = AdditiveAttention(settings.width)
        self.sentence_attention = AdditiveAttention(settings.width)

    def forward(self, embedded: Tensor, batch: Batch) -> Encoding:
        positions = torch.arange(batch.word_ids.shape[1], device=embedded.device)
        in_sentence = positions - (positions * batch.sentence_starts).cummax(1).values
        starts = (in_sentence % self.MAX_SENTENCE_LENGTH == 0) & batch.mask
        sentence_lengths = starts[batch.mask].cumsum(0).bincount()[1:]

        words, word_mask = _pad_groups(embedded[batch.mask], sentence_lengths)
        word_states = self.word_gru(words, word_mask)
        sentence_vectors = weighted_sum(self.word_attention(word_states, word_mask), word_states)

        sentences, sentence_mask = _pad_groups(sentence_vectors, starts.sum(1))
        sentence_states = self.sentence_gru(sentences, sentence_mask)
        pooled = weighted_sum(self.sentence_attention(sentence_states, sentence_mask), sentence_states)

        states, _ = _pad_groups(word_states[word_mask], batch.mask.sum(1), len(positions))
        return Encoding(states, batch.mask, pooled)


def _pad_groups(rows: Tensor, lengths: Tensor, length: int = 0) -> tuple[Tensor, Tensor]:
    """Split (rows, width) into consecutive groups, and return them as (groups, length, width) with a mask."""
    mask = torch.arange(length or int(lengths.max()), device=rows.device) < lengths[:, None]
    return rows.new_zeros((*mask.shape, rows.shape[1])).index_put((mask,), rows), mask
