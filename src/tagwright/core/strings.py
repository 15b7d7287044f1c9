"""Strings kept as arrays, so that a model file maps a million of them with no work for each."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self, SupportsIndex

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from tagwright.arrays import Hashes, Ids, Offsets, Stored, offsets_of

UNKNOWN = -1

# JSON can spell half of a surrogate pair, as where a program has cut a text through an emoji.
_LOSSLESS = "surrogatepass"


def decoded(utf8: bytes | memoryview) -> str:
    return str(utf8, "utf-8", _LOSSLESS)


@dataclass(frozen=True, eq=False)
class Strings:
    """An immutable list of strings."""

    utf8: Annotated[NDArray[np.uint8], Stored("utf8")]
    offsets: Annotated[Offsets, Stored("offsets")]

    @classmethod
    def build(cls, strings: Iterable[str]) -> Self:
        encoded = [string.encode("utf-8", _LOSSLESS) for string in strings]
        lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
        return cls(np.frombuffer(b"".join(encoded), np.uint8), offsets_of(lengths))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: SupportsIndex) -> str:
        at = index.__index__()
        if not 0 <= at < len(self):  # Negative too: -1 means "no tag", and must not pass for the last one.
            raise IndexError(f"no string {at} among {len(self)}")
        return decoded(self.utf8.data[self.offsets.item(at) : self.offsets.item(at + 1)])

    def __iter__(self) -> Iterator[str]:
        return map(self.__getitem__, range(len(self)))


@dataclass(frozen=True, eq=False)
class KeyIndex:
    """Finds the number of a string, and stores only its hash.

    With 64 bits, the chance that any two of a million keys share a hash is one in 37 million.
    """

    hashes: Annotated[Hashes, Stored("hashes")]
    """Rising."""
    numbers: Annotated[Ids, Stored("numbers")]

    @classmethod
    def build(cls, keys: Sequence[str], numbers: Any = None) -> Self:
        """Map each key to its number, by default its position. Of equal keys, the first counts."""
        hashes, first = np.unique(hash_all(keys), return_index=True)
        return cls(hashes, (first if numbers is None else np.asarray(numbers)[first]).astype(np.int32))

    def __len__(self) -> int:
        return len(self.hashes)

    def find(self, key: str) -> int:
        """The key's number, or -1."""
        return int(self.find_all([key])[0])

    def find_all(self, keys: Sequence[str]) -> Ids:
        """Each key's number, or -1."""
        if not len(self):
            return np.full(len(keys), UNKNOWN, np.int32)
        wanted = hash_all(keys)
        at = np.minimum(self.hashes.searchsorted(wanted), len(self) - 1)
        return np.where(self.hashes[at] == wanted, self.numbers[at], np.int32(UNKNOWN))

    def without(self, hashes: Hashes) -> Self:
        """Return an index that no longer finds the keys with these hashes. The others keep their numbers.

        Callers size their tables by the length of an index, so each such hash is replaced by one that stands
        for no key: the successor of the hash before it.
        """
        kept = self.hashes.copy()
        for place in np.flatnonzero(np.isin(kept, hashes)).tolist():
            kept[place] = kept[place - 1] + np.uint64(1) if place else 0
        return replace(self, hashes=kept)


def hash_all(keys: Sequence[str]) -> Hashes:
    """Return the 64-bit hash of each string, as a `KeyIndex` stores it."""
    hashes = (xxh3_64_intdigest(key.encode("utf-8", _LOSSLESS)) for key in keys)
    return np.fromiter(hashes, np.uint64, len(keys))
