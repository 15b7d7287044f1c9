"""An encoder as a model refers to it: by name or folder, with a signature and any weights of its own."""

import threading
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from tagwright.arrays import Floats
from tagwright.data.posts import Posts
from tagwright.data.strings import Strings
from tagwright.data.weights import Weights
from tagwright.errors import SettingsError
from tagwright.extras import require
from tagwright.features.encoders.texts import post_texts
from tagwright.jobs.runtime import Runtime

if TYPE_CHECKING:
    from tagwright.features.encoders.transformer import Transformer

_SAME = 0.998
"""A cosine. Rounding to 16 bits on one machine and not on another leaves it above this."""


@dataclass(frozen=True, eq=False)
class Pretrained:
    reference: Strings
    """The name or folder, and the commit."""
    signature: Floats
    tokens: int
    """How many of a post's first tokens it reads."""
    tuned: Weights | None = None

    def of_posts(self, posts: Posts, runtime: Runtime) -> Floats:
        transformer = self.opened(runtime.device)
        return transformer.encode(post_texts(posts), transformer.post_prompt, self.tokens, runtime, "posts")

    def of_tags(self, texts: list[str], runtime: Runtime) -> Floats:
        transformer = self.opened(runtime.device)
        return transformer.encode(texts, transformer.tag_prompt, self.tokens, runtime, "tags")

    def opened(self, device: str) -> "Transformer":
        with _lock:
            if device not in _opened.setdefault(self, {}):
                _opened[self][device] = self._open(device)
            return _opened[self][device]

    def opened_as(self, transformer: "Transformer", device: str) -> "Pretrained":
        """Spares opening it a second time."""
        _opened[self] = {device: transformer}
        return self

    def _open(self, device: str) -> "Transformer":
        require("neural", "a model with an encoder")
        # A commit never changes, so a service that has its files starts without the hub.
        with suppress(SettingsError):
            return self._checked(device, offline=True)
        return self._checked(device, offline=False)

    def _checked(self, device: str, offline: bool) -> "Transformer":
        from tagwright.features.encoders.loading import open_model
        from tagwright.features.encoders.transformer import Transformer

        name, revision = self.reference
        transformer = Transformer(open_model(name, revision, offline), device, self.tuned)
        found = transformer.signature()
        if found.shape != self.signature.shape or (found * self.signature).sum() < _SAME:
            raise SettingsError(
                f"the encoder {name} has changed since this model was trained; restore it, or train again"
            )
        return transformer


# Apart from the record, which is sent to other processes.
_opened: WeakKeyDictionary[Pretrained, dict[str, "Transformer"]] = WeakKeyDictionary()
_lock = threading.Lock()
