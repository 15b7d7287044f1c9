"""The tags of the training posts that look most alike, or sound so."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Self

from tagwright.arrays import Floats, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.features.media.base import SOUND, VISION_VIEWS
from tagwright.kernels.quantised import QuantisedVectors
from tagwright.methods.base import AUDIO, PICTURES, Card
from tagwright.methods.sources.dense.index import VectorIndex
from tagwright.methods.sources.dense.neighbours import DenseNeighboursSettings
from tagwright.methods.sources.media.senses import HEARING, SIGHT, Sense, Space
from tagwright.methods.voting import Voting


@dataclass(frozen=True)
class MediaNeighbours(Voting):
    Settings = DenseNeighboursSettings
    sense: ClassVar[Sense]

    settings: DenseNeighboursSettings
    space: Annotated[Space, Stored("space")]
    index: Annotated[VectorIndex, Stored("index")]

    @classmethod
    def fit(cls, dataset: Dataset, settings: DenseNeighboursSettings, runtime: Runtime) -> Self:
        space, placed = cls.sense.fitted(dataset)
        return cls(settings, space=space, index=VectorIndex.of(placed, runtime), **cls.voters_in(dataset))

    def similar_posts(self, queries: Dataset) -> Ranking:
        asked = QuantisedVectors.of(self.space.placed(self.sense.vectors(queries)))
        found = Ranking.of(self.index.nearest(asked, self.settings.neighbours))
        return found.drop(found.scores <= 0)

    def says(self, cosines: Floats) -> Floats:
        squares: Floats = cosines * cosines
        return squares * squares


class PictureNeighbours(MediaNeighbours):
    name = "picture-neighbours"
    summary = "The training posts whose pictures or clips look most alike vote for their tags."
    card = Card("Choose it for series of similar shots, and for tags that few pictures have.")
    views = VISION_VIEWS
    needs = (PICTURES,)
    sense = SIGHT


class SoundNeighbours(MediaNeighbours):
    name = "sound-neighbours"
    summary = "The training posts that sound most alike vote for their tags."
    card = Card("Choose it to find the tags of similar recordings. It hears a clip's soundtrack too.")
    views = (SOUND,)
    needs = (AUDIO,)
    sense = HEARING
