"""What encoders have in common: how a model finds their files again, and which texts they read."""

import logging
import os
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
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
MAX_TOKENS = 8192
PROBE_TEXTS = (
    "Which tags suit this post? Welche Schlagwörter passen? 42 个",
    "Sour espresso",
    "The bridge was closed for two years, while engineers replaced the cables that had rusted through.",
)
"""Unrelated texts of several lengths. The first one's vector is a text encoder's signature."""

_MIN_SIGNATURE_COSINE = 0.998
"""Rounding to 16 bits on one machine and not on another leaves the cosine above this."""
_MAX_CHARACTERS_PER_TOKEN = 16
WORD_JOINERS = re.compile(r"(?<=\w)(?:[-_]|::?)(?=\w)")


class LoadedEncoder(Protocol):
    def signature(self) -> Floats:
        """Return the unit vector of a fixed input, which identifies this encoder on any machine."""


Loaded = TypeVar("Loaded", bound=LoadedEncoder)
T = TypeVar("T")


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
        encoder: Loaded = _loaded.get(self, device, lambda: self._read_offline_first(device))
        return encoder

    def with_loaded(self, encoder: Loaded, device: str) -> Self:
        """Remember the encoder that training has loaded already."""
        _loaded.get(self, device, lambda: encoder)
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


class EncoderCache(Generic[T]):
    """The loaded encoders of records. They are not fields, as records are pickled for other processes."""

    def __init__(self) -> None:
        self._loaded: WeakKeyDictionary[Any, dict[str, T]] = WeakKeyDictionary()
        self._lock = threading.Lock()

    def get(self, record: Any, device: str, load: Callable[[], T]) -> T:
        """Return the record's encoder on a device, and call `load` for it only the first time."""
        with self._lock:
            if device not in self._loaded.setdefault(record, {}):
                self._loaded[record][device] = load()
            return self._loaded[record][device]


_loaded = EncoderCache[Any]()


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
    if not has_weights(snapshot):
        # This is a warning because lesser messages are held back until the stage is over.
        logger.warning(f"Downloading the encoder {name} from Hugging Face, which is needed only once.")
    return name, snapshot.name


def has_weights(folder: Path) -> bool:
    return any(folder.glob("*.safetensors")) or any(folder.glob("**/*.onnx"))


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
    with report_faults(name, kind, example):
        yield name if revision else folder


@contextmanager
def report_faults(name: str, kind: str, example: str) -> Iterator[None]:
    """Turn any failure to read an encoder into a `SettingsError` that asks for one like the `example`."""
    try:
        yield
    except SettingsError:
        raise
    except Exception as error:  # Several libraries read its files, each with errors of its own.
        raise SettingsError(
            f"cannot use {name} as an encoder ({shorten_error(error)}); "
            f"give a {kind} model with safetensors weights, such as {example}"
        ) from None


def read_prompts(prompts: Mapping[str, str], default_name: str | None) -> tuple[str, str]:
    """Return the prefixes that a model's files ask for, before a post and before a tag."""
    default = prompts.get(default_name or "") or ""
    tag_prompt = next(filter(None, map(prompts.get, ("document", "passage", "corpus"))), default)
    return prompts.get("query") or default, tag_prompt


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
