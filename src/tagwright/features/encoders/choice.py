"""What the user asks of an encoder."""

from typing import NamedTuple


class EncoderChoice(NamedTuple):
    name: str
    static: bool = False
    finetune: bool = False
    tokens: int | None = None
