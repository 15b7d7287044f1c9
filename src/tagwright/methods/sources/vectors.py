"""Methods on the vectors that users give their posts. They are those for media, with nothing to pool."""

from tagwright.arrays import Floats
from tagwright.core.dataset import Dataset
from tagwright.core.posts import VECTOR
from tagwright.methods.base import VECTORS, Card, Role
from tagwright.methods.sources.media import MediaClassifier, MediaClassifierSettings, MediaNeighbours, Pooling

_POOLING = Pooling((VECTOR,), lambda vectors: vectors, scale_by_spread=False)


class VectorNeighbours(MediaNeighbours):
    name = "vector-neighbours"
    summary = "Lets the training posts whose own vectors are nearest vote for their tags."
    card = Card("Choose it for embeddings of your own, where many tags have few posts.")
    role = Role(n_candidates=25, weight=0.3)
    views = (VECTOR,)
    needs = (VECTORS,)
    pooling = _POOLING

    def embed(self, queries: Dataset) -> dict[str, Floats]:
        return {"own vectors": self.standardiser.transform(self.pooling.vectors(queries))}


class VectorClassifier(MediaClassifier):
    name = "vector-classifier"
    summary = "Fits kernel ridge regression to the posts' own vectors."
    card = Card("Choose it for the best accuracy from embeddings of your own, made by any model.")
    Settings = MediaClassifierSettings
    role = Role(n_candidates=30, weight=0.7)
    views = (VECTOR,)
    needs = (VECTORS,)
    pooling = _POOLING
