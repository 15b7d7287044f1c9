"""Opens the encoder that a user has named, with ONNX Runtime if it can be done, and else with PyTorch."""

import logging
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from tagwright.core.extras import require_extra
from tagwright.core.pytorch import Weights
from tagwright.core.runtime import Runtime
from tagwright.features.encoders.base import EXAMPLE_ENCODER, report_faults
from tagwright.features.encoders.conversion import convert
from tagwright.features.encoders.defaults import default_prefix
from tagwright.features.encoders.files import EncoderFiles, UnsupportedError
from tagwright.features.encoders.onnx_encoder import OnnxEncoder
from tagwright.features.encoders.sequences import SequenceEncoder

if TYPE_CHECKING:
    from tagwright.features.encoders.transformer import Transformer

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class OpenedEncoder:
    """The forms of one encoder, each made when it is first needed.

    Attributes:
        reference: The two strings that `resolve_encoder` returned.
        given_prefix: What the user wants read before every text, or None.
        runtime: How to run the work.
        tuned: The weights that fine-tuning has changed, if any.
    """

    reference: tuple[str, str]
    given_prefix: str | None
    runtime: Runtime
    tuned: Weights | None = None

    def load(self) -> SequenceEncoder:
        """Return the form that is fastest on the runtime's device."""
        return self.onnx.load() if not self.uses_accelerator and self.onnx else self.transformer

    @cached_property
    def prefix(self) -> str | None:
        """What it reads before every text, or None for the prompts that its files name."""
        if self.given_prefix is not None:
            return self.given_prefix
        return default_prefix(self.reference[0], self._prompts)

    @cached_property
    def uses_accelerator(self) -> bool:
        if self.runtime.device == "cpu":
            return False
        with report_faults(self.reference[0], "text", EXAMPLE_ENCODER):
            if any(map(self._files.find, ("model.safetensors", "model.safetensors.index.json"))):
                return True
        logger.warning("The encoder runs on the CPU, since it has no safetensors weights for PyTorch.")
        return False

    @cached_property
    def onnx(self) -> OnnxEncoder | None:
        """The encoder in 8 bits, unless only PyTorch can run it."""
        name, prompts = self.reference[0], self._prompts if self.prefix is None else (self.prefix,) * 2
        if not self.tuned:
            with report_faults(name, "text", EXAMPLE_ENCODER):
                try:
                    return convert(self._files, prompts)
                except UnsupportedError as error:
                    require_extra("neural", f"the encoder {name}, since {error},")
        from tagwright.features.encoders.export import export

        return export(self._load_transformer("cpu", full_precision=True), self.runtime)

    @cached_property
    def transformer(self) -> "Transformer":
        """The encoder in PyTorch, on the runtime's device."""
        return self._load_transformer(self.runtime.device, full_precision=False)

    def _load_transformer(self, device: str, full_precision: bool) -> "Transformer":
        from tagwright.features.encoders.transformer import Transformer, load_checked_model

        return Transformer(
            load_checked_model(*self.reference), device, self.tuned, full_precision, self.prefix
        )

    @cached_property
    def _files(self) -> EncoderFiles:
        return EncoderFiles(*self.reference)

    @cached_property
    def _prompts(self) -> tuple[str, str]:
        with report_faults(self.reference[0], "text", EXAMPLE_ENCODER):
            self._files.require("config.json")
            return self._files.read_prompts()
