"""A model: all that suggesting and evaluating need, and its place in a file."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import numpy as np

from tagwright.arrays import Arrays, Hashes, Ids, Offsets, add_prefix, from_arrays, strip_prefix, to_arrays
from tagwright.core.vocabulary import Vocabulary
from tagwright.errors import DataError, ModelFileError, SettingsError
from tagwright.features.views import Views
from tagwright.io.outputs import OutputKind, open_output
from tagwright.methods.base import Method
from tagwright.methods.registry import find_method
from tagwright.storage.feedback_rows import Edit, Erasure, unerased
from tagwright.storage.provenance import Learnt, Provenance
from tagwright.storage.tensor_file import read_tensors, starts_as_model, write_tensors

MODEL_FILE = OutputKind("a tagwright model", "tags.model", starts_as_model)


@dataclass(frozen=True, eq=False)
class Model:
    vocabulary: Vocabulary
    views: Views
    method: Method
    tag_counts: Offsets
    """How many of the training posts have each tag."""
    posts: int
    seed: int
    provenance: Provenance = field(default_factory=Provenance)
    learnt: Learnt = field(default_factory=Learnt)
    edits: frozenset[Edit] = frozenset()
    """They apply on top of the vocabulary, so that any of them can be undone."""
    erasures: frozenset[Erasure] = frozenset()
    """These users are gone from the model."""

    def record(self) -> dict[str, Any]:
        """What is not an array. It holds no time and no path, so that equal models are equal files."""
        settings = self.method.settings.model_dump(mode="json")
        return {"method": self.method.name, "settings": settings, "posts": self.posts, "seed": self.seed}

    def arrays(self) -> Arrays:
        return {
            "tag_counts": self.tag_counts,
            **add_prefix("vocabulary", to_arrays(self.vocabulary)),
            **add_prefix("views", self.views.to_arrays()),
            **add_prefix("method", self.method.state()),
            **add_prefix("provenance", to_arrays(self.provenance)),
        }

    def learnt_stamps(self) -> set[int]:
        """Return the stamps of the rows of feedback that it was trained on. Format 1 knows only the last."""
        rows = self.provenance.learnt_rows
        return set(rows.stamps.tolist()) if rows else {self.learnt.watermark} - {0}

    def with_edits(self, edits: Iterable[Edit]) -> Self:
        return replace(self, edits=unerased(self.edits.union(edits), self.erasures))

    def with_erasures(self, erasures: Iterable[Erasure]) -> Self:
        """Return the model without these users' history, and without the tags that only they had used."""
        if not (new := set(erasures) - self.erasures):
            return self
        from tagwright.methods.erasure import erase_users  # Here, because a suggestion seldom needs it.

        users = np.array([erasure.user for erasure in new], np.uint64)
        rare, rows = self.provenance.rare_tag_users, self.provenance.learnt_rows
        provenance = replace(
            self.provenance,
            rare_tag_users=rare and rare.without(users),
            learnt_rows=rows and rows.without(users),
        )
        if rare and provenance.rare_tag_users:
            tags = np.setdiff1d(rare.tags, provenance.rare_tag_users.tags)
        else:
            tags = self._unlisted_tags(np.array([tag for erasure in new for tag in erasure.tags], np.uint64))
        counts = self.tag_counts.copy()
        counts[tags] = 0
        return replace(
            self,
            vocabulary=self.vocabulary.without(tags) if len(tags) else self.vocabulary,
            method=erase_users(self.method, users),
            tag_counts=counts,
            provenance=provenance,
            edits=unerased(self.edits, new),
            erasures=self.erasures | new,
        )

    def save(
        self,
        path: str | os.PathLike[str],
        overwrite: bool = False,
        last_check: Callable[[], None] | None = None,
    ) -> None:
        """Write the model file alone.

        Args:
            path: Where to write it.
            overwrite: Whether a file there may be replaced even if it is not a model.
            last_check: Called just before the new file replaces the old one. It may raise to prevent that.
        """
        record = {"written_by": version("tagwright"), **self.record()}
        if self.learnt != Learnt() or self.edits or self.erasures:
            changes = {"edits": sorted(self.edits), "erasures": sorted(self.erasures)}
            record["feedback"] = self.learnt._asdict() | changes
        try:
            with open_output(path, MODEL_FILE, overwrite=overwrite) as file:
                write_tensors(file, record, self.arrays())
                if last_check:
                    file.flush()
                    os.fsync(file.fileno())  # This is the slow step, so it must not come after the check.
                    last_check()
        except (DataError, SettingsError) as error:
            raise ModelFileError(str(error)) from None

    @classmethod
    def load(cls, path: str | os.PathLike[str], mapped: bool = True) -> Self:
        """Open a model file. It is read into memory unless it is `mapped`."""
        record, arrays = read_tensors(Path(path), mapped)
        try:
            return cls.restore(record, arrays)
        except (SettingsError, KeyError) as error:
            # The checksums held, so this is as it was written: with a method or a setting of another release.
            problem = f"no {error}" if isinstance(error, KeyError) else str(error).partition(";")[0]
            raise ModelFileError(
                f"{path} was written by tagwright {record.get('written_by')} and does not fit this one "
                f"({problem}); upgrade tagwright or train it again"
            ) from None

    @classmethod
    def restore(cls, record: dict[str, Any], arrays: Arrays) -> Self:
        method, feedback = find_method(record["method"]), record.get("feedback", {})
        return cls(
            from_arrays(Vocabulary, strip_prefix("vocabulary", arrays)),
            Views.from_arrays(strip_prefix("views", arrays)),
            method.restore(method.Settings.parse(record["settings"]), strip_prefix("method", arrays)),
            arrays["tag_counts"],
            record["posts"],
            record["seed"],
            from_arrays(Provenance, strip_prefix("provenance", arrays)),
            Learnt(feedback.get("watermark", 0), feedback.get("posts", 0)),
            frozenset(Edit(*edit) for edit in feedback.get("edits", ())),
            frozenset(Erasure(*each[:2], *map(tuple, each[2:])) for each in feedback.get("erasures", ())),
        )

    def _unlisted_tags(self, hashes: Hashes) -> Ids:
        index = self.vocabulary.index.folded
        tags = index.numbers[np.isin(index.hashes, hashes)]
        return tags[tags >= self.vocabulary.n_listed]
