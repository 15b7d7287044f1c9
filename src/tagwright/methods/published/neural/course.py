"""Training the composable network on a data set."""

import numpy as np
import torch
from torch import Tensor

from tagwright.arrays import Offsets
from tagwright.core.dataset import Dataset
from tagwright.core.pytorch import Weights, limit_torch_threads
from tagwright.core.runtime import Runtime
from tagwright.core.strings import KeyIndex
from tagwright.features.media.choice import SEEN
from tagwright.features.tokens import Tokens
from tagwright.kernels.sparse import Csr
from tagwright.methods.aggregates import index_field
from tagwright.methods.published.neural.hierarchy import Hierarchy
from tagwright.methods.published.neural.inputs import Inputs
from tagwright.methods.published.neural.lexicon import Lexicon
from tagwright.methods.published.neural.losses import Targets
from tagwright.methods.published.neural.network import TAG_MODULES, WORD_SIZE, Network
from tagwright.methods.published.neural.parts.base import Material, Part
from tagwright.methods.published.neural.parts.tag_gcn import TagGcn
from tagwright.methods.published.neural.parts.tag_names import Named
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.published.neural.sizes import Sizes
from tagwright.methods.published.neural.trainer import Split, Task, Trainer
from tagwright.methods.published.neural.weights import export_weights, seeded
from tagwright.methods.published.neural.word_vectors import word_vectors

_POSTS_READ_AT_ONCE = 512


class NetworkCourse(Task):
    network: Network
    example_budget = 75_000

    def __init__(self, network: Network, inputs: Inputs) -> None:
        self.network, self._inputs = network, inputs

    def loss(self, rows: Offsets, targets: Targets, random: np.random.Generator) -> Tensor:
        return self.network.loss(self._inputs.batch(rows, self.network.embeddings, learning=True), targets)

    def scores(self, rows: Offsets) -> Tensor:
        return self.network.scores(self._inputs.batch(rows, self.network.embeddings))

    def settle(self, random: np.random.Generator) -> None:
        network, order = self.network, np.argsort(self.lengths(), kind="stable")
        network.tags.settle()
        if network.past:
            runs = np.array_split(order, -(-len(order) // _POSTS_READ_AT_ONCE))
            read = [network.read(self._inputs.batch(rows, network.embeddings)).pooled for rows in runs]
            network.past.vectors = torch.cat(read)[order.argsort()]

    def lengths(self) -> Offsets:
        return self._inputs.sequences.lengths()


def trained(
    name: str, dataset: Dataset, settings: NetworkSettings, runtime: Runtime
) -> tuple[Lexicon, KeyIndex, Sizes, Weights]:
    users = index_field(dataset.posts, "user")[0] if settings.user_module != "none" else KeyIndex.build([])
    lexicon, names = _words(dataset, settings)
    given = word_vectors(settings.word_vectors, lexicon, dataset, runtime) if settings.word_vectors else None
    sizes = Sizes(
        len(lexicon),
        settings.word_width if given is None else given.shape[1],
        dataset.views["dense"].posts.shape[1] if "dense" in dataset.views else 0,
        len(users),
        dataset.tags.width,
        Hierarchy.of(dataset.vocabulary).levels,
        next((dataset.views[view].spool.shape[-1] for view in SEEN if view in dataset.views), None),
    )
    inputs = Inputs.of(dataset, lexicon, users, settings, sizes)
    split = Split.of(dataset, runtime)
    material = Material(dataset, inputs, split.learnt, split.learnt_tags(dataset), names, runtime.random(3))
    with seeded(runtime.seed), limit_torch_threads(1), runtime.progress(f"Preparing {name}", None):
        network = Network(settings, sizes)
        if given is not None:
            start = torch.tensor(given)
            network.embeddings.data[start.any(1)] = start[start.any(1)] * WORD_SIZE
        for part in network.children():
            if isinstance(part, Part):
                part.prepare(material)
    Trainer(NetworkCourse(network, inputs), dataset, split, settings, runtime).train(name)
    return lexicon, users, sizes, export_weights(network)


def _words(dataset: Dataset, settings: NetworkSettings) -> tuple[Lexicon, Csr]:
    """The lexicon, and the (tags, words) of the tags' names where the tag module reads them."""
    named = issubclass(TAG_MODULES[settings.tag_module], Named | TagGcn)
    names = Tokens().of_texts(list(dataset.vocabulary.names) if named else [])
    lexicon = Lexicon.of(
        dataset.views["tokens"].take(range(len(dataset)), settings.words).hashes, names.hashes
    )
    words = lexicon.numbers(names.hashes)
    return lexicon, Csr.from_pairs(names.row_of_words(), words, dataset.tags.width, len(lexicon))
