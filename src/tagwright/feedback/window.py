"""The recent rows of feedback, which vote on scores, held as arrays."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tagwright.arrays import Hashes, Mask, Offsets, to_offsets
from tagwright.core.folding import Folding
from tagwright.core.posts import Posts
from tagwright.core.ranking import pack_sparse_pairs
from tagwright.core.strings import hash_strings
from tagwright.core.vocabulary import Vocabulary
from tagwright.features.phrases.variants import variant_key
from tagwright.features.text import TfidfConfig, TfidfView, split_texts
from tagwright.feedback.judgements import Judgement
from tagwright.kernels.sketches import N_BUCKETS, Sketches
from tagwright.kernels.sparse import Csr
from tagwright.kernels.text import hash_prefixes
from tagwright.storage.feedback_rows import Feedback
from tagwright.storage.model import Model

NO_NAME = 0
"""The hash that stands for a missing user or item."""
_MAX_CHARACTERS = 2000
"""The rest of a title or a text is not compared, which bounds the work that a row makes."""
_MAX_NAME_ROWS_PER_ROW = 2
_CONFIGS = {folding: TfidfConfig(folding=folding) for folding in Folding}
_N_TERMS, _N_TERMS_UNCHOSEN, _POSTS_TO_CHOOSE = 64, 320, 500
"""A sketch keeps more terms if the model has read too few posts to tell which ones matter."""


@dataclass(frozen=True)
class Window:
    """Rows of feedback, oldest first. Each field has an entry for each row."""

    numbers: Offsets
    """Each row's number in the log. A row that stands for a new tag's name has `-1 - tag_id`."""
    sketches: Sketches
    users: Hashes
    items: Hashes
    contents: Hashes
    """For a row that names a training post by its id alone, that post's content hash. Otherwise 0."""
    is_correction: Mask
    """Whether the row only corrects some tags of a post that it names by id."""
    accepted: Csr
    rejected: Csr
    known: Csr
    """The tags that the post had already."""
    withdrawn: Csr
    """The tags that the row accepted, and that a later row has taken off the post again."""
    rejected_phrases: Csr
    """The low 32 bits of the hash of each rejected tag's `variant_key`. The model need not have the tag."""

    def __len__(self) -> int:
        return len(self.numbers)

    @classmethod
    def from_rows(cls, rows_by_number: Mapping[int, Feedback], vocabulary: Vocabulary, model: Model) -> Self:
        rows = rows_by_number.values()
        posts = Posts(len(rows), {name: [row.post[name] for row in rows] for name in ("title", "text")})
        posts = posts.with_transcripts([row.transcript for row in rows])
        bare_ids = ["" if row.content or row.inherited or row.transcript else row.post["id"] for row in rows]
        accepted = vocabulary.encode([row.accepted for row in rows])
        rejected = vocabulary.encode([row.rejected for row in rows])
        return cls(
            numbers=np.fromiter(rows_by_number, np.int64, len(rows)),
            sketches=sketch_posts(posts, model),
            users=hash_names([row.user for row in rows]),
            items=hash_names([row.item for row in rows]),
            contents=model.provenance.find_content_hashes(bare_ids),
            is_correction=np.array([row.keys.id is not None and not row.content for row in rows], np.bool_),
            accepted=accepted,
            # A row may have preferred one of two tags that were merged since.
            rejected=rejected.where(~np.isin(pack_sparse_pairs(rejected), pack_sparse_pairs(accepted))),
            known=vocabulary.encode([row.known for row in rows]),
            withdrawn=Csr.empty(len(rows), accepted.width),
            rejected_phrases=_hash_variants([row.rejected for row in rows], vocabulary.folding),
        )

    def concatenate(self, later: "Window") -> "Window":
        return Window(
            np.concatenate([self.numbers, later.numbers]),
            Sketches(*map(Csr.stack, zip(self.sketches, later.sketches, strict=True))),
            np.concatenate([self.users, later.users]),
            np.concatenate([self.items, later.items]),
            np.concatenate([self.contents, later.contents]),
            np.concatenate([self.is_correction, later.is_correction]),
            Csr.stack([self.accepted, later.accepted]),
            Csr.stack([self.rejected, later.rejected]),
            Csr.stack([self.known, later.known]),
            Csr.stack([self.withdrawn, later.withdrawn]),
            Csr.stack([self.rejected_phrases, later.rejected_phrases]),
        )

    def filter(self, keep: Mask) -> "Window":
        """Return the rows to keep, sorted by number."""
        rows = np.flatnonzero(keep)
        rows = rows[self.numbers[rows].argsort()]
        return Window(
            self.numbers[rows],
            Sketches(*(part.take(rows) for part in self.sketches)),
            self.users[rows],
            self.items[rows],
            self.contents[rows],
            self.is_correction[rows],
            self.accepted.take(rows),
            self.rejected.take(rows),
            self.known.take(rows),
            self.withdrawn.take(rows),
            self.rejected_phrases.take(rows),
        )

    def drop_judgements(self, overruled: Collection[Judgement]) -> "Window":
        """Remove these judgements, and the rows for tags' names, which may rest on them."""
        pairs = np.array([row << 32 | tag for row, tag, _ in overruled if isinstance(tag, int)], np.int64)

        def is_overruled(matrix: Csr) -> Mask:
            return np.isin(self.numbers[matrix.entry_rows()] << 32 | matrix.indices, pairs)

        gone = is_overruled(self.accepted)
        withdrawn = np.append(pack_sparse_pairs(self.withdrawn), pack_sparse_pairs(self.accepted)[gone])
        return replace(
            self,
            accepted=self.accepted.where(~gone),
            rejected=self.rejected.where(~is_overruled(self.rejected)),
            withdrawn=Csr.from_pairs(withdrawn >> 32, withdrawn & 0xFFFFFFFF, len(self), self.accepted.width),
        ).filter(self.numbers >= 0)

    def list_tags(self) -> Csr:
        """Return (rows, tags): the known and the accepted tags of each row's post."""
        pairs = np.union1d(pack_sparse_pairs(self.known), pack_sparse_pairs(self.accepted))
        pairs = np.setdiff1d(pairs, pack_sparse_pairs(self.rejected), assume_unique=True)
        return Csr.from_pairs(pairs >> 32, pairs & 0xFFFFFFFF, len(self), self.accepted.width)

    def add_name_rows(self, vocabulary: Vocabulary, model: Model) -> "Window":
        """Give each tag that the model lacks a row whose title is its name, often the best clue to it."""
        new = self.accepted.where(self.accepted.indices >= len(model.vocabulary))
        positions = np.arange(len(new.indices)) - new.indptr[new.entry_rows()]
        wanted = set(new.indices[positions < _MAX_NAME_ROWS_PER_ROW].tolist())
        present = set((-1 - self.numbers[self.numbers < 0]).tolist())
        names = {-1 - tag_id: vocabulary.name(tag_id) for tag_id in sorted(wanted - present)}
        rows = {
            number: Feedback({"title": name, "accepted": [name], "rejected": []}, "", "", 0)
            for number, name in names.items()
        }
        return self.concatenate(Window.from_rows(rows, vocabulary, model)) if rows else self


def sketch_posts(posts: Posts, model: Model) -> Sketches:
    """Sketch each post's terms. Unlike the model's features, these keep the unseen words of a new tag."""
    pairs = zip(posts.strings("title"), posts.strings("text"), strict=True)
    config = _CONFIGS[model.vocabulary.folding]
    terms = config.extract_terms([text[:_MAX_CHARACTERS] for pair in pairs for text in pair])
    n_posts, frequencies = count_model_posts(model), np.zeros(len(terms.hashes), np.float32)
    if n_posts and (tfidf := model.views.get(TfidfView)):
        frequencies = tfidf.count_posts(terms.hashes)
    return Sketches.build(
        terms, frequencies, n_posts, _N_TERMS if n_posts >= _POSTS_TO_CHOOSE else _N_TERMS_UNCHOSEN
    )


def sketch_names(names: Iterable[str], folding: Folding) -> Csr:
    """Return the buckets of each name's words. A sketch has them if its post has those words in any form."""
    words = split_texts((name[:_MAX_CHARACTERS] for name in names), folding)
    stems = hash_prefixes(words.codes, words.starts, words.ends, _CONFIGS[folding].prefix_letters)
    return Csr(
        words.indptr, (stems % N_BUCKETS).astype(np.uint32), np.ones(len(stems), np.float32), N_BUCKETS
    )


def count_model_posts(model: Model) -> float:
    """Return how many posts the model counted its terms in, tagged or not."""
    tfidf = model.views.get(TfidfView)
    return tfidf.n_counted if tfidf else 0


def hash_names(names: Sequence[str]) -> Hashes:
    """Hash the names of users or items. An empty one gets `NO_NAME`."""
    return hash_strings(names) * np.fromiter(map(bool, names), np.bool_, len(names))


def _hash_variants(tag_lists: Sequence[Sequence[str]], folding: Folding) -> Csr:
    hashes = hash_strings([variant_key(tag, folding) for tags in tag_lists for tag in tags]).astype(np.uint32)
    return Csr(to_offsets([*map(len, tag_lists)]), hashes, np.ones(len(hashes), np.float32), 1 << 32)
