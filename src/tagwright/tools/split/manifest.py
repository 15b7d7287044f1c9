"""The manifest of a split: its plan, its counts, and the SHA-256 of each input and output.

The fields of these classes are the keys of `manifest.json`, so none may be renamed. A manifest holds no full
path and no date, so the same split has the same bytes anywhere. Versions 1 and 2 wrote only the posts'
fields, and read some files by other rules. Version 1 also took no account of duplicates, dropped untagged
posts, and wrote neither feature names nor filter files.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ValidationError

from tagwright.errors import DataError, SettingsError
from tagwright.io.schema import OldManifestOptions, ReadOptions
from tagwright.io.sites.address import parse_address
from tagwright.tools.split.assignment import DEV, PART_NAMES, TEST, Sizes

MANIFEST_NAME = "manifest.json"
CORE_FIELDS = ("user", "item", "tag")

_STRATEGIES = ("random", "time", "group")
_MAX_BYTES = 1 << 24


@dataclass(frozen=True)
class SplitPlan:
    """How to make a split. The fields are the options of `tagwright split`."""

    by: str = "random"
    group: str | None = None
    """The field or column whose posts stay together."""
    per_user: bool = False
    test_size: float = 0.2
    dev_size: float = 0
    core: Mapping[str, int] = field(default_factory=dict)
    """The k of the k-core for any of `CORE_FIELDS`, and under `all` for the rest of them."""
    seed: int = 0
    top_tags: int | None = None
    users: int | None = None
    max_habit: float | None = None
    """A user loses a tag that is on more than this share of their posts."""
    group_repeats: bool = True
    """Whether duplicates stay in one part and untagged posts are kept. It is False in version 1."""

    @classmethod
    def from_options(cls, **options: Any) -> Self:
        """Build a plan from the options that were given, with the defaults that they imply."""
        if options.get("group"):
            options.setdefault("by", "group")
        elif options.get("per_user"):
            options.setdefault("test_size", 1)
        return cls(**options)

    def __post_init__(self) -> None:
        self._check_strategy()
        self._check_sizes()
        self._check_pruning()

    @property
    def sizes(self) -> Sizes:
        return {TEST: self.test_size, DEV: self.dev_size} if self.dev_size else {TEST: self.test_size}

    @property
    def prunes(self) -> bool:
        return bool(self.top_tags or self.users or self.max_habit or self.core)

    def _check_strategy(self) -> None:
        if self.by not in _STRATEGIES:
            raise SettingsError(f"--by takes one of {', '.join(_STRATEGIES)}, not {self.by!r}")
        if self.by == "group" and not self.group:
            raise SettingsError("--by group needs the field or column to group by, as in --group user")
        if self.group is not None and (self.by != "group" or self.per_user):
            other = "--per-user" if self.per_user else f"--by {self.by}"
            raise SettingsError(f"--group and {other} are different ways to split; give one of them")

    def _check_sizes(self) -> None:
        for part, size in self.sizes.items():
            if not (0 < size < 1 or (size >= 1 and float(size).is_integer())):
                raise SettingsError(
                    f"--{PART_NAMES[part]}-size takes a share such as 0.2, "
                    f"or a number of posts such as 1000, not {size:g}"
                )
        if sum(size for size in self.sizes.values() if size < 1) >= 1:
            raise SettingsError("--test-size and --dev-size leave nothing for training; make them smaller")

    def _check_pruning(self) -> None:
        for option, count in (("--top-tags", self.top_tags), ("--users", self.users)):
            if count is not None and count < 1:
                raise SettingsError(f"{option} takes a number from 1 up, not {count}")
        if self.max_habit is not None and not 0 < self.max_habit <= 1:
            raise SettingsError(f"--max-habit takes a share such as 0.5, not {self.max_habit:g}")
        if any(name not in (*CORE_FIELDS, "all") or k < 1 for name, k in self.core.items()):
            raise SettingsError("--core takes a number from 1 up, as in 5, or user=5, item=5 or tag=5")


class InputFile(BaseModel, extra="forbid", frozen=True):
    name: str
    sha256: str

    @classmethod
    def from_path(cls, path: Path) -> Self:
        if address := parse_address(path):  # A site has no bytes to check, so the outputs' checksums must do.
            return cls(name=address.name, sha256="")
        return cls(name=path.absolute().name.encode("utf-8", "replace").decode(), sha256=hash_path(path))


class OutputFile(BaseModel, extra="forbid", frozen=True):
    sha256: str
    counts: dict[str, int]


class Manifest(BaseModel, extra="forbid", frozen=True):
    """All that is needed, beside the data, to make a split again and confirm it."""

    version: Literal[1, 2, 3]
    inputs: list[InputFile]
    reading: ReadOptions
    plan: SplitPlan
    posts: dict[str, int]
    """How many were read, and how many were left out for each reason."""
    outputs: dict[str, OutputFile]
    """The files of the split, by name."""
    media_folder: str | None = None
    """Where posts have media, the relative path from the split's folder to that of the first input."""

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file:
                manifest = cls.model_validate_json(file.read(_MAX_BYTES).decode("utf-8-sig", "replace"))
        except OSError as error:
            raise DataError(f"cannot read {path}: {error.strerror or error}; check the path") from None
        except ValidationError as error:
            fault = error.errors()[0]
            if fault["loc"] == ("version",) and fault["type"] == "literal_error":
                raise DataError(f"{path} is not a manifest of version 1 to 3; upgrade tagwright") from None
            place = "".join(f"{key}: " for key in fault["loc"])
            raise DataError(
                f"{path} is not a split's manifest ({place}{fault['msg']}); give an unedited {MANIFEST_NAME}"
            ) from None
        plan = replace(manifest.plan, group_repeats=manifest.version > 1)
        reading = manifest.reading if manifest.version > 2 else OldManifestOptions(**vars(manifest.reading))
        return manifest.model_copy(update={"plan": plan, "reading": reading})

    def to_bytes(self) -> bytes:
        return self.model_dump_json(indent=2).encode() + b"\n"


def hash_path(path: Path) -> str:
    """Return a file's SHA-256, or for a folder that of the sorted checksums of its visible files."""
    if path.is_dir():
        visible = (
            file
            for file in path.rglob("*")
            if file.is_file() and not any(name.startswith(".") for name in file.relative_to(path).parts)
        )
        return hashlib.sha256("".join(sorted(map(hash_path, visible))).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
