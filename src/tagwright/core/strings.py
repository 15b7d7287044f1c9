"""Containers for very many strings, which make a Python object only for a string that is asked for.

`Strings` and `KeyIndex` are plain arrays, so a model file maps a million tags with no work for each.
`SpilledTexts` keeps a large training set's texts on disk.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Annotated, Any, Self, SupportsIndex, overload

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from tagwright.arrays import Hashes, Ids, Offsets, Stored, to_offsets
from tagwright.memory import SpillFile

UNKNOWN = -1
"""What a look-up returns for a string that is not there."""

# JSON can spell half of a surrogate pair, as where a program has cut a text through an emoji.
_LOSSLESS = "surrogatepass"
_CHUNK_TEXTS = 4096
_MAX_READ_BYTES = 1 << 24


@dataclass(frozen=True, eq=False)
class Strings:
    """An immutable list of strings. String `i` is `utf8[offsets[i] : offsets[i + 1]]`."""

    utf8: Annotated[NDArray[np.uint8], Stored("utf8")]
    offsets: Annotated[Offsets, Stored("offsets")]

    @classmethod
    def build(cls, strings: Iterable[str]) -> Self:
        encoded = [string.encode("utf-8", _LOSSLESS) for string in strings]
        lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
        return cls(np.frombuffer(b"".join(encoded), np.uint8), to_offsets(lengths))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: SupportsIndex) -> str:
        i = index.__index__()
        if not 0 <= i < len(self):  # Negative too: -1 means "no tag", and must not pass for the last one.
            raise IndexError(f"no string {i} among {len(self)}")
        return str(self.utf8.data[self.offsets.item(i) : self.offsets.item(i + 1)], "utf-8", _LOSSLESS)

    def __iter__(self) -> Iterator[str]:
        return map(self.__getitem__, range(len(self)))


@dataclass(frozen=True, eq=False)
class KeyIndex:
    """A map from strings to numbers that stores only the strings' hashes, in rising order.

    With 64 bits, the chance that any two of a million keys share a hash is one in 37 million.
    """

    hashes: Annotated[Hashes, Stored("hashes")]
    numbers: Annotated[Ids, Stored("numbers")]

    @classmethod
    def build(cls, keys: Sequence[str], numbers: Any = None) -> Self:
        """Map each key to its number, by default its position. Among equal keys, the first one counts."""
        hashes, first = np.unique(hash_strings(keys), return_index=True)
        return cls(hashes, (first if numbers is None else np.asarray(numbers)[first]).astype(np.int32))

    def __len__(self) -> int:
        return len(self.hashes)

    def find(self, key: str) -> int:
        """Return the key's number, or `UNKNOWN`."""
        return int(self.find_all([key])[0])

    def find_all(self, keys: Sequence[str]) -> Ids:
        """Return each key's number, or `UNKNOWN`."""
        if not len(self):
            return np.full(len(keys), UNKNOWN, np.int32)
        wanted = hash_strings(keys)
        positions = np.minimum(self.hashes.searchsorted(wanted), len(self) - 1)
        return np.where(self.hashes[positions] == wanted, self.numbers[positions], np.int32(UNKNOWN))

    def without(self, hashes: Hashes) -> Self:
        """Return an index that no longer finds the keys with these hashes. The others keep their numbers.

        Callers size their tables by the length of an index, so each such hash is replaced by one that stands
        for no key: the successor of the hash before it.
        """
        kept = self.hashes.copy()
        for position in np.flatnonzero(np.isin(kept, hashes)).tolist():
            kept[position] = kept[position - 1] + np.uint64(1) if position else 0
        return replace(self, hashes=kept)


def hash_strings(strings: Sequence[str]) -> Hashes:
    """Return the 64-bit hash of each string, as a `KeyIndex` stores it."""
    hashes = (xxh3_64_intdigest(string.encode("utf-8", _LOSSLESS)) for string in strings)
    return np.fromiter(hashes, np.uint64, len(strings))


class SpilledTexts(Sequence[str]):
    """A column of texts in a temporary file.

    Args:
        file: Holds the texts as UTF-8.
        spans: (texts, 2). The offset and the number of bytes of each text.
    """

    def __init__(self, file: SpillFile, spans: Offsets) -> None:
        self._file, self._spans = file, spans

    @classmethod
    def build(cls, texts: Iterable[str], file: SpillFile) -> Self:
        spans, remaining = [np.empty((0, 2), np.int64)], iter(texts)
        while len(chunk := Strings.build(islice(remaining, _CHUNK_TEXTS))):
            starts = file.append(chunk.utf8.data) + chunk.offsets[:-1]
            spans.append(np.stack([starts, np.diff(chunk.offsets)], 1))
        return cls(file, np.concatenate(spans))

    @classmethod
    def concatenate(cls, parts: Iterable[Sequence[str]], file: SpillFile) -> Self:
        """Join columns end to end. Only those that are not in the file yet are written to it."""
        spilled = (
            part if isinstance(part, cls) and part._file is file else cls.build(part, file) for part in parts
        )
        return cls(file, np.concatenate([part._spans for part in spilled]))

    def take(self, rows: Any) -> "SpilledTexts":
        return SpilledTexts(self._file, self._spans[rows])

    def sizes(self) -> Offsets:
        """Return the number of bytes in each text."""
        return self._spans[:, 1]

    def __len__(self) -> int:
        return len(self._spans)

    @overload
    def __getitem__(self, index: int) -> str: ...

    @overload
    def __getitem__(self, index: slice) -> "SpilledTexts": ...

    def __getitem__(self, index: int | slice) -> "str | SpilledTexts":
        return self.take(index) if isinstance(index, slice) else self._read(*self._spans[index].tolist())

    def __iter__(self) -> Iterator[str]:
        for first in range(0, len(self), _CHUNK_TEXTS):
            starts, sizes = self._spans[first : first + _CHUNK_TEXTS].T
            offset, n_spanned = int(starts.min()), int((starts + sizes).max() - starts.min())
            if n_spanned > min(2 * sizes.sum(), _MAX_READ_BYTES):
                yield from map(self._read, starts.tolist(), sizes.tolist())
                continue
            data = self._file.read(offset, n_spanned)  # Texts that lie close together take one read.
            # A list for each text would set off the garbage collector, which then walks all the posts' tags.
            for start, n_bytes in zip((starts - offset).tolist(), sizes.tolist(), strict=True):
                yield data[start : start + n_bytes].decode("utf-8", _LOSSLESS)

    def __reduce__(self) -> tuple[Any, ...]:
        """Send the texts themselves to another process, which cannot open the file."""
        return list, (list(self),)

    def _read(self, start: int, n_bytes: int) -> str:
        return self._file.read(start, n_bytes).decode("utf-8", _LOSSLESS)
