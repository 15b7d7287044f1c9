"""The record of a split. It holds no full path and no date, so the same split has the same bytes anywhere."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from tagwright.errors import DataError
from tagwright.io.readers import ReadOptions
from tagwright.tools.split.plan import Plan

FILE_NAME = "manifest.json"
_LARGEST = 1 << 24
"""Bytes."""


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Input(Record):
    name: str
    sha256: str

    @classmethod
    def of(cls, path: Path) -> Self:
        name = path.absolute().name.encode("utf-8", "replace").decode()
        return cls(name=name, sha256=checksum(path))


class Output(Record):
    sha256: str
    counts: dict[str, int]


class Manifest(Record):
    version: Literal[1, 2]
    inputs: list[Input]
    reading: ReadOptions
    plan: Plan
    posts: dict[str, int]
    """How many were read, and how many were left out for each reason."""
    outputs: dict[str, Output]
    """By file name."""
    media_folder: str | None = None
    """Where posts have media: the way from the split's folder to that of the first input."""

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file:
                read = cls.model_validate_json(file.read(_LARGEST).decode("utf-8-sig", "replace"))
            plan = replace(read.plan, group_repeats=read.version > 1)
            return read.model_copy(update={"plan": plan})
        except OSError as error:
            raise DataError(f"cannot read {path}: {error.strerror or error}; check the path") from None
        except ValidationError as error:
            fault = error.errors()[0]
            if fault["loc"] == ("version",) and fault["type"] == "literal_error":
                raise DataError(f"{path} is not a manifest of version 1 or 2; upgrade tagwright") from None
            place = "".join(f"{part}: " for part in fault["loc"])
            raise DataError(
                f"{path} is not a split's manifest ({place}{fault['msg']}); give an unedited {FILE_NAME}"
            ) from None

    def as_bytes(self) -> bytes:
        return self.model_dump_json(indent=2).encode() + b"\n"


def checksum(path: Path) -> str:
    """Of a file's bytes. A folder's is that of its files' checksums, in rising order."""
    if path.is_dir():
        files = (file for file in path.rglob("*") if file.is_file() and not _hidden(file.relative_to(path)))
        return hashlib.sha256("".join(sorted(map(checksum, files))).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)
