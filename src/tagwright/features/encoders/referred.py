"""An encoder as a model refers to it: by name or folder, with a signature. It is opened on first use."""

import threading
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Protocol, Self, TypeVar
from weakref import WeakKeyDictionary

from tagwright.arrays import Floats, Stored
from tagwright.core.strings import Strings
from tagwright.errors import SettingsError

_SAME = 0.998
"""A cosine. Rounding to 16 bits on one machine and not on another leaves it above this."""


class Signed(Protocol):
    def signature(self) -> Floats:
        """The unit vector of a fixed input, by which to know this encoder again on any machine."""


Opened = TypeVar("Opened", bound=Signed)


@dataclass(frozen=True, eq=False)
class Referred(ABC, Generic[Opened]):
    reference: Annotated[Strings, Stored("reference")]
    """The name or folder, and the commit."""
    signature: Annotated[Floats, Stored("signature")]

    @abstractmethod
    def _open(self, device: str, offline: bool) -> Opened: ...

    def opened(self, device: str) -> Opened:
        with _lock:
            if device not in _opened.setdefault(self, {}):
                _opened[self][device] = self._found(device)
            encoder: Opened = _opened[self][device]
            return encoder

    def opened_as(self, encoder: Opened, device: str) -> Self:
        """Spares opening it a second time."""
        _opened[self] = {device: encoder}
        return self

    def _found(self, device: str) -> Opened:
        # A commit never changes, so a service that has its files starts without the hub.
        with suppress(SettingsError):
            return self._checked(self._open(device, offline=True))
        return self._checked(self._open(device, offline=False))

    def _checked(self, encoder: Opened) -> Opened:
        found = encoder.signature()
        if found.shape != self.signature.shape or (found * self.signature).sum() < _SAME:
            raise SettingsError(
                f"the encoder {self.reference[0]} has changed since this model was trained; "
                "restore it, or train again"
            )
        return encoder


# Apart from the record, which is sent to other processes.
_opened: WeakKeyDictionary[Referred[Any], dict[str, Any]] = WeakKeyDictionary()
_lock = threading.Lock()
