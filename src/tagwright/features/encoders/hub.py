"""Where a pretrained encoder's files are: in a folder, or on Hugging Face."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import hf_hub_download
from transformers.utils import logging as transformers_logging

from tagwright.errors import SettingsError

logger = logging.getLogger(__name__)


def locate(name: str, example: str) -> tuple[str, str]:
    """A folder's full path, or a name on the hub with its present commit: what finds it again later."""
    if (folder := Path(os.path.expanduser(name))).is_dir():  # noqa: PTH111
        return str(folder.resolve()), ""
    try:
        snapshot = Path(hf_hub_download(name, "config.json")).parent
    except Exception as error:  # The hub's client raises its own errors, and those of its HTTP library.
        raise SettingsError(
            f"the encoder {name!r} is neither a folder nor to be had from Hugging Face ({_gist(error)}); "
            f"give a folder, or a full name such as {example}"
        ) from None
    if not any(snapshot.glob("*.safetensors")):
        # A warning, since lesser notes wait until the stage is over.
        logger.warning(f"Downloading the encoder {name} from Hugging Face, which is needed only once.")
    return name, snapshot.name


@contextmanager
def opening(name: str, revision: str, kind: str, example: str) -> Iterator[str]:
    """Yields what to open, and words any failure to do so."""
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
            f"cannot use {name} as an encoder ({_gist(error)}); "
            f"give a {kind} model with safetensors weights, such as {example}"
        ) from None


def _gist(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].partition(". ")[0][:160].rstrip(".") or type(error).__name__
