"""A model: all that suggesting and evaluating need, and its place in a file."""

import os
import tempfile
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from tagwright.arrays import Arrays, Offsets, from_arrays, prefixed, to_arrays, under
from tagwright.data.atomic import replacing
from tagwright.data.vocabulary import Vocabulary
from tagwright.errors import ModelFileError, SettingsError
from tagwright.features.views import Views
from tagwright.methods.protocol import Method
from tagwright.methods.registry import find_method
from tagwright.storage.feedback_rows import NOTHING_LEARNT, Learnt
from tagwright.storage.tensor_file import read_tensors, starts_as_model, write_tensors


@dataclass(frozen=True, eq=False)
class Model:
    vocabulary: Vocabulary
    views: Views
    method: Method
    tag_counts: Offsets
    """How many of the training posts have each tag."""
    posts: int
    seed: int
    learnt: Learnt = NOTHING_LEARNT

    def record(self) -> dict[str, Any]:
        """What is not an array. It holds no time and no path, so that equal models are equal files."""
        settings = self.method.settings.model_dump(mode="json")
        return {"method": self.method.name, "settings": settings, "posts": self.posts, "seed": self.seed}

    def arrays(self) -> Arrays:
        return {
            "tag_counts": self.tag_counts,
            **prefixed("vocabulary", to_arrays(self.vocabulary)),
            **prefixed("views", to_arrays(self.views)),
            **prefixed("method", self.method.state()),
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        record = {"written_by": version("tagwright"), **self.record()}
        if self.learnt != NOTHING_LEARNT:
            record["feedback"] = self.learnt._asdict()
        try:
            with replacing(path) as file:
                write_tensors(file, record, self.arrays())
        except OSError as error:
            raise _unwritable(path, error.strerror) from None

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        record, arrays = read_tensors(Path(path))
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
        method = find_method(record["method"])
        return cls(
            from_arrays(Vocabulary, under("vocabulary", arrays)),
            from_arrays(Views, under("views", arrays)),
            method.restore(method.Settings.parse(record["settings"]), under("method", arrays)),
            arrays["tag_counts"],
            record["posts"],
            record["seed"],
            Learnt.from_json(record["feedback"]) if "feedback" in record else NOTHING_LEARNT,
        )


def check_model_path(path: Path) -> None:
    """Refuse now, and not after the training, a place where no model can be written, or none should."""
    try:
        if path.is_dir():
            raise ModelFileError(f"{path} is a folder; name a file, such as {path / 'tags.model'}")
        if path.is_file() and path.stat().st_size and not starts_as_model(path):
            raise ModelFileError(
                f"{path} is not a tagwright model, and would be lost; delete it, or give another -o"
            )
        if path.is_file() or not path.exists():
            tempfile.TemporaryFile(dir=Path(os.path.realpath(path)).parent).close()
    except OSError as error:
        raise _unwritable(path, error.strerror) from None


def _unwritable(path: str | os.PathLike[str], reason: str | None) -> ModelFileError:
    return ModelFileError(
        f"cannot write the model {path}: {(reason or '').lower()}; choose a writable folder with room for it"
    )
