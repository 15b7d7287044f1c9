"""Token vectors that are learnt from the tags, as in the first module of DeepXML (Dahiya and others, 2021).

A post's vector is the weighted sum of its tokens' vectors. A tag's is that of the subwords of its name, plus
a vector of its own, so a rare tag starts near the posts that mention it. They are GalaXC's input, and the
whole of the method `token-vectors`.
"""

from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np

from tagwright.arrays import Floats, Hashes, Offsets, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.parts import Parts
from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime, limit_blas_threads
from tagwright.features.encoders.base import tag_texts
from tagwright.features.text import TFIDF, TfidfConfig, TfidfView, split_texts
from tagwright.kernels.linalg import l2_normalise
from tagwright.kernels.quantised import QuantisedVectors
from tagwright.kernels.sparse import Csr
from tagwright.kernels.subwords import extract_subwords
from tagwright.kernels.text import Terms
from tagwright.kernels.token_vectors import add_token_vectors, step_token_vectors

_SUBWORD_SHARE = 0.6
"""The subwords' share of the squared length of a post's weights."""
_OWN_WEIGHT = 0.7
"""The weight of a tag's own vector, beside a name of length 1."""
_SMALL_LENGTH = 0.1
_FIRST_SQUARE = 0.01
_MIN_BATCHES = 8
_LEAVE_OUT = 0.5
"""How much of a post's own steps `left_out` takes back. Other posts' steps have offset the rest."""


class TokenSettings(NamedTuple):
    """How token vectors are learnt."""

    width: int
    n_epochs: int
    cosine_scale: float
    """The factor that turns the cosine of a post and a tag into a logit."""
    batch_size: int
    n_characters: int
    """How many of a post's first characters are split into subwords."""
    uses_names: bool = True
    """Whether a tag's vector includes its name."""
    negatives_per_post: int = 2
    """How many random tags a batch has for each post, besides the tags of its posts."""
    rate: float = 0.7
    dropout: float = 0.15
    """The share of a post's tokens that each step leaves out."""


@dataclass(frozen=True)
class SubwordConfig(TfidfConfig):
    """Makes TF-IDF count the words and subwords among a post's first `n_characters`."""

    n_letters: Annotated[int, Stored("letters")] = 4
    n_characters: Annotated[int, Stored("characters")] = 256

    def extract_terms(self, texts: list[str]) -> Terms:
        pairs = zip(texts[::2], texts[1::2], strict=True)
        starts = (f"{title} {text}"[: self.n_characters] for title, text in pairs)
        return extract_subwords(split_texts(starts, self.folding), self.n_letters)

    def find_function_terms(self, posts: Posts, parts: Parts[Posts]) -> Hashes:
        """Return none, since other words have the same subwords."""
        return np.empty(0, np.uint64)


@dataclass(frozen=True)
class Subwords(TfidfView):
    """The TF-IDF of subwords, which posts share with the names of tags."""

    config: Annotated[SubwordConfig, Stored("recipe")]


class NodeVectors(NamedTuple):
    """What the token vectors make of the training data. Each row has length 1, or 0 for an empty post."""

    tags: Floats
    posts: Floats
    left_out: Floats
    """The posts' vectors as they would roughly be if each had been left out of training.

    A post's own vector all but names its tags, so the network would find nothing left to learn from it.
    """


@dataclass(frozen=True, eq=False)
class TokenVectors:
    """A vector for each TF-IDF column, and then one for each subword."""

    vectors: Annotated[QuantisedVectors, Stored("directions")]
    subwords: Annotated[Subwords | None, Stored("subwords")]

    @classmethod
    def fit(
        cls,
        dataset: Dataset,
        rows: Offsets,
        encoded: tuple[Floats, Floats] | None,
        settings: TokenSettings,
        runtime: Runtime,
    ) -> tuple[Self, "TokenTrainer"]:
        """Learn the vectors. Return them and their trainer, which has the vectors of the tags and the posts.

        Args:
            dataset: The posts.
            rows: Those to learn from, which all have tags.
            encoded: An encoder's vectors of the posts and of the tags, to which the sums are added.
            settings: How to learn. An encoder's width overrides its width.
            runtime: The source of random numbers and progress.
        """
        subwords, posts, n_tags = None, dataset.views[TFIDF], dataset.tags.width
        n_columns, names = posts.width, Csr.empty(n_tags, 0)
        if dataset.posts.features is None:
            pairs = zip(dataset.posts.strings("title"), dataset.posts.strings("text"), strict=True)
            texts = [f"{title}\n{text}".lstrip()[: settings.n_characters] for title, text in pairs]
            # Each name is given twice, since a term that only one text has gets no column.
            texts += 2 * tag_texts(dataset.vocabulary)
            config = SubwordConfig(n_characters=settings.n_characters)
            subwords, matrix = Subwords.fit_posts(Posts(len(texts), {"text": texts}), config, runtime)
            posts = _append_subwords(posts, matrix.slice(range(len(dataset))))
            if settings.uses_names:
                names = matrix.slice(range(len(dataset), len(dataset) + n_tags))
        own = Csr.from_pairs(np.arange(n_tags), np.arange(n_tags), n_tags, n_tags)
        names = _join(Csr.empty(n_tags, n_columns), names._replace(width=posts.width - n_columns), 1, 1)
        tags = _join(names, own, 1, _OWN_WEIGHT)

        width = encoded[0].shape[1] if encoded else settings.width
        vectors = runtime.random(0).random((tags.width, width), np.float32)
        vectors -= 0.5
        # Random vectors of length 1 keep the cosines of posts and names. The others would only add noise.
        lengths = np.full((tags.width, 1), _SMALL_LENGTH, np.float32)
        lengths[n_columns : posts.width] = 1
        vectors *= lengths * np.float32((12 / width) ** 0.5)
        post_offsets, tag_offsets = encoded or (None, None)
        trainer = TokenTrainer(
            vectors, _Texts(posts, post_offsets), _Texts(tags, tag_offsets), dataset.tags, rows, settings
        )
        trainer.train(runtime)
        return cls(QuantisedVectors.from_floats(vectors[: posts.width]), subwords), trainer

    def sums(self, terms: Csr, posts: Posts) -> Floats:
        """Return the (posts, width) weighted sums of some posts' token vectors, given their TF-IDF rows."""
        sums = self.vectors.weighted_sums(terms)
        if self.subwords:
            vectors = QuantisedVectors(self.vectors.codes[terms.width :], self.vectors.scales[terms.width :])
            by_subwords = vectors.weighted_sums(self.subwords.vectorize(posts, Runtime(1)))
            sums = (1 - _SUBWORD_SHARE) ** 0.5 * sums + _SUBWORD_SHARE**0.5 * by_subwords
        return sums


def log_prior(tag_counts: Offsets) -> Floats:
    """Return what a tag's count adds to its logit."""
    prior: Floats = (np.log(tag_counts + 0.5) / 2).astype(np.float32)
    return prior


class _Texts(NamedTuple):
    """The tokens of posts or of tags, and any vectors that their sums start from."""

    tokens: Csr
    offsets: Floats | None

    def take(self, rows: Offsets) -> "_Texts":
        return _Texts(self.tokens.take(rows), None if self.offsets is None else self.offsets[rows])

    def sums(self, vectors: Floats) -> Floats:
        sums = np.zeros((self.tokens.height, vectors.shape[1]), np.float32)
        add_token_vectors(self.tokens, vectors, sums)
        return sums if self.offsets is None else sums + self.offsets


class TokenTrainer:
    """Changes `vectors` by Adagrad, so that a post's cosine with each of its tags beats the negatives'."""

    def __init__(
        self, vectors: Floats, posts: _Texts, tags: _Texts, truth: Csr, rows: Offsets, settings: TokenSettings
    ) -> None:
        self._vectors, self._posts, self._tags, self._truth, self._rows = vectors, posts, tags, truth, rows
        self._settings = settings
        self._counts = truth.take(rows).column_counts()
        self._squares = np.full(len(vectors), _FIRST_SQUARE, np.float32)
        self._own_steps = np.zeros((truth.height, vectors.shape[1]), np.float32)

    def train(self, runtime: Runtime) -> None:
        n_epochs, batch_size = self._settings.n_epochs, self._settings.batch_size
        n_batches = max(-(-len(self._rows) // batch_size), min(_MIN_BATCHES, len(self._rows)))
        n_steps, random = n_epochs * n_batches, runtime.random(1)
        epochs = (
            np.array_split(random.permutation(self._rows), n_batches) for _ in range(n_epochs * bool(n_steps))
        )
        batches = runtime.track(
            (rows for epoch in epochs for rows in epoch), "Learning token vectors", n_steps
        )
        with limit_blas_threads():
            for step, rows in enumerate(batches):
                self._step(rows, self._settings.rate * (1 - step / n_steps), random)

    def tag_vectors(self) -> Floats:
        return l2_normalise(self._tags.sums(self._vectors))

    def tag_centroids(self) -> Floats:
        """Return the mean direction of each tag's posts, or zeros if it has none."""
        posts = l2_normalise(self._posts.sums(self._vectors))
        return l2_normalise(_Texts(self._truth.transpose(), None).sums(posts))

    def node_vectors(self) -> NodeVectors:
        sums = self._posts.sums(self._vectors)
        left_out = l2_normalise(sums - np.float32(_LEAVE_OUT) * self._own_steps)
        return NodeVectors(self.tag_vectors(), l2_normalise(sums), left_out)

    def _step(self, rows: Offsets, rate: float, random: np.random.Generator) -> None:
        truth, n_tags = self._truth.take(rows), self._truth.width
        n_sampled = min(self._settings.negatives_per_post * self._settings.batch_size, n_tags)
        tag_ids = np.union1d(truth.indices, random.choice(n_tags, n_sampled, replace=False))
        posts, tags = self._posts.take(rows), self._tags.take(tag_ids)
        if self._settings.dropout:
            is_kept = random.random(len(posts.tokens.indices), np.float32) >= self._settings.dropout
            posts = posts._replace(tokens=posts.tokens.where(is_kept))
        post_vectors, post_lengths = _split_lengths(posts.sums(self._vectors))
        tag_vectors, tag_lengths = _split_lengths(tags.sums(self._vectors))

        counts = self._counts[tag_ids]
        inclusion = 1 - (1 - counts / len(self._rows)) ** (len(rows) - 1) * (1 - n_sampled / n_tags)
        logits = (self._settings.cosine_scale * post_vectors) @ tag_vectors.T
        logits += log_prior(counts)
        gradients = _softmax_gradients(logits, truth, tag_ids, inclusion.astype(np.float32))

        self._descend(tags.tokens, tag_vectors, tag_lengths, gradients.T @ post_vectors, rate)
        self._own_steps[rows] += self._descend(
            posts.tokens, post_vectors, post_lengths, gradients @ tag_vectors, rate
        )

    def _descend(self, tokens: Csr, units: Floats, lengths: Floats, gradients: Floats, rate: float) -> Floats:
        """Take a step, given the gradients by the unit vectors. Return how far each row moved its own sum."""
        gradients -= units * np.einsum("ij,ij->i", units, gradients)[:, None]
        gradients /= lengths
        steps = np.zeros(len(gradients), np.float32)
        step_token_vectors(tokens, gradients, rate, self._vectors, self._squares, steps)
        gradients *= -steps[:, None]
        return gradients


def _softmax_gradients(logits: Floats, truth: Csr, tag_ids: Offsets, inclusion: Floats) -> Floats:
    """Return the loss's gradient by the (posts, tag_ids) logits, which it overwrites.

    Each true tag has a softmax of its own against the negatives, so that a post's tags do not compete. A
    negative counts for more the lower its chance of `inclusion` in the batch.
    """
    rows, columns = truth.entry_rows(), tag_ids.searchsorted(truth.indices)
    weights = np.exp(logits, out=logits)
    positives = weights[rows, columns]
    weights[rows, columns] = 0
    weights /= inclusion
    negatives = weights.sum(1)[rows]
    factors = 1 / ((positives + negatives) * truth.lengths()[rows])
    weights *= np.bincount(rows, factors, len(weights)).astype(np.float32)[:, None]
    weights[rows, columns] = -factors * negatives
    return weights


def _split_lengths(sums: Floats) -> tuple[Floats, Floats]:
    """Return the rows' unit vectors and their lengths. A row of zeros stays so."""
    lengths = np.sqrt(np.einsum("ij,ij->i", sums, sums))[:, None] + np.float32(1e-6)
    return sums / lengths, lengths


def _append_subwords(tfidf: Csr, subwords: Csr) -> Csr:
    return _join(tfidf, subwords, (1 - _SUBWORD_SHARE) ** 0.5, _SUBWORD_SHARE**0.5)


def _join(left: Csr, right: Csr, left_scale: float, right_scale: float) -> Csr:
    """Return two scaled matrices side by side."""
    lengths = np.stack([left.lengths(), right.lengths()], 1).ravel()
    is_left = np.tile([True, False], left.height).repeat(lengths)
    indices, values = np.empty(len(is_left), np.uint32), np.empty(len(is_left), np.float32)
    indices[is_left], values[is_left] = left.indices, left.values * np.float32(left_scale)
    indices[~is_left] = right.indices + np.uint32(left.width)
    values[~is_left] = right.values * np.float32(right_scale)
    return Csr(left.indptr + right.indptr, indices, values, left.width + right.width)
