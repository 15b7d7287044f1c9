"""The rows of feedback that have a say, as arrays, and which of them bear on a post."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from tagwright.arrays import Floats, Hashes, Mask, Offsets
from tagwright.core.posts import Posts
from tagwright.core.ranking import pack_sparse_pairs
from tagwright.core.strings import hash_strings
from tagwright.core.vocabulary import Vocabulary
from tagwright.features.text import TfidfConfig, TfidfView
from tagwright.feedback.verdicts import Verdict
from tagwright.kernels.sparse import Csr
from tagwright.kernels.tfidf import ABSENT, Sketches, sketch_terms
from tagwright.storage.feedback_rows import Feedback
from tagwright.storage.model import Model

NOBODY = 0
_CHARACTERS = 2000
"""Of a title or a text: the rest is not compared, which bounds the work that a row makes."""
_NAMED_A_ROW = 2


@dataclass(frozen=True)
class Memory:
    """Oldest first."""

    numbers: Offsets
    """In the log. A row that was made up for a tag's name has a negative one."""
    sketches: Sketches
    users: Hashes
    items: Hashes
    contents: Hashes
    """For a row that names a training post by its id alone, that post's content hash. Otherwise 0."""
    is_correction: Mask
    """Whether each row only corrects some tags of a post that it names by id, leaving the rest."""
    accepted: Csr
    rejected: Csr
    withdrawn: Csr
    """The tags that each row accepted, and that a later row has taken off the post again."""

    def __len__(self) -> int:
        return len(self.users)

    @classmethod
    def of(cls, numbered: Mapping[int, Feedback], vocabulary: Vocabulary, model: Model) -> Self:
        rows = numbered.values()
        columns = {name: [row.post[name] for row in rows] for name in ("title", "text")}
        accepted = vocabulary.encode([row.accepted for row in rows])
        rejected = vocabulary.encode([row.rejected for row in rows])
        return cls(
            np.fromiter(numbered, np.int64, len(rows)),
            sketches_of(Posts(len(rows), columns), model.views.get(TfidfView)),
            hashes_of([row.user for row in rows]),
            hashes_of([row.item for row in rows]),
            model.provenance.content_of(
                [row.post["id"] if not (row.content or row.inherited) else "" for row in rows]
            ),
            np.array([row.keys.id is not None and not row.content for row in rows], np.bool_),
            accepted,
            # A row may have preferred one of two tags that were merged since.
            rejected.where(~np.isin(pack_sparse_pairs(rejected), pack_sparse_pairs(accepted))),
            Csr.empty(len(rows), accepted.width),
        )

    def followed_by(self, later: "Memory") -> "Memory":
        return Memory(
            np.concatenate([self.numbers, later.numbers]),
            Sketches(*map(np.concatenate, zip(self.sketches, later.sketches, strict=True))),
            np.concatenate([self.users, later.users]),
            np.concatenate([self.items, later.items]),
            np.concatenate([self.contents, later.contents]),
            np.concatenate([self.is_correction, later.is_correction]),
            Csr.stack([self.accepted, later.accepted]),
            Csr.stack([self.rejected, later.rejected]),
            Csr.stack([self.withdrawn, later.withdrawn]),
        )

    def only(self, kept: Mask) -> "Memory":
        rows = np.flatnonzero(kept)
        rows = rows[self.numbers[rows].argsort()]
        return Memory(
            self.numbers[rows],
            Sketches(*(part[rows] for part in self.sketches)),
            self.users[rows],
            self.items[rows],
            self.contents[rows],
            self.is_correction[rows],
            self.accepted.take(rows),
            self.rejected.take(rows),
            self.withdrawn.take(rows),
        )

    def without(self, overruled: Collection[Verdict]) -> "Memory":
        """Return the memory without these verdicts, and without the made-up rows, which may rest on them."""
        cells = np.array(
            [each.row << 32 | each.tag for each in overruled if isinstance(each.tag, int)], np.int64
        )

        def is_overruled(matrix: Csr) -> Mask:
            return np.isin(self.numbers[matrix.entry_rows()] << 32 | matrix.indices, cells)

        gone = is_overruled(self.accepted)
        withdrawn = np.concatenate(
            [pack_sparse_pairs(self.withdrawn), pack_sparse_pairs(self.accepted)[gone]]
        )
        return replace(
            self,
            accepted=self.accepted.where(~gone),
            rejected=self.rejected.where(~is_overruled(self.rejected)),
            withdrawn=Csr.from_pairs(withdrawn >> 32, withdrawn & 0xFFFFFFFF, len(self), self.accepted.width),
        ).only(self.numbers >= 0)

    def uses(self, tags: Offsets) -> Offsets:
        """How many rows accept each."""
        return self._accepted_tags.searchsorted(tags, "right") - self._accepted_tags.searchsorted(tags)

    @cached_property
    def _accepted_tags(self) -> Offsets:
        return np.sort(self.accepted.indices).astype(np.int64)


def remember(
    earlier: Memory | None, rows: Mapping[int, Feedback], vocabulary: Vocabulary, model: Model
) -> Memory | None:
    if not rows:
        return earlier
    later = Memory.of(rows, vocabulary, model)
    return earlier.followed_by(later) if earlier else later


def with_names(memory: Memory, vocabulary: Vocabulary, model: Model) -> Memory:
    """A tag that the model lacks also gets a row whose text is its name: often the best clue to it."""
    new = _first_new_tags(memory.accepted, len(model.vocabulary))
    named = {*(-1 - memory.numbers[memory.numbers < 0]).tolist()}
    names = {-1 - tag: vocabulary.name(tag) for tag in sorted(new - named)}
    made_up = {
        number: Feedback({"title": name, "accepted": [name], "rejected": []}, "", "", 0)
        for number, name in names.items()
    }
    return remember(memory, made_up, vocabulary, model) or memory


def _first_new_tags(accepted: Csr, old: int) -> set[int]:
    new = accepted.where(accepted.indices >= old)
    places = np.arange(len(new.indices)) - new.indptr[new.entry_rows()]
    return set(new.indices[places < _NAMED_A_ROW].tolist())


def sketches_of(posts: Posts, tfidf: TfidfView | None) -> Sketches:
    """Unlike the model's features, these keep words that it never saw, which is what a new tag rests on."""
    pairs = zip(posts.strings("title"), posts.strings("text"), strict=True)
    terms = (tfidf.config if tfidf else TfidfConfig()).extract_terms(
        [text[:_CHARACTERS] for pair in pairs for text in pair]
    )
    return sketch_terms(terms, _rarity(terms.hashes, tfidf))


def hashes_of(names: Sequence[str]) -> Hashes:
    return hash_strings(names) * np.fromiter(map(bool, names), np.bool_, len(names))


def _rarity(hashes: Hashes, tfidf: TfidfView | None) -> Floats:
    if tfidf is None or not len(tfidf.idf):
        return np.ones(len(hashes), np.float32)
    columns = tfidf.table.find(hashes)
    # The last column is among the rarest, and stands in for a term that the model lacks.
    return tfidf.idf[np.where(columns == ABSENT, len(tfidf.idf) - 1, columns)]
