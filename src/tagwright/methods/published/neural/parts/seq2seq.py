"""The tag module that decodes a post's tags as a sequence."""

import numpy as np

from tagwright.methods.published.neural.inputs import Sizes
from tagwright.methods.published.neural.layers import MASKED, masked_softmax, small_embeddings
from tagwright.methods.published.neural.parts.base import TrainingData
from tagwright.methods.published.neural.parts.tags import EncodedPosts, NamedTagModule
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.trainer.lazy_torch import F, Tensor, nn, torch
from tagwright.methods.trainer.losses import Targets

_BEAM_WIDTH, _MAX_TAGS = 3, 5
_EPSILON = 1e-12


class Seq2seqTagModule(NamedTagModule):
    """A GRU decoder with attention and a copy mechanism, as in iTag (Tang and others, 2019).

    It emits tags from the most frequent to the least. Each step chooses among the tags and one more token,
    which comes last: as an output it ends the sequence, and as an input it starts it.
    """

    name = "seq2seq"
    has_own_loss = True

    frequency_ranks: Tensor
    """(tags,), with 0 for the most frequent tag."""
    word_to_tag: Tensor
    """(words,): the tag whose whole name is the word, or else the number of tags."""
    ranks_by_all_beams: Tensor
    """False in a model of version 0.1.0, which ranks by the best sequence alone."""

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        width = settings.width
        self.input_embeddings = small_embeddings(sizes.n_tags, sizes.word_width)
        self.tag_embeddings = small_embeddings(sizes.n_tags, width)
        self.start = small_embeddings(1, sizes.word_width)
        self.end = small_embeddings(1, width)
        self.decoder = nn.GRU(sizes.word_width, width, batch_first=True)
        self.query_layer = nn.Linear(width, width, bias=False)
        self.merge = nn.Linear(3 * width, width)
        self.generate_gate = nn.Linear(width, 1)
        self.declare_buffers("frequency_ranks", "word_to_tag")
        self.ranks_by_all_beams = nn.Buffer(torch.ones(()))

    def prepare(self, data: TrainingData) -> None:
        super().prepare(data)
        one_word_tags = np.flatnonzero(data.tag_words.lengths() == 1)
        word_to_tag = np.full(self.sizes.n_words, self.sizes.n_tags)
        word_to_tag[data.tag_words.take(one_word_tags).indices] = one_word_tags
        ranks = np.argsort(-data.tags.column_counts(), kind="stable").argsort()
        self.fill_buffers(frequency_ranks=ranks, word_to_tag=word_to_tag)

    def loss(self, posts: EncodedPosts, targets: Targets) -> Tensor:
        """Return the negative log-likelihood of each post's sequence, with teacher forcing."""
        end = len(targets.tag_ids)
        priorities = targets.labels * (self.sizes.n_tags - self.frequency_ranks[targets.tag_ids])
        ordered = priorities.topk(min(end, _MAX_TAGS))
        expected = F.pad(ordered.indices.masked_fill(ordered.values == 0, end), (0, 1), value=end)
        previous = F.pad(expected[:, :-1], (1, 0), value=end)

        inputs = self._embed_tokens(posts, targets.tag_ids)[previous]
        states, _ = self.decoder(inputs, posts.vectors.tanh().unsqueeze(0))
        probabilities = self._next_token(posts, states, targets.tag_ids, targets.correction.unsqueeze(1))
        log_likelihoods = (probabilities.gather(2, expected.unsqueeze(2)).squeeze(2) + _EPSILON).log()
        steps = torch.arange(expected.shape[1], device=expected.device)
        in_sequence = (steps <= targets.labels.sum(1, keepdim=True)) & (steps < _MAX_TAGS)
        return -(log_likelihoods * in_sequence).sum() / len(expected)

    def scores(self, posts: EncodedPosts) -> Tensor:
        """Decode by beam search, and return (posts, all tags) scores.

        The tags of the best sequence score above 0.5, and the others below. Within each group they are ranked
        by their probability of being emitted at some step. The order of the sequence itself says only which
        tags are frequent.
        """
        n_posts, end, device = len(posts.vectors), self.sizes.n_tags, posts.vectors.device
        tag_ids, rows = torch.arange(end, device=device), torch.arange(n_posts, device=device)[:, None]
        embeddings = self._embed_tokens(posts, tag_ids)

        # The search state has the shape (posts, beams, ...), and starts with one beam.
        states = posts.vectors.tanh().unsqueeze(1)
        tokens = torch.full((n_posts, 1), end, device=device)
        log_likelihoods = posts.vectors.new_zeros(n_posts, 1)
        emitted = posts.vectors.new_zeros(n_posts, 1, end + 1)
        mean_probabilities = torch.zeros_like(emitted)
        marginals = posts.vectors.new_zeros(n_posts, end + 1)
        for step in range(_MAX_TAGS):
            inputs = embeddings[tokens].flatten(0, 1).unsqueeze(1)
            states, _ = self.decoder(inputs, states.flatten(0, 1).unsqueeze(0))
            states = states.view(n_posts, -1, states.shape[-1])
            finished = ((tokens == end) & (step > 0)).unsqueeze(2)
            probabilities = self._next_token(posts, states, tag_ids) * ~finished
            beam_weights = log_likelihoods.softmax(1).unsqueeze(2)
            marginals = marginals + (beam_weights * probabilities * (emitted == 0)).sum(1)

            # No tag comes twice, no sequence is empty, and a finished one can only end again, at no cost.
            log_probabilities = (probabilities + _EPSILON).log()
            gains = log_probabilities.masked_fill(finished | (emitted > 0), MASKED)
            gains[..., end] = log_probabilities[..., end].masked_fill(finished[..., 0], 0) if step else MASKED
            extended = (log_likelihoods.unsqueeze(2) + gains).flatten(1)
            log_likelihoods, best = extended.topk(min(_BEAM_WIDTH, end))

            beams, tokens = best // (end + 1), best % (end + 1)
            states = states[rows, beams]
            mean_probabilities = (mean_probabilities + probabilities / _MAX_TAGS)[rows, beams]
            likelihoods = log_likelihoods.exp().unsqueeze(2) + _EPSILON
            emitted = emitted[rows, beams].scatter(2, tokens.unsqueeze(2), likelihoods)
        if self.ranks_by_all_beams:
            # The estimate of a marginal can pass 1, and tanh bounds it without making ties.
            return (marginals.tanh() + (emitted[:, 0] > 0))[:, :end] / 2
        return torch.where(emitted > 0, 0.5 + emitted.clamp(max=1) / 2, mean_probabilities / 2)[:, 0, :end]

    def _embed_tokens(self, posts: EncodedPosts, tag_ids: Tensor) -> Tensor:
        tags = self.input_embeddings.index_select(0, tag_ids) + self.embed_names(posts, tag_ids)
        return torch.cat([tags, self.start])

    def _next_token(
        self, posts: EncodedPosts, states: Tensor, tag_ids: Tensor, correction: Tensor | float = 0.0
    ) -> Tensor:
        """Return (posts, steps, tags + 1) probabilities from (posts, steps, width) decoder states."""
        attention = self.query_layer(states) @ posts.states.mT
        context = masked_softmax(attention, posts.mask.unsqueeze(1)) @ posts.states
        merged = self.merge(torch.cat([states, context, posts.vectors.unsqueeze(1).expand_as(states)], -1))
        logits = merged @ self.tag_embeddings.index_select(0, tag_ids).T + self.bias[tag_ids] + correction
        generated = torch.cat([logits, (merged @ self.end.T).to(logits.dtype)], -1).softmax(-1)

        # Copying spreads the attention over those of the post's words that are the names of tags.
        named_tags = self.word_to_tag[posts.batch.word_ids]
        columns = torch.searchsorted(tag_ids, named_tags).clamp(max=len(tag_ids) - 1)
        copyable = (tag_ids[columns] == named_tags).unsqueeze(1)
        weights = masked_softmax(attention, copyable).to(generated.dtype)
        copied = torch.zeros_like(generated).scatter_add(2, columns.unsqueeze(1).expand_as(weights), weights)
        copy_share = (-self.generate_gate(states)).sigmoid().to(generated.dtype)
        return torch.lerp(generated, copied, copy_share * copyable.any(2, keepdim=True))
