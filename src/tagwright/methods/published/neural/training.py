"""Training the composable network on a dataset."""

import numpy as np
import torch
from torch import Tensor

from tagwright.arrays import Floats, Offsets
from tagwright.core.dataset import Dataset
from tagwright.core.pytorch import Weights, limit_torch_threads
from tagwright.core.runtime import Runtime
from tagwright.core.strings import KeyIndex
from tagwright.features.media.base import VISION_VIEWS
from tagwright.features.words import TokensView
from tagwright.kernels.sparse import Csr
from tagwright.methods.aggregates import index_field
from tagwright.methods.published.neural.inputs import Inputs, Sizes, WordVocabulary
from tagwright.methods.published.neural.network import EMBEDDING_STD, Network
from tagwright.methods.published.neural.parts.base import TrainingData, selected_media_views, selected_parts
from tagwright.methods.published.neural.parts.tag_relations import TagForest
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.published.neural.word_vectors import load_word_vectors
from tagwright.methods.trainer.losses import Targets
from tagwright.methods.trainer.trainer import Split, Task, Trainer
from tagwright.methods.trainer.weights import export_weights, seeded

_ENCODING_BATCH = 512


def train_network(
    name: str, dataset: Dataset, settings: NetworkSettings, runtime: Runtime
) -> tuple[WordVocabulary, KeyIndex, Sizes, Weights]:
    """Build and train a network, and return what a preset stores. `name` is for progress messages."""
    users = index_field(dataset.posts, "user")[0] if settings.user_module != "none" else KeyIndex.build([])
    vocabulary, tag_words = _build_vocabulary(dataset, settings)
    pretrained = None
    if settings.word_vectors:
        pretrained = load_word_vectors(settings.word_vectors, vocabulary, dataset, runtime)
    views = dataset.views
    sizes = Sizes(
        n_words=len(vocabulary),
        word_width=settings.word_width if pretrained is None else pretrained.shape[1],
        vector_width=views["dense"].posts.shape[1] if "dense" in views else 0,
        n_users=len(users),
        n_tags=dataset.tags.width,
        n_levels=TagForest.from_vocabulary(dataset.vocabulary).n_levels,
        vision_width=next((views[view].store.shape[-1] for view in VISION_VIEWS if view in views), None),
    )
    media_views = selected_media_views(settings)
    inputs = Inputs.from_dataset(dataset, vocabulary, users, sizes, settings.words, media_views)
    split = Split.from_dataset(dataset, runtime)
    data = TrainingData(dataset, inputs, split.train, split.train_tags(dataset), tag_words, runtime.random(3))

    with seeded(runtime.seed), limit_torch_threads(1), runtime.progress(f"Preparing {name}", None):
        network = Network(settings, sizes)
        if pretrained is not None:
            _copy_word_vectors(pretrained, network)
        for part in network.parts():
            part.prepare(data)

    Trainer(_NetworkTask(network, inputs), dataset, split, settings, runtime).train(name)
    return vocabulary, users, sizes, export_weights(network)


def _build_vocabulary(dataset: Dataset, settings: NetworkSettings) -> tuple[WordVocabulary, Csr]:
    """Return the vocabulary, and the (tags, words) matrix of the tags' names if a part reads them."""
    reads_names = any(part.reads_tag_names for part in selected_parts(settings).values())
    names = TokensView().encode_texts(list(dataset.vocabulary.names) if reads_names else [])
    tokens = dataset.views["tokens"].take(range(len(dataset)), settings.words).hashes
    vocabulary = WordVocabulary.build(tokens, required=names.hashes)
    word_ids = vocabulary.lookup(names.hashes)
    return vocabulary, Csr.from_pairs(names.word_rows(), word_ids, dataset.tags.width, len(vocabulary))


def _copy_word_vectors(pretrained: Floats, network: Network) -> None:
    vectors = torch.tensor(pretrained)
    found = vectors.any(1)
    network.word_embeddings.data[found] = vectors[found] * EMBEDDING_STD


class _NetworkTask(Task):
    network: Network
    example_budget = 75_000

    def __init__(self, network: Network, inputs: Inputs) -> None:
        self.network, self._inputs = network, inputs

    def loss(self, rows: Offsets, targets: Targets, random: np.random.Generator) -> Tensor:
        return self.network.loss(
            self._inputs.batch(rows, self.network.word_embeddings, training=True), targets
        )

    def scores(self, rows: Offsets) -> Tensor:
        return self.network.scores(self._inputs.batch(rows, self.network.word_embeddings))

    def refresh(self, random: np.random.Generator) -> None:
        for part in self.network.parts():
            part.refresh(self._encode_posts)

    def lengths(self) -> Offsets:
        return self._inputs.sequences.lengths()

    def _encode_posts(self) -> Tensor:
        order = np.argsort(self.lengths(), kind="stable")
        chunks = np.array_split(order, -(-len(order) // _ENCODING_BATCH))
        batches = (self._inputs.batch(rows, self.network.word_embeddings) for rows in chunks)
        return torch.cat([self.network.encode_content(batch).pooled for batch in batches])[order.argsort()]
