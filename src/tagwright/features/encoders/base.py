"""What encoders have in common: how a model finds their files again, and which texts they read."""

import logging
import os
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Generic, Protocol, Self, TypeVar
from weakref import WeakKeyDictionary

from tagwright.arrays import Floats, Stored
from tagwright.core.posts import Posts
from tagwright.core.strings import Strings
from tagwright.core.vocabulary import Vocabulary
from tagwright.errors import SettingsError

logger = logging.getLogger(__name__)

EXAMPLE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"

_MIN_SIGNATURE_COSINE = 0.998
"""Rounding to 16 bits on one machine and not on another leaves the cosine above this."""
_MAX_CHARACTERS_PER_TOKEN = 16
WORD_JOINERS = re.compile(r"(?<=\w)(?:[-_]|::?)(?=\w)")


class LoadedEncoder(Protocol):
    def signature(self) -> Floats:
        """Return the unit vector of a fixed input, which identifies this encoder on any machine."""


Loaded = TypeVar("Loaded", bound=LoadedEncoder)


@dataclass(frozen=True, eq=False)
class EncoderReference(ABC, Generic[Loaded]):
    """A pretrained encoder that a model refers to but does not hold. It is loaded on first use.

    Attributes:
        reference: The two strings that `resolve_encoder` returned.
        signature: The encoder's signature in training. An encoder with another one is refused.
    """

    reference: Annotated[Strings, Stored("reference")]
    signature: Annotated[Floats, Stored("signature")]

    def load(self, device: str) -> Loaded:
        """Return the encoder on a device. It is read from its files only once."""
        with _loading_lock:
            if device not in _loaded.setdefault(self, {}):
                _loaded[self][device] = self._read_offline_first(device)
            encoder: Loaded = _loaded[self][device]
            return encoder

    def with_loaded(self, encoder: Loaded, device: str) -> Self:
        """Remember the encoder that training has loaded already."""
        _loaded[self] = {device: encoder}
        return self

    @abstractmethod
    def _read(self, device: str, offline: bool) -> Loaded: ...

    def _read_offline_first(self, device: str) -> Loaded:
        # A commit never changes, so a service that has its files starts without the hub.
        with suppress(SettingsError):
            return self._check_signature(self._read(device, offline=True))
        return self._check_signature(self._read(device, offline=False))

    def _check_signature(self, encoder: Loaded) -> Loaded:
        found = encoder.signature()
        if found.shape != self.signature.shape or (found * self.signature).sum() < _MIN_SIGNATURE_COSINE:
            raise SettingsError(
                f"the encoder {self.reference[0]} has changed since this model was trained; "
                "restore it, or train again"
            )
        return encoder


# These are not fields, because a reference is pickled for other processes.
_loaded: WeakKeyDictionary[EncoderReference[Any], dict[str, Any]] = WeakKeyDictionary()
_loading_lock = threading.Lock()


def resolve_encoder(name: str, example: str) -> tuple[str, str]:
    """Pin down the encoder that a user has named, so that it can be found again later.

    Return a folder's full path and "", or else a name on Hugging Face and its present commit. The error for
    any other name shows the `example`.
    """
    from huggingface_hub import hf_hub_download

    if (folder := Path(os.path.expanduser(name))).is_dir():  # noqa: PTH111
        return str(folder.resolve()), ""
    try:
        snapshot = Path(hf_hub_download(name, "config.json")).parent
    except Exception as error:  # The hub's client raises its own errors, and those of its HTTP library.
        raise SettingsError(
            f"the encoder {name!r} is neither a folder nor to be had from Hugging Face "
            f"({shorten_error(error)}); give a folder, or a full name such as {example}"
        ) from None
    if not any(snapshot.glob("*.safetensors")):
        # This is a warning because lesser messages are held back until the stage is over.
        logger.warning(f"Downloading the encoder {name} from Hugging Face, which is needed only once.")
    return name, snapshot.name


@contextmanager
def open_encoder_files(name: str, revision: str, kind: str, example: str) -> Iterator[str]:
    """Yield the name or folder to load an encoder from, and turn any failure into a `SettingsError`.

    A folder that is no longer at its path is looked for in the working directory. The error asks for a
    model of this `kind`, "text" or "vision", such as the `example`.
    """
    from transformers.utils import logging as transformers_logging

    folder = name if Path(name).is_dir() else Path(name).name
    if not revision and not Path(folder).is_dir():
        raise SettingsError(
            f"the encoder's folder {name} is not there; put it back, or into the working directory"
        )
    transformers_logging.disable_progress_bar()
    try:
        yield name if revision else folder
    except Exception as error:  # Several libraries read its files, each with errors of its own.
        raise SettingsError(
            f"cannot use {name} as an encoder ({shorten_error(error)}); "
            f"give a {kind} model with safetensors weights, such as {example}"
        ) from None


def post_texts(posts: Posts) -> list[str]:
    """Return what an encoder reads of each post: its title and then its text."""
    pairs = zip(posts.strings("title"), posts.strings("text"), strict=True)
    return [f"{title}\n{text}".strip() for title, text in pairs]


def tag_texts(vocabulary: Vocabulary) -> list[str]:
    """Return what an encoder reads of each tag: its name, with spaces for hyphens, and its description."""
    texts = []
    for tag_id, name in enumerate(vocabulary.names):
        spaced, description = WORD_JOINERS.sub(" ", name), vocabulary.description(tag_id)
        texts.append(description if description.startswith(name) else f"{spaced}: {description}".strip(": "))
    return texts


def trim_for_tokenizer(text: str, max_tokens: int) -> str:
    """Cut off what `max_tokens` cannot reach, and drop the lone surrogates that `tokenizers` refuses."""
    return text[: _MAX_CHARACTERS_PER_TOKEN * max_tokens].encode(errors="ignore").decode()


def shorten_error(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].partition(". ")[0][:160].rstrip(".") or type(error).__name__
