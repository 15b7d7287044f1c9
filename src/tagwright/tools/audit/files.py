"""A whole file, held in memory."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tagwright.io.readers import Account, ReadOptions
from tagwright.io.readers.file import File, open_file
from tagwright.io.readers.streams import unpacked


@dataclass(frozen=True)
class Loaded:
    """A file's or a pipe's unpacked bytes, which can be read more than once."""

    name: str
    path: Path
    options: ReadOptions
    content: bytes

    @classmethod
    def read(cls, path: Path, options: ReadOptions) -> Self:
        with open_file(path, options) as file:
            if path.is_dir():
                raise file.error("is a folder; name a file")
            return cls(file.name, path, options, file.stream.read())

    def open(self) -> File:
        return File(Account(self.name), self.options, self.path, unpacked(io.BytesIO(self.content))[0])
