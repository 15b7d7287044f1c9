"""A pretrained vision model at work. Each file goes through it alone, so no vector depends on a batch."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.nn.functional import adaptive_avg_pool2d
from transformers import AutoModel
from transformers.utils import cached_file, logging
from xxhash import xxh3_128

from tagwright.arrays import Floats
from tagwright.core.pytorch import fastest_dtype, get_device, limit_torch_threads
from tagwright.features.encoders.hub import opening
from tagwright.features.media.choice import DEFAULT_ENCODER, GRID
from tagwright.kernels.linalg import l2_normalise

_USUAL = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225), "size": 224}


class Vision:
    def __init__(self, name: str, revision: str, device: str, offline: bool = False) -> None:
        self._device = get_device(device)
        self._precision = fastest_dtype(self._device)
        with opening(name, revision, "vision", DEFAULT_ENCODER) as source:
            where = {"revision": revision or None, "local_files_only": offline}
            model = _model(source, where)
            asked = _USUAL | json.loads(
                Path(cached_file(source, "preprocessor_config.json", **where)).read_bytes()
            )
            self.side = _side(asked)
            self._mean, self._deviation = (
                255 * torch.tensor(asked[key]) for key in ("image_mean", "image_std")
            )
            self.fingerprint = _fingerprint(model, [asked[key] for key in _USUAL], self.side, self._precision)
            self._model = model.to(self._device, self._precision, memory_format=torch.channels_last)
            self._signature = l2_normalise(self.encode([Image.radial_gradient("L").convert("RGB")])[0, 0])
        self.width = len(self._signature)

    def signature(self) -> Floats:
        return self._signature

    def encode(self, pictures: Sequence[Image.Image]) -> Floats:
        """(pictures, 1 + regions, width): a vector for the whole, and one for each region, of length 1."""
        # Squeezed and not cropped, since a tag may be for something at the edge.
        squares = np.array([each.resize((self.side, self.side)) for each in pictures])
        with limit_torch_threads(1), torch.inference_mode():
            pixels = ((torch.from_numpy(squares) - self._mean) / self._deviation).permute(0, 3, 1, 2)
            states = self._model(pixel_values=pixels.to(self._device, self._precision)).last_hidden_state
            whole, grid = _whole_and_grid(states.float())
            regions = adaptive_avg_pool2d(grid, GRID).flatten(2).transpose(1, 2)
            return l2_normalise(torch.cat([whole[:, None], regions], 1).cpu().numpy())


def _model(source: str, where: dict[str, Any]) -> Any:
    """Code that comes with a model is never run."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # It would list the classifier's weights, which are not wanted.
    try:
        model, loaded = AutoModel.from_pretrained(
            source,
            dtype=torch.float32,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
            **where,
        )
    finally:
        logging.set_verbosity(verbosity)
    if any("pooler" not in key and "num_batches" not in key for key in loaded["missing_keys"]):
        raise ValueError("its files lack some of its weights")
    return getattr(model, "vision_model", model).eval().requires_grad_(False)  # CLIP has a text model too.


def _side(asked: dict[str, Any]) -> int:
    size = (asked.get("do_center_crop", True) and asked.get("crop_size")) or asked["size"]
    return int((size.get("height") or size["shortest_edge"]) if isinstance(size, dict) else size)


def _fingerprint(model: Any, *also: Any) -> str:
    digest = xxh3_128(repr(also).encode())
    for name, values in sorted(model.state_dict().items()):
        if "pooler" not in name:  # It is not used, and starts at random where the files lack it.
            digest.update(values.numpy().tobytes())
    return digest.hexdigest()


def _whole_and_grid(states: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """A convolutional network gives a grid. A transformer gives its class token, if any, and then patches."""
    if states.ndim == 4:
        return states.mean((2, 3)), states
    side = math.isqrt(states.shape[1])
    grid = states[:, -side * side :].transpose(1, 2).unflatten(2, (side, side))
    return states[:, 0] if states.shape[1] > side * side else states.mean(1), grid
