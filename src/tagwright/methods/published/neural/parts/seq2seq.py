"""Tags decoded one after another."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from tagwright.methods.published.neural.losses import Targets
from tagwright.methods.published.neural.parts.base import NEVER, Material, masked_softmax
from tagwright.methods.published.neural.parts.scoring import Post, small_rows
from tagwright.methods.published.neural.parts.tag_names import Named
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.published.neural.sizes import Sizes

_BEAM, _MOST_TAGS = 3, 5
_TINY = 1e-12


class Seq2seq(Named):
    """Among the choices of a step, the last is the end. As an input it is the start."""

    places: Tensor
    """By tag: 0 for the commonest, which is decoded first."""
    spelt: Tensor
    """By word: the tag that it is the whole name of, or the number of tags."""

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        width = settings.width
        self.own, self.rows = small_rows(sizes.tags, sizes.word_width), small_rows(sizes.tags, width)
        self.start, self.end = small_rows(1, sizes.word_width), small_rows(1, width)
        self.decoder = nn.GRU(sizes.word_width, width, batch_first=True)
        self.asking, self.merge = nn.Linear(width, width, bias=False), nn.Linear(3 * width, width)
        self.making = nn.Linear(width, 1)
        self.declare("places", "spelt")

    def prepare(self, material: Material) -> None:
        super().prepare(material)
        single = np.flatnonzero(material.names.lengths() == 1)
        spelt = np.full(self.sizes.words, self.sizes.tags)
        spelt[material.names.take(single).indices] = single
        self.fill(places=np.argsort(-material.tags.column_counts(), kind="stable").argsort(), spelt=spelt)

    def loss(self, post: Post, targets: Targets) -> Tensor:
        end, counts = len(targets.tags), targets.given.sum(1, keepdim=True)
        commonest = (targets.given * (self.sizes.tags - self.places[targets.tags])).topk(min(end, _MOST_TAGS))
        wanted = pad(commonest.indices.masked_fill(commonest.values == 0, end), (0, 1), value=end)
        before = pad(wanted[:, :-1], (1, 0), value=end)
        states = self.decoder(self._inputs(post, targets.tags)[before], post.vector.tanh().unsqueeze(0))[0]
        chances = self._chances(post, states, targets.tags, targets.boost.unsqueeze(1))
        logs = (chances.gather(2, wanted.unsqueeze(2)).squeeze(2) + _TINY).log()
        steps = torch.arange(wanted.shape[1], device=wanted.device)
        return -(logs * ((steps <= counts) & (steps < _MOST_TAGS))).sum() / len(wanted)

    def scores(self, post: Post) -> Tensor:
        """Above a half for the best sequence's tags, in its order. Below, how near each came to it."""
        posts, end, device = len(post.vector), self.sizes.tags, post.vector.device
        tags, rows = torch.arange(end, device=device), torch.arange(posts, device=device)[:, None]
        inputs, states = self._inputs(post, tags), post.vector.tanh().unsqueeze(1)
        last, logs = torch.full((posts, 1), end, device=device), post.vector.new_zeros(posts, 1)
        emitted, missed = (post.vector.new_zeros(posts, 1, end + 1) for _ in range(2))
        for step in range(_MOST_TAGS):
            given = inputs[last].flatten(0, 1).unsqueeze(1)
            states, _ = self.decoder(given, states.flatten(0, 1).unsqueeze(0))
            states, over = states.view(posts, -1, states.shape[-1]), ((last == end) & (step > 0)).unsqueeze(2)
            chances = self._chances(post, states, tags) * ~over
            further = (chances + _TINY).log().masked_fill(over | (emitted > 0), NEVER)
            further[..., end] = (
                (chances[..., end] + _TINY).log().masked_fill(over[..., 0], 0) if step else NEVER
            )
            logs, chosen = (logs.unsqueeze(2) + further).flatten(1).topk(min(_BEAM, end))
            beam, last = chosen // (end + 1), chosen % (end + 1)
            states, missed = states[rows, beam], (missed + chances / _MOST_TAGS)[rows, beam]
            emitted = emitted[rows, beam].scatter(2, last.unsqueeze(2), logs.exp().unsqueeze(2) + _TINY)
        return torch.where(emitted > 0, 0.5 + emitted.clamp(max=1) / 2, missed / 2)[:, 0, :end]

    def _inputs(self, post: Post, tags: Tensor) -> Tensor:
        return torch.cat([self.own.index_select(0, tags) + self.name_vectors(post, tags), self.start])

    def _chances(self, post: Post, states: Tensor, tags: Tensor, boost: Tensor | float = 0.0) -> Tensor:
        """(posts, steps, tags + 1) from (posts, steps, width)."""
        heed = self.asking(states) @ post.states.transpose(1, 2)
        context = masked_softmax(heed, post.mask.unsqueeze(1)) @ post.states
        merged = self.merge(torch.cat([states, context, post.vector.unsqueeze(1).expand_as(states)], -1))
        logits = merged @ self.rows.index_select(0, tags).T + self.bias[tags] + boost
        made = torch.cat([logits, (merged @ self.end.T).to(logits.dtype)], -1).softmax(-1)
        named = self.spelt[post.batch.words]
        columns = torch.searchsorted(tags, named).clamp(max=len(tags) - 1)
        copiable = (tags[columns] == named).unsqueeze(1)
        weights = masked_softmax(heed, copiable).to(made.dtype)
        copied = torch.zeros_like(made).scatter_add(2, columns.unsqueeze(1).expand_as(weights), weights)
        copying = (-self.making(states)).sigmoid().to(made.dtype) * copiable.any(2, keepdim=True)
        return torch.lerp(made, copied, copying)
