"""The small layers and masked operations that the network's parts are built from.

A mask is a boolean tensor of shape (..., length) that is false in the padding.
"""

from tagwright.methods.trainer.lazy_torch import F, Module, Tensor, nn, torch

MASKED = -1e4
"""The logit of a masked position. Unlike minus infinity, it gives no NaN where a whole row is masked."""


def masked_softmax(logits: Tensor, mask: Tensor) -> Tensor:
    """Return the softmax over the last axis, with exactly 0 in the padding, even if a row is all padding."""
    return logits.masked_fill(~mask, MASKED).softmax(-1) * mask


def weighted_sum(weights: Tensor, states: Tensor) -> Tensor:
    """Pool (..., length, width) states by (..., length) weights into (..., width)."""
    return (weights.unsqueeze(-1) * states).sum(-2)


def masked_mean(states: Tensor, mask: Tensor) -> Tensor:
    return weighted_sum(mask, states) / mask.sum(-1, keepdim=True).clamp(min=1)


def masked_max(states: Tensor, mask: Tensor) -> Tensor:
    """Pool (posts, length, width) states into (posts, width). Each post must have a word."""
    # Pooling finds the places quicker than `max` does, and the backward pass then skips the masking.
    masked = states.detach() + (~mask * MASKED).to(states.dtype).unsqueeze(-1)
    _, places = F.adaptive_max_pool2d(masked.unsqueeze(1).permute(0, 3, 1, 2), 1, return_indices=True)
    return states.gather(1, places.flatten(1).unsqueeze(1)).squeeze(1)


def lookup_rows(table: Tensor, ids: Tensor) -> Tensor:
    """Return the table's row for each id. The id -1 gets an arbitrary row, which the caller must mask."""
    return F.embedding(ids.clamp(min=0), table)


def small_embeddings(n_rows: int, width: int) -> Tensor:
    """Return a trainable (n_rows, width) table, whose random rows have a length of about 0.3."""
    return nn.Parameter(torch.randn(n_rows, width) * 0.3 / width**0.5)


class AdditiveAttention(Module):
    """Attention weights softmax(v . tanh(W h + b + query)), from (..., length, width) states h."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.key_layer = nn.Linear(width, width)
        self.score_layer = nn.Linear(width, 1, bias=False)

    def forward(self, states: Tensor, mask: Tensor, query: Tensor | float = 0.0) -> Tensor:
        return masked_softmax(self.score_layer((self.key_layer(states) + query).tanh()).squeeze(-1), mask)


class BidirectionalRnn(Module):
    """An LSTM or GRU in each direction, from (posts, length, in_width) to (posts, length, width).

    The backward one reads each sequence reversed within its own length. So neither meets padding before a
    word, and the sequences need no packing.
    """

    def __init__(self, rnn: "type[nn.LSTM | nn.GRU]", in_width: int, width: int) -> None:
        super().__init__()
        self.forward_rnn = rnn(in_width, width // 2, batch_first=True)
        self.backward_rnn = rnn(in_width, width // 2, batch_first=True)

    def forward(self, vectors: Tensor, mask: Tensor) -> Tensor:
        n_posts, length = mask.shape
        positions = torch.arange(length, device=mask.device)
        mirrored = torch.where(mask, mask.sum(1, keepdim=True) - 1 - positions, positions)
        flat = (mirrored + length * torch.arange(n_posts, device=mask.device)[:, None]).flatten()

        def reverse(states: Tensor) -> Tensor:
            return states.flatten(0, 1).index_select(0, flat).view(states.shape)

        return torch.cat([self.forward_rnn(vectors)[0], reverse(self.backward_rnn(reverse(vectors))[0])], -1)


class SameConv1d(Module):
    """A convolution from (posts, length, in_width) to (posts, length, width), as one matrix product."""

    def __init__(self, in_width: int, width: int, kernel_size: int) -> None:
        super().__init__()
        self.kernel_size = kernel_size
        self.filters = nn.Linear(in_width, kernel_size * width, bias=False)
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, vectors: Tensor) -> Tensor:
        length = vectors.shape[1]
        padded = F.pad(self.filters(vectors), (0, 0, (self.kernel_size - 1) // 2, self.kernel_size // 2))
        taps = enumerate(padded.chunk(self.kernel_size, -1))
        return sum((tap[:, shift : shift + length] for shift, tap in taps), self.bias.to(padded.dtype))


class NgramConvolutions(Module):
    """Convolutions over 1, 2 and 3 words, concatenated to (posts, length, width)."""

    def __init__(self, in_width: int, width: int) -> None:
        super().__init__()
        widths = {1: width // 2, 2: width // 4, 3: width // 4}
        self.windows = nn.ModuleList(SameConv1d(in_width, widths[size], size) for size in widths)

    def forward(self, vectors: Tensor) -> Tensor:
        return torch.cat([window(vectors) for window in self.windows], -1)


class StandardScaler(Module):
    """Standardises each feature by its mean and standard deviation in a sample of the training posts."""

    mean: Tensor
    std: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.mean, self.std = nn.Buffer(torch.zeros(1)), nn.Buffer(torch.ones(1))

    def fit(self, sample: Tensor) -> None:
        if len(sample) > 1:
            std = sample.std(0)
            # A feature that hardly varies in training must not swamp the others when it does vary.
            self.mean, self.std = sample.mean(0), std + 0.1 * std.mean() + 1e-3

    def forward(self, vectors: Tensor) -> Tensor:
        return (vectors.to(self.mean.dtype) - self.mean) / self.std
