"""A trained model, and what its file holds.

The file's JSON record has `format`, `written_by`, `method`, `settings`, `posts` and `seed`. It may also have
`feedback`, with the log's `watermark` at training, how many `posts` came from feedback, the tag `edits` and
the `erasures`. It says neither when nor where the model was trained, so that equal models are equal files.

The arrays are `tag_counts`, and the `Stored` fields of each part under `vocabulary.`, `views.`, `method.`,
`provenance.` and, if there are any, `exclusive_tags.` and `phrase_counts.`.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from tagwright.arrays import (
    Arrays,
    Hashes,
    Ids,
    Mask,
    Offsets,
    Stored,
    add_prefix,
    from_arrays,
    strip_prefix,
    to_arrays,
)
from tagwright.core.duplicates import content_hashes
from tagwright.core.exclusive_tags import ExclusiveTags
from tagwright.core.posts import Posts
from tagwright.core.strings import hash_strings
from tagwright.core.vocabulary import Vocabulary
from tagwright.errors import DataError, ModelFileError, SettingsError
from tagwright.features.phrases.counts import PhraseCounts
from tagwright.features.views import Views
from tagwright.io.outputs import OutputKind, open_output
from tagwright.methods.base import Method
from tagwright.methods.new_tags.no_tags import NoTags
from tagwright.methods.registry import find_method
from tagwright.storage.feedback_rows import Edit, Erasure, drop_erased_edits
from tagwright.storage.migrations import migrate_model
from tagwright.storage.tensor_file import is_model_file, read_tensors, write_tensors

MODEL_FILE = OutputKind("a tagwright model", "tags.model", is_model_file)

_NO_FEEDBACK: dict[str, Any] = {"watermark": 0, "posts": 0, "edits": [], "erasures": []}
MAX_USERS_OF_RARE_TAG = 16
"""A tag with more users than this is nobody's own, and stays even if all of them are erased."""


@dataclass(frozen=True, eq=False)
class Model:
    """All that suggesting and evaluating need: the tags, the fitted views and the fitted method."""

    vocabulary: Vocabulary
    views: Views
    method: Method
    tag_counts: Offsets
    """How many of the training posts have each tag."""
    n_posts: int
    seed: int
    provenance: "Provenance" = field(default_factory=lambda: Provenance())
    watermark: int = 0
    """The feedback log's last stamp when the model was trained on it, or 0 if it was not."""
    n_feedback_posts: int = 0
    """How many of the training posts came from feedback alone."""
    edits: frozenset[Edit] = frozenset()
    """Tag edits apply on top of the vocabulary, so that any of them can be undone."""
    erasures: frozenset[Erasure] = frozenset()
    """These users have been removed from the model."""
    exclusive_tags: ExclusiveTags | None = None
    """The pairs of tags that the training posts keep apart, if there are any."""
    phrase_counts: PhraseCounts | None = None
    """How the posts, tagged or not, use their phrases. New tags do without this in an older model."""

    @classmethod
    def load(cls, path: str | os.PathLike[str], mapped: bool = True) -> Self:
        """Open a model file of any released format. It is read into memory unless it is `mapped`."""
        record, arrays = read_tensors(Path(path), mapped)
        migrate_model(record, arrays)
        try:
            return cls.from_stored(record, arrays)
        except (SettingsError, KeyError) as error:
            # The checksums held, so the file is as it was written: with another release's method or setting.
            problem = f"no {error}" if isinstance(error, KeyError) else str(error).partition(";")[0]
            raise ModelFileError(
                f"{path} was written by tagwright {record.get('written_by')} and does not fit this one "
                f"({problem}); upgrade tagwright or train it again"
            ) from None

    def save(
        self,
        path: str | os.PathLike[str],
        overwrite: bool = False,
        last_check: Callable[[], None] | None = None,
    ) -> None:
        """Write the model file atomically, without its feedback log.

        Args:
            path: Where to write it.
            overwrite: Whether a file there may be replaced even if it is not a model.
            last_check: Called just before the new file replaces the old one. It may raise to prevent that.
        """
        try:
            with open_output(path, MODEL_FILE, overwrite=overwrite) as file:
                write_tensors(file, {"written_by": version("tagwright"), **self.record()}, self.arrays())
                if last_check:
                    file.flush()
                    os.fsync(file.fileno())  # This is the slow step, so it must not come after the check.
                    last_check()
        except (DataError, SettingsError) as error:
            raise ModelFileError(str(error)) from None

    @classmethod
    def from_stored(cls, record: dict[str, Any], arrays: Arrays) -> Self:
        """Rebuild a model from its `record` and its `arrays`, without copying them."""
        method = NoTags if record["method"] == NoTags.name else find_method(record["method"])
        feedback, phrase_counts = record.get("feedback", _NO_FEEDBACK), strip_prefix("phrase_counts", arrays)
        exclusive = strip_prefix("exclusive_tags", arrays)
        return cls(
            vocabulary=from_arrays(Vocabulary, strip_prefix("vocabulary", arrays)),
            views=Views.from_arrays(strip_prefix("views", arrays)),
            method=method.restore(method.Settings.parse(record["settings"]), strip_prefix("method", arrays)),
            tag_counts=arrays["tag_counts"],
            n_posts=record["posts"],
            seed=record["seed"],
            provenance=from_arrays(Provenance, strip_prefix("provenance", arrays)),
            watermark=feedback["watermark"],
            n_feedback_posts=feedback["posts"],
            edits=frozenset(Edit(*edit) for edit in feedback["edits"]),
            erasures=frozenset(
                Erasure(stamp, user, tuple(tags), tuple(edits))
                for stamp, user, tags, edits in feedback["erasures"]
            ),
            exclusive_tags=from_arrays(ExclusiveTags, exclusive) if exclusive else None,
            phrase_counts=from_arrays(PhraseCounts, phrase_counts) if phrase_counts else None,
        )

    def record(self) -> dict[str, Any]:
        """Return all that is not an array, as the file's JSON record holds it."""
        settings = self.method.settings.model_dump(mode="json")
        record = {"method": self.method.name, "settings": settings, "posts": self.n_posts, "seed": self.seed}
        feedback = {
            "watermark": self.watermark,
            "posts": self.n_feedback_posts,
            "edits": sorted(self.edits),
            "erasures": sorted(self.erasures),
        }
        return record if feedback == _NO_FEEDBACK else record | {"feedback": feedback}

    def arrays(self) -> Arrays:
        """Return the arrays by their names in the file."""
        return {
            "tag_counts": self.tag_counts,
            **add_prefix("vocabulary", to_arrays(self.vocabulary)),
            **add_prefix("views", self.views.to_arrays()),
            **add_prefix("method", self.method.state()),
            **add_prefix("provenance", to_arrays(self.provenance)),
            **add_prefix("exclusive_tags", to_arrays(self.exclusive_tags) if self.exclusive_tags else {}),
            **add_prefix("phrase_counts", to_arrays(self.phrase_counts) if self.phrase_counts else {}),
        }

    def learnt_stamps(self) -> set[int]:
        """Return the stamps of the feedback that it was trained on, or the watermark if it has no list."""
        rows = self.provenance.learnt_rows
        return set(rows.stamps.tolist()) if rows else {self.watermark} - {0}

    def with_edits(self, edits: Iterable[Edit]) -> Self:
        return replace(self, edits=drop_erased_edits(self.edits.union(edits), self.erasures))

    def with_erasures(self, erasures: Iterable[Erasure]) -> Self:
        """Return the model without these users' history, and without the tags that only they had used."""
        if not (new := set(erasures) - self.erasures):
            return self
        from tagwright.methods.erasure import erase_users  # A suggestion seldom needs it.

        users = np.array([erasure.user_hash for erasure in new], np.uint64)
        provenance = self.provenance.drop_users(users)
        if self.provenance.rare_tag_users and provenance.rare_tag_users:
            tag_ids = np.setdiff1d(self.provenance.rare_tag_users.tag_ids, provenance.rare_tag_users.tag_ids)
        else:
            index = self.vocabulary.index.folded
            hashes = [tag_hash for erasure in new for tag_hash in erasure.tag_hashes]
            tag_ids = index.numbers[np.isin(index.hashes, np.array(hashes, np.uint64))]
            tag_ids = tag_ids[tag_ids >= self.vocabulary.n_listed]
        tag_counts = self.tag_counts.copy()
        tag_counts[tag_ids] = 0
        return replace(
            self,
            vocabulary=self.vocabulary.without(tag_ids) if len(tag_ids) else self.vocabulary,
            method=erase_users(self.method, users, tag_ids),
            tag_counts=tag_counts,
            provenance=provenance,
            edits=drop_erased_edits(self.edits, new),
            erasures=self.erasures | new,
        )


class RareTagUsers(NamedTuple):
    """Who has used each tag that few users have, as (tag, user) pairs. Erasure finds a user's tags by it."""

    tag_ids: Annotated[Ids, Stored("tags")]
    users: Annotated[Hashes, Stored("users")]

    @classmethod
    def collect(cls, uses: Iterable[tuple[str, Sequence[str]]], vocabulary: Vocabulary) -> Self:
        """Collect the pairs from each post's user and tags.

        A tag that is in a vocabulary file, or on a post with no user, is nobody's own.
        """
        by_spelling: dict[str, set[str]] = defaultdict(set)
        for user, tags in uses:
            for tag in tags:
                if len(users := by_spelling[tag]) <= MAX_USERS_OF_RARE_TAG:
                    users.add(user)
        by_tag: dict[int, set[str]] = defaultdict(set)
        tag_ids = vocabulary.index.find_all([*by_spelling])
        for tag_id, users in zip(tag_ids, by_spelling.values(), strict=True):
            by_tag[tag_id] |= users
        pairs = sorted(
            (tag_id, user)
            for tag_id, users in by_tag.items()
            if tag_id >= vocabulary.n_listed and len(users) <= MAX_USERS_OF_RARE_TAG and "" not in users
            for user in users
        )
        return cls(
            np.array([tag_id for tag_id, _ in pairs], np.int32), hash_strings([user for _, user in pairs])
        )


class LearntRows(NamedTuple):
    """The rows of feedback that a model was trained on. Each array has an entry for each row."""

    stamps: Annotated[Offsets, Stored("stamps")]
    users: Annotated[Hashes, Stored("users")]
    data_agreed: Annotated[Mask, Stored("data_agreed")]
    """Whether the data had the row's post with just the tags that feedback gave it.

    From then on the data overrules the row, so that a tag which is removed from the data stays removed.
    """
    still_votes: Annotated[Mask, Stored("still_votes")]
    """Whether the row rejects tags of a post that has no tag left, which training could not learn from."""


@dataclass(frozen=True, eq=False)
class Provenance:
    """What a model records about the posts and the feedback that it was trained on. It holds no text."""

    post_hashes: Annotated[Hashes, Stored("post_hashes")] = field(
        default_factory=lambda: np.empty(0, np.uint64)
    )
    """The content hash of each training post."""
    id_hashes: Annotated[Hashes | None, Stored("id_hashes")] = None
    """The hash of each one's id, sorted, if the posts had ids."""
    rare_tag_users: Annotated[RareTagUsers | None, Stored("rare_tag_users")] = None
    """None in a migrated model, where this is unknown."""
    learnt_rows: Annotated[LearntRows | None, Stored("learnt_rows")] = None
    """None if the model learnt no feedback, and in a migrated model, which has only its watermark."""
    erasure_stamps: Annotated[Offsets | None, Stored("erasure_stamps")] = None
    """The erasures that training knew of, if any. The weights still hold what later ones' users taught."""

    @classmethod
    def from_posts(cls, posts: Posts, vocabulary: Vocabulary) -> Self:
        """Record the training posts. Those without tags told the model none, and do not count."""
        is_tagged = np.fromiter(map(bool, posts.tag_lists()), np.bool_, len(posts))
        hashes, ids = content_hashes(posts), hash_strings(posts.strings("id"))
        rows = np.flatnonzero(is_tagged & (hashes != 0))
        rows = rows[ids[rows].argsort(kind="stable")]
        uses = zip(posts.strings("user"), posts.tag_lists(), strict=True) if posts.has("user") else ()
        id_hashes = ids[rows] if posts.has("id") else None
        return cls(hashes[rows], id_hashes, RareTagUsers.collect(uses, vocabulary))

    def find_content_hashes(self, ids: Sequence[str]) -> Hashes:
        """Return the content hash of the training post with each id, or 0 where there is none."""
        contents = np.zeros(len(ids), np.uint64)
        if self.id_hashes is not None and len(self.id_hashes):
            wanted = hash_strings(ids)
            rows = self.id_hashes.searchsorted(wanted).clip(max=len(self.id_hashes) - 1)
            found = (self.id_hashes[rows] == wanted) & np.fromiter(map(bool, ids), np.bool_, len(ids))
            contents[found] = self.post_hashes[rows[found]]
        return contents

    def drop_users(self, users: Hashes) -> Self:
        def drop(table: Any) -> Any:
            return table and table._make(column[~np.isin(table.users, users)] for column in table)

        return replace(self, rare_tag_users=drop(self.rare_tag_users), learnt_rows=drop(self.learnt_rows))
