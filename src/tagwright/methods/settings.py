"""The base class of every method's settings, and the ranges over which `tagwright tune` searches them."""

import difflib
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tagwright.errors import SettingsError
from tagwright.features.base import EncoderSpec
from tagwright.features.encoders.defaults import AUTO_ENCODER
from tagwright.features.media.base import (
    DEFAULT_IMAGE_TEXT_ENCODER,
    DEFAULT_VISION_ENCODER,
    MAX_PICTURES_FOR_NAMES,
)
from tagwright.features.speech.view import DEFAULT_SPEECH_MODEL

ENCODER_SETTINGS = ("encoder", "static", "finetune", "encoder_tokens", "encoder_prefix")
_PATH_SETTINGS = ("encoder", "vision_encoder", "speech_model", "word_vectors")

Untagged = Literal["auto", "unknown", "none"]


@dataclass(frozen=True)
class Between:
    """Marks a setting for tuning from `low` to `high` inclusive, in whole numbers if both are `int`.

    For example: `cost: Annotated[float, Between(0.1, 10, log=True)] = Field(...)`.
    """

    low: float
    high: float
    log: bool = False


@dataclass(frozen=True)
class Among:
    """Marks a setting for tuning among a few values."""

    values: tuple[Any, ...]


Range = Between | Among


class Settings(BaseModel):
    """The settings that every method has. A method adds its own in a subclass.

    Every field is public: `--set` accepts it, and its description appears in the reference.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    denoise: bool = Field(
        False, description="Whether to audit the tags first, and train without those that are probably wrong."
    )
    untagged: Untagged = Field(
        "auto",
        description="What a post without tags means: unknown (not tagged yet), none (no tag fits), "
        "or auto (decide from the data).",
    )
    vocabulary_only: bool = Field(
        False, description="Whether to learn and suggest only the tags that the vocabulary lists."
    )
    encoder: str = Field(
        "",
        description="A pretrained text encoder: its name on Hugging Face, a folder, "
        "or auto to choose one for the data's language.",
    )
    static: bool = Field(False, description="Whether to use the encoder's static form, which is far faster.")
    finetune: bool = Field(False, description="Whether to fine-tune the encoder's top layers on the tags.")
    encoder_tokens: int | None = Field(
        None,
        ge=8,
        le=8192,
        description="How many tokens of a post the encoder reads. The default is lower for larger data.",
    )
    encoder_prefix: str | None = Field(
        None,
        max_length=500,
        description="What the encoder reads before each post and tag. By default, the prompts that its files "
        "name, or 'query: ' for an E5 model.",
    )
    vision_encoder: str = Field(
        "",
        description="The encoder for pictures and clips: a name or a folder. "
        f"By default {DEFAULT_VISION_ENCODER}, but {DEFAULT_IMAGE_TEXT_ENCODER} for picture-names, "
        f"and for auto with up to {MAX_PICTURES_FOR_NAMES:,} tagged pictures.",
    )
    speech_model: str = Field(
        DEFAULT_SPEECH_MODEL,
        description="The Whisper model that adds what is said in a sound or a clip to the post's text: "
        "a name or a folder. If it is empty, nothing is transcribed.",
    )

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Validate settings, given as values or as the strings typed on a command line.

        Raises:
            SettingsError: If a key is unknown, a value is invalid, or two settings conflict.
        """
        try:
            settings = cls.model_validate(dict(values))
        except ValidationError as error:
            problem = error.errors()[0]
            key = ".".join(map(str, problem["loc"]))
            if problem["type"] != "extra_forbidden":
                raise SettingsError(f"setting {key}={problem['input']}: {problem['msg'].lower()}") from None
            remedy = suggest_name(key, list(cls.model_fields))
            raise SettingsError(f"unknown setting {key!r}; {remedy}") from None
        settings._check_encoder()
        return settings

    @classmethod
    def ranges(cls) -> dict[str, Range]:
        """Return the range of each setting that is worth tuning, by the key that `--set` takes."""
        fields = cls.model_fields.items()
        return {key: note for key, field in fields for note in field.metadata if isinstance(note, Range)}

    def encoder_spec(self) -> EncoderSpec | None:
        """Return the text encoder that these settings ask for, if any."""
        spec = EncoderSpec(self.encoder, self.static, self.finetune, self.encoder_tokens, self.encoder_prefix)
        return spec if self.encoder else None

    def _check_encoder(self) -> None:
        for key in ENCODER_SETTINGS:
            if getattr(self, key) and not self.encoder:
                raise SettingsError(f"{key} is a setting of the encoder; name one with --encoder")
        if self.static and self.finetune:
            raise SettingsError("a static encoder has no layers to tune; leave out static or finetune")
        if self.static and self.encoder_prefix:
            raise SettingsError("a static encoder reads no prefix; leave out static or encoder_prefix")
        if self.denoise and self.finetune:
            raise SettingsError(
                "denoise cannot judge tags that the encoder has learnt; "
                "leave out one of denoise and finetune, or correct the data with `tagwright audit` first"
            )


def suggest_name(wrong: str, names: list[str]) -> str:
    """Return the remedy for a name that is not among `names`: the closest one, or else all of them."""
    if close := difflib.get_close_matches(wrong, names, n=1):
        return f"did you mean {close[0]!r}?"
    return f"choose from {', '.join(names)}" if names else "there are none"


def format_setting(name: str, value: Any) -> str:
    """Return a setting as `--set` takes it, such as `trees=3`."""
    if isinstance(value, list):
        value = ",".join(map(str, value))
    return f"{name}={value if isinstance(value, str) else json.dumps(value)}"


def resolve_paths(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Make the paths among the settings absolute, so that retraining finds them from any directory."""
    return {key: str(path) if (path := _as_path(key, value)) else value for key, value in settings.items()}


def stat_files(settings: Mapping[str, Any]) -> Iterator[tuple[str, int, int]]:
    """Yield the path, size and modification time of every file that the settings name.

    Nested settings and the contents of folders are included.
    """
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from stat_files(value)
        elif path := _as_path(key, value):
            for file in filter(Path.is_file, sorted([path, *path.rglob("*")])):
                yield str(file), file.stat().st_size, file.stat().st_mtime_ns


def _as_path(key: str, value: Any) -> Path | None:
    if key.rpartition(".")[2] not in _PATH_SETTINGS or not isinstance(value, str | os.PathLike):
        return None
    if value == AUTO_ENCODER:  # A folder of that name is given as ./auto.
        return None
    # Unlike pathlib's, these two raise nothing for an unknown user or an impossible name.
    path = os.path.expanduser(value)  # noqa: PTH111
    return Path(path).absolute() if os.path.exists(path) else None  # noqa: PTH110
