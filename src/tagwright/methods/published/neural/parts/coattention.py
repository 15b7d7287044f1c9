"""Ways to make one vector of two readings, such as a picture's and a text's."""

import torch
from torch import Tensor, nn

from tagwright.methods.published.neural.parts.base import (
    Attention,
    Reading,
    masked_max,
    masked_softmax,
    weighted,
)


class Concat(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.context = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))
        self.joint = nn.Sequential(nn.Linear(2 * width, width), nn.GELU())

    def forward(self, picture: Reading, text: Reading) -> Tensor:
        joint: Tensor = self.joint(torch.cat([picture.pooled, self.context(text.pooled)], 1))
        return joint


class Coattention(nn.Module):
    def weights(self, picture: Reading, text: Reading) -> tuple[Tensor, Tensor]:
        """Of the regions, and of the words."""
        raise NotImplementedError

    def forward(self, picture: Reading, text: Reading) -> Tensor:
        of_regions, of_words = self.weights(picture, text)
        return weighted(of_regions, picture.states) + weighted(of_words, text.states)


class Alternating(Coattention):
    """The text guides attention over the regions, and what that finds guides attention over the words."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.over_regions, self.over_words = Attention(width), Attention(width)
        self.by_text, self.by_picture = (nn.Linear(width, width, bias=False) for _ in range(2))

    def weights(self, picture: Reading, text: Reading) -> tuple[Tensor, Tensor]:
        guide = self.by_text(masked_max(text.states, text.mask))
        of_regions = self.over_regions(picture.states, picture.mask, guide[:, None])
        guide = self.by_picture(weighted(of_regions, picture.states))
        return of_regions, self.over_words(text.states, text.mask, guide[:, None])


class Parallel(Coattention):
    """Each side attends by the affinities of all regions to all words."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.affinity, self.of_regions, self.of_words = (
            nn.Linear(width, width, bias=False) for _ in range(3)
        )
        self.over_regions, self.over_words = (nn.Linear(width, 1, bias=False) for _ in range(2))

    def weights(self, picture: Reading, text: Reading) -> tuple[Tensor, Tensor]:
        both = picture.mask[:, :, None] & text.mask[:, None]
        products = self.affinity(picture.states) @ text.states.mT
        affinities = (products / picture.states.shape[2] ** 0.5).tanh() * both
        regions, words = self.of_regions(picture.states), self.of_words(text.states)
        for_regions = self.over_regions((regions + affinities @ words).tanh()).squeeze(-1)
        for_words = self.over_words((words + affinities.mT @ regions).tanh()).squeeze(-1)
        return masked_softmax(for_regions, picture.mask), masked_softmax(for_words, text.mask)
