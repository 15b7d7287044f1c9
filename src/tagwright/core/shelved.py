"""A column of texts that waits on disk, so that a large training set costs memory only as features."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, Self, overload

import numpy as np

from tagwright.arrays import Offsets
from tagwright.core.strings import Strings, decoded
from tagwright.memory import Shelf

_TEXTS_AT_ONCE = 4096


class ShelvedTexts(Sequence[str]):
    def __init__(self, shelf: Shelf, spans: Offsets) -> None:
        """`spans` is (texts, 2): where each starts, and its size."""
        self._shelf, self._spans = shelf, spans

    @classmethod
    def build(cls, texts: Iterable[str], shelf: Shelf) -> Self:
        spans, rest = [np.empty((0, 2), np.int64)], iter(texts)
        while len(some := Strings.build(islice(rest, _TEXTS_AT_ONCE))):
            starts = shelf.put(some.utf8.data) + some.offsets[:-1]
            spans.append(np.stack([starts, np.diff(some.offsets)], 1))
        return cls(shelf, np.concatenate(spans))

    @classmethod
    def joined(cls, parts: Iterable[Sequence[str]], shelf: Shelf) -> Self:
        """Only the parts that are not on the shelf yet are copied."""
        own = (
            part if isinstance(part, cls) and part._shelf is shelf else cls.build(part, shelf)
            for part in parts
        )
        return cls(shelf, np.concatenate([part._spans for part in own]))

    def take(self, rows: Any) -> "ShelvedTexts":
        return ShelvedTexts(self._shelf, self._spans[rows])

    def __len__(self) -> int:
        return len(self._spans)

    @overload
    def __getitem__(self, index: int) -> str: ...

    @overload
    def __getitem__(self, index: slice) -> "ShelvedTexts": ...

    def __getitem__(self, index: int | slice) -> "str | ShelvedTexts":
        if isinstance(index, slice):
            return self.take(index)
        return decoded(self._shelf.get(*self._spans[index].tolist()))

    def __iter__(self) -> Iterator[str]:
        for first in range(0, len(self), _TEXTS_AT_ONCE):
            for start, size in self._spans[first : first + _TEXTS_AT_ONCE].tolist():
                yield decoded(self._shelf.get(start, size)) if size else ""

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets the texts themselves."""
        return list, (list(self),)
